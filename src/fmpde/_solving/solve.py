"""`solve`: from a problem to a solution."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax

from fmpde._benchmarks.problem_files import find_problem
from fmpde._errors import InputError
from fmpde._physics.block import Weights
from fmpde._physics.field import Field
from fmpde._physics.formulation import formulate, scale
from fmpde._physics.terms import OBSERVED, Measurements
from fmpde._problem.problem import Problem
from fmpde._runs.options import Options
from fmpde._runs.supervision import supervised
from fmpde._solving import assessment, auto, descent, networks
from fmpde._solving.known import Reference, measurements_of, reference_of
from fmpde._solving.solution import Solution
from fmpde._training.budget import Budget
from fmpde.models._layers import count_weights
from fmpde.models._registry import SOLVING

_TOLERANCE = 1e-6
_TOLERANCE_WITH_BUDGET = 1e-10
_MOST_FOR_GAUSS_NEWTON = 5000
_SCORING = 1.5


def solve(
    problem: Problem | str | Path,
    *,
    reference: str | Path | Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    model: Any = None,
    recipe: str = "auto",
    time: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    optimizer: optax.GradientTransformation | None = None,
    fields: Sequence[Sequence[str]] | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Solution:
    """Solve a problem with a physics-informed network.

        solution = fmpde.solve("burgers.toml", time=60)
        solution(x=xs, t=0.5)

    Args:
        problem: a `Problem`, a problem file or a built-in name.
        reference: known values to score against. Training never sees them.
        tolerance: stop at this scaled residual on fresh points. The default is 1e-6, or 1e-10 if
            `time` or `steps` is given.
        model: a name from `fmpde list`, or your own Equinox module from a point to the unknowns.
        recipe: "auto", or "paper" for the paper's protocol.
        time: the budget in seconds, compilation included. With no budget, "auto" takes up to
            120 seconds and "paper" 30,000 steps.
        steps: the budget in steps. Alone it never reads the clock, so a seed repeats its result.
        optimizer: an Optax optimiser in place of the recipe's.
        fields: groups of coordinates for the interaction block, such as `[["x", "y"], ["t"]]`.
        out: a run folder to write. Without it nothing is written.
        resume: go on with the run in `out`, to its first budget or to a larger one.
        overwrite: replace a run that `out` holds.
        progress: show a progress bar on standard error.

    Raises:
        InputError: before training, if the problem or an option cannot be used.
        TrainingError: if training diverges.
    """
    budget = Budget(steps, time)
    options = Options(
        model, recipe, time, steps, seed, optimizer, fields, out, resume, overwrite, progress
    )
    options.check(SOLVING)
    if tolerance is not None and (recipe == "paper" or not 0 < tolerance < math.inf):
        raise InputError(
            f"tolerance must be a positive number, and needs the recipe 'auto'; got {tolerance} "
            f"and '{recipe}'."
        )
    problem = find_problem(problem)
    system, measurements = problem._system, measurements_of(problem)
    reference = problem._reference if reference is None else reference
    known = reference_of(problem, reference)
    terms, scales = scale(system, measurements)
    with (
        supervised(options, digest(problem, measurements), budget, _SCORING) as run,
        jax.enable_x64(recipe == "auto"),
    ):
        if recipe == "paper":
            outcome = descent.paper(system, measurements, options, run.course)
        else:
            form = formulate(terms, scales, plain_inputs=options.own_model)
            if options.own_model:
                networks.require_fit(model, form.ansatz)
            small = not options.own_model or count_weights(model) <= _MOST_FOR_GAUSS_NEWTON
            train = auto.train if small and optimizer is None else descent.scaled
            stage = run.course.stage
            first = stage.get("tolerance", _TOLERANCE)  # a resumed run keeps its aim
            target = tolerance or (_TOLERANCE_WITH_BUDGET if time or steps else first)
            stage["tolerance"] = target
            outcome = train(system, form, options, run.course, target)
        report = run.report(outcome.status, outcome.best, outcome.choices)
        field = Field(outcome.ansatz)

        def solution_with(weights: Weights) -> Solution:
            network = eqx.combine(weights.network, outcome.static)
            return Solution(network, outcome.blueprint, report, problem, field, weights.knobs)

        solution, scaled = solution_with(outcome.best), [scales.normalised(term) for term in terms]
        solution._residual_scales = scales.factors(terms[0])
        solution._arrays = _for_figures(measurements, known if reference is not None else None)
        report.estimates = {
            name: {"value": value, "standard_error": outcome.standard_errors.get(name)}
            for name, value in solution.estimates.items()
        }
        report.warnings += problem.warnings + outcome.warnings
        assessment.inspect(solution, scaled, scales.sizes, tolerance)
        if known:
            assessment.compare(
                report, solution, known, outcome.last and solution_with(outcome.last)
            )
        run.finish(solution)
    return solution


def digest(problem: Problem, measurements: Measurements) -> str:
    """Changes when anything that training sees does."""
    seen = {key: value for key, value in problem._spec.items() if key != "exact"}
    data = [column.tolist() for points in measurements.values() for column in points.values()]
    return hashlib.sha256(json.dumps([seen, list(measurements), data]).encode()).hexdigest()


def _for_figures(measurements: Measurements, reference: Reference | None) -> dict[str, np.ndarray]:
    """Measurements as one table with empty cells, and a reference that came from a file."""
    columns: dict[str, list[np.ndarray]] = {}
    for name, points in measurements.items():
        own = {symbol.name: values for symbol, values in points.items() if symbol != OBSERVED}
        for key, values in (
            dict.fromkeys(measurements, np.nan * points[OBSERVED]) | own | {name: points[OBSERVED]}
        ).items():
            columns.setdefault(f"data/{key}", []).append(values)
    arrays = {key: np.concatenate(parts) for key, parts in columns.items()}
    if reference:
        named = {
            symbol.name: values for symbol, values in reference.points.items()
        } | reference.values
        arrays |= {f"reference/{name}": values for name, values in named.items()}
    return arrays
