"""`reproduce`: the paper's tables and claims."""

import re
from collections.abc import Sequence
from pathlib import Path

from fmpde._errors import InputError, require_count, unknown_name
from fmpde._names import STUDIES
from fmpde._studies.claims import CLAIMS, rows_of
from fmpde._studies.conduct import Plan, conduct
from fmpde._studies.study import Study
from fmpde._studies.tables import WEIGHT_TABLES, Row, entry, paper_rows, table_rows


def reproduce(
    study: str,
    *,
    benchmarks: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    dry_run: bool = False,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: bool = False,
) -> Study:
    """Rerun a part of the paper under its protocol, and judge the claims that rest on it.

        fmpde.reproduce("table-10", benchmarks=["cubic"], out="runs/paper")

    Args:
        study: "all", "table-N" or "claim-N".
        benchmarks, models: run only these.
        seeds, steps: in place of the paper's. Rows with fewer are marked.
        dry_run: run nothing, and report what `out` holds.
        scheduler: the address of a Dask scheduler.
        out: a folder that keeps each run as it ends. Its runs are not repeated.
        progress: print the estimated time and each result on standard error.
    """
    require_count(1, seeds=seeds, steps=steps)
    name = re.sub(
        r"^(table|claim|)[-_ ]?([0-9]+)$",
        lambda m: f"{m[1] or 'table'}-{m[2]}",
        study.strip().lower(),
    )
    if name not in STUDIES:
        raise InputError(f"Unknown study '{study}'. Choose from: {', '.join(STUDIES)}.")
    kind, _, number = name.partition("-")
    rows = (
        list(paper_rows())
        if kind == "all"
        else (table_rows if kind == "table" else rows_of)(int(number))
    )
    claims = (
        [int(number)] if kind == "claim" else [c for c in CLAIMS if set(rows_of(c)) <= set(rows)]
    )
    if kind == "table" and int(number) in WEIGHT_TABLES:
        steps = steps or 1
    rows = _narrowed(_narrowed(rows, "benchmark", benchmarks, name), "model", models, name)
    title = "The whole paper" if kind == "all" else f"{kind.capitalize()} {number} of the paper"
    return conduct(
        Plan(title, [entry(row, seeds, steps) for row in rows], claims),
        out,
        scheduler,
        progress,
        dry_run,
    )


def _narrowed(rows: list[Row], column: str, names: Sequence[str] | None, study: str) -> list[Row]:
    names = [names] if isinstance(names, str) else names
    known = dict.fromkeys(getattr(row, column) for row in rows)
    for name in names or ():
        if name not in known:
            raise unknown_name(f"{column} for {study}:", name, known)
    return [row for row in rows if not names or getattr(row, column) in names]
