"""The mean squared error of an operator on batches of functions and query points."""

from functools import lru_cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax import Array

from fmpde._data.dataset import Dataset, select
from fmpde._data.lazy import IN_MEMORY_VALUES
from fmpde._learning.scaling import Encoding
from fmpde._training.pieces import summed_in_pieces
from fmpde.models._fm_operator import BatchedOperator

_STEPS_PER_POOL = 200


def apply(model: Any, sensors: Array, queries: Array, parameters: Array) -> Array:
    """A model on (functions, m), (functions, points, d) and (functions, p)."""
    given = [parameters] if parameters.shape[1] else []
    if isinstance(model, BatchedOperator):
        return model(sensors[:, None], queries, *(p[:, None] for p in given))  # type: ignore[operator]
    values = jax.vmap(lambda *arguments: model(*arguments))(sensors, queries, *given)
    return values.reshape(*queries.shape[:2], -1)


class Encoded(NamedTuple):
    sensors: Any
    parameters: Any
    queries: Any
    """Shape (samples, points, d), or (1, points, d) if all samples share them."""
    targets: Any

    @classmethod
    def of(cls, data: Dataset, encoding: Encoding) -> "Encoded":
        queries = encoding.queries.apply(data._queries).astype(np.float32)
        functions = encoding.functions(data._inputs[:], data._parameters)
        return cls(*functions, queries, encoding.targets.apply(data._targets[:]))


def held(data: Dataset, turn: int = 0, values: int = IN_MEMORY_VALUES) -> Dataset:
    """As many samples as fit in memory: all of them, or another share at each turn."""
    count = max(1, values * len(data) // (data._inputs.size + data._targets.size))
    if count >= len(data):
        return data
    order = np.random.default_rng(0).permutation(len(data))
    return select(data, np.sort(order.take(turn * count + np.arange(count), mode="wrap")))


class Pools:
    """The encoded samples on the device at each step. Large data passes through in shares."""

    def __init__(self, data: Dataset, encoding: Encoding) -> None:
        self._data, self._encoding = data, encoding
        self.samples, self.sites = held(data)._targets.shape[:2]
        self._load = lru_cache(maxsize=1)(self._pool)

    def __call__(self, step: int) -> Encoded:
        return self._load(0 if self.samples == len(self._data) else step // _STEPS_PER_POOL)

    def _pool(self, turn: int) -> Encoded:
        return jax.device_put(Encoded.of(held(self._data, turn), self._encoding))


class Batch(NamedTuple):
    functions: np.ndarray
    points: np.ndarray
    """Shape (functions, points)."""

    @classmethod
    def draw(cls, pools: Pools, functions: int, points: int, seed: int, step: int) -> "Batch":
        """The batch of a step, which depends on nothing else, so that models can share it."""
        rng = np.random.default_rng([seed, step])
        chosen = rng.choice(pools.samples, functions, replace=pools.samples < functions)
        return cls(
            chosen.astype(np.int32),
            rng.integers(pools.sites, size=(functions, points), dtype=np.int32),
        )


def squared_error(static: Any, weights: Any, data: Encoded, batch: Batch) -> Array:
    functions, points = batch
    queries = data.queries[functions[:, None] % len(data.queries), points]
    targets = data.targets[functions[:, None], points]

    def misfit(weights: Any, piece: Encoded) -> Array:
        predicted = apply(
            eqx.combine(weights, static), piece.sensors, piece.queries, piece.parameters
        )
        return ((predicted - piece.targets) ** 2).sum() / targets.size

    chosen = Encoded(data.sensors[functions], data.parameters[functions], queries, targets)
    return summed_in_pieces(misfit, weights, chosen, points.shape[1])
