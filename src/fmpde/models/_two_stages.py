"""The paper's operators in two stages, for many queries of each sample.

The first stage does all that depends on the sample alone, for the whole batch at once. Its result,
the sample's *code*, is all that the second stage needs at a query. The function and its gradient
are those of the model's own call.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import PyTree

from fmpde.models._deeponet import DeepONet, FMDeepONet, ShiftDeepONet
from fmpde.models._fm_operator import FMOperator, Parameters, on_joined, statistics
from fmpde.models._interaction import XDeepFM
from fmpde.models._jet import concatenate
from fmpde.models._layers import silu
from fmpde.models._polynomial import Polynomial, coefficients_of, monomial_count, monomials_of


class Stages(NamedTuple):
    codes: PyTree
    """Arrays with the samples along their first axis."""
    at_queries: Callable[[PyTree, PyTree, Array], Array]
    """From the model, some samples' codes and their queries to the values there."""
    rows_each: int = 1
    """How many rows a query sends through the network."""


def stages_of(model: PyTree, sensors: Array, queries: Array, scalars: Array) -> Stages | None:
    """For shapes (samples, m), (samples, points, d) and (samples, p). None if nothing is gained."""
    sensors, parameters = sensors[:, None], scalars[:, None] if scalars.shape[1] else None
    points, coordinates = queries.shape[1:]
    if type(model) is DeepONet:
        return Stages(model._code(sensors, parameters), DeepONet._at_queries)
    if type(model) is ShiftDeepONet:
        basis = model.trunk.layers[-1].bias.size
        return Stages(model._code(sensors, parameters), ShiftDeepONet._at_queries, basis)
    if type(model) is FMDeepONet and isinstance(model.interaction, XDeepFM):
        codes = _corrections_code(model, model.interaction, sensors, parameters)
        return Stages(codes, _corrected_at_queries)
    if type(model) is FMOperator and monomial_count(model.interaction, coordinates) < points:
        return Stages(_polynomials(model, sensors, parameters, coordinates), _decoded)
    return None


def _polynomials(
    model: FMOperator, sensors: Array, parameters: Parameters, coordinates: int
) -> list[Array]:
    """All that comes before an activation is a polynomial of the query. These are its coefficients.

    First those of the block's share in the decoder's first layer; then those of the side maps, or
    of the linear path. Each has the shape (samples, monomials, outputs).
    """
    identity = jnp.eye(coordinates, dtype=sensors.dtype)
    query = Polynomial.affine(0 * identity[:1], identity[:, None])
    given = sensors[:, 0], None if parameters is None else parameters[:, 0]
    fields = model._fields(*given, query, Polynomial.constant)
    pooled, first = model.interaction(fields), model.decoder.layers[0]
    share = pooled @ first.weight[: model.interaction.outputs] + first.bias
    paths = [on_joined(layer, fields) for layer in (*model.side_maps, model.linear) if layer]
    results = [coefficients_of(polynomial).swapaxes(0, 1) for polynomial in (share, *paths)]
    return [jnp.broadcast_to(result, (len(sensors), *result.shape[1:])) for result in results]


def _decoded(model: FMOperator, polynomials: list[Array], queries: Array) -> Array:
    values, *paths = (monomials_of(queries, p.shape[1]) @ p for p in polynomials)
    first, *rest = model.decoder.layers
    if model.side_maps:
        sides = silu(concatenate(paths)).reshape(math.prod(queries.shape[:2]), -1)
        values += (sides @ first.weight[model.interaction.outputs :]).reshape(values.shape)
    for layer in rest:
        values = layer(silu(values))
    return values if model.side_maps else values + paths[0]


def _corrections_code(
    model: FMDeepONet, block: XDeepFM, sensors: Array, parameters: Parameters
) -> list[Array]:
    """The branch's result, and the mixer's first layer as a cubic in the trunk's embedding e.

    xDeepFM never mixes the entries of e, so that layer is c + [e, e², e³]·C, with a vector c and a
    matrix C for each sample. This takes a fifth of the products of the layer itself.
    """
    branch, first = model.deeponet.branch(sensors), model.mixer.layers[0]
    of_branch, of_trunk, *of_others = block.embeddings
    others = [statistics(sensors), *([] if parameters is None else [parameters])]
    ones = jnp.ones((1, 1, of_trunk.bias.size), sensors.dtype)
    entry = Polynomial.affine(0 * ones[0], ones)
    given = zip([of_branch, *of_others], [branch, *others], strict=True)
    embedded = [Polynomial.constant(embed(field)[:, 0]) for embed, field in given]
    maps = coefficients_of(block.pool([embedded[0], entry, *embedded[1:]]))
    layers, rank, width = len(block.layers), of_trunk.bias.size, first.bias.size
    powers = maps[1:].reshape(3, len(sensors), layers, rank, -1).transpose(3, 1, 0, 2, 4)
    weights = first.weight.reshape(layers, rank, -1, width).swapaxes(0, 1).reshape(rank, -1, width)
    by_entry = powers.reshape(rank, 3 * len(sensors), -1) @ weights
    matrices = by_entry.swapaxes(0, 1).reshape(len(sensors), 3 * rank, width)
    return [branch, first(maps[0])[:, None], matrices]


def _corrected_at_queries(model: FMDeepONet, code: list[Array], queries: Array) -> Array:
    branch, constant, matrices = code
    basis = model.deeponet.trunk(queries)
    e = model.interaction.embeddings[1](basis)
    mixed = silu(constant + concatenate([e, e * e, e * e * e]) @ matrices)
    return model._corrected(branch, basis, silu(model.mixer.layers[1](mixed)))
