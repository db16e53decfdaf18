"""`learn`: from samples to an operator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax

from fmpde._data.dataset import Dataset, fingerprint, partition
from fmpde._errors import InputError
from fmpde._learning import recipes
from fmpde._learning.operator import Operator
from fmpde._learning.periodicity import periodic_axes
from fmpde._runs.options import Options
from fmpde._runs.report import relative_l2, score
from fmpde._runs.supervision import supervised
from fmpde._training.budget import Budget
from fmpde.models._registry import LEARNING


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
    if periodic is not None:
        names = [periodic] if isinstance(periodic, str) else periodic
        data = replace(data, _layout=data._layout.with_periodic(names))
    elif recipe == "auto" and not data._layout.periodic:
        names = periodic_axes(partition(data, test)[0])
        data = replace(data, _layout=data._layout.with_periodic(names))
    training, validation, test = partition(data, test)
    with jax.enable_x64(False):
        setup = getattr(recipes, recipe)(training, validation, options)
        with supervised(
            options, fingerprint(data) + ",".join(setup.layout.periodic), budget
        ) as run:
            state, status = run.course.train(setup.method, setup.method.start(setup.weights))
            state = setup.method.review(state)
            report = run.report(status, state.best, setup.choices)

            def operator_with(weights: Any) -> Operator:
                network = eqx.combine(weights, setup.static)
                return Operator(network, setup.blueprint, report, setup.layout, setup.encoding)

            operator = operator_with(state.best)
            predicted = operator._predict(test._inputs, test._parameters)
            score(report, *map(setup.layout.by_target, (predicted, test._targets)))
            mean = np.broadcast_to(training._targets.mean(axis=0), test._targets.shape)
            report.baseline_relative_l2 = relative_l2([mean], [test._targets])
            if recipe == "paper":
                last = operator_with(state.weights)._predict(test._inputs, test._parameters)
                report.last_step_relative_l2 = relative_l2([last], [test._targets])
            operator._keep_samples(predicted, test._targets)
            run.finish(operator)
    return operator
