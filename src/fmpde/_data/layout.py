"""What a dataset's arrays mean: their names, their axes and where they are sampled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fmpde._errors import InputError, unknown_name

CHANNEL = "channel"
POINT = "point"


@dataclass(frozen=True)
class Sites:
    """Where functions are sampled: along the axes of a grid, or at scattered points."""

    coordinates: dict[str, list[float]]
    grid: bool = True

    @classmethod
    def of(cls, coordinates: Mapping[str, Any], grid: bool = True) -> "Sites":
        return cls({k: np.asarray(v, float).tolist() for k, v in coordinates.items()}, grid)

    @property
    def shape(self) -> tuple[int, ...]:
        lengths = tuple(map(len, self.coordinates.values()))
        return lengths if self.grid else lengths[:1]

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(self.coordinates) if self.grid else (POINT,)

    @property
    def points(self) -> np.ndarray:
        """Shape (sites, coordinates)."""
        columns: Sequence[Any] = list(self.coordinates.values())
        if self.grid:
            columns = np.meshgrid(*columns, indexing="ij")
        return np.stack(columns, axis=-1).reshape(-1, len(columns))


@dataclass(frozen=True)
class Variable:
    """An array as its file holds it, less the sample axis."""

    name: str
    shape: Sequence[int]
    channel_axis: int | None = None

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.shape[self.channel_axis]

    def pack(self, array: Any) -> Any:
        """(samples, *shape) to (samples, sites, channels)."""
        if self.channel_axis is not None:
            array = array.__array_namespace__().moveaxis(array, self.channel_axis + 1, -1)
        return array.reshape(len(array), math.prod(self.shape) // self.channels, self.channels)

    def unpack(self, array: Any) -> Any:
        """The inverse of `pack`."""
        if self.channel_axis is None:
            return array.reshape(len(array), *self.shape)
        rest = [size for axis, size in enumerate(self.shape) if axis != self.channel_axis]
        array = array.reshape(len(array), *rest, self.channels)
        return array.__array_namespace__().moveaxis(array, -1, self.channel_axis + 1)


@dataclass(frozen=True)
class Layout:
    """A dataset without its samples. A run folder stores it."""

    inputs: Sequence[Variable]
    targets: Sequence[Variable]
    parameters: Sequence[str]
    sensors: Sites
    queries: Sites
    periodic: Sequence[str] = ()
    assumed: Sequence[str] = ()
    """The axes that run from 0 to 1 because the file gave them no coordinates."""

    def with_periodic(self, names: Sequence[str]) -> "Layout":
        """A periodic axis with assumed coordinates leaves out its right end."""
        for name in set(names) - set(self.queries.coordinates):
            raise unknown_name("periodic axis", name, self.queries.coordinates)

        def regridded(sites: Sites) -> Sites:
            moved = set(self.assumed) & set(sites.coordinates)
            lines = {
                n: np.linspace(0, 1, len(sites.coordinates[n]), endpoint=n not in names)
                for n in moved
            }
            return Sites.of(sites.coordinates | lines, sites.grid)

        return replace(
            self,
            sensors=regridded(self.sensors),
            queries=regridded(self.queries),
            periodic=list(names),
        )

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Layout":
        return cls(
            [Variable(**variable) for variable in stored["inputs"]],
            [Variable(**variable) for variable in stored["targets"]],
            stored["parameters"],
            Sites(**stored["sensors"]),
            Sites(**stored["queries"]),
            stored["periodic"],
            stored["assumed"],
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def by_target(self, values: Any) -> dict[str, Any]:
        """Split the channels of (…, channels) among the targets."""
        ends = np.cumsum([target.channels for target in self.targets])
        pairs = zip(self.targets, ends, strict=True)
        return {target.name: values[..., end - target.channels : end] for target, end in pairs}

    def require_same_arrays(self, other: "Layout", role: str) -> None:
        def listed(layout: Layout) -> str:
            arrays = [f"{v.name} {tuple(v.shape)}" for v in (*layout.inputs, *layout.targets)]
            return ", ".join([*arrays, *layout.parameters])

        if listed(self) != listed(other):
            raise InputError(
                f"A sample of the {role} holds {listed(other)}, but one of the training data "
                f"holds {listed(self)}. Give both the same arrays on the same grid."
            )
