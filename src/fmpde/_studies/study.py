"""The result of `compare` or `reproduce`, and its folder."""

import csv
import io
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fmpde._data.tables import as_text
from fmpde._files import writing
from fmpde._runs import folder
from fmpde._studies.claims import judge
from fmpde._studies.entry import Entry, Figure
from fmpde._studies.page import cells, page
from fmpde._studies.trial import FORMAT, Record, Trial


class Study:
    """Many runs in summary. Printing it gives a table."""

    rows: list[dict[str, Any]]
    """A row for each model and benchmark, as in `results.csv`."""
    claims: list[dict[str, Any]]
    """From `reproduce`: each claim with its verdict."""
    differences: list[dict[str, Any]]
    """From `compare`: each pair of models, and whether their gap exceeds the spread of seeds."""

    def __init__(
        self,
        title: str,
        entries: Sequence[Entry],
        claims: Sequence[int],
        records: Mapping[str, Record],
    ) -> None:
        self._title, self._entries, self._records = title, entries, records
        self.rows = [entry.row(records) for entry in entries]
        self.claims = [judge(claim, self.rows) for claim in claims]
        ranked = sorted(
            (row for row in self.rows if not row["table"] and row["error"] is not None),
            key=lambda row: row["error"],
        )
        self.differences = [_difference(*pair) for pair in itertools.combinations(ranked, 2)]

    def to_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "claims": self.claims, "differences": self.differences}

    def __repr__(self) -> str:
        return f"<Study {self._title}: {len(self.rows)} rows>"

    def __str__(self) -> str:
        shown = [cells(row) for row in self.rows]
        names = [name for name in shown[0] if name != "notes" and any(row[name] for row in shown)]
        table = Table(*names, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in shown:
            table.add_row(*(Text(row[name]) for name in names))
        Console(file=(text := io.StringIO()), width=200).print(table)
        lines = [line.rstrip() for line in text.getvalue().splitlines()]
        lines += [
            f"{row['benchmark']}, {row['model']}: {row['notes']}"
            for row in self.rows
            if row["failed"] or (row["notes"] and not row["table"])
        ]
        lines += [difference["text"] for difference in self.differences]
        lines += [
            f"Claim {c['claim']}: {c['verdict']}. {c['text']} ({'; '.join(c['details'])})."
            for c in self.claims
        ]
        return "\n".join(lines)

    def save(self, path: str | Path) -> None:
        """Write the runs, `results.csv` and `report.html`. Other runs in the folder are kept."""
        with folder.locked(Path(path)):
            for key, record in self._records.items():
                write_record(Path(path), key, record)
            self._write(Path(path))

    def _write(self, path: Path) -> None:
        claims = [claim["claim"] for claim in self.claims]
        folder.write_json(
            path / folder.STUDY,
            {
                "format": FORMAT,
                "title": self._title,
                "claims": claims,
                "entries": list(map(asdict, self._entries)),
            },
        )
        with (
            writing(path / "results.csv") as temporary,
            temporary.open("w", encoding="utf-8", newline="") as file,
        ):
            csv.writer(file, lineterminator="\n").writerows(
                [self.rows[0], *(map(as_text, row.values()) for row in self.rows)]
            )
        with writing(path / "report.html") as temporary:
            temporary.write_text(page(self), "utf-8")


def _difference(lower: Mapping[str, Any], higher: Mapping[str, Any]) -> dict[str, Any]:
    exceeds, reading = None, "one seed cannot tell whether that is noise"
    if lower["std"] is not None and higher["std"] is not None:
        exceeds = bool(
            Figure(lower["error"], lower["std"]).below(Figure(higher["error"], higher["std"]))
        )
        reading = f"that {'exceeds' if exceeds else 'is within'} the spread between seeds"
    gap = 1 - lower["error"] / higher["error"] if higher["error"] else 0.0
    return {
        "lower": lower["model"],
        "higher": higher["model"],
        "exceeds_spread": exceeds,
        "text": f"{lower['model']} is {gap:.0%} below {higher['model']}; {reading}.",
    }


def write_record(path: Path, key: str, record: Record) -> None:
    with writing(path / "runs" / f"{key}.json") as temporary:
        temporary.write_text(json.dumps(record, separators=(",", ":")) + "\n", "utf-8")


def read_records(path: Path, trials: Sequence[Trial]) -> dict[str, Record]:
    """The records that a folder holds of these trials."""
    records = {}
    for trial in trials:
        if (file := path / "runs" / f"{trial.key}.json").exists():
            with folder.reading(file):
                records[trial.key] = json.loads(file.read_text("utf-8"))
                folder.require_known_format(records[trial.key], file, FORMAT)
                # Whatever is missing shows here, under the file's name.
                Entry("", [trial]).row(records)
    return records


def read_study(path: Path) -> Study:
    with folder.reading(path / folder.STUDY):
        stored = json.loads((path / folder.STUDY).read_text("utf-8"))
        folder.require_known_format(stored, path / folder.STUDY, FORMAT)
        entries = list(map(Entry.from_dict, stored["entries"]))
        return Study(
            stored["title"],
            entries,
            stored["claims"],
            read_records(path, [t for e in entries for t in e.trials]),
        )
