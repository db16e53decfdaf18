"""FM-Operator in the query frame: the input function as seen from each query point."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fmpde.models._fm_operator import (
    STATISTICS,
    BatchedOperator,
    Parameters,
    Queries,
    Sensors,
    Values,
    statistics,
)
from fmpde.models._interaction import NFM
from fmpde.models._jet import concatenate
from fmpde.models._layers import MLP, Key, generator

_TAPS = {1: 64, 2: 7, 3: 5}
"""Taps along each axis at each scale, by the number of axes."""
_REACH = 0.08
"""The share of an axis over which a local model's taps fade to a half."""
_FAINT = 0.05
"""The strength at which a local model gets the position and the summary."""
_WALL = 30.0
"""The nearness of an end falls by e over this part of the axis."""


class FrameAxis(NamedTuple):
    """An axis of the evenly spaced sensor grid, in the units of the query's coordinate."""

    coordinate: int
    """The position of this axis among the query's coordinates."""
    size: int
    start: float
    spacing: float
    period: int = 0
    """The number of cells after which the axis repeats; zero if it does not."""
    refinement: int = 1
    """The number of cells between the finest taps."""

    @property
    def cells(self) -> int:
        """The size before any refinement."""
        return math.ceil(self.size / self.refinement)

    def nearness(self, x: Array) -> list[Array]:
        """For each end, 1 at that end, and soon 0 away from it."""
        share = (x - self.start) / (self.spacing * self.refinement * (self.cells - 1))
        return [jnp.exp(-_WALL * jnp.abs(share - end)) for end in (0, 1)]

    def fold(self, cells: Array | np.ndarray) -> Array:
        """Cells beyond an end wrap around, or repeat the edge."""
        return jnp.asarray(cells % self.period if self.period else cells.clip(0, self.size - 1))


