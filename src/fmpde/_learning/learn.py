"""`learn`: from samples to an operator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import optax

from fmpde._data.dataset import Dataset, fingerprint, partition
from fmpde._data.grids import with_periodic
from fmpde._errors import InputError
from fmpde._learning import recipes
from fmpde._learning.assessment import assess
from fmpde._learning.familiar import Familiar
from fmpde._learning.objective import held
from fmpde._learning.operator import Operator
from fmpde._learning.periodicity import axes_short_of_a_wall, periodic_axes
from fmpde._runs.options import Options
from fmpde._runs.supervision import supervised
from fmpde._training.budget import Budget
from fmpde.models._registry import LEARNING

_SCORING = 3.0
"""Seconds kept for each million test values."""


def learn(
    data: Dataset,
    *,
    test: Dataset | None = None,
    periodic: Sequence[str] | None = None,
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
) -> Operator:
    """Learn the map from a dataset's inputs to its targets.

        operator = fmpde.learn(fmpde.read("runs.h5", input="a", target="u"), time=60)

    Args:
        data: what `fmpde.read` or `fmpde.generate` returned.
        test: samples to score on. By default the file's own split, or else a tenth of `data`.
        periodic: the periodic axes. By default the file's, or else those that look periodic.
        model: a name from `fmpde list`, or your own Equinox module, which is called as
            `model(sensors, queries)` with shapes (m,) and (points, d), and with a third argument
            if the data has scalar parameters.
        fields: groups of the data's names (and "statistics") for the interaction block.

    The other arguments are those of `fmpde.solve`.
    """
    budget = Budget(steps, time)
    options = Options(
        model, recipe, time, steps, seed, optimizer, fields, out, resume, overwrite, progress
    )
    options.check(LEARNING)
    for given in data, test:
        if given is not None and not isinstance(given, Dataset):
            raise InputError(
                f"Expected a dataset from fmpde.read(...), not a {type(given).__name__}."
            )
    if periodic is None and recipe == "auto" and not data._layout.periodic:
        periodic = periodic_axes(partition(data, test)[0])
    if periodic is not None:
        data = with_periodic(data, [periodic] if isinstance(periodic, str) else periodic)
    open_ended = sorted({*data._layout.open_ended, *axes_short_of_a_wall(partition(data, test)[0])})
    data = replace(data, _layout=replace(data._layout, open_ended=open_ended))
    training, validation, test = partition(data, test)
    with (
        jax.enable_x64(False),
        supervised(
            options, fingerprint(data), budget, _SCORING * min(test._targets.size / 1e6, 2)
        ) as run,
    ):
        outcome = (recipes.auto if recipe == "auto" else recipes.paper)(
            training, validation, options, run.course
        )
        report = run.report(outcome.status, outcome.model, outcome.choices)
        seen = held(training)
        familiar = Familiar.of(seen._inputs[:], seen._parameters)
        operator = Operator(
            outcome.model, outcome.blueprint, report, data._layout, outcome.encoding, familiar
        )
        assess(operator, training, test)
        run.finish(operator)
    return operator
