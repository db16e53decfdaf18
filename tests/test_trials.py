"""The trials' use of the budget, on a clock that only compilations and steps advance."""

import time

import numpy as np
import pytest

from fmpde._learning.trials import run_trials
from fmpde._training.budget import Budget
from fmpde._training.loop import Course, State


class _Method:
    stride = 50

    def __init__(self, clock, compiling):
        self.clock, self.compiling = clock, compiling

    def start(self, weights):
        return State(weights, weights, 1.0, None)

    def advance(self, state, step, shares):
        self.clock[0] += self.compiling + 0.01 * (len(shares) - 1)
        self.compiling = 0
        return state, np.ones(len(shares) - 1)

    def review(self, state):
        return state

    def verdict(self, state):
        return None


@pytest.mark.parametrize(("compiling", "trials"), [(1, 3), (9, 2), (20, 0), (70, 0)])
def test_slow_compilation_leaves_time_for_the_winner(monkeypatch, compiling, trials):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    course = Course(Budget(seconds=60, start=0.0))
    scores = run_trials(course, 3, lambda _: (0, _Method(clock, compiling)), scheduled=True)
    assert len(scores) == trials
    assert course.share < 0.55 if trials else course.step == 0
