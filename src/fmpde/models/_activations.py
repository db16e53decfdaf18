"""Elementwise functions that know all their derivatives, so that they act on jets."""

import math
from collections.abc import Callable
from functools import cache, partial

import jax
import jax.numpy as jnp
from jax import Array
from numpy.polynomial import Polynomial

from fmpde.models._jet import Jet, Signal

Derivatives = Callable[[Array, int], list[Array]]


@cache
def _tanh_polynomial(order: int) -> Polynomial:
    """The polynomial p with tanh⁽ᵏ⁾(z) = p(tanh z)."""
    if order == 0:
        return Polynomial([0, 1])
    return _tanh_polynomial(order - 1).deriv() * Polynomial([1, 0, -1])


def _tanh(z: Array, order: int) -> list[Array]:
    t = jnp.tanh(z)
    derivatives = [t]
    for k in range(1, order + 1):
        # The polynomials are even or odd, so Horner's rule runs in t².
        leading, *rest = map(float, _tanh_polynomial(k).coef[::-2])
        total: Array | float = leading
        for coefficient in rest:
            total = total * (t * t) + coefficient
        derivatives.append(jnp.asarray(total) if k % 2 else total * t)
    return derivatives


def _silu(z: Array, order: int) -> list[Array]:
    # z·σ(z), with σ(z) = (1 + tanh(z/2))/2.
    sigmoid = [d * 0.5 ** (k + 1) for k, d in enumerate(_tanh(0.5 * z, order))]
    sigmoid[0] += 0.5
    return [z * s + k * sigmoid[k - 1] if k else z * s for k, s in enumerate(sigmoid)]


def _sin(z: Array, order: int) -> list[Array]:
    sine, cosine = jnp.sin(z), jnp.cos(z)
    return [(sine, cosine, -sine, -cosine)[k % 4] for k in range(order + 1)]


def _exp(z: Array, order: int) -> list[Array]:
    return [jnp.exp(z)] * (order + 1)


def _reciprocal(z: Array, order: int) -> list[Array]:
    return [(-1) ** k * math.factorial(k) / z ** (k + 1) for k in range(order + 1)]


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _derivatives(function: Derivatives, order: int, z: Array) -> list[Array]:
    return function(z, order)


@_derivatives.defjvp
def _derivatives_jvp(
    function: Derivatives, order: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[list[Array], list[Array]]:
    # The slope of each derivative is the next one, which is cheaper than differentiating its code.
    values = _derivatives(function, order + 1, primals[0])
    return values[:-1], [slope * tangents[0] for slope in values[1:]]


def _apply(function: Derivatives, signal: Signal) -> Signal:
    if isinstance(signal, Jet):
        return signal.compose(_derivatives(function, signal.plan.order, signal.parts[0]))
    return _derivatives(function, 0, signal)[0]


exp = partial(_apply, _exp)
reciprocal = partial(_apply, _reciprocal)
DERIVATIVES: dict[str, Derivatives] = {"silu": _silu, "tanh": _tanh, "sin": _sin}
ACTIVATIONS = {name: partial(_apply, function) for name, function in DERIVATIVES.items()}
