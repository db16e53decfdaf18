"""A loss summed over pieces of a batch, so that each backward pass stays in the CPU's cache."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import PyTree

from fmpde._machine import cores

_ROWS = 512
"""Of 128 numbers each: a layer's activations then take 256 kB."""


def entries_in_a_piece(count: int, rows_each: int, wide: bool = False) -> int:
    """The largest divisor of `count` whose rows stay in the cache. A GPU takes all at once."""
    if jax.default_backend() != "cpu":
        return count
    rows = 2 * _ROWS if wide else _ROWS
    size = max((n for n in range(1, rows // rows_each + 1) if count % n == 0), default=1)
    return count if 4 * size * rows_each < _ROWS else size


def summed_in_pieces(
    loss: Callable[..., Array],
    weights: PyTree,
    batch: PyTree,
    rows_each: int,
    *codes: PyTree,
    wide: bool = False,
) -> Array:
    """Σ `loss(weights, piece, *its codes)` along the first axis of the batch and of the codes.

    It is differentiable in the weights and the codes. Each entry of the batch sends `rows_each`
    rows through the network. With `wide` and several cores, four pieces of twice the size are
    unrolled, so that XLA gives each a core. That takes some seconds more to compile.
    """
    count, wide = len(jax.tree.leaves(batch)[0]), wide and cores() > 1
    size = entries_in_a_piece(count, rows_each, wide)
    if size == count:
        return loss(weights, batch, *codes)

    def of_piece(weights: PyTree, codes: PyTree, piece: PyTree) -> Array:
        return loss(weights, piece, *codes)

    @jax.custom_vjp
    def total(weights: PyTree, codes: PyTree, pieces: PyTree) -> Array:
        return jax.lax.map(lambda own: of_piece(weights, *own), (codes, pieces)).sum()

    def forward(weights: PyTree, codes: PyTree, pieces: PyTree) -> tuple[Array, PyTree]:
        def add(gradient: PyTree, own: PyTree) -> tuple[PyTree, PyTree]:
            value, (of_weights, of_codes) = jax.value_and_grad(of_piece, (0, 1))(weights, *own)
            return jax.tree.map(jnp.add, gradient, of_weights), (value, of_codes)

        zeros = jax.tree.map(jnp.zeros_like, weights)
        gradient, (values, of_codes) = jax.lax.scan(
            add, zeros, (codes, pieces), unroll=4 if wide else 1
        )
        return values.sum(), (gradient, of_codes)

    def backward(gradients: PyTree, factor: Array) -> tuple[PyTree, ...]:
        return *jax.tree.map(lambda gradient: factor * gradient, gradients), None

    def cut(leaf: Array) -> Array:
        return leaf.reshape(count // size, size, *leaf.shape[1:])

    total.defvjp(forward, backward)
    return total(weights, *jax.tree.map(cut, (codes, batch)))