class QueryFrame(BatchedOperator):
    """FM-Operator on a window of sensors centred on the query.

    Along a periodic axis the window wraps around and the query's position is no input, so the
    model commutes with shifts of the grid. Along any other, edge values repeat and the position,
    with the nearness of each end, is a field. Where one window cannot span the grid, coarser ones
    read smoothed copies of the input, so the cost of a query grows with the logarithm of the
    grid's size. Between grid points the window is interpolated.

    With `local`, far taps, the position and the input's summary enter faintly. They are still
    learned where they matter, but no longer serve to tell training samples apart.

    The model is called like `FMOperator`, with the flattened array (*grid, channels) as `sensors`.
    Each entry of `axes` is (position among the query's coordinates, sensors, first sensor,
    spacing, period in cells or 0).
    """

    interaction: NFM
    decoder: MLP
    axes: tuple[FrameAxis, ...] = eqx.field(static=True)
    local: bool = eqx.field(static=True)

    def __init__(
        self,
        sensors: int,
        coordinates: int,
        outputs: int = 1,
        *,
        axes: Sequence[Sequence[Any]],
        parameters: int = 0,
        local: bool = True,
        rank: int = 64,
        width: int = 64,
        depth: int = 5,
        key: Key,
    ) -> None:
        rng = generator(key)
        self.axes = tuple(FrameAxis(*axis) for axis in axes)
        self.local = local
        channels = sensors // math.prod(axis.size for axis in self.axes)
        taps = sum(len(offsets) for offsets in _windows(self.axes))
        absolute = coordinates + sum(-1 if axis.period else 2 for axis in self.axes)
        sizes = [taps * channels, STATISTICS * channels, absolute, parameters]
        self.interaction = NFM([size for size in sizes if size], rank, key=rng)
        self.decoder = MLP([rank, *[width] * depth, outputs], key=rng)

    def __call__(self, sensors: Sensors, queries: Queries, parameters: Parameters = None) -> Values:
        cells = math.prod(axis.size for axis in self.axes)
        channels = sensors.reshape(*sensors.shape[:-1], cells, -1).swapaxes(-1, -2)
        summary = statistics(channels).reshape(*sensors.shape[:-1], -1)
        strength = _FAINT if self.local else 1.0
        framed = {axis.coordinate for axis in self.axes}
        place = [queries[..., i : i + 1] for i in range(queries.shape[-1]) if i not in framed]
        for axis in (axis for axis in self.axes if not axis.period):
            x = queries[..., axis.coordinate : axis.coordinate + 1]
            place += [strength * x, *axis.nearness(x)]
        fields = [strength * summary, *([concatenate(place)] if place else [])]
        if parameters is not None and parameters.size:
            fields.append(parameters)
        others = [
            embed(field)
            for embed, field in zip(self.interaction.embeddings[1:], fields, strict=True)
        ]
        return self.decoder(self.interaction.pool([self._window(sensors, queries), *others]))

    def _refined(self, factors: Sequence[int], sizes: Sequence[int]) -> "QueryFrame":
        """The same model on `factors` times the cells: its taps keep their distances."""
        axes = tuple(
            axis._replace(
                size=size,
                spacing=axis.spacing / factor,
                period=axis.period * factor,
                refinement=factor,
            )
            for axis, factor, size in zip(self.axes, factors, sizes, strict=True)
        )
        refined = copy.copy(self)
        object.__setattr__(refined, "axes", axes)  # a static field, which `tree_at` cannot reach
        return refined

    def _window(self, sensors: Sensors, queries: Queries) -> Float[Array, "*batch rank"]:
        """The embedding of the window around each query."""
        if sensors.ndim > 1:
            queries = queries.reshape((1,) * (sensors.ndim - queries.ndim) + queries.shape)
            if queries.ndim > sensors.ndim:
                return jax.vmap(self._window, (None, 0))(sensors, queries)
            if sensors.shape[0] == 1:
                return self._window(sensors[0], queries)
            queries = jnp.broadcast_to(queries, (sensors.shape[0], *queries.shape[1:]))
            return jax.vmap(self._window)(sensors, queries)
        grid = sensors.reshape(*(axis.size for axis in self.axes), -1)
        nodes = (-1, 0, 1, 2) if len(self.axes) == 1 else (0, 1)
        stencils = [_stencil(axis, queries[..., axis.coordinate], nodes) for axis in self.axes]
        corners = [list(zip(*corner, strict=True)) for corner in itertools.product(*stencils)]
        cells = tuple(jnp.stack([c[0][i] for c in corners]) for i in range(len(self.axes)))
        weights = jnp.stack([math.prod(corner[1]) for corner in corners])
        shape, embed = grid.shape[:-1], self.interaction.embeddings[0]

        def interpolated(values: Array) -> Array:
            return sum(w[..., None] * value for w, value in zip(weights, values, strict=True))  # type: ignore[return-value]

        if math.prod(shape) > cells[0].size:
            return embed(interpolated(self._read(grid, cells)))
        # With more queries than cells, the embedding is one convolution over the grid.
        windows = self._read(grid, tuple(np.indices(shape)))
        if math.prod(shape) < weights[0].size:
            return interpolated(embed(windows)[cells])
        return embed(interpolated(windows[cells]))

    def _read(self, grid: Array, cells: tuple[Array, ...]) -> Float[Array, "*cells taps"]:
        scales = []
        for level, offsets in enumerate(_windows(self.axes)):
            for i, axis in enumerate(self.axes if level else ()):
                here, reach = np.arange(axis.size), 2 ** (level - 1) * axis.refinement
                left, right = (grid.take(axis.fold(here + s), axis=i) for s in (-reach, reach))
                grid = (left + 2 * grid + right) / 4
            taps = [a.fold(cells[i][..., None] + offsets[:, i]) for i, a in enumerate(self.axes)]
            values = grid[tuple(taps)] * self._fading(offsets)[:, None].astype(grid.dtype)
            scales.append(values.reshape(*cells[0].shape, -1))
        return concatenate(scales)

    def _fading(self, offsets: np.ndarray) -> np.ndarray:
        shares = offsets / [axis.cells * axis.refinement for axis in self.axes]
        return 1 / (1 + self.local * np.square(shares / _REACH).sum(axis=1))


def _windows(axes: Sequence[FrameAxis]) -> list[Int[np.ndarray, "taps axes"]]:
    """The offsets of the taps, scale by scale; each scale doubles the stride of the one before."""
    taps = _TAPS[len(axes)]
    spans = [axis.period // axis.refinement or 2 * axis.cells - 1 for axis in axes]
    windows, stride = [], 1
    while True:
        counts = [min(taps, math.ceil(span / stride)) for span in spans]
        lines = [
            (np.arange(count) - count // 2) * stride * axis.refinement
            for count, axis in zip(counts, axes, strict=True)
        ]
        windows.append(np.array(list(itertools.product(*lines))))
        if taps * stride + 1 >= max(spans):
            return windows
        stride *= 2


def _stencil(axis: FrameAxis, x: Array, nodes: Sequence[int]) -> list[tuple[Array, Array]]:
    """The cells around x, each with its weight in Lagrange interpolation."""
    position = (x - axis.start) / axis.spacing
    cell = jnp.floor(position)
    offset = position - cell
    return [
        (
            axis.fold(cell.astype(jnp.int32) + node),
            jnp.asarray(math.prod((offset - m) / (node - m) for m in nodes if m != node)),
        )
        for node in nodes
    ]
