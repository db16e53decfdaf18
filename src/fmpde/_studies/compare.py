"""`compare`: several models over seeds on one problem or dataset."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from fmpde._benchmarks.problem_files import find_problem
from fmpde._data.dataset import Dataset, fingerprint, partition
from fmpde._errors import InputError, require_count
from fmpde._problem.problem import Problem
from fmpde._runs.options import Options
from fmpde._solving.known import columns_of
from fmpde._studies.conduct import Plan, conduct
from fmpde._studies.entry import Entry
from fmpde._studies.study import Study
from fmpde._studies.trial import Trial
from fmpde.models._registry import LEARNING, SOLVING


def compare(
    subject: Problem | Dataset | str | Path,
    *,
    models: Sequence[str] | Mapping[str, str | Callable[[Any], Any]],
    seeds: int = 3,
    recipe: str = "auto",
    time: float | None = None,
    steps: int | None = None,
    reference: str | Path | Mapping[str, Any] | None = None,
    test: Dataset | None = None,
    name: str | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Study:
    """Train each model with each seed. Under one seed, all models share their random draws.

        fmpde.compare("wave-4d", models={"theirs": "fm-pinn", "mine": lambda key: Mine(key)})

    Args:
        subject: a problem, a problem file, a built-in problem's name, or a dataset.
        models: names; or labels, each with a name or a function from a JAX key to your own model.
        recipe, time, steps, reference, test: as in `solve` and `learn`, for each run.
        name: what to call the subject in the results.
        scheduler, out, progress: as in `reproduce`.
    """
    require_count(1, seeds=seeds)
    labelled = dict(models) if isinstance(models, Mapping) else {model: model for model in models}
    if not labelled or isinstance(models, str):
        raise InputError(
            f"models must be a list of names, as in --models pinn,fm-pinn, not {models!r}."
        )
    learning = isinstance(subject, Dataset)
    for model in labelled.values():
        Options(model, recipe, time, steps).check(LEARNING if learning else SOLVING)
    if (reference if learning else test) is not None:
        raise InputError(
            "A problem is scored by --reference, and data by --test. Give the one that fits."
        )
    name = name or (
        Path(subject).stem if isinstance(subject, str | Path) else "data" if learning else "problem"
    )
    if isinstance(subject, Dataset):
        partition(subject, test)
        contents: Any = [fingerprint(subject), test and fingerprint(test)]
    else:
        subject = _self_contained(find_problem(subject), reference)
        contents = [subject._spec, subject._data, subject._reference]

    def model_for(label: str, seed: int) -> Any:
        model = labelled[label]
        return model if isinstance(model, str) else model(jax.random.key(seed))

    entries = []
    for label in labelled:
        digest = hashlib.sha256(
            json.dumps([contents, _outline(model_for(label, 0))], default=list).encode()
        ).hexdigest()[:16]
        entries.append(
            Entry(
                "",
                [
                    Trial(
                        "learn" if learning else "solve",
                        name,
                        label,
                        seed,
                        recipe,
                        steps,
                        time,
                        subject=digest,
                    )
                    for seed in range(seeds)
                ],
            )
        )

    def options(trial: Trial) -> dict[str, Any]:
        return {"model": model_for(trial.model, trial.seed)} | ({"test": test} if learning else {})

    return conduct(
        Plan(f"Models on {name}", entries, subject=subject, options=options),
        out,
        scheduler,
        progress,
    )


def _self_contained(problem: Problem, reference: Any) -> Problem:
    """The problem with its files read, so that another machine can solve it."""
    reference = problem._reference if reference is None else reference
    data, known = (
        None if source is None else columns_of(problem, source)
        for source in (problem._data, reference)
    )
    return Problem(**problem._spec, data=data, reference=known)


def _outline(model: Any) -> str:
    """Changes with a model's structure and code, so that an edited model runs again."""
    code = getattr(type(model).__call__, "__code__", None)
    shapes = [getattr(leaf, "shape", None) for leaf in jax.tree.leaves(model)]
    return (
        model
        if isinstance(model, str)
        else repr((type(model).__name__, shapes, code and (code.co_code, code.co_names)))
    )
