"""The default recipe: a small network that Gauss–Newton trains, widened whenever it stalls."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fmpde._physics.block import Weights, blocks_of
from fmpde._physics.formulation import Formulation
from fmpde._problem.system import System
from fmpde._runs.options import Options
from fmpde._solving import networks
from fmpde._solving.collocation import Collocation, Notes, time_origin
from fmpde._solving.outcome import Outcome
from fmpde._solving.uncertainty import uncertainty
from fmpde._training.gauss_newton import GaussNewton
from fmpde._training.loop import Course, State
from fmpde.models._layers import count_weights
from fmpde.models._registry import Blueprint

_DEFAULT_MODEL = "pinn"
_SIZES = (500, 1100, 2200, 4000)
"""About how many weights the network has at each stage."""
_DATA_WEIGHTS = (3.0, 0.3, 0.1, 0.1)
"""Measurements lead at first, while the guesses are poor. In the end the equations do."""
_ROWS_PER_WEIGHT = 2.5
_FIRST_HORIZON = 0.1
_GAIN_TO_STAY = 4.0
_STEPS_WORTH_GROWING = 50


class _Stage(NamedTuple):
    blueprint: Blueprint
    weights: Weights
    static: Any
    problem: Collocation


class _Stages:
    """The sequence of ever wider networks for one problem. A user's own model has one stage."""

    def __init__(self, system: System, form: Formulation, options: Options) -> None:
        self._system, self._form, self._options = system, form, options
        self._blocks = blocks_of(form.terms, form.ansatz)
        self.has_data = any(term.kind == "data" for term in form.terms)
        self.origin = time_origin(system, self.has_data)
        self.last = 0 if options.own_model else len(_SIZES) - 1

    def build(self, number: int) -> _Stage:
        form, options = self._form, self._options
        blueprint, model = Blueprint(None), options.model
        if not options.own_model:
            name = options.model or ("fm-pinn" if options.fields else _DEFAULT_MODEL)
            blueprint = networks.paper_sized(name, form.ansatz, form.fields, options.fields)
            blueprint = networks.resized(blueprint, _SIZES[number])
            model = networks.lively(blueprint.build(options.seed))
        weights, static = networks.split(model, form.ansatz, np.float64)
        rows = _ROWS_PER_WEIGHT * max(count_weights(weights), _SIZES[0])
        interior = 64 * int(np.ceil(rows / len(form.terms[0].residuals) ** 0.7 / 64))
        problem = Collocation(
            self._system, self._blocks, static, weights, interior, options.seed, self.origin
        )
        return _Stage(blueprint, weights, static, problem)


def train(
    system: System, form: Formulation, options: Options, course: Course, tolerance: float
) -> Outcome:
    """`course.stage` holds the network's number, and whether it has to last to the end."""
    stages, place = _Stages(system, form, options), course.stage
    place |= {"number": place.get("number", 0), "final": place.get("final") and not course.extended}
    stage = stages.build(place["number"])
    start, damping = stage.problem.flatten(stage.weights), 1.0
    horizon = 1.0 if stages.origin is None else _FIRST_HORIZON
    while True:
        number, final = place["number"], place["final"]
        # With data, the loss ends at the noise, so a stall is the end and more time is no use.
        gain = (1.01 if stages.has_data else 0.0) if final else _GAIN_TO_STAY
        method = GaussNewton(stage.problem, tolerance**2, gain)
        notes = Notes(np.float64(horizon), np.float64(_DATA_WEIGHTS[-1 if final else number]))
        state, status = course.train(method, method.start(start, notes, damping))
        if status != "stalled" or final:
            break
        start, damping, horizon = state.best, float(state.memory.damping), 1.0
        if number == stages.last or not _can_afford(course, number):
            place["final"] = True
            continue
        narrow, place["number"] = stage.problem.unflatten(start), number + 1
        stage = stages.build(number + 1)
        start = stage.problem.flatten(networks.widened(narrow, stage.weights))
        damping = max(damping, 1e-10) * 10
    return _outcome(stage, form, state, "converged" if status == "stalled" else status, stages)


def _can_afford(course: Course, number: int) -> bool:
    """Whether the rest of the budget holds enough steps of the next network to gain from it."""
    budget = course.budget
    if budget.steps and budget.steps - course.step < _STEPS_WORTH_GROWING:
        return False
    pace = course.pace * (_SIZES[number + 1] / _SIZES[number]) ** 2
    return not budget.seconds or (1 - course.share) * budget.seconds > _STEPS_WORTH_GROWING * pace


def _outcome(stage: _Stage, form: Formulation, state: State, status: str, stages: _Stages) -> Outcome:
    choices = {
        "model": stage.blueprint.name or "own",
        "optimizer": "Gauss–Newton",
        "precision": "float64",
        "built in": "; ".join(form.built_in) or "no condition",
        "points": sum(stage.problem.counts.values()),
    }
    best = stage.problem.unflatten(state.best)
    outcome = Outcome(status, form.ansatz, stage.blueprint, stage.static, best, choices)
    if status == "failed" or not (stages.has_data and form.ansatz.estimates):
        return outcome
    errors, warnings = uncertainty(stage.problem, state.best, state.memory.notes, form.ansatz)
    return replace(outcome, standard_errors=errors, warnings=warnings)
