"""`load`: open a run folder or a study folder."""

from pathlib import Path
from typing import Any

import fmpde
from fmpde._runs import folder
from fmpde._runs.trained import read_description


def load(path: str | Path, *, model: Any = None) -> Any:
    """The `Solution`, `Operator` or `Study` that a folder holds.

    If it was trained with your own model, pass one of the same shape; its weights are replaced.
    """
    if (Path(path) / folder.STUDY).exists() and not (Path(path) / folder.DESCRIPTION).exists():
        from fmpde._studies.study import read_study

        return read_study(Path(path))
    stored = read_description(Path(path))
    with folder.reading(Path(path) / folder.DESCRIPTION):
        kind = getattr(fmpde, {"solution": "Solution", "operator": "Operator"}[stored["kind"]])
    return kind._read(Path(path), stored, model)
