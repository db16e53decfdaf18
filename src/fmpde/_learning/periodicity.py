"""Recognise periodic axes in data whose file does not name them."""

import numpy as np

from fmpde._data.dataset import Dataset


def periodic_axes(data: Dataset) -> list[str]:
    """The shared axes along which the data looks the same at the seam as anywhere else.

    Both the input and the target must change across the seam as they do between neighbours, and
    vary at the ends as they do inside, which rules out ends that a wall holds fixed.
    """
    layout = data._layout
    if not (layout.sensors.grid and layout.queries.grid):
        return []
    pairs = (data._inputs, layout.sensors), (data._targets, layout.queries)
    return [
        name
        for name in layout.sensors.axes
        if name in layout.queries.axes
        and all(
            _seamless(
                values[:256].reshape(-1, *sites.shape, values.shape[-1]), 1 + sites.axes.index(name)
            )
            for values, sites in pairs
        )
    ]


def _seamless(values: np.ndarray, axis: int) -> bool:
    lines = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
    steps = np.abs(lines - np.roll(lines, 1, axis=0)).mean(axis=1)
    spreads = np.moveaxis(values.std(axis=0), axis - 1, 0).reshape(len(lines), -1).mean(axis=1)
    typical_step, typical_spread = np.median(steps), np.median(spreads)
    ends_vary = min(spreads[0], spreads[-1]) > 0.7 * typical_spread
    return bool(
        len(lines) >= 8 and ends_vary and 0.5 * typical_step < steps[0] < 1.5 * typical_step
    )
