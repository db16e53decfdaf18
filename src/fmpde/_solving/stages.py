"""The ever wider networks that Gauss–Newton trains on one problem."""

from typing import Any, NamedTuple

import numpy as np

from fmpde._memory import fits, require_memory
from fmpde._physics.block import Weights, blocks_of
from fmpde._physics.formulation import Formulation
from fmpde._problem.system import System
from fmpde._runs.options import Options
from fmpde._solving import networks
from fmpde._solving.collocation import Collocation, Notes, time_origin
from fmpde._training.gauss_newton import GaussNewton
from fmpde._training.loop import State
from fmpde.models._layers import count_weights
from fmpde.models._registry import Blueprint

SIZES = (500, 1100, 2200, 4000)
"""About how many weights the network has at each stage."""
_DATA_WEIGHTS = (3.0, 0.3, 0.1, 0.1)
"""Measurements lead at first, while the guesses are poor. In the end the equations do."""
_ROWS_PER_WEIGHT = 2.5
_FIRST_HORIZON = 0.1
_GAIN_TO_STAY = 4.0
_MOST_BYTES = 2.5e9
"""No network is widened past this, so that a whole run stays under 4 GB."""


class Stage(NamedTuple):
    blueprint: Blueprint
    weights: Weights
    """Those that it starts from, unless it inherits any."""
    static: Any
    problem: Collocation


class Stages:
    """Builds each stage once. A user's own model has only one."""

    def __init__(
        self, system: System, form: Formulation, options: Options, tolerance: float
    ) -> None:
        self._system, self._form, self._options = system, form, options
        self._blocks, self._target = blocks_of(form.terms, form.ansatz), tolerance**2
        self._built: dict[tuple[str, int], Stage] = {}
        self.has_data = any(term.kind == "data" for term in form.terms)
        self._origin = time_origin(system, self.has_data)
        self._last = 0 if options.own_model else len(SIZES) - 1

    def can_grow(self, model: str, number: int) -> bool:
        if number == self._last:
            return False
        needed = self.get(model, number + 1).problem.bytes_needed
        return needed <= _MOST_BYTES and fits(2 * needed)

    def get(self, model: str, number: int) -> Stage:
        if (model, number) not in self._built:
            self._built[model, number] = self._build(model, number)
        return self._built[model, number]

    def method(self, stage: Stage, final: bool) -> GaussNewton:
        """The final stage uses up the budget, unless the loss has reached the data's noise."""
        gain = (1.01 if self.has_data else 1.0) if final else _GAIN_TO_STAY
        return GaussNewton(stage.problem, self._target, gain)

    def fresh(self, stage: Stage) -> State:
        horizon = 1.0 if self._origin is None else _FIRST_HORIZON
        notes = Notes(np.float64(horizon), np.float64(_DATA_WEIGHTS[0]))
        return GaussNewton.start(stage.problem.flatten(stage.weights), notes, 1.0)

    @staticmethod
    def continued(weights: np.ndarray, number: int, damping: float) -> State:
        notes = Notes(np.float64(1), np.float64(_DATA_WEIGHTS[number]))
        return GaussNewton.start(weights, notes, damping)

    def _build(self, name: str, number: int) -> Stage:
        form, options = self._form, self._options
        blueprint, model = Blueprint(None), options.model
        if not options.own_model:
            blueprint = networks.paper_sized(name, form.ansatz, form.fields, options.fields)
            blueprint = networks.resized(blueprint, SIZES[number])
            model = networks.lively(blueprint.build(options.seed))
        weights, static = networks.split(model, form.ansatz, np.float64)
        rows = _ROWS_PER_WEIGHT * max(count_weights(weights), SIZES[0])
        interior = 64 * int(np.ceil(rows / len(form.terms[0].residuals) ** 0.7 / 64))
        problem = Collocation(
            self._system, self._blocks, static, weights, interior,
            seed=options.seed, origin=self._origin, tempered=form.singular,
        )  # fmt: skip
        if not number:
            require_memory(problem.bytes_needed, "Gauss–Newton", "Use fewer conditions or data.")
        return Stage(blueprint, weights, static, problem)
