"""Polynomials whose coefficients are arrays.

An NFM or xDeepFM block only adds and multiplies, so it maps polynomials to polynomials. Given the
variables in place of points, it returns the coefficients of its result for all points at once.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fmpde.models._interaction import NFM, Interaction, XDeepFM
from fmpde.models._jet import Index, Jet, Part, Plan, Signal, concatenate, total_of, value_of

_DEGREES: dict[type, int] = {NFM: 2, XDeepFM: 3}
"""Of a block's result in its fields."""
_MOST_DEGREE = max(_DEGREES.values())


def monomial_count(block: Interaction, variables: int) -> float:
    """Of the block's result. It is infinite if that is no polynomial."""
    degree = _DEGREES.get(type(block))
    return math.comb(variables + degree, degree) if degree else math.inf


@cache
def _monomials(variables: int, degree: int) -> list[Index]:
    """Each as its sorted factors: (0, 0, 1) is x₀²x₁."""
    return list(itertools.combinations_with_replacement(range(variables), degree))


@cache
def _multiplication_table(variables: int, left: int, right: int) -> np.ndarray:
    """Entry (m, i, j) is true if monomials i and j, of the given degrees, have the product m."""
    rows = {monomial: m for m, monomial in enumerate(_monomials(variables, left + right))}
    products = [
        [rows[tuple(sorted(a + b))] for b in _monomials(variables, right)]
        for a in _monomials(variables, left)
    ]
    return np.equal.outer(np.arange(len(rows)), products)


def _product(a: Array, b: Array) -> Array:
    """XLA would fuse the gradient's product into its sum, which on a CPU is ten times slower."""
    a, b = jax.lax.optimization_barrier(jnp.broadcast_arrays(a, b))
    return a * b


@dataclass(frozen=True)
class Polynomial(Jet):
    """Part k holds the terms of degree k, with the monomials along a leading axis."""

    @classmethod
    def affine(cls, constant: Array, slopes: Part) -> "Polynomial":
        """constant + Σᵢ xᵢ·slopes[i]."""
        return cls(Plan(()), (constant[None], slopes, *[None] * (_MOST_DEGREE - 1)))

    @classmethod
    def constant(cls, value: Array) -> "Polynomial":
        return cls.affine(value, None)

    def _times(self, other: Jet) -> Jet:
        def term(left: int, right: int) -> Part:
            a, b = self.parts[left], other.parts[right]
            if a is None or b is None:
                return None
            if not left or not right:
                return _product(a, b)
            table = _multiplication_table(len(self.parts[1]), left, right).astype(a.dtype)
            return jnp.tensordot(table, _product(a[:, None], b), 2)

        degrees = range(_MOST_DEGREE + 1)
        parts = (total_of(term(left, k - left) for left in range(k + 1)) for k in degrees)
        return replace(self, parts=tuple(parts))


def coefficients_of(polynomial: Jet) -> Array:
    """Shape (monomials, …), in the order of `monomials_of`."""
    parts = [part for part in polynomial.parts if part is not None]
    shape = polynomial.parts[0].shape[1:]
    return jnp.concatenate([jnp.broadcast_to(part, (len(part), *shape)) for part in parts])


def monomials_of(x: Signal, count: int) -> Signal:
    """The first `count` monomials of the last axis of x, by rising degree: 1, x₀, x₁, x₀², …"""
    variables = value_of(x).shape[-1]
    by_degree = [x[..., :1] * 0 + 1, x]
    while sum(value_of(terms).shape[-1] for terms in by_degree) < count:
        lower = _monomials(variables, len(by_degree) - 1)
        wanted = _monomials(variables, len(by_degree))
        heads = np.array([lower.index(monomial[:-1]) for monomial in wanted])
        tails = np.array([monomial[-1] for monomial in wanted])
        by_degree.append(by_degree[-1][..., heads] * x[..., tails])
    return concatenate(by_degree)[..., :count]
