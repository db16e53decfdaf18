"""A trained point model, which answers one query point at a time, for inputs on any grid."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import PyTree

from fmpde._data.layout import Sites
from fmpde._learning.network_surrogate import NetworkSurrogate
from fmpde._learning.objective import apply
from fmpde._learning.periodicity import folded
from fmpde._learning.resampling import resampled
from fmpde._learning.scaling import scaled_blocks
from fmpde._learning.surrogate import Request, Values, eager_float32
from fmpde._training.trees import cast
from fmpde.models._query_frame import QueryFrame, refined
from fmpde.models._two_stages import stages_of

_compiled_on_grid = eqx.filter_jit(QueryFrame.on_grid)
_QUERIES_AT_ONCE = 4096
_SENSORS_AT_ONCE = 2**20
_MANY_SENSORS = 1024
_POINTS_PER_SAMPLE = 1024
_POINTS_PER_LARGE_SAMPLE = 8192
"""For a sample with many sensors, whose cost each block of points pays again."""
_GRID_POINTS_AT_ONCE = 8192

_Block = tuple[tuple[np.ndarray, np.ndarray], Array]
"""The indices of some samples and points, and the scaled values there."""


class _Call(NamedTuple):
    """A model with its scaled arguments."""

    model: PyTree
    sensors: Values
    queries: Values
    """Shape (samples or 1, points, coordinates)."""
    parameters: Values


@dataclass(frozen=True, eq=False)
class PointSurrogate(NetworkSurrogate):
    kind: ClassVar[str] = "point"

    def predict(self, request: Request) -> np.ndarray:
        """In blocks of bounded size."""
        call = self._call(request, np.float32)
        values = self._empty_result(request.count, call.queries.shape[1])
        grid = self._shared_windows(request)
        with eager_float32():
            call = call._replace(model=_on_device(call.model))
            for place, block in _by_point(call) if grid is None else _by_grid(call, grid):
                values[place] = self.encoding.targets.undo(np.asarray(block))
        return values

    def traced(self, request: Request) -> Array:
        dtype = self._traced_dtype(request)
        with jax.default_matmul_precision("highest"):
            model, sensors, queries, parameters = self._call(request, dtype)
            queries = jnp.broadcast_to(queries, (request.count, *queries.shape[1:]))
            model = _on_device(cast(model, dtype))
            values = apply(model, jnp.asarray(sensors), queries, jnp.asarray(parameters))
        return jnp.asarray(self.encoding.targets.undo(values))

    def _shared_windows(self, request: Request) -> np.ndarray | None:
        """The numbers of a grid's points, with those that see the same window in one column."""
        queries = request.layout.queries
        if request.points is not None or not (queries.grid and isinstance(self.model, QueryFrame)):
            return None
        framed = [axis.coordinate for axis in self.model.axes]
        numbers = np.arange(math.prod(queries.shape)).reshape(queries.shape)
        numbers = np.moveaxis(numbers, framed, range(-len(framed), 0))
        numbers = numbers.reshape(-1, math.prod(numbers.shape[-len(framed) :]))
        return numbers if len(numbers) > 1 else None

    def _call(self, request: Request, dtype: DTypeLike) -> _Call:
        encoding, given = self.encoding, request.layout.sensors
        model, sites = self._model_for(given.shape)
        functions = scaled_blocks(encoding.inputs, request.functions.values(), dtype)
        functions = resampled(functions, given, sites, self.layout)
        parameters = encoding.scaled_parameters(request, dtype)
        sensors, parameters = encoding.vectors(functions, parameters)
        coordinates = request.coordinates().items()
        columns = (folded(self.layout, name, values)[..., None] for name, values in coordinates)
        return _Call(model, sensors, scaled_blocks(encoding.queries, columns, dtype), parameters)

    def _model_for(self, grid: tuple[int, ...]) -> tuple[PyTree, Sites]:
        """The model for an input on this grid, and the sensors that it reads.

        The query frame reads a finer grid as it is. Any other model keeps its sensors.
        """
        trained = self.layout.sensors
        if grid == trained.shape or not isinstance(self.model, QueryFrame):
            return self.model, trained
        factors, shape = [], []
        for name, given_size, trained_size in zip(trained.axes, grid, trained.shape, strict=True):
            end_point = 0 if name in self.layout.open_ended else 1
            cells = trained_size - end_point
            factors.append(max(1, round((given_size - end_point) / cells)))
            shape.append(factors[-1] * cells + end_point)
        return refined(self.model, factors, shape), self.layout.at_resolution(shape).sensors


def _on_device(model: PyTree) -> PyTree:
    return eqx.combine(jax.device_put(eqx.filter(model, eqx.is_array)), model)


@eqx.filter_jit
def _compiled(model: PyTree, sensors: Array, queries: Array, parameters: Array) -> Array:
    if stages := stages_of(model, sensors, queries, parameters):
        return stages.at_queries(model, stages.codes, queries)
    return apply(model, sensors, queries, parameters)


def _by_point(call: _Call) -> Iterator[_Block]:
    model, sensors, queries, parameters = call
    count, size = sensors.shape
    most_points = _POINTS_PER_SAMPLE if size < _MANY_SENSORS else _POINTS_PER_LARGE_SAMPLE
    width = _even_block(queries.shape[1], most_points)
    for rows in _blocks(count, min(_QUERIES_AT_ONCE // width, _SENSORS_AT_ONCE // size)):
        for columns in _blocks(queries.shape[1], most_points):
            own_queries = queries[rows[:, None] % len(queries), columns]
            block = _compiled(model, sensors[rows], own_queries, parameters[rows])
            yield (rows[:, None], columns), block


def _by_grid(call: _Call, grid: np.ndarray) -> Iterator[_Block]:
    """Each window is embedded once, and the points of a column share it."""
    model, sensors, [queries], parameters = call
    columns = _blocks(grid.shape[1], _GRID_POINTS_AT_ONCE)
    rows = _blocks(len(grid), _GRID_POINTS_AT_ONCE // len(columns[0]))
    parts = [grid[np.ix_(*part)] for part in itertools.product(rows, columns)]
    for samples in _blocks(len(sensors), _GRID_POINTS_AT_ONCE // parts[0].size):
        for part in parts:
            block = _compiled_on_grid(model, sensors[samples], queries[part], parameters[samples])
            yield (samples[:, None, None], part), block


def _blocks(total: int, most: int) -> list[np.ndarray]:
    """Indices in blocks of one size, and so of one compilation. The last index may repeat."""
    size = _even_block(total, max(most, 1))
    return [np.minimum(start + np.arange(size), total - 1) for start in range(0, total, size)]


def _even_block(total: int, most: int) -> int:
    """The size of the fewest equal blocks of at most `most` that cover `total`."""
    if total == 0:
        return 1
    return math.ceil(total / math.ceil(total / most))
