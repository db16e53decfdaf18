"""Check the keys of a problem and the types of their values."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

from fmpde._errors import InputError, suggest, unknown_name
from fmpde._problem import limits
from fmpde._problem.scope import Names
from fmpde._problem.syntax import NAME, Source

PLAIN_KEYS = ("equations", "conditions", "unknowns", "space", "data", "reference")
TABLES = ("domain", "constants", "exclude", "exact", "estimate")


def normalised(given: Mapping[str, Any]) -> dict[str, Any]:
    """The lists and tables of a problem, with every expression as text."""
    for key in given:
        if key not in PLAIN_KEYS + TABLES:
            raise unknown_name("key", key, PLAIN_KEYS + TABLES)
    tables = {key: _table(key, given.get(key) or {}) for key in TABLES}
    lists = {key: _texts(key, given[key]) for key in PLAIN_KEYS[:4] if given.get(key) is not None}
    if not lists.get("equations"):
        raise InputError('The problem has no equation. Add one, as in equations = ["u_t = u_xx"].')
    if not tables["domain"]:
        raise InputError(
            "The problem has no [domain]. Give each coordinate a range, as in x = [0, 1]."
        )
    return (
        {"conditions": [], "unknowns": ["u"]}
        | lists
        | {
            "domain": {name: _range(name, ends) for name, ends in tables["domain"].items()},
            "estimate": {
                name: _estimate(name, entry) for name, entry in tables["estimate"].items()
            },
            **{
                key: {name: _text(f"[{key}] {name}", value) for name, value in tables[key].items()}
                for key in ("constants", "exclude", "exact")
            },
        }
    )


def declared_names(spec: Mapping[str, Any]) -> Names:
    coordinates, unknowns = list(spec["domain"]), spec["unknowns"]
    for what, names, most in (
        ("coordinates", coordinates, limits.COORDINATES),
        ("unknowns", unknowns, limits.UNKNOWNS),
    ):
        if not 0 < len(names) <= most:
            raise InputError(
                f"A problem has from 1 to {most} {what}, but this one has {len(names)}."
            )
    seen: dict[str, str] = {}
    for key in "domain", "unknowns", "constants", "estimate":
        for name in spec[key]:
            _require_name(name, key)
            if name in seen:
                raise InputError(
                    f"'{name}' is declared twice, in {seen[name]} and in {key}. Keep one."
                )
            seen[name] = key
    for name in spec["exclude"]:
        _require_name(name, "exclude")
    space = spec.get("space", [name for name in coordinates if name != "t"])
    for name in space:
        if name not in coordinates or space.count(name) > 1:
            raise InputError(
                f"space must name coordinates, once each, but has '{name}'. "
                f"{suggest(name, coordinates)}"
            )
    constants = {
        name: Source(f"[constants] {name}", text) for name, text in spec["constants"].items()
    }
    return Names(
        coordinates,
        [coordinates.index(name) for name in space],
        unknowns,
        list(spec["estimate"]),
        constants,
    )


def _require_name(name: str, key: str) -> None:
    if not re.fullmatch(NAME, name) or len(name) > 100:
        raise InputError(
            f"{name[:100]!r} in {key} is no name. Use a letter, then letters, digits or '_'."
        )


def _require_few(key: str, entries: Any) -> None:
    if len(entries) > limits.ENTRIES:
        raise InputError(f"{key} has {len(entries)} entries; the limit is {limits.ENTRIES}.")


def _table(key: str, table: Any) -> Mapping[str, Any]:
    if not isinstance(table, Mapping) or not all(isinstance(name, str) for name in table):
        raise InputError(
            f"{key} must be a table of names: write [{key}], then a line for each name."
        )
    _require_few(key, table)
    for name in table:
        if name in PLAIN_KEYS:
            raise InputError(
                f"'{name}' stands below [{key}], so TOML files it under that table. "
                "Move it to the top of the file, above every [table]."
            )
    return table


def _texts(key: str, texts: Any) -> list[str]:
    texts = [texts] if isinstance(texts, str) else texts
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError(f'{key} must be a list of texts in quotes, as in {key} = ["...", "..."].')
    _require_few(key, texts)
    return list(texts)


def _text(label: str, value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and depth < 2:
        return f"[{', '.join(_text(label, item, depth + 1) for item in value)}]"
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and -math.inf < float(str(value)[:4000] if isinstance(value, int) else value) < math.inf
    ):
        return str(value) if isinstance(value, int) else repr(float(value))
    raise InputError(
        f"{label} must be a finite number or an expression in quotes, not {value!r:.60}."
    )


def _range(name: str, ends: Any) -> list[str]:
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise InputError(
            f"[domain] {name} must be a range, as in {name} = [0, 1], not {ends!r:.60}."
        )
    return [_text(f"[domain] {name}", end) for end in ends]


def _estimate(name: str, entry: Any) -> dict[str, str]:
    entry = entry if isinstance(entry, Mapping) else {"guess": entry}
    for key in set(entry) - {"guess", "min", "max"}:
        raise unknown_name(f"key in [estimate] {name}:", key, ("guess", "min", "max"))
    if "guess" not in entry:
        raise InputError(
            f"[estimate] {name} needs a guess, as in {name} = {{ guess = 1, min = 0 }}."
        )
    return {key: _text(f"[estimate] {name}", value) for key, value in entry.items()}
