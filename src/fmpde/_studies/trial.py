"""One run of a study, and the record that it leaves."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

import fmpde
from fmpde._errors import TrainingError
from fmpde._figures.curves import thin

if TYPE_CHECKING:
    from fmpde._runs.trained import Trained

FORMAT = 1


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
        label = "".join(c if c.isalnum() else "-" for c in f"{self.benchmark} {self.model}")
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


def run_trial(
    trial: Trial, subject: Any = None, options: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Run a trial on a built-in benchmark, or on `subject`. A failure is recorded, not raised."""
    record: dict[str, Any] = {"format": FORMAT, "trial": asdict(trial)}
    try:
        result = _train(trial, subject, options or {})
    except TrainingError as error:
        result = error.result
    except Exception as error:  # whatever went wrong, the other runs of the study go on
        return record | {
            "report": {"status": "failed", "warnings": [f"{type(error).__name__}: {error}"]}
        }
    if result.report.status == "interrupted":
        raise KeyboardInterrupt
    rows = [row for row in result._comparisons() if row.reference is not None]
    picture = asdict(rows[len(rows) // 2].thinned(48)) if rows else None
    plain = {"curve": thin(result.history, 100), "picture": picture}
    return (
        record
        | {"report": result.report.to_dict()}
        | json.loads(json.dumps(plain, default=_rounded))
    )


def _rounded(array: np.ndarray) -> list[Any]:
    return np.vectorize(lambda value: float(f"{value:.6g}"), otypes=[float])(array).tolist()
