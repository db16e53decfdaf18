"""The default recipe: small networks compete, and the winner is widened whenever it stalls.

All that a resumed run needs besides the optimiser's state is kept in `course.stage`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fmpde._physics.formulation import Formulation
from fmpde._problem.system import System
from fmpde._runs.options import Options
from fmpde._solving import networks
from fmpde._solving.outcome import Outcome
from fmpde._solving.stages import SIZES, Stage, Stages
from fmpde._solving.uncertainty import uncertainty
from fmpde._training.loop import Course, State

_HANDICAPS = {"pinn": 1.0, "fm-pinn": 1.5, "spinn": 3.0}
"""How much lower a model's residual must be to win. Products gain less from being widened."""
_AXES_FOR_SPINN = range(3, 7)
"""With fewer it gains little, and with more it compiles too long."""
_LAST_SHARE_FOR_TRIALS = 0.3
_LAST_SHARE_WHILE_UNSOLVED = 0.5
"""Far from a solution, another model is a better bet than a wider one."""
_UNSOLVED = 1e-2
_TRIAL_SHARE = 0.12
_NEARLY_THERE = 30.0
_STEPS_WORTH_GROWING = 50


def train(
    system: System, form: Formulation, options: Options, course: Course, tolerance: float
) -> Outcome:
    stages, place = Stages(system, form, options, tolerance), course.stage
    place.setdefault("trials", {})
    state, status = None, "stalled"
    if "model" not in place:
        model, state, status = _contest(stages, _models(system, options, stages), course, tolerance)
        stage = stages.get(model, 0)
        if status == "stalled":
            place |= {"model": model, "number": 0, "final": False}
    elif course.extended:
        place["final"] = False
    while status == "stalled":
        if state is not None:
            if place["final"]:
                status = "converged"  # to the data's noise
                break
            state = _next(stages, course, state)
        stage = stages.get(place["model"], place["number"])
        state, status = course.train(
            stages.method(stage, place["final"]), state or stages.fresh(stage)
        )
    assert state
    return _outcome(stage, form, state, status, place["trials"], stages.has_data)


def _models(system: System, options: Options, stages: Stages) -> list[str]:
    if options.model or options.fields:
        return ["own" if options.own_model else options.model or "fm-pinn"]
    axes = len(system.domain.names)
    if axes == 1 or stages.has_data:  # one field has no products, and noise would hide a lead
        return ["pinn"]
    return [name for name in _HANDICAPS if name != "spinn" or axes in _AXES_FOR_SPINN]


def _contest(
    stages: Stages, models: list[str], course: Course, tolerance: float
) -> tuple[str, State, str]:
    """Train each model's smallest network until it stalls, while the budget allows."""
    trials, status = course.stage["trials"], "stalled"
    for model in models[len(trials) :]:
        lowest = min((trial["residual"] for trial in trials.values()), default=np.inf)
        last = _LAST_SHARE_FOR_TRIALS if lowest < _UNSOLVED else _LAST_SHARE_WHILE_UNSOLVED
        enough = course.share > last or lowest < _NEARLY_THERE * tolerance
        if trials and enough and course.stored is None:
            break
        stage = stages.get(model, 0)
        method = stages.method(stage, final=False)
        if course.stored is None:
            course.warm_up(method, stages.fresh(stage))
            course.stage["until"] = min(course.share + _TRIAL_SHARE, 1.0) if trials else 1.0
        state, status = course.train(method, stages.fresh(stage), course.stage["until"])
        if status == "converged" or (not trials and status != "stalled"):
            return model, state, status
        if status == "interrupted":
            break
        trials[model] = {
            "residual": float(state.score) ** 0.5,
            "weights": state.best.tolist(),
            "damping": float(state.memory.damping),
        }
    model = min(trials, key=lambda name: trials[name]["residual"] * _HANDICAPS.get(name, 1))
    state = stages.continued(np.array(trials[model]["weights"]), 0, trials[model]["damping"])
    return model, state, status if status == "interrupted" else "stalled"


def _next(stages: Stages, course: Course, stalled: State) -> State:
    """Move on to a wider network if there is time for it, and otherwise make this one the last."""
    place, damping = course.stage, float(stalled.memory.damping)
    model, number = place["model"], place["number"]
    if not stages.can_grow(model, number) or not _can_afford(course, number):
        place["final"] = True
        return stages.continued(stalled.best, -1, damping)
    place["number"] = number + 1
    narrow, wide = stages.get(model, number), stages.get(model, number + 1)
    weights = networks.widened(narrow.problem.unflatten(stalled.best), wide.weights)
    return stages.continued(wide.problem.flatten(weights), number + 1, 10 * max(damping, 1e-10))


def _can_afford(course: Course, number: int) -> bool:
    """Whether the rest of the budget holds enough steps of the next network to gain from it."""
    budget = course.budget
    if budget.steps and budget.steps - course.step < _STEPS_WORTH_GROWING:
        return False
    pace = course.pace * (SIZES[number + 1] / SIZES[number]) ** 2
    return budget.seconds_left > budget.compiling + _STEPS_WORTH_GROWING * pace


def _outcome(
    stage: Stage,
    form: Formulation,
    state: State,
    status: str,
    trials: dict[str, Any],
    has_data: bool,
) -> Outcome:
    choices = {
        "model": stage.blueprint.name or "own",
        "optimizer": "Gauss–Newton",
        "precision": "float64",
        "built in": "; ".join(form.built_in) or "no condition",
        "points": sum(stage.problem.counts.values()),
    }
    if form.singular:
        choices["largest residuals"] = "tempered, since the conditions are not smooth"
    if len(trials) > 1:
        choices["residual in trials"] = "; ".join(
            f"{m} {t['residual']:.1e}" for m, t in trials.items()
        )
    best = stage.problem.unflatten(state.best)
    outcome = Outcome(status, form.ansatz, stage.blueprint, stage.static, best, choices)
    if status == "failed" or not (has_data and form.ansatz.estimates):
        return outcome
    errors, warnings = uncertainty(stage.problem, state.best, state.memory.notes, form.ansatz)
    return replace(outcome, standard_errors=errors, warnings=warnings)
