"""Tell when an input lies far outside the training data."""

from dataclasses import dataclass

import numpy as np

_MARGIN = 2.0


def _traits(functions: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Each channel's least and greatest value and its roughness; then the parameters."""
    roughness = np.abs(np.diff(functions, axis=1)).sum(axis=1)
    return np.concatenate(
        [functions.min(axis=1), functions.max(axis=1), roughness, parameters], axis=1
    )


@dataclass(frozen=True)
class Familiar:
    """The range of each trait over the training samples."""

    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, functions: np.ndarray, parameters: np.ndarray) -> "Familiar":
        traits = _traits(functions, parameters)
        return cls(traits.min(axis=0).tolist(), traits.max(axis=0).tolist())

    def doubt(self, functions: np.ndarray, parameters: np.ndarray, same_grid: bool) -> str | None:
        """A warning for values a quarter of the training range beyond it, or twice as rough."""
        channels = functions.shape[2]
        (least, most, rough, given), (lows, _, _, given_low), (_, highs, roughest, given_high) = (
            np.split(np.asarray(a), np.arange(1, 4) * channels, axis=-1)
            for a in (_traits(functions, parameters), self.low, self.high)
        )
        reasons = {
            "values outside the training range": _beyond(least, lows, highs)
            | _beyond(most, lows, highs),
            "a parameter outside its training range": _beyond(given, given_low, given_high),
            "a far rougher shape than any training sample": same_grid
            & (rough > _MARGIN * roughest).any(axis=1),
        }
        for reason, strange in reasons.items():
            if strange.any():
                return (
                    f"{strange.sum()} of the {len(strange)} input(s) have {reason}, first sample "
                    f"{strange.argmax()} (counting from 0). Do not rely on their predictions."
                )
        return None


def _beyond(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    slack = 0.25 * (high - low) + 1e-6 * np.abs(high)
    return ((values < low - slack) | (values > high + slack)).any(axis=1)
