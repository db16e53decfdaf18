"""Run a trained operator's model on inputs at any resolution."""

from dataclasses import dataclass, replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from fmpde._data.layout import Layout
from fmpde._learning.objective import apply
from fmpde._learning.scaling import Encoding
from fmpde._memory import require_memory
from fmpde._runs.trained import cast
from fmpde.models._query_frame import QueryFrame

_compiled = eqx.filter_jit(apply)
_QUERIES_AT_ONCE = 8192
_SENSORS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Predictor:
    """Maps (samples, sensors, channels), (samples, parameters) and (samples or 1, points, d).

    The result has shape (samples, points, channels). All are in the user's units.
    """

    model: Any
    encoding: Encoding
    layout: Layout
    weights: tuple[np.ndarray, ...] = ()
    """For each axis, the matrix that interpolates the input to the model's sensors."""

    def for_grid(self, grid: tuple[int, ...]) -> "Predictor":
        """The query frame reads a finer input as it is. Any other model gets it interpolated."""
        given, own = self.layout.at_resolution(grid).sensors, self.layout.sensors
        if given == own:
            return self
        model = self.model
        if isinstance(model, QueryFrame):
            closed = [name not in self.layout.open_ended for name in own.axes]
            factors = [
                max(1, round((new - c) / (old - c)))
                for new, old, c in zip(grid, own.shape, closed, strict=True)
            ]
            shape = [
                factor * (old - c) + c
                for factor, old, c in zip(factors, own.shape, closed, strict=True)
            ]
            model, own = model._refined(factors, shape), self.layout.at_resolution(shape).sensors
        weights = (
            _interpolation(
                given.coordinates[n],
                own.coordinates[n],
                n in self.layout.periodic and n in self.layout.open_ended,
            )
            for n in own.axes
        )
        return replace(self, model=model, weights=tuple(weights))

    def traced(self, functions: Any, parameters: Any, points: Any) -> Any:
        """In JAX operations alone, in the precision of `functions`."""
        with jax.default_matmul_precision("highest"):
            sensors, apart = self.encoding.functions(self._resampled(functions), parameters)
            queries = self.encoding.queries.apply(points).astype(sensors.dtype)
            queries = jnp.broadcast_to(queries, (sensors.shape[0], *queries.shape[1:]))
            arrays = jax.device_put(eqx.filter(cast(self.model, sensors.dtype), eqx.is_array))
            values = apply(eqx.combine(arrays, self.model), sensors, queries, apart)
        return self.encoding.targets.undo(values)

    def __call__(
        self, functions: np.ndarray, parameters: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """In blocks of bounded size."""
        sensors, apart = self.encoding.functions(self._resampled(functions), parameters)
        count, sites = len(sensors), points.shape[1]
        size = 4 * count * sites * len(self.encoding.targets.centre)
        require_memory(size, "This prediction", "Ask for fewer inputs or points at once.")
        values = np.empty((count, sites, len(self.encoding.targets.centre)), np.float32)
        width = _even_share(
            sites, _QUERIES_AT_ONCE // 8 if sensors.shape[1] < 1024 else _QUERIES_AT_ONCE
        )
        height = _even_share(
            count, min(_QUERIES_AT_ONCE // 2 // width, _SENSORS_AT_ONCE // sensors.shape[1])
        )
        with jax.enable_x64(False), jax.default_matmul_precision("highest"):
            for i in range(0, count, height):
                for j in range(0, sites, width):
                    # Repeating the last row keeps one shape, and so one compilation.
                    rows = np.minimum(i + np.arange(height), count - 1)
                    columns = np.minimum(j + np.arange(width), sites - 1)
                    queries = self.encoding.queries.apply(
                        points[rows[:, None] % len(points), columns]
                    )
                    block = _compiled(
                        self.model, sensors[rows], queries.astype(np.float32), apart[rows]
                    )
                    values[rows[:, None], columns] = self.encoding.targets.undo(np.asarray(block))
        return values

    def _resampled(self, functions: Any) -> Any:
        if not self.weights:
            return functions
        xp, (count, _, channels) = functions.__array_namespace__(), functions.shape
        grid = functions.reshape(count, *(matrix.shape[1] for matrix in self.weights), channels)
        for axis, matrix in enumerate(self.weights, 1):
            grid = xp.moveaxis(xp.moveaxis(grid, axis, -1) @ matrix.T.astype(grid.dtype), -1, axis)
        return grid.reshape(count, -1, channels)


def _even_share(total: int, most: int) -> int:
    """The size of the fewest equal blocks of at most `most` that cover `total`."""
    return max(1, -(-total // max(1, -(-total // max(most, 1)))))


def _interpolation(old: list[float], new: list[float], wraps: bool) -> np.ndarray:
    """The matrix of linear interpolation from values at `old` to values at `new`."""
    order = np.argsort(old)
    period = abs(old[1] - old[0]) * len(old) if wraps else None
    return np.stack(
        [np.interp(new, np.take(old, order), order == i, period=period) for i in range(len(old))],
        axis=1,
    )
