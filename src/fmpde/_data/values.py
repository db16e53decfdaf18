"""Known values of a solution, from a table or from arrays on a grid."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fmpde._data.formats import READERS, Arrays, read_arrays
from fmpde._data.tables import read_tables
from fmpde._errors import InputError


@dataclass(frozen=True)
class KnownValues:
    """Columns of one length. A value that is not known is NaN."""

    coordinates: dict[str, np.ndarray]
    values: dict[str, np.ndarray]


def read_values(
    source: str | Path | Mapping[str, Any],
    coordinates: Sequence[str],
    unknowns: Sequence[str],
    others: Sequence[str] = (),
) -> KnownValues:
    """The values of whichever `unknowns` and `others` a source holds."""
    if isinstance(source, Mapping) or Path(source).suffix.lower() in READERS:
        arrays = read_arrays(source)
        known, origin, found = (
            _from_arrays(arrays, coordinates, unknowns, others),
            arrays.origin,
            list(arrays.values),
        )
    else:
        names, pieces = [*coordinates, *unknowns, *others], []
        for table in read_tables(source, coordinates, unknowns):
            columns = {name: i for name in names if (i := table.find(name, names)) is not None}
            pieces.append(
                {
                    name: table.numbers(i, complete=name in coordinates)
                    for name, i in columns.items()
                }
            )
        numbers = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        known = KnownValues({name: numbers.pop(name) for name in coordinates}, numbers)
        origin, found = str(source), table.header
    values = {name: column for name, column in known.values.items() if not np.isnan(column).all()}
    if not values:
        raise InputError(
            f"{origin} has no values of {', '.join(unknowns)}; it has {', '.join(found)}. Name a "
            "column after an unknown."
        )
    return KnownValues(known.coordinates, values)


def _match(arrays: Arrays, name: str) -> str | None:
    """The array for a name: `t` may be stored as `T` or `tt`, and `u` as `usol`."""
    if name in arrays.values:
        return name
    spellings = {
        name.lower() + suffix
        for suffix in ("", name.lower(), "sol", "_star", "_ref", "_exact", "-coordinate")
    }
    return next((stored for stored in arrays.values if stored.lower() in spellings), None)


def _from_arrays(
    arrays: Arrays, coordinates: Sequence[str], unknowns: Sequence[str], others: Sequence[str]
) -> KnownValues:
    stored = {name: match for name in (*coordinates, *unknowns) if (match := _match(arrays, name))}
    stored |= {name: name for name in others if name in arrays.values}
    if missing := [name for name in coordinates if name not in stored]:
        raise InputError(f"Expected an array for the coordinate '{missing[0]}'. {arrays.listing()}")
    spare = [
        name
        for name, array in arrays.values.items()
        if name not in stored.values() and array.size > 1
    ]
    if len(unknowns) == len(spare) == 1:
        stored.setdefault(unknowns[0], spare[0])
    found = {name: np.squeeze(arrays.real(match)).astype(float) for name, match in stored.items()}
    axes = {name: found.pop(name) for name in coordinates}
    for name, array in (axes | found).items():
        if np.isinf(array).any() or (name in axes and np.isnan(array).any()):
            raise InputError(
                f"'{stored[name]}' in {arrays.origin} holds values that are not finite."
            )
    if len({array.shape for array in (axes | found).values()}) > 1:
        lengths = tuple(axis.size for axis in axes.values())
        found = {
            name: _in_order(arrays, stored[name], array, [stored[c] for c in axes], lengths)
            for name, array in found.items()
        }
        axes = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
    return KnownValues(
        *({name: array.ravel() for name, array in group.items()} for group in (axes, found))
    )


def _in_order(
    arrays: Arrays, name: str, array: np.ndarray, axes: list[str], lengths: tuple[int, ...]
) -> np.ndarray:
    """An array on a grid, with its axes in the order of the coordinates."""
    if sorted(named := arrays.axes.get(name, ())) == sorted(axes):
        return arrays.real(name).transpose([named.index(axis) for axis in axes])
    wanted = tuple(length for length in lengths if length > 1)
    orders = [
        order
        for order in itertools.permutations(range(min(array.ndim, 6)))
        if tuple(array.shape[i] for i in order) == wanted
    ]
    if len(orders) != 1:
        reason = "so its axes cannot be told apart" if orders else "which does not fit"
        raise InputError(
            f"'{name}' has shape {array.shape} and {', '.join(axes)} have lengths {lengths}, "
            f"{reason}. Store each coordinate in the shape of '{name}', or use a table. "
            f"{arrays.listing()}"
        )
    return array.transpose(orders[0])
