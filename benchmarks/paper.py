"""Rows of the paper at its full protocol, with one seed: python -m benchmarks.paper [ROW ...]"""

from functools import partial
from typing import Any

from benchmarks.harness import Result, main
from fmpde._studies.tables import EXTRA, Row, entry, paper_rows
from fmpde._studies.trial import run_trial


def _report(row: Row, *_: Any) -> Result:
    record = run_trial(entry(row, seeds=1, steps=None).trials[0])
    return record["trial"] | record["report"]


PAPER = {
    f"paper/{row.benchmark}_{row.model}": row
    for row in sorted(paper_rows(), key=lambda row: row.table in ("7", "12"))
    if row.table not in (EXTRA, "19")
}
"""Where tables share a row, the main ones, 7 and 12, give the paper's figure."""

if __name__ == "__main__":
    main({name: partial(_report, row) for name, row in PAPER.items()}, __doc__)
