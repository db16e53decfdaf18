"""Training with an Optax optimiser, many steps to a compiled call."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from fmpde._training.loop import State

Schedule = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From steps and shares of the budget to factors on the updates."""

_REVIEWS = 40
_RETRIES = 3


class _Memory(NamedTuple):
    optimizer: Any
    retries: Any
    reviews: Any


def constant(step: np.ndarray, share: np.ndarray) -> np.ndarray:
    return np.ones_like(share)


@dataclass(frozen=True)
class WarmThenDecay:
    """A linear rise over 50 steps, then a linear fall to nothing at a share of the budget."""

    first_step: int = 0
    first_share: float = 0.0
    last_share: float = 1.0

    def __call__(self, step: np.ndarray, share: np.ndarray) -> np.ndarray:
        left = (self.last_share - share) / (self.last_share - self.first_share)
        return np.minimum((step - self.first_step + 1) / 50, 1) * np.clip(left, 1e-3, 1)


class FirstOrder:
    """Minimises `loss(weights, data(step), draw(step))`. The data may change between strides.

    With `judge`, the best weights are those that it scores lowest at 40 reviews spread over the
    budget. Without, they are those with the lowest batch loss. `schedule` scales the updates.
    With `retry`, a loss that is not finite is retried up to three times, at a third of the rate
    each time. A score below `target` ends the training.
    """

    stride = 50

    def __init__(
        self,
        loss: Callable[[Any, Any, Any], Array],
        data: Callable[[int], Any],
        draw: Callable[[int], Any],
        optimizer: optax.GradientTransformation,
        *,
        schedule: Schedule = constant,
        judge: Callable[[Any], Any] | None = None,
        retry: bool = False,
        target: float = -math.inf,
    ) -> None:
        self._loss, self._data, self._draw = loss, data, draw
        self._optimizer = optimizer
        self.schedule: Schedule = schedule
        self._judge, self._retry, self._target = judge, retry, target
        self._compiled = jax.jit(self._steps)

    def start(self, weights: Any) -> State:
        memory = _Memory(jax.jit(self._optimizer.init)(weights), np.int32(0), np.int32(0))
        return State(weights, weights, np.array(np.inf, jnp.result_type(float)), memory)

    def advance(self, state: State, step: int, shares: np.ndarray) -> tuple[State, np.ndarray]:
        count = len(shares) - 1
        steps = step + np.arange(count)
        gains = self.schedule(steps, shares[:-1]) / 3.0 ** int(state.memory.retries)
        batches = [self._draw(int(i)) for i in steps]
        batches += batches[-1:] * (self.stride - count)  # one shape, so one compilation
        state, losses = self._compiled(
            jax.device_put(state),
            self._data(step),
            jax.tree.map(lambda *leaves: np.stack(leaves), *batches),
            np.resize(gains, self.stride).astype(state.score.dtype),
            count,
        )
        reviews = math.floor(shares[-1] * _REVIEWS)
        if reviews != state.memory.reviews:
            state = self.review(
                state._replace(memory=state.memory._replace(reviews=np.int32(reviews)))
            )
        return state, np.asarray(losses)[:count]

    def review(self, state: State) -> State:
        """Let the judge score the present weights."""
        if self._judge and (score := float(self._judge(state.weights))) < state.score:
            return state._replace(best=state.weights, score=np.array(score, state.score.dtype))
        return state

    def verdict(self, state: State) -> str | None:
        return "converged" if state.score <= self._target else None

    def calm(self, state: State) -> State | None:
        if not self._retry or state.memory.retries >= _RETRIES:
            return None
        return state._replace(memory=state.memory._replace(retries=state.memory.retries + 1))

    def _steps(
        self, state: State, data: Any, batches: Any, gains: Array, count: int
    ) -> tuple[State, Array]:
        def step(i: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            (weights, best, score, memory), losses = carry
            batch = jax.tree.map(lambda leaf: leaf[i], batches)
            loss, gradient = jax.value_and_grad(self._loss)(weights, data, batch)
            if self._judge is None:
                best = jax.tree.map(lambda a, b: jnp.where(loss < score, a, b), weights, best)
                score = jnp.fmin(loss, score)
            updates, optimizer = self._optimizer.update(gradient, memory.optimizer, weights)
            weights = jax.tree.map(lambda w, update: w + gains[i] * update, weights, updates)
            memory = memory._replace(optimizer=optimizer)
            return State(weights, best, score, memory), losses.at[i].set(loss)

        state, losses = jax.lax.fori_loop(0, count, step, (state, jnp.zeros_like(gains)))
        # The last update has met no loss yet, so it could have ruined the weights unseen.
        finite = jnp.stack([jnp.isfinite(w).all() for w in jax.tree.leaves(state.weights)]).all()
        return state, jnp.where(finite, losses, jnp.nan)
