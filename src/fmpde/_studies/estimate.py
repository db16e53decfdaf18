"""How long some trials will take on this machine."""

import re
import time
from collections.abc import Sequence

from fmpde._runs.options import DEFAULT_SECONDS, PAPER_STEPS
from fmpde._studies.trial import Trial

_START_SECONDS = 6
_EFFICIENCY = 0.5
"""A step's arithmetic rate as a share of a plain matrix product's."""
_PRODUCTS_PER_ROW = {
    "fm-deeponet": 130e3,
    "fm-deeponet-short": 90e3,
    "fm-deeponet-xdeepfm": 450e3,
    "fm-operator-xdeepfm": 450e3,
    "shift-deeponet": 1400e3,
    "fm-pinn-afm": 100e3,
    "fm-pinn-xdeepfm": 300e3,
}


def estimate(trials: Sequence[Trial]) -> str:
    if not trials:
        return ""
    rate = _EFFICIENCY * _products_per_second()
    seconds = sum(_seconds(trial, rate) for trial in trials)
    size, unit = next(
        (seconds / n, unit)
        for n, unit in ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))
        if seconds > 2 * n
    )
    return f"The rest will take roughly {size:.0f} {unit} on this machine alone."


def _seconds(trial: Trial, rate: float) -> float:
    if trial.recipe != "paper" and not trial.steps:
        return trial.time or DEFAULT_SECONDS
    if trial.job == "learn":
        rows, products = 4096, _PRODUCTS_PER_ROW.get(trial.model, 35e3)
    else:
        dimension = int((re.findall(r"-([0-9]+)d", trial.benchmark) or [2])[0])
        rows, products = 1024 * (dimension + 2) + 600, _PRODUCTS_PER_ROW.get(trial.model, 58e3)
    # The backward pass costs twice the forward one.
    return min(
        _START_SECONDS + (trial.steps or PAPER_STEPS) * 3 * rows * products / rate,
        trial.time or float("inf"),
    )


def _products_per_second() -> float:
    import jax
    import numpy as np

    layers = jax.jit(lambda x, w: jax.lax.fori_loop(0, 50, lambda _, x: x @ w, x))
    arguments = np.ones((4096, 128), np.float32), np.eye(128, dtype=np.float32)
    layers(*arguments).block_until_ready()
    started = time.monotonic()
    layers(*arguments).block_until_ready()
    return 50 * 4096 * 128 * 128 / (time.monotonic() - started)
