"""A box with regions cut out of it, and points drawn from its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy import Expr, Symbol

from fmpde._problem.edges import Edge, find_edge
from fmpde._problem.numeric import evaluate, evaluate_all, number
from fmpde._problem.symbols import Step, derivative, normal

Points = dict[Symbol, np.ndarray]
"""Coordinates, and whatever else is known at each point, by symbol."""

_MOST_DRAWS = 400_000
_TOUCHING = 1e-4


@dataclass(frozen=True)
class Patch:
    """The edge of a region, or the part of the domain where some coordinates are fixed."""

    fixed: tuple[tuple[int, Expr], ...] = ()
    region: str | None = None


@dataclass(frozen=True)
class Place:
    patches: tuple[Patch, ...] = (Patch(),)
    narrowing: Expr = sympy.S.One
    """1 at the points that belong to the place."""


def latin_hypercube(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    strata = rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
    return (strata + rng.random((count, dimension))) / count


def join(parts: Sequence[Points]) -> Points:
    return {symbol: np.concatenate([part[symbol] for part in parts]) for symbol in parts[0]}


def take(points: Points, chosen: Any) -> Points:
    return {symbol: values[chosen] for symbol, values in points.items()}


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


@dataclass(frozen=True, eq=False)
class Domain:
    symbols: tuple[Symbol, ...]
    ends: tuple[tuple[Expr, Expr], ...]
    space: tuple[int, ...]
    regions: Mapping[str, Expr]
    """The indicator of each excluded region."""
    _yields: dict[tuple[Patch, Expr], float] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [symbol.name for symbol in self.symbols]

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.array([[number(end) for end in ends] for ends in self.ends])

    @cached_property
    def widths(self) -> np.ndarray:
        return np.ptp(self.bounds, axis=1)

    @property
    def time(self) -> int | None:
        return self.names.index("t") if "t" in self.names else None

    @cached_property
    def edges(self) -> dict[str, Edge]:
        def edge(region: Expr) -> Edge:
            levels = sorted({step.args[0] for step in region.atoms(Step)}, key=str)
            unique = [level for i, level in enumerate(levels) if -level not in levels[:i]]
            return find_edge(
                unique,
                self.symbols,
                self.bounds,
                lambda x: evaluate(region, self.at(x)) > 0.5,
                lambda x: self.contains(self.at(x), slack=0),
            )

        return {name: edge(region) for name, region in self.regions.items()}

    def at(self, rows: np.ndarray) -> Points:
        """Points from an array of shape (points, coordinates)."""
        return dict(zip(self.symbols, rows.T, strict=True))

    def face(self, axis: int, side: int) -> Patch:
        return Patch(((axis, self.ends[axis][side]),))

    def contains(self, points: Points, slack: float = 1e-6) -> np.ndarray:
        """Whether points lie in the domain, or within a share `slack` of its width of it."""
        inside = np.ones(np.broadcast_shapes(*(np.shape(points[s]) for s in self.symbols)), bool)
        for symbol, (low, high), width in zip(self.symbols, self.bounds, self.widths, strict=True):
            inside &= (points[symbol] >= low - slack * width) & (
                points[symbol] <= high + slack * width
            )
        for region in self.regions.values():
            # Only what stays in the region when nudged each way (within the box) is excluded.
            excluded = evaluate(region, points) > 0.5
            for axis, symbol in enumerate(self.symbols):
                if slack and symbol in region.free_symbols:
                    for step in np.array([-slack, slack]) * self.widths[axis]:
                        nudged = np.clip(points[symbol] + step, *self.bounds[axis])
                        excluded &= evaluate(region, points | {symbol: nudged}) > 0.5
            inside &= ~excluded
        return inside

    def share(self, patch: Patch, narrowing: Expr = sympy.S.One) -> float:
        """The share of a patch that lies in the domain and meets a narrowing."""
        if (patch, narrowing) not in self._yields:
            for count in 2_000, _MOST_DRAWS:
                kept = count_of(self._scatter(patch, narrowing, count, np.random.default_rng(0)))
                if kept > 20 or len(patch.fixed) == len(self.symbols):
                    break
            # A face that a round domain only touches keeps a few points, by the slack alone.
            touching = patch.fixed and self.regions and kept < _TOUCHING * count
            self._yields[patch, narrowing] = 0.0 if touching else kept / count
        return self._yields[patch, narrowing]

    def draw(self, place: Place, count: int, rng: np.random.Generator) -> Points:
        """Exactly `count` points with their normals, split evenly among the place's patches."""
        parts = []
        quotas = np.diff(np.linspace(0, count, len(place.patches) + 1).round().astype(int))
        for patch, quota in zip(place.patches, rng.permutation(quotas), strict=True):
            share = self.share(patch, place.narrowing)
            tries = quota if share == 1 else min(int(1.1 * quota / share) + 20, _MOST_DRAWS)
            found = self._scatter(patch, place.narrowing, tries, rng)
            while count_of(found) < quota:
                more = self._scatter(patch, place.narrowing, tries, rng)
                found = join([found, more, found if tries == _MOST_DRAWS else take(more, slice(0))])
            parts.append(take(found, rng.permutation(count_of(found))[:quota]))
        return join(parts)

    def _scatter(
        self, patch: Patch, narrowing: Expr, count: int, rng: np.random.Generator
    ) -> Points:
        if patch.region:
            rows, gradients = self.edges[patch.region].draw(count, rng)
            points = self.at(rows)
        else:
            points = self.at(
                self.bounds[:, 0] + self.widths * latin_hypercube(count, len(self.symbols), rng)
            )
            for axis, value in patch.fixed:
                points[self.symbols[axis]] = evaluate(value, points)
            gradients = np.zeros((count, len(self.symbols)))
            for i, slope in enumerate(evaluate_all(self._outward(patch), points)):
                gradients[:, i] = slope
        size = np.linalg.norm(gradients[:, self.space], axis=1)
        points |= {
            normal(axis): gradients[:, axis] / np.where(size, size, 1) for axis in self.space
        }
        kept = evaluate(narrowing, points) > 0.5
        return take(points, kept if patch.region else kept & self.contains(points, 1e-9))

    def _outward(self, patch: Patch) -> list[Expr]:
        """The normal where one space coordinate is fixed: up its axis, unless at the low end."""
        fixed = [(axis, value) for axis, value in patch.fixed if axis in self.space]
        if len(fixed) != 1:
            return []
        ((axis, value),) = fixed
        level = (self.symbols[axis] - value) * (-1 if value == self.ends[axis][0] else 1)
        return [derivative(level, self.symbols, i) for i in range(len(self.symbols))]
