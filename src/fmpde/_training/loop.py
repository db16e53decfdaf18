"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from fmpde._training.budget import Budget

_SECONDS_PER_CALL = 0.5


class State(NamedTuple):
    """All that a method needs in order to go on, as a tree of arrays."""

    weights: Any
    best: Any
    score: Any
    """What `best` scored; lower is better."""
    memory: Any
    """The method's own state."""


class Method(Protocol):
    stride: int
    """The most steps that one call of `advance` takes."""

    def advance(self, state: State, step: int, shares: np.ndarray) -> tuple[State, np.ndarray]:
        """Take len(shares) − 1 steps between these shares of the budget; return their losses."""

    def verdict(self, state: State) -> str | None:
        """Why this method should stop before the budget ends, if it should."""

    def calm(self, state: State) -> State | None:
        """A gentler state to retry from after a loss that is not finite, or None to give up."""


@dataclass
class Course:
    """The progress of a run through its budget. A recipe may train several methods in turn."""

    budget: Budget
    observe: Callable[["Course", State], None] = lambda course, state: None
    losses: list[float] = field(default_factory=list)
    stage: dict[str, Any] = field(default_factory=dict)
    """What the recipe needs in order to rebuild its method on resuming."""
    stored: list[np.ndarray] | None = None
    """The leaves of a checkpoint's state, until `train` takes them."""
    extended: bool = False
    """Whether a resumed run has another budget than before."""
    interrupted: bool = False
    pace: float = 0.0
    """Seconds for each step of the latest calls that did not compile."""

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def share(self) -> float:
        return self.budget.share(self.step)

    def warm_up(self, method: Method, state: State) -> State:
        """Take a step that does not count, so that a share of the budget excludes compilation."""
        started = time.monotonic()
        state = method.advance(state, 0, np.zeros(2))[0]
        self._note_compilation(time.monotonic() - started, 1)
        return state

    def train(self, method: Method, state: State, until: float = 1.0) -> tuple[State, str]:
        """Advance until a share of the budget is spent. Returns the last good state and why."""
        if self.stored is not None:
            state, self.stored = jax.tree.unflatten(jax.tree.structure(state), self.stored), None
        pace = None  # seconds per step, once a call has been timed
        while (status := self._reason_to_stop(method, state, until, pace)) is None:
            count = self._steps_for_call(method, until, pace)
            shares = [self.budget.share(self.step + i, i * (pace or 0)) for i in range(count + 1)]
            started = time.monotonic()
            advanced, losses = method.advance(state, self.step, np.minimum(shares, 1.0))
            if np.isfinite(losses).all():
                took = time.monotonic() - started
                if pace is None:
                    self._note_compilation(took, count)
                # The first call may compile, so it says little about the pace.
                pace = 0.0 if pace is None else took / count
                state = advanced
                if pace:  # smoothed, since a step that retries its damping takes longer
                    self.pace += 0.2 * (pace - self.pace) if self.pace else pace
                self.losses.extend(losses.tolist())
                self.observe(self, state)
            elif (calmer := method.calm(state)) is not None:
                state = calmer
            else:
                return state, "failed"
        return state, status

    def _note_compilation(self, seconds: float, steps: int) -> None:
        if seconds > max(3 * steps * self.pace, _SECONDS_PER_CALL):
            self.budget = replace(self.budget, compiling=seconds)

    def _reason_to_stop(
        self, method: Method, state: State, until: float, pace: float | None
    ) -> str | None:
        if self.interrupted:
            return "interrupted"
        if self.step and self.budget.share(self.step, pace or 0) >= until:
            return method.verdict(state) or "budget_spent"
        return method.verdict(state)

    def _steps_for_call(self, method: Method, until: float, pace: float | None) -> int:
        count = method.stride - self.step % method.stride
        if self.budget.steps:
            count = min(count, math.ceil(until * self.budget.steps) - self.step)
        if self.budget.seconds:
            count = min(count, int(_SECONDS_PER_CALL / pace) if pace else 1)
        return max(count, 1)
