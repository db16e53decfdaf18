"""`Problem`: a differential equation as on paper."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fmpde._errors import InputError, unknown_name
from fmpde._files import require_file
from fmpde._problem import limits
from fmpde._problem.checks import check
from fmpde._problem.declarations import PLAIN_KEYS, TABLES, normalised
from fmpde._problem.system import build_system, exact_solutions

Table = str | Path | Mapping[str, Any]


class Problem:
    """A checked problem. The arguments are the keys of a problem file.

        Problem(
            equations=["u_t = 0.1*u_xx"],
            conditions=["u = sin(pi*x) at t = 0", "u = 0 on boundary"],
            domain={"x": [0, 1], "t": [0, 1]},
        )

    `data` and `reference` are paths, or columns by name. Text is parsed, never evaluated. A
    mistake raises `InputError`; what is only doubtful is listed in `warnings`.
    """

    def __init__(
        self,
        *,
        equations: str | Sequence[str],
        domain: Mapping[str, Sequence[float | str]],
        conditions: str | Sequence[str] = (),
        unknowns: Sequence[str] = ("u",),
        space: Sequence[str] | None = None,
        constants: Mapping[str, Any] | None = None,
        exclude: Mapping[str, str] | None = None,
        exact: Mapping[str, float | str] | None = None,
        estimate: Mapping[str, Any] | None = None,
        data: Table | None = None,
        reference: Table | None = None,
    ) -> None:
        self._spec = normalised(
            {"equations": equations, "conditions": conditions, "unknowns": unknowns, "space": space}
            | {"domain": domain, "constants": constants, "exclude": exclude}
            | {"exact": exact, "estimate": estimate}
        )
        self._data, self._reference = data, reference
        self._system = build_system(self._spec)
        self._exact = exact_solutions(self._system, self._spec["exact"])
        self.warnings: list[str] = check(self._system, has_data=data is not None)

    @classmethod
    def from_file(cls, path: str | Path) -> "Problem":
        """Read a TOML file. Its `data` and `reference` are relative to it."""
        path = require_file(path, "a problem file")
        try:
            keys = _read_toml(path)
            for key in keys:
                if key not in PLAIN_KEYS + TABLES:
                    raise unknown_name("key", key, PLAIN_KEYS + TABLES)
            for key in {"data", "reference"} & set(keys):
                if not isinstance(keys[key], str):
                    raise InputError(f'{key} must be a path in quotes, as in {key} = "values.csv".')
                keys[key] = path.parent / keys[key]
            keys = {"equations": [], "domain": {}, **keys}
            return cls(**keys)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @property
    def coordinates(self) -> list[str]:
        return list(self._spec["domain"])

    @property
    def unknowns(self) -> list[str]:
        return list(self._spec["unknowns"])

    def __repr__(self) -> str:
        return f"<Problem {'; '.join(self._spec['equations'])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._spec | {"data": self._data, "reference": self._reference},)


def _rebuild(keys: dict[str, Any]) -> Problem:
    return Problem(**keys)


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > limits.FILE_BYTES:
        raise InputError(
            f"a problem file may have up to {limits.FILE_BYTES} bytes, and this is larger."
        )
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"this is not valid TOML: {error}. Put expressions in straight quotes, lists in "
            "brackets with commas, and names with Greek letters in quotes too."
        ) from None
