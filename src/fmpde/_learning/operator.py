"""A learned operator, as users call it."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from fmpde._data.layout import Layout
from fmpde._errors import InputError
from fmpde._learning.familiar import Familiar
from fmpde._learning.prediction import Predictor
from fmpde._learning.scaling import Encoding
from fmpde._runs.report import Report
from fmpde._runs.trained import Signature, Trained
from fmpde.models._registry import Blueprint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fmpde._figures.fields import Comparison

_RANKS = ("best", "median", "worst")


class Operator(Trained):
    """A surrogate: call it with input functions to get their targets."""

    _kind = "operator"

    def __init__(
        self,
        model: Any,
        blueprint: Blueprint,
        report: Report,
        layout: Layout,
        encoding: Encoding,
        familiar: Familiar,
    ) -> None:
        super().__init__(model, blueprint, report)
        self._layout, self._encoding, self._familiar = layout, encoding, familiar

    def __repr__(self) -> str:
        targets = ", ".join(variable.name for variable in self._layout.targets)
        return f"<Operator {', '.join(self._layout.input_names)} ↦ {targets}, {self.report.status}>"

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self.model, self._encoding, self._layout)

    def __call__(self, inputs: Any, /, *, at: Mapping[str, Any] | None = None) -> Any:
        """The target for one input function or a batch of them.

        `inputs` is an array shaped as in the training data, or a dict of them by name if there
        are several inputs or parameters. It may cover the same range at another resolution. The
        result covers the grid, or the points `at`, whose coordinates broadcast. It is a dict if
        there are several targets. JAX arrays give JAX arrays, and work under `jax.jit` and
        `jax.grad`. NumPy inputs far outside the training data raise a warning.

            operator(u0, at=dict(x=xs, t=0.5))
        """
        xp: Any = (
            jnp if any(isinstance(x, jax.Array) for x in jax.tree.leaves((inputs, at))) else np
        )
        layout, functions, parameters, single = self._pack(inputs, xp)
        points, shape = _points(layout, at, xp)
        predictor = self._predictor.for_grid(layout.sensors.shape)
        if xp is np and (
            doubt := self._familiar.doubt(functions, parameters, layout is self._layout)
        ):
            warnings.warn(doubt, stacklevel=2)
        values = (predictor if xp is np else predictor.traced)(functions, parameters, points[None])
        results = {}
        for target, block in zip(layout.targets, layout.by_target(values).values(), strict=True):
            channels = () if target.channel_axis is None else (target.channels,)
            array = (
                target.unpack(block)
                if at is None
                else block.reshape(block.shape[0], *shape, *channels)
            )
            results[target.name] = array[0] if single else array
        return results if len(results) > 1 else results.popitem()[1]

    def _pack(self, inputs: Any, xp: Any) -> tuple[Layout, Any, Any, bool]:
        """The layout, the functions and parameters by sample, and whether there is no batch."""
        names, first = self._layout.input_names, self._layout.inputs[0]
        given = dict(inputs) if isinstance(inputs, Mapping) else {names[0]: inputs}
        if missing := [name for name in names if name not in given]:
            raise InputError(
                f"This operator takes {', '.join(names)}, but {', '.join(missing)} is "
                "missing. Pass a dict with an array for each name."
            )
        arrays = {name: xp.asarray(given[name]) for name in names}
        dtype = jnp.result_type(float, *arrays.values()) if xp is jnp else np.float32
        found = arrays[names[0]].shape
        single, layout = len(found) == len(first.shape), self._layout
        count = 1 if single or not found else found[0]
        if single or len(found) == len(first.shape) + 1:
            layout = layout.at_resolution(replace(first, shape=found[not single :]).grid)
        for name, shape in (
            {v.name: tuple(v.shape) for v in layout.inputs} | dict.fromkeys(layout.parameters, ())
        ).items():
            if arrays[name].shape not in (shape, (count, *shape)):
                raise InputError(
                    f"Expected '{name}' of shape {shape}, or a batch of those along a first axis, "
                    f"but it has shape {arrays[name].shape}. Sample it as in the training data."
                )
            if xp is np and not np.isfinite(arrays[name]).all():
                raise InputError(f"'{name}' holds NaN or infinity. Fill in those values.")
            arrays[name] = xp.broadcast_to(arrays[name].astype(dtype), (count, *shape))
        functions = xp.concatenate([v.pack(arrays[v.name]) for v in layout.inputs], axis=-1)
        columns = [arrays[name][:, None] for name in layout.parameters]
        return (
            layout,
            functions,
            xp.concatenate(columns, axis=1) if columns else functions[:, 0, :0],
            single,
        )

    def _signature(self) -> Signature:
        layout = self._layout
        shapes = {v.name: tuple(v.shape) for v in layout.inputs} | dict.fromkeys(
            layout.parameters, ()
        )

        def targets(*arrays: Any) -> list[Any]:
            values = self(dict(zip(shapes, arrays, strict=True)))
            return list(values.values()) if isinstance(values, dict) else [values]

        return Signature(
            targets, shapes, [target.name for target in layout.targets], np.dtype(np.float32)
        )

    def _comparisons(self) -> list["Comparison"]:
        from fmpde._figures.fields import Comparison

        predicted, expected = self._arrays["prediction"], self._arrays["reference"]
        if "grid" not in self._arrays:  # each sample has one point of its own
            return [
                Comparison(target.name, {}, predicted[:, i], expected[:, i])
                for i, target in enumerate(self._layout.targets)
            ]
        sites, name = (
            self._layout.at_resolution(self._arrays["grid"].tolist()).queries,
            self._layout.targets[0].name,
        )
        coordinates = {key: np.array(values) for key, values in sites.coordinates.items()}
        return [
            Comparison.of_samples(
                f"{name}, {rank} sample",
                coordinates,
                ours[:, 0].reshape(sites.shape),
                theirs[:, 0].reshape(sites.shape),
            )
            for rank, ours, theirs in zip(_RANKS, predicted, expected, strict=True)
        ]

    def _figures(self) -> Iterator[tuple[str, "Figure"]]:
        from fmpde._figures.fields import comparison_figure

        yield "prediction.png", comparison_figure(self._comparisons())

    def _describe(self) -> dict[str, Any]:
        return {
            "encoding": asdict(self._encoding),
            "familiar": asdict(self._familiar),
            "data": self._layout.to_dict(),
        }

    @classmethod
    def _restore(
        cls,
        stored: dict[str, Any],
        model: Any,
        blueprint: Blueprint,
        report: Report,
        arrays: dict[str, np.ndarray],
    ) -> Self:
        encoding = Encoding.from_dict(stored["encoding"])
        return cls(
            model,
            blueprint,
            report,
            Layout.from_dict(stored["data"]),
            encoding,
            Familiar(**stored["familiar"]),
        )


def _points(layout: Layout, at: Mapping[str, Any] | None, xp: Any) -> tuple[Any, tuple[int, ...]]:
    """Shape (points, coordinates), and the shape in which they were given."""
    sites = layout.queries
    if at is None:
        return sites.points, sites.shape
    if set(at) != set(sites.coordinates):
        raise InputError(
            f"Expected the coordinates {', '.join(sites.coordinates)}, but got "
            f"{', '.join(at) or 'none'}. Give a value or an array for each."
        )
    columns = xp.broadcast_arrays(*(xp.asarray(at[name], float) for name in sites.coordinates))
    return xp.stack(columns, axis=-1).reshape(-1, len(columns)), columns[0].shape
