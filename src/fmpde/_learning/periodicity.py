"""Recognise what a file leaves unsaid about the ends of its grid."""

import numpy as np

from fmpde._data.dataset import Dataset
from fmpde._data.grids import along, ends_agree
from fmpde._learning.objective import held


def _shared_axes(data: Dataset) -> list[str]:
    layout = data._layout
    on_grids = layout.sensors.grid and layout.queries.grid and data._points is None
    return [name for name in layout.sensors.axes if on_grids and name in layout.queries.axes]


def periodic_axes(data: Dataset) -> list[str]:
    """The shared axes along which the data looks the same at the seam as anywhere else.

    Both the input and the target must change across the seam as they do between neighbours, and
    vary at the ends as they do inside, which rules out ends that a wall holds fixed.
    """
    few, layout = held(data, values=2**23), data._layout
    pairs = (few._inputs[:], layout.sensors), (few._targets[:], layout.queries)
    return [
        name for name in _shared_axes(data) if all(_seamless(along(*pair, name)) for pair in pairs)
    ]


def _seamless(lines: np.ndarray) -> bool:
    lines = lines[:-1] if ends_agree(lines) else lines
    steps = np.abs(lines - np.roll(lines, 1, axis=0)).mean(axis=(1, 2))
    spreads = lines.std(axis=1).mean(axis=1)
    ends_vary = min(spreads[0], spreads[-1]) > 0.7 * np.median(spreads)
    return bool(
        len(lines) >= 8 and ends_vary and 0.5 * np.median(steps) < steps[0] < 1.5 * np.median(steps)
    )


def axes_short_of_a_wall(data: Dataset) -> list[str]:
    """The axes without coordinates whose target is pinned at the first point and one past the last.

    That is how a grid thinned by a stride looks. It decides where a finer grid's points lie.
    """
    targets, found = held(data, values=2**23)._targets[:], []
    for name in set(_shared_axes(data)) & set(data._layout.assumed):
        spreads = along(targets, data._layout.queries, name).std(axis=1).mean(axis=1)
        first, second, last = spreads[[0, 1, -1]]
        if first < 0.1 * second and abs(last - second) < 0.25 * second < 0.2 * np.median(spreads):
            found.append(name)
    return sorted(found)
