"""Training with an Optax optimiser, many steps to a compiled call."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import PyTree

from fmpde._training.loop import State
from fmpde._training.status import Status

Schedule = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From steps and fractions of the budget to factors on the updates."""


@dataclass(frozen=True)
class FirstOrderSettings:
    stride: int = 50
    """The most steps in one compiled call."""
    validations: int = 40
    """How often the validation loss is taken, evenly over the budget."""
    retries: int = 3
    """How often a loss that is not finite is tried again."""
    slowing: float = 3.0
    """What each retry divides the learning rate by."""
    compiler_options: Mapping[str, str] = field(default_factory=dict)
    """For XLA."""


class FirstOrderState(NamedTuple):
    optimizer: optax.OptState
    retries: np.int32
    validations: np.int32


def constant(step: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    return np.ones_like(fraction)


@dataclass(frozen=True)
class WarmThenDecay:
    """A linear rise over some steps, then a linear fall until a fraction of the budget."""

    first_step: int = 0
    first_fraction: float = 0.0
    last_fraction: float = 1.0
    warm_steps: int = 50
    least_factor: float = 1e-3

    def __call__(self, step: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        rise = (step - self.first_step + 1) / self.warm_steps
        return np.minimum(rise, 1) * np.clip(self.left(fraction), self.least_factor, 1)

    def left(self, fraction: np.ndarray) -> np.ndarray:
        """What is left of its own part of the budget, from 1 to 0."""
        return (self.last_fraction - fraction) / (self.last_fraction - self.first_fraction)


class FirstOrder:
    """Minimises `loss(weights, data(step), draw(step))`. The data may change between strides.

    The best weights are those with the lowest `validation_loss`, or without one, those with the
    lowest batch loss. `schedule` scales the updates. With `retry`, a loss that is not finite is
    tried again at a lower rate. A best loss below `target` ends the training. A `curriculum`
    changes a batch by how far a `WarmThenDecay` has come.
    """

    def __init__(
        self,
        loss: Callable[[PyTree, PyTree, PyTree], Array],
        data: Callable[[int], PyTree],
        draw: Callable[[int], PyTree],
        optimizer: optax.GradientTransformation,
        *,
        schedule: Schedule = constant,
        validation_loss: Callable[[PyTree], float | Array] | None = None,
        curriculum: Callable[[PyTree, float], PyTree] | None = None,
        retry: bool = False,
        target: float = -math.inf,
        settings: FirstOrderSettings = FirstOrderSettings(),
    ) -> None:
        self.stride = settings.stride
        self.schedule = schedule
        self._loss = loss
        self._data = data
        self._draw = draw
        self._optimizer = optimizer
        self._validation_loss = validation_loss
        self._curriculum = curriculum
        self._retry = retry
        self._target = target
        self._settings = settings
        self._compiled = jax.jit(self._steps, compiler_options=dict(settings.compiler_options))

    def with_schedule(self, schedule: Schedule) -> Self:
        """The same method under another schedule. It does not compile again."""
        method = copy.copy(self)
        method.schedule = schedule
        return method

    def start(self, weights: PyTree) -> State[FirstOrderState]:
        own = FirstOrderState(jax.jit(self._optimizer.init)(weights), np.int32(0), np.int32(0))
        return State(weights, weights, np.array(np.inf, jnp.result_type(float)), own)

    def advance(
        self, state: State[FirstOrderState], step: int, fractions: np.ndarray
    ) -> tuple[State[FirstOrderState], np.ndarray]:
        count = len(fractions) - 1
        steps = step + np.arange(count)
        slowing = self._settings.slowing ** int(state.method.retries)
        factors = self.schedule(steps, fractions[:-1]) / slowing
        batches = [self._draw(int(i)) for i in steps]
        if self._curriculum:
            whole = self.schedule if isinstance(self.schedule, WarmThenDecay) else WarmThenDecay()
            batches = list(map(self._curriculum, batches, 1 - whole.left(fractions[:-1])))
        batches += batches[-1:] * (self.stride - count)  # one shape, so one compilation
        state, losses = self._compiled(
            jax.device_put(state),
            self._data(step),
            jax.tree.map(lambda *leaves: np.stack(leaves), *batches),
            np.resize(factors, self.stride).astype(state.best_loss.dtype),
            count,
        )
        due = math.floor(fractions[-1] * self._settings.validations)
        if due != state.method.validations:
            own = state.method._replace(validations=np.int32(due))
            state = self.validate(state._replace(method=own))
        return state, np.asarray(losses)[:count]

    def validate(self, state: State[FirstOrderState]) -> State[FirstOrderState]:
        """Make the present weights the best, if their validation loss is the lowest so far."""
        if self._validation_loss is None:
            return state
        loss = float(self._validation_loss(state.weights))
        if loss < state.best_loss:
            best_loss = np.array(loss, state.best_loss.dtype)
            return state._replace(best_weights=state.weights, best_loss=best_loss)
        return state

    def stop_reason(self, state: State[FirstOrderState]) -> Status | None:
        return Status.CONVERGED if state.best_loss <= self._target else None

    def recover(self, state: State[FirstOrderState]) -> State[FirstOrderState] | None:
        if not self._retry or state.method.retries >= self._settings.retries:
            return None
        return state._replace(method=state.method._replace(retries=state.method.retries + 1))

    def _steps(
        self, state: State, data: PyTree, batches: PyTree, factors: Array, count: int
    ) -> tuple[State, Array]:
        def step(i: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, losses = carry
            weights = state.weights
            batch = jax.tree.map(lambda leaf: leaf[i], batches)
            loss, gradient = jax.value_and_grad(self._loss)(weights, data, batch)
            if self._validation_loss is None:
                state = _keeping_best(state, loss)
            updates, optimizer = self._optimizer.update(gradient, state.method.optimizer, weights)
            weights = jax.tree.map(lambda w, update: w + factors[i] * update, weights, updates)
            own = state.method._replace(optimizer=optimizer)
            return state._replace(weights=weights, method=own), losses.at[i].set(loss)

        state, losses = jax.lax.fori_loop(0, count, step, (state, jnp.zeros_like(factors)))
        # The last update has met no loss yet, so it could have ruined the weights unseen.
        finite = jnp.stack([jnp.isfinite(w).all() for w in jax.tree.leaves(state.weights)]).all()
        return state, jnp.where(finite, losses, jnp.nan)


def _keeping_best(state: State, loss: Array) -> State:
    """Make the present weights the best, if their `loss` is the lowest so far."""
    better = loss < state.best_loss
    best_weights = jax.tree.map(
        lambda present, best: jnp.where(better, present, best), state.weights, state.best_weights
    )
    return state._replace(best_weights=best_weights, best_loss=jnp.fmin(loss, state.best_loss))
