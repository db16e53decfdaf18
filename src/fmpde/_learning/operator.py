"""A learned operator, as users call it."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from fmpde._data.layout import Layout
from fmpde._errors import InputError
from fmpde._learning.objective import apply
from fmpde._learning.scaling import Encoding
from fmpde._runs.report import Report
from fmpde._runs.trained import Trained, cast
from fmpde.models._registry import Blueprint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fmpde._figures.fields import Comparison

_compiled = eqx.filter_jit(apply)
_RANKS = ("best", "median", "worst")


class Operator(Trained):
    """A surrogate: call it with input functions to get their targets."""

    _kind = "operator"

    def __init__(
        self, model: Any, blueprint: Blueprint, report: Report, layout: Layout, encoding: Encoding
    ) -> None:
        super().__init__(model, blueprint, report)
        self._layout, self._encoding = layout, encoding

    def __repr__(self) -> str:
        targets = ", ".join(variable.name for variable in self._layout.targets)
        return f"<Operator {', '.join(self._names)} ↦ {targets}, {self.report.status}>"

    @property
    def _names(self) -> list[str]:
        return [*(variable.name for variable in self._layout.inputs), *self._layout.parameters]

    def __call__(self, inputs: Any, /, *, at: Mapping[str, Any] | None = None) -> Any:
        """The target for one input function or a batch of them.

        `inputs` is an array shaped as in the training data, or a dict of them by name if there
        are several inputs or parameters. The result covers the training grid, or the points `at`,
        whose coordinates broadcast. It is a dict if there are several targets. JAX arrays give
        JAX arrays, and work under `jax.jit` and `jax.grad`.

            operator(u0, at=dict(x=xs, t=0.5))
        """
        layout = self._layout
        xp: Any = (
            jnp if any(isinstance(x, jax.Array) for x in jax.tree.leaves((inputs, at))) else np
        )
        functions, parameters, single = self._pack(inputs, xp)
        points, shape = self._points(at, xp)
        if xp is np:
            values = self._predict(functions, parameters, points)
        else:
            values = self._trace(functions, parameters, points)
        results = {}
        for target, block in zip(layout.targets, layout.by_target(values).values(), strict=True):
            channels = () if target.channel_axis is None else (target.channels,)
            array = (
                target.unpack(block) if at is None else block.reshape(len(block), *shape, *channels)
            )
            results[target.name] = array[0] if single else array
        return results if len(results) > 1 else results.popitem()[1]

    def _pack(self, inputs: Any, xp: Any) -> tuple[Any, Any, bool]:
        """Inputs as (samples, sensors, channels) and (samples, parameters); whether one sample."""
        layout = self._layout
        given = dict(inputs) if isinstance(inputs, Mapping) else {self._names[0]: inputs}
        if missing := [name for name in self._names if name not in given]:
            raise InputError(
                f"This operator takes {', '.join(self._names)}, but {', '.join(missing)} is "
                "missing. Pass a dict with an array for each name."
            )
        arrays = {name: xp.asarray(given[name]) for name in self._names}
        dtype = jnp.result_type(float, *arrays.values()) if xp is jnp else np.float32
        single = arrays[self._names[0]].ndim == len(layout.inputs[0].shape)
        count = 1 if single else len(xp.atleast_1d(arrays[self._names[0]]))
        shapes = {v.name: tuple(v.shape) for v in layout.inputs} | dict.fromkeys(
            layout.parameters, ()
        )
        for name, shape in shapes.items():
            if arrays[name].shape not in (shape, (count, *shape)):
                raise InputError(
                    f"Expected '{name}' of shape {shape}, or a batch of those along a first axis, "
                    f"but it has shape {arrays[name].shape}. Sample it as in the training data."
                )
            if xp is np and not np.isfinite(arrays[name]).all():
                raise InputError(f"'{name}' holds NaN or infinity. Fill in those values.")
            arrays[name] = xp.broadcast_to(arrays[name].astype(dtype), (count, *shape))
        functions = xp.concatenate([v.pack(arrays[v.name]) for v in layout.inputs], axis=-1)
        parameters = xp.asarray([arrays[name] for name in layout.parameters], dtype)
        return functions, parameters.reshape(len(layout.parameters), count).T, single

    def _points(self, at: Mapping[str, Any] | None, xp: Any) -> tuple[Any, tuple[int, ...]]:
        sites = self._layout.queries
        if at is None:
            return sites.points, sites.shape
        if set(at) != set(sites.coordinates):
            raise InputError(
                f"Expected the coordinates {', '.join(sites.coordinates)}, but got "
                f"{', '.join(at) or 'none'}. Give a value or an array for each."
            )
        columns = xp.broadcast_arrays(*(xp.asarray(at[name], float) for name in sites.coordinates))
        return xp.stack(columns, axis=-1).reshape(-1, len(columns)), columns[0].shape

    def _trace(self, functions: Any, parameters: Any, points: Any) -> Any:
        sensors, apart = self._encoding.functions(functions, parameters)
        queries = self._encoding.queries.apply(points).astype(sensors.dtype)
        queries = jnp.broadcast_to(queries, (len(sensors), *queries.shape))
        model = jax.device_put(eqx.filter(cast(self.model, sensors.dtype), eqx.is_array))
        with jax.default_matmul_precision("highest"):
            values = apply(eqx.combine(model, self.model), sensors, queries, apart)
        return self._encoding.targets.undo(values)

    def _predict(
        self, functions: np.ndarray, parameters: np.ndarray, points: Any = None
    ) -> np.ndarray:
        """Shape (samples, points, channels), computed in blocks of bounded size."""
        points = self._layout.queries.points if points is None else points
        sensors, apart = self._encoding.functions(functions, parameters)
        queries = self._encoding.queries.apply(points).astype(np.float32)
        values = np.empty(
            (len(sensors), len(queries), len(self._encoding.targets.centre)), np.float32
        )
        width = max(1, min(len(queries), 1024))
        height = max(1, min(len(sensors), 4096 // width))
        with jax.enable_x64(False), jax.default_matmul_precision("highest"):
            for i in range(0, len(sensors), height):
                for j in range(0, len(queries), width):
                    # Repeating the last row keeps one shape, and so one compilation.
                    rows = np.minimum(i + np.arange(height), len(sensors) - 1)
                    columns = np.minimum(j + np.arange(width), len(queries) - 1)
                    block = np.broadcast_to(queries[columns], (height, width, queries.shape[1]))
                    values[rows[:, None], columns] = _compiled(
                        self.model, sensors[rows], block, apart[rows]
                    )
        return self._encoding.targets.undo(values)

    def _keep_samples(self, predicted: np.ndarray, expected: np.ndarray) -> None:
        """Keep the best, the median and the worst test sample for the figures."""
        misfit = np.square(predicted - expected).sum(axis=(1, 2))
        order = np.argsort(misfit / np.maximum(np.square(expected).sum(axis=(1, 2)), 1e-30))
        chosen = order[[0, len(order) // 2, -1]]
        self._arrays = {"prediction": predicted[chosen], "reference": expected[chosen]}

    def _comparisons(self) -> list["Comparison"]:
        from fmpde._figures.fields import Comparison

        sites, name = self._layout.queries, self._layout.targets[0].name
        coordinates = {key: np.array(values) for key, values in sites.coordinates.items()}
        return [
            Comparison.of_samples(
                f"{name}, {rank} sample",
                coordinates,
                *(
                    self._arrays[key][i, :, 0].reshape(sites.shape)
                    for key in ("prediction", "reference")
                ),
            )
            for i, rank in enumerate(_RANKS)
        ]

    def _figures(self) -> Iterator[tuple[str, "Figure"]]:
        from fmpde._figures.fields import comparison_figure

        yield "prediction.png", comparison_figure(self._comparisons())

    def _describe(self) -> dict[str, Any]:
        return {"encoding": asdict(self._encoding), "data": self._layout.to_dict()}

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
        return cls(model, blueprint, report, Layout.from_dict(stored["data"]), encoding)
