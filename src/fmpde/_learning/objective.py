"""The mean squared error of an operator on batches of functions and query points."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax import Array

from fmpde._data.dataset import Dataset
from fmpde._learning.scaling import Encoding
from fmpde.models._fm_operator import BatchedOperator


def apply(model: Any, sensors: Array, queries: Array, parameters: Array) -> Array:
    """A model on (functions, m), (functions, points, d) and (functions, p)."""
    given = [parameters] if parameters.shape[1] else []
    if isinstance(model, BatchedOperator):
        return model(sensors[:, None], queries, *(p[:, None] for p in given))  # type: ignore[operator]
    values = jax.vmap(lambda *arguments: model(*arguments))(sensors, queries, *given)
    return values.reshape(*queries.shape[:2], -1)


class Encoded(NamedTuple):
    sensors: np.ndarray
    parameters: np.ndarray
    queries: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, data: Dataset, encoding: Encoding) -> "Encoded":
        queries = encoding.queries.apply(data._layout.queries.points).astype(np.float32)
        functions = encoding.functions(data._inputs, data._parameters)
        return cls(*functions, queries, encoding.targets.apply(data._targets))


class Batch(NamedTuple):
    functions: np.ndarray
    points: np.ndarray
    """Shape (functions, points)."""

    @classmethod
    def draw(cls, data: Encoded, functions: int, points: int, seed: int, step: int) -> "Batch":
        """The batch of a step, which depends on nothing else, so that models can share it."""
        rng = np.random.default_rng([seed, step])
        samples, sites = data.targets.shape[:2]
        chosen = rng.choice(samples, functions, replace=samples < functions)
        return cls(
            chosen.astype(np.int32), rng.integers(sites, size=(functions, points), dtype=np.int32)
        )


def squared_error(static: Any, weights: Any, data: Encoded, batch: Batch) -> Array:
    model, (functions, points) = eqx.combine(weights, static), batch
    predicted = apply(
        model, data.sensors[functions], data.queries[points], data.parameters[functions]
    )  # type: ignore[arg-type]
    return ((predicted - data.targets[functions[:, None], points]) ** 2).mean()
