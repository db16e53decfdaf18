"""Values that carry their derivatives forward through sums, products and smooth functions."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from operator import mul
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

Index = tuple[int, ...]
"""A derivative, as the sorted axes along which it is taken: (0, 0, 1) is ∂³/∂x₀²∂x₁."""

Weight = Any
"""A number or, in a plan that is stacked, a SymPy expression of the coordinates."""

Combination = tuple[tuple[Index, Weight], ...]
"""A weighted sum of derivatives, such as a Laplacian."""

Part = Any
"""A component of a jet: an array, a number or a SymPy expression, or None if it is zero."""

_FEW_AXES = 5
_FEW_SUMS = 4


def _splits(index: Index) -> Iterator[tuple[Index, Index]]:
    for chosen in itertools.product((True, False), repeat=len(index)):
        left = tuple(axis for axis, keep in zip(index, chosen, strict=True) if keep)
        yield left, tuple(axis for axis, keep in zip(index, chosen, strict=True) if not keep)


@cache
def _partitions(index: Index) -> Counter[tuple[Index, ...]]:
    """The ways to cut a derivative into blocks, with multiplicities (Faà di Bruno's formula)."""
    if not index:
        return Counter({(): 1})
    counts: Counter[tuple[Index, ...]] = Counter()
    for joined, rest in _splits(index[1:]):
        for blocks, count in _partitions(rest).items():
            counts[tuple(sorted(((index[0], *joined), *blocks)))] += count
    return counts


def _sorting_key(sum_: Combination) -> list[tuple[Index, float, str]]:
    return [(i, w, "") if isinstance(w, float) else (i, 0.0, str(w)) for i, w in sum_]


def lower_derivatives(index: Index) -> set[Index]:
    """The derivatives that the chain and product rules need in order to form `index`."""
    return {left for left, right in _splits(index) if right}


@dataclass(frozen=True)
class Plan:
    """The derivatives that a jet carries. The first component is the value itself.

    A weighted sum costs one component, however many terms it has, because the chain and product
    rules are linear in the highest derivative ("forward Laplacian").
    """

    components: tuple[Combination, ...]

    @classmethod
    def covering(cls, wanted: Iterable[Combination]) -> "Plan":
        """The smallest plan that holds the wanted components."""
        given = set(wanted)
        lower = {low for sum_ in given for index, _ in sum_ for low in lower_derivatives(index)}
        components = given | {((index, 1.0),) for index in lower | {()}}
        return cls(tuple(sorted(components, key=_sorting_key)))

    def position(self, index: Index) -> int:
        return self._positions[((index, 1.0),)]

    @cached_property
    def _positions(self) -> dict[Combination, int]:
        return {sum_: position for position, sum_ in enumerate(self.components)}

    @cached_property
    def axes(self) -> list[int]:
        """Those along which it holds the plain first derivative."""
        indices = (sum_[0][0] for sum_ in self.components if sum_ == ((sum_[0][0], 1.0),))
        return [index[0] for index in indices if len(index) == 1]

    @property
    def is_stacked(self) -> bool:
        """Whether a `StackedJet` carries it: it has many first derivatives, and little else."""
        sums = len(self.components) - 1 - len(self.axes)
        return self.order <= 2 and len(self.axes) > _FEW_AXES and sums <= _FEW_SUMS

    @cached_property
    def order(self) -> int:
        return max(len(index) for sum_ in self.components for index, _ in sum_)

    @cached_property
    def product_rule(self) -> list[dict[tuple[int, ...], float]]:
        """For each component of a·b, the weight of each pair (component of a, component of b)."""
        rules = []
        for own, sum_ in enumerate(self.components):
            rule: dict[tuple[int, ...], float] = {(own, 0): 1.0, (0, own): 1.0}
            for index, weight in sum_:
                for left, right in _splits(index):
                    if left and right:
                        pair = (self.position(left), self.position(right))
                        rule[pair] = rule.get(pair, 0.0) + weight
            rules.append(rule)
        return rules

    @cached_property
    def chain_rule(self) -> list[dict[tuple[int, ...], float]]:
        """For each component of f(z), the weight of each product of k components of z and f⁽ᵏ⁾."""
        rules = []
        for own, sum_ in enumerate(self.components):
            rule: dict[tuple[int, ...], float] = {(own,): 1.0}
            for index, weight in sum_:
                for blocks, count in _partitions(index).items():
                    if len(blocks) > 1:
                        rule[tuple(map(self.position, blocks))] = weight * count
            rules.append(rule)
        return rules


def total_of(terms: Iterable[Part]) -> Part:
    present = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


def product_of(weight: float, factors: Sequence[Part]) -> Part:
    if any(factor is None for factor in factors):
        return None
    product = reduce(mul, factors)
    return product if weight == 1 else weight * product


@dataclass(frozen=True)
class Jet:
    """A value with the derivatives that `plan` lists. `None` stands for a part known to be zero.

    Parts only need to broadcast against each other, so a derivative that is the same at every
    point is carried once. Sums and products also work on symbolic parts.
    """

    plan: Plan
    parts: tuple[Part, ...]

    __array_ufunc__ = None  # makes `numpy_array * jet` call __rmul__

    def linear(self, operation: Callable[[Part], Part]) -> "Jet":
        """Apply a linear operation, which acts on every part alike."""
        return replace(self, parts=tuple(p if p is None else operation(p) for p in self.parts))

    def compose(self, derivatives: Sequence[Part]) -> "Jet":
        """f(self), given f, f′, f″, … at this jet's value."""
        parts = [derivatives[0]]
        for rule in self.plan.chain_rule[1:]:
            by_order: dict[int, list[Part]] = {}
            for blocks, weight in rule.items():
                term = product_of(weight, [self.parts[block] for block in blocks])
                by_order.setdefault(len(blocks), []).append(term)
            parts.append(
                total_of(product_of(1, [derivatives[k], total_of(t)]) for k, t in by_order.items())
            )
        return Jet(self.plan, tuple(parts))

    def __add__(self, other: "Jet | Part") -> "Jet":
        if isinstance(other, Jet):
            pairs = zip(self.parts, other.parts, strict=True)
            return replace(self, parts=tuple(map(total_of, pairs)))
        return replace(self, parts=(total_of([self.parts[0], other]), *self.parts[1:]))

    def __mul__(self, other: "Jet | Part") -> "Jet":
        if isinstance(other, Jet):
            return self._times(other)
        return self.linear(lambda part: part * other)

    def _times(self, other: "Jet") -> "Jet":
        parts = (
            total_of(product_of(w, [self.parts[a], other.parts[b]]) for (a, b), w in rule.items())
            for rule in self.plan.product_rule
        )
        return Jet(self.plan, tuple(parts))

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: "Jet | Part") -> "Jet":
        return self + other * -1

    def __matmul__(self, matrix: Array) -> "Jet":
        return self.linear(lambda part: part @ matrix)

    def __getitem__(self, key: object) -> "Jet":
        return self.linear(lambda part: part[key])


