import jax
import numpy as np
import pytest

from fmpde.models._windows import FrameAxis, read_windows, tap_offsets


def _folded(axis, cells):
    return cells % axis.period if axis.period else cells.clip(0, axis.size - 1)


@pytest.mark.parametrize(
    "axes",
    [
        [(130, 0, 1)],
        [(131, 130, 1)],
        [(140, 140, 2)],
        [(9, 0, 1), (10, 10, 1)],
        [(4, 0, 1), (5, 4, 1), (4, 4, 1)],
    ],
    ids=str,
)
def test_blocks_hold_what_reading_tap_by_tap_gives(axes):
    axes = [FrameAxis(i, size, 0.0, 1.0, *rest) for i, (size, *rest) in enumerate(axes)]
    rng = np.random.default_rng(0)
    grid = rng.random((*(axis.size for axis in axes), 2), np.float32)
    cells = [
        _folded(axis, np.array([0, axis.size - 1, *rng.integers(99, size=4)])) for axis in axes
    ]
    scales = jax.jit(lambda grid: list(read_windows(grid, axes, cells)))(grid)
    for level, (offsets, found) in enumerate(zip(tap_offsets(axes), scales, strict=True)):
        for i, axis in enumerate(axes if level else ()):
            here, reach = np.arange(axis.size), 2 ** (level - 1) * axis.refinement
            grid = sum(grid.take(_folded(axis, here + s), i) for s in (-reach, 0, 0, reach)) / 4
        taps = [_folded(axis, cells[i][:, None] + offsets[:, i]) for i, axis in enumerate(axes)]
        np.testing.assert_allclose(found, grid[tuple(taps)].reshape(6, -1), atol=1e-6)
