"""`load`: open a run folder."""

from pathlib import Path
from typing import Any

from fmpde._learning.operator import Operator
from fmpde._runs import folder
from fmpde._runs.trained import read_description
from fmpde._solving.solution import Solution


def load(path: str | Path, *, model: Any = None) -> Any:
    """The `Solution` or `Operator` that a run folder holds.

    If it was trained with your own model, pass one of the same shape; its weights are replaced.
    """
    stored = read_description(Path(path))
    with folder.reading(Path(path) / folder.DESCRIPTION):
        kind: Any = {"solution": Solution, "operator": Operator}[stored["kind"]]
    return kind._read(Path(path), stored, model)
