"""Find the edge of a region that inequalities describe, in any dimension."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sympy import Expr, Symbol

from fmpde._problem.numeric import evaluate_all
from fmpde._problem.symbols import derivative

_CELLS = 3_000
_POINTS = 40_000
_NUDGE = 1e-7


@dataclass(frozen=True)
class Edge:
    """Many points on an edge, in an order that keeps neighbours together."""

    points: np.ndarray
    normals: np.ndarray
    """Gradients that point out of the domain; not of unit length."""
    lengths: np.ndarray
    """The length (or area) that each point stands for."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points and normals at even steps of length."""
        ends = np.cumsum(self.lengths)
        chosen = np.searchsorted(ends, (np.arange(count) + rng.random(count)) / count * ends[-1])
        return self.points[chosen], self.normals[chosen]


class _Level:
    """The zero set of an expression, in coordinates that make the box a unit cube."""

    def __init__(self, level: Expr, symbols: Sequence[Symbol], bounds: np.ndarray) -> None:
        self._symbols, self._low, self._width = symbols, bounds[:, 0], np.ptp(bounds, axis=1)
        self._expressions = [level, *(derivative(level, symbols, i) for i in range(len(symbols)))]
        self.axes = [i for i, symbol in enumerate(symbols) if symbol in level.free_symbols]

    def points(self, unit: np.ndarray) -> np.ndarray:
        return self._low + unit * self._width

    def distance(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signed distance to first order, and the direction in which it grows."""
        values = dict(zip(self._symbols, self.points(unit).T, strict=True))
        level, *slopes = np.broadcast_arrays(*evaluate_all(self._expressions, values), unit[:, 0])[
            :-1
        ]
        gradient = np.stack(slopes, axis=1) * self._width
        size = np.linalg.norm(gradient, axis=1)
        return level / size, gradient / size[:, None]

    def cells(self) -> tuple[np.ndarray, float]:
        """The corners and the size of small cells that cover the zero set."""
        corners, size = np.zeros((1, len(self._symbols))), 1.0
        if len(self.axes) > 6:
            return corners, size
        halves = np.zeros((2 ** len(self.axes), corners.shape[1]))
        halves[:, self.axes] = list(itertools.product((0, 1), repeat=len(self.axes)))
        while 0 < len(corners) < _CELLS and size > 1e-6:
            size /= 2
            corners = (corners[:, None] + size * halves).reshape(-1, corners.shape[1])
            if len(corners) > 500 or size < 1 / 500:  # coarser cells could hide a whole region
                # Off the cell's centre, where a round region would have no gradient.
                distance = self.distance(corners + 0.4871 * size)[0]
                corners = corners[np.abs(distance) < 1.5 * size * len(self.axes) ** 0.5]
        return corners, size

    def sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Even points in a thin shell, projected on the zero set; their normals and areas."""
        corners, size = self.cells()
        rng = np.random.default_rng(0)
        unit = np.repeat(corners, 3 * _POINTS // max(len(corners), 1) + 1, axis=0)
        spans = np.where(np.isin(np.arange(unit.shape[1]), self.axes), size, 1)
        unit = unit + rng.random(unit.shape) * spans
        thickness = min(size, 0.03)
        area = len(corners) * spans.prod() / max(len(unit), 1) / (2 * thickness)
        unit = unit[np.abs(self.distance(unit)[0]) < thickness]
        for _ in range(8):
            distance, direction = self.distance(unit)
            unit = unit - distance[:, None] * direction
        landed = np.abs(distance) < 1e-10
        normals = direction[landed] / self._width
        return (
            unit[landed],
            direction[landed],
            area * self._width.prod() * np.linalg.norm(normals, axis=1),
        )


def find_edge(
    levels: Sequence[Expr],
    symbols: Sequence[Symbol],
    bounds: np.ndarray,
    in_region: Callable[[np.ndarray], np.ndarray],
    in_domain: Callable[[np.ndarray], np.ndarray],
) -> Edge:
    """The parts of the levels' zero sets that lie between the region and the domain."""
    dimension = len(symbols)
    pieces = [(np.zeros((0, dimension)), np.zeros((0, dimension)), np.zeros(0))]
    for expression in levels:
        level = _Level(expression, symbols, bounds)
        if not level.axes:
            continue
        with np.errstate(all="ignore"):
            unit, direction, lengths = level.sample()
        for outward in direction, -direction:
            inner, outer = (level.points(unit + side * _NUDGE * outward) for side in (-1, 1))
            kept = in_domain(inner) & in_region(outer)
            pieces.append(
                (level.points(unit[kept]), outward[kept] / np.ptp(bounds, axis=1), lengths[kept])
            )
    return Edge(*map(np.concatenate, zip(*pieces, strict=True)))
