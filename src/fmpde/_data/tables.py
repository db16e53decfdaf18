"""Tables of numbers, as people type them and as spreadsheets and solvers save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmpde._errors import InputError
from fmpde._files import require_file, writing

_LARGEST_BYTES = 500_000_000
_HEADER_LINES = 100
_SEPARATORS = ("\t", ";", ",", "|", " ")
_EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—"}
_NOTE = re.compile(r"\s*(\(.*?\)|\[.*?\]|@\s*\S+)")
"""A unit or a remark after a column's name: `x (m)`, `u @ Re=100`."""
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    """Where each row stands in the file."""

    def find(self, name: str, rivals: Sequence[str] = ()) -> int | None:
        """The column of a name, in any letter case unless that could mean one of its `rivals`."""
        bare = [_NOTE.sub("", title).strip() for title in self.header]
        found = [i for i, title in enumerate(bare) if title == name]
        found = found or [
            i for i, t in enumerate(bare) if t.lower() == name.lower() and t not in rivals
        ]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Keep one.")
        return found[0] if found else None

    def numbers(self, column: int, *, complete: bool) -> np.ndarray:
        """A column's values, with NaN for empty cells unless it must be `complete`."""
        cells = [row[column].strip().replace("−", "-") for row in self.rows]
        commas = [i for i, cell in enumerate(cells) if "," in cell]
        if commas and (
            any("." in cell for cell in cells)
            or all(_THOUSANDS.fullmatch(cells[i]) for i in commas)
        ):
            self._refuse(
                commas[0],
                column,
                "could have a decimal comma or a thousands separator. Write plain numbers with a point",
            )
        values = np.empty(len(cells))
        for i, cell in enumerate(cells):
            value = np.nan if cell.lower() in _EMPTY else _number(cell)
            if value is None or np.isinf(value):
                self._refuse(i, column, "is no finite number. Correct it or empty it")
            elif complete and np.isnan(value):
                self._refuse(
                    i,
                    column,
                    "is empty, but every row needs its coordinates. Fill it in or remove the row",
                )
            values[i] = value
        return values

    def _refuse(self, row: int, column: int, reason: str) -> None:
        cell = self.rows[row][column][:40]
        raise InputError(
            f"{self.path}, line {self.lines[row]}, column '{self.header[column]}': {cell!r} {reason}."
        )


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in _NOTE.sub("", line).split()]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%"))


def _header(
    path: Path, lines: list[str], needed: Sequence[str]
) -> tuple[int, str, list[str]] | None:
    """The first line that names every needed column, with its separator and its cells."""
    for position, line in enumerate(lines[:_HEADER_LINES]):
        following = next(
            (
                text
                for text in lines[position + 1 :]
                if re.search(r"\d", text) and not _is_comment(text)
            ),
            "",
        )
        ranked = sorted(_SEPARATORS, key=lambda s: (s not in line, s not in following))
        for separator in ranked if len(needed) == 1 else [s for s in ranked if s in line]:
            header = _cells(line.lstrip("#% "), separator)
            table = Table(path, header, [], [])
            columns = [table.find(name, needed) for name in needed]
            below = _cells(following, separator)
            # A title may mention the names too, but no numbers stand under it, column by column.
            if None not in columns and (
                not following
                or (len(below) <= len(header) + 1 and _leads_table(lines, position, separator))
            ):
                return position, separator, header
    return None


def _leads_table(lines: list[str], position: int, separator: str) -> bool:
    """Whether numbers follow this line, after nothing but comments, empty rows or units."""
    for line in lines[position + 1 :]:
        cells = [cell for cell in _cells(_NOTE.sub("", line), separator) if cell]
        if cells and not _is_comment(line):
            return any(_number(cell) is not None for cell in cells)
    return True


def read_table(path: str | Path, needed: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """A table with the `needed` columns.

    Without a header it must have just the needed and the optional columns, in that order.
    """
    path = require_file(path, "a table")
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(
            f"{path} is larger than the limit of {_LARGEST_BYTES:,} bytes for a table. Split it."
        )
    try:
        lines = path.read_text("utf-8-sig").split("\n")
        start, separator, header = _header(path, lines, needed) or _headless(
            path, lines, needed, optional
        )
        numbered = _rows(lines, start + 1, separator)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"{path} is not a table in UTF-8 text ({error}). Save it as 'CSV UTF-8'."
        ) from None
    while header and not header[-1]:
        header.pop()
    for line, row in numbered.items():
        if any(row[len(header) :]) or (separator == " " and len(row) < len(header)):
            raise InputError(
                f"{path}, line {line} has {len(row)} cells, but the header has {len(header)}. "
                "Use one separator throughout, and a point for decimals."
            )
    if not numbered:
        raise InputError(f"{path} has a header but no rows.")
    return Table(
        path,
        header,
        [(row + [""] * len(header))[: len(header)] for row in numbered.values()],
        list(numbered),
    )


def _rows(lines: list[str], start: int, separator: str) -> dict[int, list[str]]:
    """The rows that hold anything but comments and units, by line number."""
    kept = [
        "" if _is_comment(line) and not line.startswith("#N/A") else line for line in lines[start:]
    ]
    if separator == " ":
        rows = {start + i + 1: line.split() for i, line in enumerate(kept)}
    else:
        reader = csv.reader(
            (line + "\n" for line in kept), delimiter=separator, skipinitialspace=True
        )
        rows = {start + reader.line_num: row for row in reader}
    return {
        line: row
        for line, row in rows.items()
        if any(not _NOTE.fullmatch(cell) for cell in row if cell.strip())
    }


def _headless(
    path: Path, lines: list[str], needed: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, list[str]]:
    names = [*needed, *optional]
    first = next(
        (i for i, line in enumerate(lines) if line.strip(" \t,;") and not _is_comment(line)), 0
    )
    for separator in _SEPARATORS:
        cells = _cells(lines[first], separator)
        if len(cells) == len(names) and all(_number(cell) is not None for cell in cells):
            return first - 1, separator, names
    raise InputError(
        f"{path} needs a header that names the columns {', '.join(needed)}, with numbers below it, but "
        f"it starts with {lines[first][:60]!r}. Without a header it must have just the columns {', '.join(names)}."
    )


def write_table(
    path: str | Path, table: Table, columns: Mapping[str, np.ndarray], overwrite: bool
) -> None:
    """Write a table back as CSV with further columns; one that it has already is kept beside."""
    added = [f"{name}_predicted" if name in table.header else name for name in columns]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter="\t" if Path(path).suffix == ".tsv" else ",", lineterminator="\n"
    )
    writer.writerow(map(as_text, [*table.header, *added]))
    for row, *values in zip(table.rows, *columns.values(), strict=True):
        writer.writerow(
            [*map(as_text, row), *("" if np.isnan(value) else value for value in values)]
        )
    with writing(path, overwrite=overwrite) as temporary:
        temporary.write_text(text.getvalue(), "utf-8")


def as_text(cell: Any) -> Any:
    """A cell that no spreadsheet takes for a formula."""
    formula = (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and _number(cell) is None
    )
    return f"'{cell}" if formula else cell
