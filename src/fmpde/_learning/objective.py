"""The mean squared error of a point model on batches of samples and query points."""

from functools import lru_cache
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree

from fmpde._data.samples import Samples
from fmpde._learning.pools import pool
from fmpde._learning.scaling import Encoding
from fmpde._learning.surrogate import Values
from fmpde._training.pieces import entries_in_a_piece, summed_in_pieces
from fmpde.models._deeponet import DeepONet
from fmpde.models._fm_operator import BatchedOperator
from fmpde.models._two_stages import Stages, stages_of


def apply(model: PyTree, sensors: Values, queries: Values, parameters: Values) -> Array:
    """A model on (samples, m), (samples, points, d) and (samples, p)."""
    given = [parameters] if parameters.shape[1] else []
    if isinstance(model, BatchedOperator):
        return model(sensors[:, None], queries, *(p[:, None] for p in given))  # type: ignore[operator]
    values = jax.vmap(lambda *arguments: model(*arguments))(sensors, queries, *given)
    return values.reshape(*queries.shape[:2], -1)


class Encoded(NamedTuple):
    """Samples as a model sees them, in float32."""

    sensors: Values
    parameters: Values
    queries: Values
    """Shape (samples, points, d), or (1, points, d) if all samples share them."""
    targets: Values

    @classmethod
    def of(cls, data: Samples, encoding: Encoding) -> "Encoded":
        sensors, parameters = encoding.vectors(
            encoding.inputs.apply(data.inputs[:], np.float32),
            encoding.parameters.apply(data.parameters, np.float32),
        )
        queries = encoding.queries.apply(data.queries, np.float32)
        targets = encoding.targets.apply(data.targets[:], np.float32)
        return cls(sensors, parameters, queries, targets)


class Pools:
    """The encoded samples on the device at each step. Large data passes through pool by pool."""

    def __init__(self, data: Samples, encoding: Encoding, steps_per_pool: int) -> None:
        self._data = data
        self._encoding = encoding
        self._steps_per_pool = steps_per_pool
        self._latest = lru_cache(maxsize=1)(self._load)
        self.samples, self.sites = pool(data).targets.shape[:2]

    def __call__(self, step: int) -> Encoded:
        all_fit = self.samples == len(self._data)
        return self._latest(0 if all_fit else step // self._steps_per_pool)

    def _load(self, turn: int) -> Encoded:
        return jax.device_put(Encoded.of(pool(self._data, turn), self._encoding))


class BatchShape(NamedTuple):
    samples: int
    points: int
    """Of each sample."""
    is_shared: bool = False
    """Whether all samples get the same points, which a DeepONet takes far sooner."""


class Batch(NamedTuple):
    """Indices into a pool."""

    samples: np.ndarray
    points: np.ndarray
    """Shape (samples, points), or (1, points) if all samples share them."""

    @classmethod
    def draw(cls, pools: Pools, shape: BatchShape, seed: int, step: int) -> "Batch":
        """The batch of a step, which depends on nothing else, so that models can share it."""
        rng = np.random.default_rng([seed, step])
        samples = rng.choice(pools.samples, shape.samples, replace=pools.samples < shape.samples)
        size = 1 if shape.is_shared else shape.samples, shape.points
        points = rng.integers(pools.sites, size=size, dtype=np.int32)
        return cls(samples.astype(np.int32), points)


def squared_error(static: PyTree, weights: PyTree, data: Encoded, batch: Batch) -> Array:
    samples, points = batch
    model = eqx.combine(weights, static)
    sensors, parameters = data.sensors[samples], data.parameters[samples]
    targets = data.targets[samples[:, None], points]
    sites = data.targets.shape[1]
    if type(model) is DeepONet and len(data.queries) == 1 and 2 * sites <= points.size:
        # The trunk runs once at each point that the data has, and not at each that was drawn.
        predicted = apply(model, sensors, data.queries, parameters)
        return ((jnp.take_along_axis(predicted, points[..., None], 1) - targets) ** 2).mean()

    def misfit(weights: PyTree, piece: Encoded) -> Array:
        model = eqx.combine(weights, static)
        predicted = apply(model, piece.sensors, piece.queries, piece.parameters)
        return ((predicted - piece.targets) ** 2).sum()

    queries = data.queries[samples[: len(points), None] % len(data.queries), points]
    chosen = Encoded(sensors, parameters, queries, targets)
    if len(points) == 1:  # a trunk then runs once for the whole batch
        return misfit(weights, chosen) / targets.size
    if stages := stages_of(model, sensors, queries, parameters):
        return _misfit_in_stages(static, weights, stages, queries, targets) / targets.size
    # Taken as codes, the sensors would be differentiated, which a user's model need not allow.
    return summed_in_pieces(misfit, weights, chosen, points.shape[1]) / targets.size


def _misfit_in_stages(
    static: PyTree, weights: PyTree, stages: Stages, queries: Array, targets: Array
) -> Array:
    """A sample whose queries overflow the cache counts as several with fewer queries each."""

    def misfit(weights: PyTree, piece: list[Array], codes: PyTree) -> Array:
        predicted = stages.at_queries(eqx.combine(weights, static), codes, piece[0])
        return ((predicted - piece[1]) ** 2).sum()

    points = entries_in_a_piece(queries.shape[1], stages.rows_each)
    codes = jax.tree.map(lambda code: code.repeat(queries.shape[1] // points, 0), stages.codes)
    batch = [array.reshape(-1, points, array.shape[-1]) for array in (queries, targets)]
    return summed_in_pieces(misfit, weights, batch, points * stages.rows_each, codes)
