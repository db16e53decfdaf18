"""Name the axes of inputs and targets, and find their coordinates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fmpde._data.arrays import Arrays
from fmpde._data.layout import CHANNEL, POINT, Sites, Variable
from fmpde._errors import InputError

Samples = Mapping[str, np.ndarray]
SENSOR = "sensor_"


class Labelled(NamedTuple):
    variables: list[Variable]
    sites: Sites
    assumed: list[str]
    """The axes whose coordinates the file does not give."""


def label(
    arrays: Arrays, coordinates: Samples, inputs: Samples, targets: Samples, axes: Sequence[str]
) -> tuple[Labelled, Labelled]:
    """The inputs and the targets, given the user's names for the target's axes, if any."""
    (input_name, first_input), (target_name, first_target) = (
        next(iter(g.items())) for g in (inputs, targets)
    )
    axes = (
        axes
        or arrays.axes.get(target_name, ())[1:]
        or _guess(arrays, first_input, first_target, coordinates)
    )
    if len(axes) != first_target.ndim - 1 or len(set(axes)) < len(axes):
        raise InputError(
            f"--axes must give one name to each axis of '{target_name}' after the sample axis, which are "
            f"{first_target.shape[1:]}, but it gives {', '.join(axes)}."
        )
    named = {name: arrays.axes.get(name, ())[1:] for name in (*inputs, *targets)}
    wanted = _group(
        {n: (a, named[n] if n != target_name and named[n] else axes) for n, a in targets.items()},
        coordinates,
    )
    shared = dict(zip(axes, first_target.shape[1:], strict=True))
    own = {
        n: (a, named[n] or _input_axes(a.shape[1:], shared, wanted.assumed))
        for n, a in inputs.items()
    }
    given = _group(own, coordinates)
    if not wanted.sites.coordinates:
        raise InputError(
            f"'{target_name}' has no coordinate axis: its shape is {first_target.shape}, and '{input_name}' has {first_input.shape}."
        )
    return given, wanted


def _guess(
    arrays: Arrays, given: np.ndarray, wanted: np.ndarray, coordinates: Samples
) -> list[str]:
    """The axes that input and target share are space; one more in the target is time."""
    space = [size for size in given.shape[1:] if size > 1]
    sizes = [size for size in wanted.shape[1:] if size > 1]
    if len(sizes) == 1 and _trunk(coordinates, sizes[0]) is not None:
        names = [POINT]
    elif len(sizes) == 1 or (len(sizes) == len(space) <= 3):
        names = list("xyz"[: len(sizes)])
    else:
        times = [
            i for i in (0, len(space)) if len(space) <= 3 and sizes[:i] + sizes[i + 1 :] == space
        ]
        if (
            len(times) > 1
        ):  # equal lengths: time is the axis along which the target starts from the input
            start, path = given.reshape(-1, *space), wanted.reshape(-1, *sizes)
            times = [
                i for i in times if np.allclose(path.take(0, i + 1), start, atol=1e-3 * start.std())
            ]
        if len(times) != 1:
            raise InputError(
                f"It is not clear what the axes of the target {wanted.shape} are, given an input {given.shape}. "
                f"{arrays.listing()} Name those after the sample axis, as in --axes t,x or --axes x,y,channel."
            )
        names = list("xyz"[: len(space)])
        names.insert(times[0], "t")
    return [names.pop(0) if size > 1 else CHANNEL for size in wanted.shape[1:]]


def _input_axes(
    shape: tuple[int, ...], target: Mapping[str, int], assumed: Sequence[str]
) -> list[str]:
    """The target's space axes if the input has as many; otherwise axes of its own."""
    space = {name: size for name, size in target.items() if name not in ("t", CHANNEL, POINT)}
    every = {name: size for name, size in target.items() if name not in (CHANNEL, POINT)}
    for axes in space, every:
        if len(shape) == len(axes):
            # At another resolution, the file's coordinates are the target's alone.
            pairs = zip(axes.items(), shape, strict=True)
            return [
                n if size == own or n in assumed else f"{SENSOR}{n}_input"
                for (n, size), own in pairs
            ]
        for i in len(axes), 0:
            if axes and shape[:i] + shape[i + 1 :] == tuple(axes.values()):
                return [*list(axes)[:i], CHANNEL, *list(axes)[i:]]
    return [f"{SENSOR}axis{i + 1}" for i in range(len(shape))]


def _group(named: Mapping[str, tuple[np.ndarray, Sequence[str]]], coordinates: Samples) -> Labelled:
    variables, grids = [], []
    for name, (array, axes) in named.items():
        channels = [i for i, axis in enumerate(axes) if axis.startswith(CHANNEL)]
        variables.append(Variable(name, array.shape[1:], channels[0] if channels else None))
        grids.append(
            [
                pair
                for i, pair in enumerate(zip(axes, array.shape[1:], strict=False))
                if i not in channels
            ]
        )
        if len(axes) != array.ndim - 1 or len(channels) > 1 or grids[-1] != grids[0]:
            shapes = ", ".join(f"'{n}' {a.shape}" for n, (a, _) in named.items())
            raise InputError(
                f"These arrays must lie on one grid, with at most one channel axis each: {shapes}."
            )
    if len(grids[0]) == 1 and (points := _scattered(coordinates, *grids[0][0])):
        return Labelled(variables, Sites.of(points, grid=False), [])
    found = {axis: _along(coordinates, axis, size) for axis, size in grids[0]}
    lines = {
        axis.removeprefix(SENSOR): np.linspace(0, 1, size) if found[axis] is None else found[axis]
        for axis, size in grids[0]
    }
    return Labelled(variables, Sites.of(lines), [axis for axis in found if found[axis] is None])


def _along(coordinates: Samples, axis: str, size: int) -> np.ndarray | None:
    for name, values in coordinates.items():
        if (
            name.lower() in (axis.lower(), f"{axis}-coordinate", f"grid/{axis}")
            and np.squeeze(values).ndim == 1
        ):
            line = np.ravel(values)[
                : size if name == "t-coordinate" else None
            ]  # PDEBench's is longer
            if len(line) != size or not np.isfinite(line).all():
                raise InputError(
                    f"The coordinate '{name}' has {len(line)} values, but its axis needs {size} finite ones. Check --axes and --grid."
                )
            return line
    return None


def _trunk(coordinates: Samples, size: int) -> np.ndarray | None:
    """Scattered points as one array (points, coordinates), as DeepXDE and `--grid` give them."""
    found = (coordinates.get(name) for name in ("X1", "points"))
    return next((a for a in found if a is not None and a.ndim == 2 and len(a) == size), None)


def _scattered(coordinates: Samples, axis: str, size: int) -> dict[str, np.ndarray]:
    if axis not in (POINT, SENSOR + POINT):
        return {}
    if axis == POINT and (trunk := _trunk(coordinates, size)) is not None:
        names = "xyz" if trunk.shape[1] <= 3 else [f"x{i + 1}" for i in range(trunk.shape[1])]
        return dict(zip(names, trunk.T, strict=False))
    mine = {
        n: v
        for n, v in coordinates.items()
        if v.shape == (size,) and n.startswith(SENSOR) == axis.startswith(SENSOR)
    }
    return {name.removeprefix(SENSOR): values for name, values in mine.items()}
