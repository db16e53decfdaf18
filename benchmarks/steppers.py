"""One contender's training step, timed on request: python -m benchmarks.steppers WHO WHAT

For each line on standard input it takes steps for about a second, and prints the seconds for one.
WHO is fmpde, products (plain matrix products of the step's shapes) or a back end of DeepXDE.
All get the paper's network and points, float32 and Adam.
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Stepper = Callable[[], int]
"""Takes some steps, waits for them to end, and returns how many they were."""

_VELOCITY = (1, -0.7, 0.5, -0.3, 0.2)
_INSIDE, _ON_BOUNDARY = 1024, 400
_FUNCTIONS, _QUERIES = 32, 128
_STEPS = 50
"""In one compiled call, as in training."""


def _advancing(method: Any, weights: Any, count: int) -> Stepper:
    state = method.start(weights)

    def steps() -> int:
        nonlocal state
        state, losses = method.advance(state, 0, np.zeros(count + 1))
        return len(losses)

    return steps


def _options(model: str) -> Any:
    import optax

    from fmpde._runs.options import Options

    return Options(model, "paper", None, None, optimizer=optax.adam(1e-3))


def our_pinn(dimension: int, model: str = "pinn", count: int = _STEPS) -> Stepper:
    from fmpde._benchmarks.problem_files import find_problem
    from fmpde._problem.problem import definition_of
    from fmpde._solving.paper import Paper
    from fmpde._solving.recipe import Task

    system = definition_of(find_problem(f"convection-diffusion-{dimension}d")).system
    method, network = Paper().prepare(Task(system, {}, _options(model)))
    return _advancing(method, network.weights, count)


def _operator_data() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    shapes = {"a": (256, 64), "u": (256, 80, 128)}
    return {name: rng.random(shape, np.float32) for name, shape in shapes.items()}


def our_operator(model: str = "deeponet", count: int = _STEPS, shared: bool = False) -> Stepper:
    import fmpde
    from fmpde._data.dataset import samples_of
    from fmpde._learning.point_candidates import paper_candidate
    from fmpde._learning.recipes import paper_method
    from fmpde._learning.settings import Settings

    data, options = samples_of(fmpde.read(_operator_data(), axes="t,x")), _options(model)
    candidate = paper_candidate(data, options, Settings())
    candidate.batch_shape = candidate.batch_shape._replace(is_shared=shared)
    return _advancing(paper_method(candidate, options), candidate.initial_weights(), count)


def products(dimension: int) -> Stepper:
    """The three 128 × 128 layers, forward and twice backward, and nothing else."""
    import jax

    from fmpde._solving.paper import COMPILER_OPTIONS

    rows = np.ones((_INSIDE * (dimension + 2) + _ON_BOUNDARY, 128), np.float32)
    arguments = jax.device_put((rows, np.eye(128, dtype=np.float32)))
    layers = jax.jit(
        lambda x, w: jax.lax.fori_loop(0, 9 * 10, lambda _, x: x @ w, x),
        compiler_options=COMPILER_OPTIONS,
    )

    def steps() -> int:
        layers(*arguments).block_until_ready()
        return 10

    return steps


def _stepping(model: Any, batch: Callable[[], tuple[Any, ...]]) -> Stepper:
    """DeepXDE's bare step, without its logging and its tests."""
    model.compile("adam", lr=1e-3)

    def steps() -> int:
        for _ in range(10):
            model._train_step(*batch())
        if os.environ["DDE_BACKEND"] == "jax":
            sys.modules["jax"].block_until_ready(model.params)
        return 10

    return steps


def their_pinn(dimension: int) -> Stepper:
    """With a constant source, which spares DeepXDE the cost of the paper's."""
    import deepxde as dde

    def residual(x: Any, u: Any) -> Any:
        def derivative(function: Any, **axes: int) -> Any:
            value = function(u, x, **axes)
            return value[0] if isinstance(value, tuple) else value  # JAX's gives a pair

        return -1 + sum(
            speed * derivative(dde.grad.jacobian, j=i)
            - 0.05 * derivative(dde.grad.hessian, i=i, j=i)
            for i, speed in enumerate(_VELOCITY[:dimension])
        )

    box = dde.geometry.Hypercube([0] * dimension, [1] * dimension)
    walls = dde.icbc.PointSetBC(box.random_boundary_points(_ON_BOUNDARY), 0)
    data = dde.data.PDE(box, residual, [walls], num_domain=_INSIDE)

    def activation(x: Any) -> Any:
        """The embedding is linear, and the JAX back end takes no list of activations."""
        return x if x.shape[-1] == 64 else dde.backend.silu(x)

    network = dde.nn.FNN([dimension, 64, *[128] * 4, 1], activation, "Glorot uniform")
    return _stepping(dde.Model(data, network), data.train_next_batch)


def their_deeponet(shared: bool) -> Stepper:
    """With `shared`, all functions of a batch get the same points: less work than the paper's."""
    import deepxde as dde

    arrays, rng = _operator_data(), np.random.default_rng(0)
    a, u, points = arrays["a"], arrays["u"].reshape(256, -1), rng.random((80 * 128, 2), np.float32)
    kind = dde.nn.DeepONetCartesianProd if shared else dde.nn.DeepONet
    network = kind([64, *[128] * 4], [2, *[128] * 4], "silu", "Glorot uniform")

    def batch() -> tuple[Any, ...]:
        functions = rng.choice(len(a), _FUNCTIONS)
        if shared:
            chosen = rng.choice(len(points), _QUERIES)
            return (a[functions], points[chosen]), u[np.ix_(functions, chosen)], None
        functions, chosen = functions.repeat(_QUERIES), rng.choice(len(points), 4096)
        return (a[functions], points[chosen]), u[functions, chosen][:, None], None

    data = dde.data.Triple(*batch()[:2], *batch()[:2])
    return _stepping(dde.Model(data, network), batch)


def stepper(who: str, what: str) -> Stepper:
    os.environ["DDE_BACKEND"] = who
    if what.startswith("pinn"):
        return {"fmpde": our_pinn, "products": products}.get(who, their_pinn)(int(what[5]))
    return (our_operator if who == "fmpde" else their_deeponet)(shared="shared" in what)


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        take = stepper(*sys.argv[1:])
        take()
    print("ready", flush=True)
    for _ in sys.stdin:
        started, count = time.monotonic(), 0
        while time.monotonic() - started < 1:
            count += take()
        print((time.monotonic() - started) / count, flush=True)
