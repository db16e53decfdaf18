"""Affine maps between a user's units and the numbers that a model sees."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fmpde._data.dataset import Dataset


@dataclass(frozen=True)
class Scale:
    """x ↦ (x − centre)/spread along the last axis."""

    centre: list[float]
    spread: list[float]

    @classmethod
    def standard(cls, values: np.ndarray) -> "Scale":
        """To zero mean and unit deviation."""
        rows = values.reshape(values[..., :1].size or 1, values.shape[-1])
        rows = rows[:: 1 + len(rows) // 2**22 * 2]  # a share is enough, and spares memory
        return cls._of(rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float))

    @classmethod
    def spanning(cls, points: np.ndarray) -> "Scale":
        """To the range −1 to 1."""
        return cls._of((points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2)

    @classmethod
    def identity(cls, values: np.ndarray) -> "Scale":
        return cls([0.0] * values.shape[-1], [1.0] * values.shape[-1])

    @classmethod
    def _of(cls, centre: np.ndarray, spread: np.ndarray) -> "Scale":
        constant = spread <= 1e-7 * np.abs(centre)
        return cls(
            centre.tolist(), np.where(constant, np.abs(centre) + (centre == 0), spread).tolist()
        )

    def apply(self, values: Any) -> Any:
        return (values - np.array(self.centre, values.dtype)) / np.array(self.spread, values.dtype)

    def undo(self, values: Any) -> Any:
        return values * np.array(self.spread, values.dtype) + np.array(self.centre, values.dtype)


@dataclass(frozen=True)
class Encoding:
    """How a dataset's arrays become a model's arguments."""

    inputs: Scale
    parameters: Scale
    queries: Scale
    targets: Scale
    appended: list[int]
    """The parameters that follow the sensors, by position. The others are passed apart."""

    @classmethod
    def fit(cls, data: Dataset, scaled: bool, appended: list[int]) -> "Encoding":
        values = Scale.standard if scaled else Scale.identity
        queries = (Scale.spanning if scaled else Scale.identity)(data._layout.queries.points)
        return cls(
            values(data._inputs[:]),
            values(data._parameters),
            queries,
            values(data._targets[:]),
            appended,
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Encoding":
        scales = {key: Scale(**value) for key, value in stored.items() if key != "appended"}
        return cls(**scales, appended=stored["appended"])

    def functions(self, inputs: Any, parameters: Any) -> tuple[Any, Any]:
        """(samples, sensors, channels) and (samples, parameters) to the model's two vectors."""
        sensors = self.inputs.apply(inputs).reshape(inputs.shape[0], math.prod(inputs.shape[1:]))
        if not parameters.shape[1]:
            return sensors, parameters
        parameters = self.parameters.apply(parameters)
        apart = np.setdiff1d(np.arange(parameters.shape[1]), self.appended)
        appended = parameters[:, np.array(self.appended, int)]
        if self.appended:
            sensors = inputs.__array_namespace__().concat([sensors, appended], axis=1)
        return sensors, parameters[:, apart]
