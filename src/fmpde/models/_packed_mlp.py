"""A perceptron on a jet whose parts lie in one array, with the backward pass written by hand.

A layer is then one matrix product forward and two backward, however many parts there are. JAX
cannot differentiate it in forward mode, so it serves first-order training only.
"""

from collections import defaultdict
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from fmpde.models._activations import DERIVATIVES
from fmpde.models._jet import Jet, Plan, product_of, total_of
from fmpde.models._layers import MLP

_Saved = tuple[Array, list[Array]]
"""The parts before an activation, and its derivatives at their value."""


def packed_call(network: MLP, x: Jet) -> Jet:
    """`network(x)`."""
    zero = jnp.zeros_like(x.parts[0])
    parts = jnp.stack([total_of([zero, part]) for part in x.parts])
    *hidden, last = network.layers
    for layer in hidden:
        parts = _activated(x.plan, network.activation, layer._product(parts), layer.bias)
    return Jet(x.plan, jnp.unstack(last._product(parts))) + last.bias


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _activated(plan: Plan, activation: str, parts: Array, bias: Array) -> Array:
    return _forward(plan, activation, parts, bias)[0]


def _forward(plan: Plan, activation: str, parts: Array, bias: Array) -> tuple[Array, _Saved]:
    derivatives = DERIVATIVES[activation](parts[0] + bias, plan.order + 1)
    result = Jet(plan, tuple(parts)).compose(derivatives)
    return jnp.stack(result.parts), (parts, derivatives)


def _backward(plan: Plan, _: str, saved: _Saved, adjoints: Array) -> tuple[Array, Array]:
    """Each term of the chain rule is f⁽ᵏ⁾(value) times k parts. Each factor takes its turn."""
    parts, derivatives = saved
    of_parts: dict[int, list[Array]] = defaultdict(list)
    beside_derivative: dict[int, list[Array]] = defaultdict(list, {0: [adjoints[0]]})
    for own, rule in enumerate(plan.chain_rule[1:], start=1):
        for positions, weight in rule.items():
            factors, order = [parts[position] for position in positions], len(positions)
            beside_derivative[order].append(product_of(weight, [adjoints[own], *factors]))
            for position in dict.fromkeys(positions):
                i = positions.index(position)
                others = [derivatives[order], adjoints[own], *factors[:i], *factors[i + 1 :]]
                of_parts[position].append(product_of(weight * positions.count(position), others))
    of_value = total_of(derivatives[k + 1] * total_of(t) for k, t in beside_derivative.items())
    of_derivatives = [total_of(of_parts[position]) for position in range(1, len(parts))]
    return jnp.stack([of_value, *of_derivatives]), of_value.reshape(-1, parts.shape[-1]).sum(axis=0)


_activated.defvjp(_forward, _backward)
