"""The default recipe: a small network that Gauss–Newton trains, widened whenever it stalls."""

import os
import time
from dataclasses import replace
from typing import Any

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

DEFAULT_MODEL = "pinn"
SIZES = tuple(map(int, os.environ.get("SIZES", "500,1100,2200,4000").split(",")))
"""About how many weights the network has at each stage."""

_ROWS_PER_WEIGHT = float(os.environ.get("RPW", 2.5))
_DATA_WEIGHTS = tuple(map(float, os.environ.get("DW", "3,0.3,0.1,0.1").split(",")))
_FIRST_HORIZON = float(os.environ.get("H0", 0.1))
_STEPS_WORTH_GROWING = 50


class Stages:
    """The sequence of ever wider networks for one problem. A user's own model has one stage."""

    def __init__(self, system: System, form: Formulation, options: Options) -> None:
        self._system, self._form, self._options = system, form, options
        self._blocks = blocks_of(form.terms, form.ansatz)
        self.has_data = any(term.kind == "data" for term in form.terms)
        self.origin = time_origin(system, self.has_data)
        self.count = 1 if options.own_model else len(SIZES)

    def build(self, stage: int) -> tuple[Blueprint, Weights, Any, Collocation]:
        form, options = self._form, self._options
        blueprint, model = Blueprint(None), options.model
        if not options.own_model:
            name = options.model or ("fm-pinn" if options.fields else DEFAULT_MODEL)
            blueprint = networks.paper_sized(name, form.ansatz, form.fields, options.fields)
            blueprint = networks.resized(blueprint, SIZES[stage])
            model = networks.lively(blueprint.build(options.seed))
        weights, static = networks.split(model, form.ansatz, np.float64)
        rows = _ROWS_PER_WEIGHT * max(count_weights(weights), SIZES[0])
        interior = 64 * int(np.ceil(rows / len(form.terms[0].residuals) ** 0.7 / 64))
        data_weight = _DATA_WEIGHTS[-1 if options.own_model else stage]
        problem = Collocation(
            self._system,
            self._blocks,
            static,
            weights,
            interior,
            data_weight,
            options.seed,
            self.origin,
        )
        return blueprint, weights, static, problem


def train(
    system: System, form: Formulation, options: Options, course: Course, tolerance: float
) -> Outcome:
    stages, before = Stages(system, form, options), None
    stage, notes, damping = (
        course.stage.get("stage", 0),
        Notes(np.float64(1 if stages.origin is None else _FIRST_HORIZON)),
        1.0,
    )
    while True:
        course.stage = {"stage": stage}
        blueprint, weights, static, problem = stages.build(stage)
        start = problem.flatten(weights if before is None else networks.widened(before, weights))
        last = stage == stages.count - 1
        method = GaussNewton(
            problem, tolerance**2, gain=1.01 if last else float(os.environ.get("GN", 4))
        )
        began = course.step, time.monotonic()
        state, status = course.train(method, method.start(start, notes, damping))
        if os.environ.get("V"):
            print(
                f"  stage {stage} steps {course.step} t {course.budget.elapsed:.0f} score {float(state.score) ** 0.5:.1e} damp {float(state.memory.damping):.0e} {status}",
                flush=True,
            )
        if status == "stalled" and last and stages.has_data:
            status = "converged"  # the loss has reached the data's noise
        elif status == "stalled" and (last or not _can_afford(course, stage, *began)):
            state, status = course.train(GaussNewton(problem, tolerance**2, gain=0), state)
        if status != "stalled":
            break
        before, notes, damping = (
            problem.unflatten(state.best),
            state.memory.notes,
            max(float(state.memory.damping), 1e-10) * 10,
        )
        stage += 1
    choices = {
        "model": blueprint.name or "own",
        "optimizer": "Gauss–Newton",
        "precision": "float64",
        "built in": "; ".join(form.built_in) or "no condition",
        "points": sum(problem.counts.values()),
    }
    outcome = Outcome(
        status, form.ansatz, blueprint, static, problem.unflatten(state.best), choices
    )
    return (
        _with_uncertainty(outcome, problem, state, course)
        if stages.has_data and system.estimates
        else outcome
    )


def _can_afford(course: Course, stage: int, first_step: int, first_time: float) -> bool:
    """Whether the rest of the budget holds enough steps of the next network to gain from it."""
    budget = course.budget
    if budget.steps and budget.steps - course.step < _STEPS_WORTH_GROWING:
        return False
    if not budget.seconds:
        return True
    pace = (time.monotonic() - first_time) / max(course.step - first_step, 1)
    return (1 - course.share) * budget.seconds > _STEPS_WORTH_GROWING * pace * (
        SIZES[stage + 1] / SIZES[stage]
    ) ** 2


def _with_uncertainty(
    outcome: Outcome, problem: Collocation, state: State, course: Course
) -> Outcome:
    if outcome.status == "failed":
        return outcome
    errors, warnings = uncertainty(problem, state.best, outcome.ansatz)
    return replace(outcome, standard_errors=errors, warnings=warnings)
