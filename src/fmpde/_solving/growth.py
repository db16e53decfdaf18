"""The recipe for networks: small ones compete, and the winner is widened whenever it stalls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from fmpde._physics.formulation import SUM, Formulation, formulate
from fmpde._physics.scales import Sizing
from fmpde._runs.folder import Json
from fmpde._solving import networks
from fmpde._solving.conclusion import concluded
from fmpde._solving.recipe import Outcome, Task
from fmpde._solving.resizing import resized
from fmpde._solving.stages import GrowthSettings, Stage, Stages
from fmpde._solving.stopping import Targets
from fmpde._training.loop import State, train, warm_up
from fmpde._training.progress import Progress
from fmpde._training.recipe_state import RecipeState
from fmpde._training.status import Status
from fmpde.models._layers import count_weights


@dataclass(frozen=True)
class Trial:
    """How far a model's smallest network got."""

    residual: float
    weights: np.ndarray
    damping: float


@dataclass(frozen=True)
class Position:
    """Which network trains."""

    model: str
    stage: int = 0
    final: bool = False
    """Whether it is to be widened no more."""


@dataclass(frozen=True)
class GrowthState(RecipeState):
    recipe = "gauss-newton"

    tolerance: float
    trials: dict[str, Trial] = field(default_factory=dict)
    """Those that have ended, by model."""
    trial_end: float = 1.0
    """The fraction of the budget at which the running trial ends."""
    position: Position | None = None
    """None while the trials run."""
    accuracy: float | None = None
    sizing: Sizing = field(default_factory=Sizing)
    resizings_left: int = 0

    @classmethod
    def from_format_1(cls, stage: Mapping[str, Any]) -> Self:
        trials = {
            model: Trial(trial["residual"], np.array(trial["weights"]), trial["damping"])
            for model, trial in stage["trials"].items()
        }
        position = None
        if "model" in stage:
            position = Position(stage["model"], stage["number"], stage["final"])
        return cls(stage["tolerance"], trials, stage.get("until", 1.0), position)


class _Reached(NamedTuple):
    position: Position
    state: State
    status: Status


@dataclass(frozen=True)
class Growth:
    settings: GrowthSettings = field(default_factory=GrowthSettings)

    def suits(self, task: Task) -> bool:
        options = task.options
        large = options.own_model and count_weights(options.model) > self.settings.most_own_weights
        return options.recipe == "auto" and options.optimizer is None and not large

    def run(self, task: Task, progress: Progress) -> Outcome:
        growth = progress.restored_state(GrowthState)
        targets = Targets.of(task, Targets(growth.tolerance, growth.accuracy) if growth else None)
        growth = growth or GrowthState(targets.tolerance, resizings_left=self.settings.resizings)
        growth = replace(growth, tolerance=targets.tolerance, accuracy=targets.accuracy)
        with jax.enable_x64(True):
            reached = None
            while reached is None:
                stages = Stages(task, self._formulate(task, growth.sizing), self.settings, targets)
                if growth.position is None:
                    growth, reached = _trials(stages, progress, growth, self._models(task))
                else:
                    reached = _resume(stages, progress, growth, growth.position)
            while reached.status is Status.STALLED and not reached.position.final:
                position, start = _next(stages, progress, reached)
                reached = _train(stages, progress, growth, position, start)
            return _outcome(stages, progress, growth, reached)

    def _formulate(self, task: Task, sizing: Sizing) -> Formulation:
        return formulate(
            task.system,
            task.measurements,
            plain_inputs=task.options.own_model,
            build_in=self.settings.build_in_conditions,
            with_sums=self.settings.sums,
            shown=sizing,
        )

    def _models(self, task: Task) -> list[str]:
        options, axes = task.options, len(task.system.domain.names)
        if options.own_model:
            return ["own"]
        if options.model not in (None, networks.ANY_NETWORK) or options.fields:
            return [networks.name_of(options)]
        if axes == 1 or task.measurements:  # one field has no products, and noise hides a lead
            return ["pinn"]
        return [
            name
            for name in self.settings.handicaps
            if name != "spinn" or axes in self.settings.axes_for_spinn
        ]


def _trials(
    stages: Stages, progress: Progress, growth: GrowthState, models: list[str]
) -> tuple[GrowthState, _Reached | None]:
    """Train each model's smallest network until it stalls, while the budget allows.

    Nothing is reached if the first shows that they must start again with other sizes.
    """
    settings = stages.settings
    for model in [model for model in models if model not in growth.trials]:
        first = not growth.trials
        if not (first or progress.resuming or _worth_a_trial(settings, progress, growth)):
            break
        stage = stages.get(model, 0)
        method = stages.method(stage, final=False, progress=progress)
        if not progress.resuming:
            warm_up(progress, method, stages.fresh(stage))
            end = 1.0 if first else min(progress.fraction + settings.trial_fraction, 1.0)
            growth = replace(growth, trial_end=end)
        state, status = train(progress, method, stages.fresh(stage), growth, until=growth.trial_end)
        if status is Status.CONVERGED or (first and status is not Status.STALLED):
            return growth, _Reached(Position(model), state, status)
        if status is Status.INTERRUPTED:
            return growth, _winner(stages, growth.trials, status)
        if first and (sizing := _resizing(stages, progress, growth, stage, state)):
            left = growth.resizings_left - 1
            return replace(growth, sizing=growth.sizing | sizing, resizings_left=left), None
        trial = Trial(
            float(state.best_loss) ** 0.5, state.best_weights, float(state.method.damping)
        )
        growth = replace(growth, trials=growth.trials | {model: trial})
    return growth, _winner(stages, growth.trials, Status.STALLED)


