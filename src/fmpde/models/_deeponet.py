"""DeepONet and its two extensions. They are called like `FMOperator`."""

import math

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from fmpde.models._fm_operator import (
    STATISTICS,
    BatchedOperator,
    Parameters,
    Queries,
    Sensors,
    Values,
)
from fmpde.models._fm_operator import statistics as summarise
from fmpde.models._interaction import Interaction, interaction_block
from fmpde.models._jet import concatenate, merge_last_axes
from fmpde.models._layers import MLP, Affine, Key, generator, silu


def _appended(sensors: Sensors, parameters: Parameters) -> Sensors:
    return sensors if parameters is None else concatenate([sensors, parameters])


def _rows(values: Array, length: int) -> Array:
    return values.reshape(*values.shape[:-1], -1, length)


def _inner(coefficients: Array, basis: Array) -> Array:
    products = coefficients * basis[..., None, :]
    return products @ jnp.ones(basis.shape[-1], products.dtype)  # XLA sums faster this way


class DeepONet(BatchedOperator):
    """⟨b(s), φ(y)⟩/√p + β, with a branch network b, a trunk network φ and p = `basis` terms.

    Parameters are appended to the sensors, and so are their statistics if `statistics` is set.
    Several outputs share the trunk. The defaults give the paper's `deeponet`.
    """

    branch: MLP
    trunk: MLP
    bias: Float[Array, " outputs"]
    statistics: bool = eqx.field(static=True)

    def __init__(
        self,
        sensors: int,
        coordinates: int,
        outputs: int = 1,
        *,
        parameters: int = 0,
        statistics: bool = False,
        basis: int = 128,
        width: int = 128,
        depth: int = 3,
        key: Key,
    ) -> None:
        rng = generator(key)
        inputs = sensors + parameters + STATISTICS * statistics
        self.branch = MLP([inputs, *[width] * depth, basis * outputs], key=rng)
        self.trunk = MLP([coordinates, *[width] * depth, basis], key=rng)
        self.bias = jnp.zeros(outputs)
        self.statistics = statistics

    def __call__(self, sensors: Sensors, queries: Queries, parameters: Parameters = None) -> Values:
        return self._at_queries(self._code(sensors, parameters), queries)

    def _code(self, sensors: Sensors, parameters: Parameters) -> list[Array]:
        sensors = _appended(sensors, parameters)
        if self.statistics:
            sensors = _appended(sensors, summarise(sensors))
        # The trunk's last layer is folded into b, which spares a matrix product at every query.
        last = self.trunk.layers[-1]
        b = _rows(self.branch(sensors), last.bias.size) / math.sqrt(last.bias.size)
        return [b @ last.weight.T, b @ last.bias + self.bias]

    def _at_queries(self, code: list[Array], queries: Queries) -> Values:
        weights, offset = code
        return jnp.einsum("...ow,...w->...o", weights, self.trunk.hidden(queries)) + offset


class FMDeepONet(BatchedOperator):
    """A DeepONet whose branch and trunk are corrected by an interaction block.

    The fields are b, φ, the sensors' statistics and the parameters. The defaults give the
    paper's `fm-deeponet`.
    """

    deeponet: DeepONet
    interaction: Interaction
    mixer: MLP
    branch_correction: Affine
    trunk_correction: Affine

    def __init__(
        self,
        sensors: int,
        coordinates: int,
        outputs: int = 1,
        *,
        parameters: int = 0,
        interaction: str = "nfm",
        rank: int = 128,
        basis: int = 128,
        width: int = 128,
        depth: int = 3,
        key: Key,
    ) -> None:
        rng = generator(key)
        self.deeponet = DeepONet(
            sensors, coordinates, outputs, basis=basis, width=width, depth=depth, key=rng
        )
        sizes = [basis * outputs, basis, STATISTICS, *([parameters] if parameters else [])]
        self.interaction = interaction_block(interaction, sizes, rank, rng)
        self.mixer = MLP([self.interaction.outputs, width, width], key=rng)
        self.branch_correction = Affine(width, basis * outputs, key=rng)
        self.trunk_correction = Affine(width, basis, key=rng)

    def __call__(self, sensors: Sensors, queries: Queries, parameters: Parameters = None) -> Values:
        b, phi = self.deeponet.branch(sensors), self.deeponet.trunk(queries)
        fields = [b, phi, summarise(sensors)]
        if parameters is not None and parameters.size:
            fields.append(parameters)
        return self._corrected(b, phi, silu(self.mixer(self.interaction(fields))))

    def _corrected(self, b: Array, phi: Array, mixed: Array) -> Values:
        basis = phi.shape[-1]
        b = _rows(b + self.branch_correction(mixed), basis)
        phi = phi + self.trunk_correction(mixed)
        return _inner(b, phi) / math.sqrt(basis) + self.deeponet.bias


class ShiftDeepONet(BatchedOperator):
    """Σₖ bₖ(s)·φₖ(Aₖ(s)⊙y + γₖ(s)) + c(y): each basis function is moved and stretched by the input.

    The trunk runs once for each basis function, so a step costs about `basis` times DeepONet's.
    """

    branch: MLP
    scale: MLP
    shift: MLP
    trunk: MLP
    offset: MLP

    def __init__(
        self,
        sensors: int,
        coordinates: int,
        outputs: int = 1,
        *,
        parameters: int = 0,
        basis: int = 64,
        width: int = 128,
        depth: int = 2,
        key: Key,
    ) -> None:
        rng = generator(key)
        hidden = [sensors + parameters, *[width] * depth]
        self.branch = MLP([*hidden, basis * outputs], key=rng)
        self.scale = MLP([*hidden, basis * coordinates], key=rng)
        self.shift = MLP([*hidden, basis * coordinates], key=rng)
        self.trunk = MLP([coordinates, *[width] * depth, basis], key=rng)
        self.offset = MLP([coordinates, 32, outputs], key=rng)

    def __call__(self, sensors: Sensors, queries: Queries, parameters: Parameters = None) -> Values:
        return self._at_queries(self._code(sensors, parameters), queries)

    def _code(self, sensors: Sensors, parameters: Parameters) -> list[Array]:
        sensors = _appended(sensors, parameters)
        return [net(sensors) for net in (self.branch, self.scale, self.shift)]

    def _at_queries(self, code: list[Array], queries: Queries) -> Values:
        last = self.trunk.layers[-1]
        scale, shift = (_rows(part, queries.shape[-1]) for part in code[1:])
        moved = self.trunk.hidden(scale * queries[..., None, :] + shift)
        b = _rows(code[0], last.bias.size)
        weights = merge_last_axes(b[..., None] * last.weight.T)  # output k reads moved point k
        products = jnp.einsum("...om,...m->...o", weights, merge_last_axes(moved))
        return products + b @ last.bias + self.offset(queries)
