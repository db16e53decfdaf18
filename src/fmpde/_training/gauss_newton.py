"""Levenberg–Marquardt with a correction for curvature."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack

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

    def jacobian(self, weights: np.ndarray, sample: Any) -> Sequence[np.ndarray]:
        """Blocks of rows."""

    def settled(self, notes: Any) -> bool:
        """Whether the sum has its final form, so that its losses can be compared."""


class Linearisation:
    """Damped least-squares solves with one Jacobian, in the smaller of its two spaces.

    They run in SciPy: on a CPU its symmetric product is over three times faster than XLA's.
    """

    def __init__(self, blocks: Sequence[np.ndarray]) -> None:
        self._wide = sum(map(len, blocks)) < blocks[0].shape[1]
        self._blocks = [np.concatenate(blocks)] if self._wide else blocks
        self._gram = blas.dsyrk(1.0, self._blocks[0].T, trans=self._wide)
        for block in self._blocks[1:]:
            self._gram = blas.dsyrk(1.0, block.T, 1.0, self._gram, overwrite_c=True)
        self._unit = np.trace(self._gram) / blocks[0].shape[1]

    def times(self, step: np.ndarray) -> np.ndarray:
        return np.concatenate([blas.dgemv(1.0, block.T, step, trans=1) for block in self._blocks])

    def _transposed_times(self, vector: np.ndarray) -> np.ndarray:
        pieces = np.split(vector, np.cumsum([len(block) for block in self._blocks])[:-1])
        return np.sum(
            [blas.dgemv(1.0, b.T, piece) for b, piece in zip(self._blocks, pieces, strict=True)],
            axis=0,
        )

    def solver(self, damping: float) -> Callable[[np.ndarray], np.ndarray] | None:
        """r ↦ argmin ‖Jδ − r‖² + λ‖δ‖², with λ relative to JᵀJ's diagonal; None if λ is too small."""
        matrix = self._gram.copy(order="F")
        matrix[np.diag_indices_from(matrix)] += damping * self._unit
        factor, failed = lapack.dpotrf(matrix, overwrite_a=True, clean=False)
        if failed:
            return None

        def solve(vector: np.ndarray) -> np.ndarray:
            return blas.dtrsv(factor, blas.dtrsv(factor, vector, trans=1))

        if self._wide:
            return lambda residuals: self._transposed_times(solve(residuals))
        return lambda residuals: solve(self._transposed_times(residuals))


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
        """Take the step of the smallest damping, from a little below the last, that lowers the loss."""
        residuals = self._problem.residuals(weights, sample)
        linear = Linearisation(self._problem.jacobian(weights, sample))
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
        solve: Any,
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