Signal = TypeVar("Signal", Array, Jet)
"""What flows through a network: an array, or a jet of arrays. What goes in decides which."""


def value_of(signal: Signal) -> Array:
    return signal.parts[0] if isinstance(signal, Jet) else signal


def linear(operation: Callable[[Array], Array], signal: Signal) -> Signal:
    """Apply a linear operation to an array or a jet."""
    return signal.linear(operation) if isinstance(signal, Jet) else operation(signal)


def without_zeros(signal: Signal) -> Signal:
    """With None for each derivative that is known, before any point is, to be zero."""
    if not isinstance(signal, Jet):
        return signal
    value, *rest = signal.parts
    kept: list[Part] = [None if isinstance(p, np.ndarray) and not p.any() else p for p in rest]
    return replace(signal, parts=(value, *kept))


def stack(signals: Sequence[Signal]) -> Signal:
    """Stack along a new last axis, broadcasting the others."""
    return concatenate([signal[..., None] for signal in signals])


def concatenate(signals: Sequence[Signal]) -> Signal:
    """Join along the last axis, broadcasting the others."""
    if not isinstance(signals[0], Jet):
        return _joined(signals)
    zeros = [jnp.zeros(jet.parts[0].shape[-1], jet.parts[0].dtype) for jet in signals]
    parts = [
        _joined([zero if p is None else p for p, zero in zip(column, zeros, strict=True)])
        if any(p is not None for p in column)
        else None
        for column in zip(*(jet.parts for jet in signals), strict=True)
    ]
    return replace(signals[0], parts=tuple(parts))


def _joined(arrays: Sequence[Array]) -> Array:
    leading = jnp.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    blocks = [jnp.broadcast_to(array, (*leading, array.shape[-1])) for array in arrays]
    return jnp.concatenate(blocks, axis=-1)


def merge_last_axes(signal: Signal) -> Signal:
    """Reshape (…, a, b) to (…, a·b)."""
    *_, a, b = value_of(signal).shape
    return linear(partial(_merged, a, b), signal)


def _merged(a: int, b: int, part: Array) -> Array:
    leading = part.shape[:-2]
    return jnp.broadcast_to(part, (*leading, a, b)).reshape(*leading, a * b)
