"""Levenberg–Marquardt with a correction for curvature."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fmpde._training.linearisation import Linearisation, Solve, linearise
from fmpde._training.loop import State

_PATIENCE = 30
_CORRECTIONS = 3


class LeastSquares(Protocol):
    """A sum of squares over a sample that may be drawn anew at every step."""

    def draw(
        self, weights: np.ndarray, step: int, share: float, notes: Any
    ) -> tuple[Any, float, Any]:
        """A sample, the loss on points that the weights have not met, and the next draw's notes.

        `share` is how much of the budget is spent.
        """

    def residuals(self, weights: np.ndarray, sample: Any) -> np.ndarray: ...

    def jacobian(self, weights: np.ndarray, sample: Any) -> Sequence[Any]:
        """Blocks of rows, which may lie on the device."""

    def settled(self, notes: Any) -> bool:
        """Whether the sum has its final form, so that its losses can be compared."""


class _Memory(NamedTuple):
    damping: Any
    recent: Any
    """The best score at each of the last steps, oldest first."""
    notes: Any


class GaussNewton:
    """Minimises a sum of squares of a flat vector of weights.

    It stops with "converged" once the loss on unseen points is below `target`, and with "stalled"
    once 30 steps have lowered that loss by less than the factor `gain`.
    """

    stride = 1

    def __init__(self, problem: LeastSquares, target: float, gain: float) -> None:
        self._problem, self._target, self._gain = problem, target, gain

    @staticmethod
    def start(weights: np.ndarray, notes: Any, damping: float) -> State:
        memory = _Memory(np.float64(damping), np.full(_PATIENCE, np.inf), notes)
        return State(weights, weights, np.float64(np.inf), memory)

    def advance(self, state: State, step: int, shares: np.ndarray) -> tuple[State, np.ndarray]:
        weights, best, score, (damping, recent, notes) = state
        settled = self._problem.settled(notes)
        sample, loss, notes = self._problem.draw(weights, step, float(shares[-1]), notes)
        if not np.isfinite(loss):
            return state, np.array([loss])
        if loss < score or not settled:
            best, score = weights, np.float64(loss if settled else np.inf)
        if score > self._target:
            weights, damping = self._step(weights, sample, float(damping))
        memory = _Memory(np.float64(damping), np.append(recent[1:], score), notes)
        return State(weights, best, score, memory), np.array([loss])

    def verdict(self, state: State) -> str | None:
        if state.score <= self._target:
            return "converged"
        return "stalled" if state.memory.recent[0] < self._gain * state.score else None

    def calm(self, state: State) -> State | None:
        if np.array_equal(state.weights, state.best):
            return None
        memory = state.memory._replace(damping=state.memory.damping * 100)
        return state._replace(weights=state.best, memory=memory)

    def _step(self, weights: np.ndarray, sample: Any, damping: float) -> tuple[np.ndarray, float]:
        """Step with the least damping, from a little below the last, that lowers the loss."""
        residuals = self._problem.residuals(weights, sample)
        linear = linearise(self._problem.jacobian(weights, sample))
        damping, loss = max(damping / 3, 1e-16), residuals @ residuals
        for _ in range(10):
            if solve := linear.solver(damping):
                trial, reached = self._corrected(weights, sample, residuals, linear, solve)
                if reached < loss:
                    return trial, damping
            damping = min(damping * 4, 1e8)
        return weights, damping

    def _corrected(
        self,
        weights: np.ndarray,
        sample: Any,
        residuals: np.ndarray,
        linear: Linearisation,
        solve: Solve,
    ) -> tuple[np.ndarray, float]:
        """Solve again, with the same factorisation, for what the linear model missed."""
        best, lowest, target = weights, np.inf, residuals
        for _ in range(1 + _CORRECTIONS):
            step = -solve(target)
            reached = self._problem.residuals(weights + step, sample)
            with np.errstate(over="ignore", invalid="ignore"):
                loss = reached @ reached
            if not loss < lowest:
                break
            best, lowest, slight = weights + step, loss, loss > 0.95 * lowest
            if slight:
                break
            target = reached - linear.times(step)
        return best, float(lowest)