def _resizing(
    stages: Stages, progress: Progress, growth: GrowthState, stage: Stage, stalled: State
) -> Sizing | None:
    if not growth.resizings_left or progress.fraction > stages.settings.last_resizing:
        return None
    findings = stage.findings(stalled, progress.step)
    return resized(stages.form.scales, findings) if findings else None


def _worth_a_trial(settings: GrowthSettings, progress: Progress, growth: GrowthState) -> bool:
    lowest = min((trial.residual for trial in growth.trials.values()), default=math.inf)
    if lowest < settings.nearly_converged * max(growth.tolerance, growth.accuracy or 0):
        return False
    if lowest < settings.unsolved_residual:
        return progress.fraction <= settings.last_trial_start
    return progress.fraction <= settings.last_trial_start_unsolved


def _winner(stages: Stages, trials: Mapping[str, Trial], status: Status) -> _Reached:
    settings = stages.settings
    model = min(trials, key=lambda name: trials[name].residual * settings.handicaps.get(name, 1))
    state = stages.continued(trials[model].weights, settings.data_weights[0], trials[model].damping)
    return _Reached(Position(model), state, status)


def _resume(
    stages: Stages, progress: Progress, growth: GrowthState, position: Position
) -> _Reached:
    if progress.extended:  # the new budget may hold a wider network
        position = replace(position, final=False)
    shapes = stages.fresh(stages.get(position.model, position.stage))
    return _train(stages, progress, growth, position, shapes)


def _train(
    stages: Stages, progress: Progress, growth: GrowthState, position: Position, start: State
) -> _Reached:
    method = stages.method(stages.get(position.model, position.stage), position.final, progress)
    state, status = train(progress, method, start, replace(growth, position=position))
    return _Reached(position, state, status)


def _next(stages: Stages, progress: Progress, stalled: _Reached) -> tuple[Position, State]:
    """Move on to a wider network if there is time for it, and otherwise make this one the last."""
    settings, position = stages.settings, stalled.position
    model, number = position.model, position.stage
    weights, damping = stalled.state.best_weights, float(stalled.state.method.damping)
    if not (stages.can_grow(model, number) and _can_afford(settings, progress, number)):
        start = stages.continued(weights, settings.final_data_weight, damping)
        return replace(position, final=True), start
    narrow, wide = stages.get(model, number), stages.get(model, number + 1)
    widened = networks.widened(narrow.problem.flat.unflatten(weights), wide.network.weights)
    start = stages.continued(
        wide.problem.flat.flatten(widened),
        settings.data_weights[number + 1],
        settings.widening_damping * max(damping, settings.least_inherited_damping),
    )
    return Position(model, number + 1), start


def _can_afford(settings: GrowthSettings, progress: Progress, number: int) -> bool:
    """Whether the rest of the budget holds enough steps of the next network to gain from it."""
    budget, steps = progress.budget, settings.timed_steps_worth_growing
    if budget.steps and budget.steps - progress.step < settings.steps_worth_growing:
        return False
    slowing = (settings.sizes[number + 1] / settings.sizes[number]) ** 2
    return budget.seconds_left > budget.compiling + steps * slowing * progress.seconds_per_step


def _outcome(stages: Stages, progress: Progress, growth: GrowthState, reached: _Reached) -> Outcome:
    stage = stages.get(reached.position.model, reached.position.stage)
    form, network, problem, trials = stages.form, stage.network, stage.problem, growth.trials
    weights = reached.state.best_weights
    choices: Json = {
        "model": network.name,
        "optimizer": "Gauss–Newton",
        "precision": "float64",
        "built in": "; ".join(form.built_in) or "no condition",
        "points": sum(problem.counts.values()),
    }
    if sums := sum(name.startswith(SUM) for name in form.fields):
        choices["further inputs"] = f"{sums} of the text's sums over many coordinates"
    if form.ansatz.is_logarithmic:
        choices["form"] = "the network gives the logarithm, since one point fixes the size"
    if stages.sampler.huber:
        choices["loss"] = "Huber's, since the conditions are not smooth"
    if problem.focus:
        choices["narrow features"] = f"{problem.focus.fraction:.0%} of the points lie at them"
    if growth.sizing.sizes:
        choices["sizes revised"] = ", ".join(growth.sizing.sizes)
    if len(trials) > 1:
        residuals = (f"{model} {trial.residual:.1e}" for model, trial in trials.items())
        choices["residual in trials"] = "; ".join(residuals)
    # The final network stalls only at the data's noise.
    status = Status.CONVERGED if reached.status is Status.STALLED else reached.status
    outcome = Outcome(
        status,
        network.field(problem.flat.unflatten(weights)),
        choices,
        scales=form.scales,
        baseline=form.ansatz.lifts,
    )
    if status in (Status.FAILED, Status.INTERRUPTED):
        return outcome
    findings = stage.findings(reached.state, progress.step)
    is_near = float(reached.state.best_loss) ** 0.5 < stages.settings.hopeful_residual
    would_grow = (
        status is Status.BUDGET_SPENT
        and is_near
        and stages.can_grow(reached.position.model, reached.position.stage)
    )
    return concluded(outcome, stage.estimator, findings, progress, would_grow)
