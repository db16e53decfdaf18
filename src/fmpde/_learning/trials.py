"""Short trials that choose a model on the validation samples.

All that a resumed run needs besides the optimiser's state is kept in `course.stage`.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fmpde._learning.blueprints import Candidate
from fmpde._training.first_order import FirstOrder, WarmThenDecay
from fmpde._training.loop import Course

_LEAST_BUDGET = {"seconds": 45, "steps": 2000}
_SHARES = 0.03, 0.1
"""The least and the most of the budget for one trial."""
_STEPS = 400
"""With fewer, a trial shows which model starts fastest, and not which one fits."""
_LAST_SHARE = 0.55
"""No trial starts that would end later, since the winner is trained afresh."""
_TIMED_STEPS = 4
_MEMORISING = 1.2


def run_trials(
    course: Course, count: int, prepared: Callable[[int], tuple[Any, FirstOrder]], scheduled: bool
) -> list[dict[str, float]]:
    """Each candidate's mean squared errors after its trial; fewer if the budget is too short."""
    budget, stage = course.budget, course.stage
    affordable = all((getattr(budget, u) or least) >= least for u, least in _LEAST_BUDGET.items())
    stage.setdefault("trials", count * (count > 1 and affordable))
    while len(scores := stage.setdefault("scores", [])) < stage["trials"]:
        weights, method = prepared(len(scores))
        state = method.start(weights)
        if course.stored is None:
            before = course.share
            method.review(course.warm_up(method, state))
            started = time.monotonic()
            method.advance(state, 0, np.zeros(_TIMED_STEPS + 1))
            seconds = (time.monotonic() - started) * _STEPS / _TIMED_STEPS
            share = min(course.share, 0.99)
            length = np.clip(course.budget.share(course.step + _STEPS, seconds) - share, *_SHARES)
            stage |= {"start": course.step, "share": share, "until": share + float(length)}
            if stage["until"] + (share - before + length) > _LAST_SHARE:  # no time for another
                stage["trials"] = len(scores) + 1 if scores else 0
                if not scores:
                    break
        if scheduled:
            method.schedule = WarmThenDecay(stage["start"], stage["share"], stage["until"])
        state, status = course.train(method, state, until=min(stage["until"], 1))
        if status == "interrupted":
            break
        last = course.losses[-1 - (course.step - stage["start"]) // 10 :]
        score = float(method.review(state).score)
        scores.append({"validation": score, "training": float(np.mean(last))})
        stage |= {"start": course.step, "share": min(course.share, 0.99)}
    return scores


def winner(field: Sequence[Candidate], scores: Sequence[dict[str, float]]) -> int:
    """The lowest validation error wins, unless it is a wide frame that has begun to memorise.

    The local frame starts more slowly, but then ends lower. Its own gap between validation and
    training tells how much of the wide one's comes from harder validation samples.
    """
    if not scores:
        return 0
    best = int(np.argmin([score["validation"] for score in scores]))
    local = field.index(field[best]._replace(local=True))
    own, usual = (scores[i]["validation"] / (scores[i]["training"] + 1e-30) for i in (best, local))
    return local if own > _MEMORISING * usual else best
