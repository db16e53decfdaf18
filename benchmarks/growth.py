"""How the time for one pass grows with points, dimensions, samples and grid points."""

import json
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

import fmpde
from fmpde._learning.objective import Batch, Encoded, squared_error
from fmpde._physics.ansatz import plain_ansatz
from fmpde._physics.block import blocks_of
from fmpde._physics.terms import all_terms
from fmpde._solving import descent, networks


def _seconds(call: Callable[[], Any]) -> float:
    """The first call compiles."""
    return statistics.median(
        timeit.repeat(lambda: jax.block_until_ready(call()), number=1, repeat=6)[1:]
    )


def solving(dimension: int, points: int) -> float:
    """The loss of Poisson's equation and its gradient, for a paper-size `fm-pinn`."""
    box = {f"x{chr(97 + i)}": [0, 1] for i in range(dimension)}
    problem = fmpde.Problem(equations="laplace(u) = 1", conditions="u = 0 on boundary", domain=box)
    ansatz = plain_ansatz(problem._system)
    model = fmpde.models.FMPINN(dimension, key=jax.random.key(0))
    weights, static = networks.split(model, ansatz, np.float32)
    block = blocks_of(all_terms(problem._system, {}), ansatz)[0]
    rows = block.rows(0, block.terms[0].draw(points, np.random.default_rng(0)), 1.0)
    gradient = jax.jit(jax.grad(partial(descent._loss, [block], static)))
    return _seconds(partial(gradient, *jax.device_put((weights, [[rows]], np.arange(points)))))


def learning(samples: int, cells: int) -> float:
    """As many batches of the default size as cover every point of every sample once."""
    rng = np.random.default_rng(0)
    a, x = rng.random((samples, cells), np.float32), np.float32(np.arange(cells) / cells)
    axes = [(0, cells, 0.0, 1 / cells, cells)]
    model = fmpde.models.QueryFrame(cells, 1, axes=axes, key=jax.random.key(0))
    weights, static = eqx.partition(model, eqx.is_inexact_array)
    data = jax.device_put(Encoded(a, a[:, :0], x[None, :, None], a[..., None]))
    gradient = jax.jit(jax.grad(partial(squared_error, static)))
    batches = [
        Batch(rng.integers(samples, size=32), rng.integers(cells, size=(32, 64)))
        for _ in range(samples * cells // 2048)
    ]
    return _seconds(lambda: [gradient(weights, data, batch) for batch in batches])


if __name__ == "__main__":
    result = {
        "points": {n: solving(2, n) for n in (1024, 10240)},
        "dimensions": {d: solving(d, 1024) for d in (2, 20)},
        "samples": {n: learning(n, 256) for n in (128, 1280)},
        "grid points": {n: learning(128, n) for n in (256, 2560)},
    }
    print(json.dumps(result))
