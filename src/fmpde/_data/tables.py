"""Tables of numbers, as people type them and as spreadsheets and solvers save them."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmpde._errors import InputError
from fmpde._files import require_file, writing

_LONGEST_LINE = 100_000
_ROWS_AT_ONCE = 100_000
_HEADER_LINES = 100
_SEPARATORS = ("\t", ";", ",", "|", " ")
_EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—"}
_NOTE = re.compile(r"\s*(\(.*?\)|\[.*?\]|@\s*\S+)")
"""A unit or a remark after a column's name: `x (m)`, `u @ Re=100`."""
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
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

    def coordinates(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The columns that `read_tables` needed."""
        columns = {name: self.find(name, names) for name in names}
        return {
            name: self.numbers(i, complete=True) for name, i in columns.items() if i is not None
        }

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
                "could have a decimal comma or a thousands separator. Write plain numbers with a "
                "point",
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
            f"{self.path}, line {self.lines[row]}, column '{self.header[column]}': {cell!r} "
            f"{reason}."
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
    return line.lstrip().startswith(("#", "%")) and not _SPREADSHEET_ERROR.match(line)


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


def read_tables(
    path: str | Path, needed: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Table]:
    """A table with the `needed` columns, in pieces of bounded length.

    Without a header it must have just the needed and the optional columns, in that order.
    """
    path, found = require_file(path, "a table"), False
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = _lines(path, file)
            head = list(itertools.islice(lines, 2 * _HEADER_LINES)) or [""]
            start, separator, header = _header(path, head, needed) or _headless(
                path, head, needed, optional
            )
            while header and not header[-1]:
                header.pop()
            rows = _rows(itertools.chain(head[start + 1 :], lines), start + 1, separator)
            while piece := dict(itertools.islice(rows, _ROWS_AT_ONCE)):
                found = True
                yield _table(path, header, piece, separator)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"{path} is not a table in UTF-8 text ({error}). Save it as 'CSV UTF-8'."
        ) from None
    if not found:
        raise InputError(f"{path} has a header but no rows.")


def _lines(path: Path, file: Any) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise InputError(
                f"{path} has a line of over {_LONGEST_LINE:,} characters. Put each point in a row "
                "of its own."
            )
        yield line.removesuffix("\n")


def _table(path: Path, header: list[str], rows: dict[int, list[str]], separator: str) -> Table:
    for line, row in rows.items():
        if len(row) == len(header):
            continue
        if any(row[len(header) :]) or (separator == " " and len(row) < len(header)):
            raise InputError(
                f"{path}, line {line} has {len(row)} cells, but the header has {len(header)}. "
                "Use one separator throughout, and a point for decimals."
            )
        rows[line] = (row + [""] * len(header))[: len(header)]
    return Table(path, header, list(rows.values()), list(rows))


def _rows(lines: Iterable[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything but comments and units, each after its line number."""
    kept = ("" if _is_comment(line) else line for line in lines)
    rows: Iterator[tuple[int, list[str]]]
    if separator == " ":
        rows = enumerate((line.split() for line in kept), start + 1)
    else:
        reader = csv.reader(
            (line + "\n" for line in kept), delimiter=separator, skipinitialspace=True
        )
        rows = ((start + reader.line_num, row) for row in reader)
    return (
        pair for pair in rows if any(cell.strip() and not _NOTE.fullmatch(cell) for cell in pair[1])
    )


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
        f"{path} needs a header that names the columns {', '.join(needed)}, with numbers below "
        f"it, but it starts with {lines[first][:60]!r}. Without a header it must have just the "
        f"columns {', '.join(names)}."
    )


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[Table, Mapping[str, np.ndarray]], None]]:
    """Write a table's pieces back with further columns; one that it has already is kept beside."""
    with writing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter="\t" if path.suffix == ".tsv" else ",", lineterminator="\n"
        )

        def write(table: Table, columns: Mapping[str, np.ndarray]) -> None:
            if not file.tell():
                added = [f"{name}_predicted" if name in table.header else name for name in columns]
                writer.writerow(map(as_text, [*table.header, *added]))
            cells = (
                np.where(np.isnan(column), "", column.astype(str)).tolist()
                for column in columns.values()
            )
            writer.writerows(
                [*map(as_text, row), *values]
                for row, *values in zip(table.rows, *cells, strict=True)
            )

        yield write


def as_text(cell: Any) -> Any:
    """A cell that no spreadsheet takes for a formula."""
    formula = (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and _number(cell) is None
    )
    return f"'{cell}" if formula else cell
