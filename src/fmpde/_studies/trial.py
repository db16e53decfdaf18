"""One run of a study, and the record that it leaves."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

import fmpde
from fmpde._figures.curves import thin

if TYPE_CHECKING:
    from fmpde._runs.trained import Trained

FORMAT = 1
Record = dict[str, Any]
"""What a run leaves: its trial, its report, its loss curve and a picture, as JSON values."""


@dataclass(frozen=True)
class Trial:
    """What is run. Two tables that ask for equal trials share the run."""

    job: str
    """"solve" or "learn"."""
    benchmark: str
    model: str
    seed: int
    recipe: str = "paper"
    steps: int | None = None
    time: float | None = None
    eta: float | None = None
    """A constant of the equation that the model gets as a field of its own."""
    subject: str | None = None
    """A digest of a user's own problem or data; None for a built-in benchmark."""

    @property
    def key(self) -> str:
        """A name for the trial's record."""
        digest = hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:10]
        label = "".join(
            c if c.isascii() and c.isalnum() else "-" for c in f"{self.benchmark} {self.model}"
        )
        return f"{label[:80]}-{self.seed}-{digest}"


@lru_cache(maxsize=2)
def _dataset(name: str) -> "fmpde.Dataset":
    return fmpde.generate(name)


def _with_eta(data: "fmpde.Dataset", eta: float) -> "fmpde.Dataset":
    layout = replace(data._layout, parameters=["eta"])
    return replace(data, _layout=layout, _parameters=np.full((len(data), 1), eta, np.float32))


def _train(trial: Trial, subject: Any, options: dict[str, Any]) -> "Trained":
    settings = {
        "recipe": trial.recipe,
        "steps": trial.steps,
        "time": trial.time,
        "seed": trial.seed,
    }
    options = {"model": trial.model} | settings | options
    if trial.job == "solve":
        return fmpde.solve(trial.benchmark if subject is None else subject, **options)
    data = _dataset(trial.benchmark) if subject is None else subject
    if trial.eta is None:
        return fmpde.learn(data, **options)
    return fmpde.learn(_with_eta(data, trial.eta), fields=[["eta"]], **options)


def failure(trial: Trial, error: BaseException) -> Record:
    report = {"status": "failed", "warnings": [f"{type(error).__name__}: {error}"]}
    return {"format": FORMAT, "trial": asdict(trial), "report": report}


def run_trial(trial: Trial, subject: Any = None, options: dict[str, Any] | None = None) -> Record:
    """Run a trial on a built-in benchmark, or on `subject`. A failure is recorded, not raised."""
    try:
        result = _train(trial, subject, options or {})
        rows = sorted(result._comparisons(), key=lambda row: row.reference is None)
    except Exception as error:  # whatever went wrong, the other runs of the study go on
        return failure(trial, error)
    if result.report.status == "interrupted":
        raise KeyboardInterrupt
    typical = rows[len(rows) // 2 if trial.job == "learn" else 0]
    drawn = {"curve": thin(result.history, 100), "picture": asdict(typical.thinned(48))}
    record = {"format": FORMAT, "trial": asdict(trial), "report": result.report.to_dict()}
    return record | json.loads(json.dumps(drawn, default=_rounded))


def _rounded(array: np.ndarray) -> list[Any]:
    return np.vectorize(
        lambda value: float(f"{value:.6g}") if np.isfinite(value) else None, otypes=[object]
    )(array).tolist()
