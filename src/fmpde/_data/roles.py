"""Which arrays of a file are the inputs and the targets, and along which axis their samples lie."""

from fmpde._data.formats import Arrays
from fmpde._data.layout import CHANNEL, TIMES
from fmpde._errors import InputError

_USUAL_PAIRS = (
    ("a", "u"), ("u0", "u"), ("f", "u"), ("x", "y"), ("coeff", "sol"), ("nu", "tensor"),
    ("input", "target"), ("inputs", "targets"), ("input", "output"), ("inputs", "outputs"),
    ("x0", "y"), ("x_train0", "y_train"), ("x_test0", "y_test"),
)  # fmt: skip
_FLOW = {"density", "pressure", "vx", "vy", "vz"}
_SAMPLE_AXES = ("sample", "samples", "batch", "run", "member", "case", "realization", "n")
_COORDINATE_AXES = (*TIMES, "x", "y", "z", "lat", "lon", "latitude", "longitude", CHANNEL)


def roles(arrays: Arrays, inputs: list[str], targets: list[str]) -> tuple[list[str], list[str]]:
    """The inputs and the targets. No inputs means that the targets are whole trajectories."""
    for name in inputs + targets:
        arrays.stored(name)  # a mistyped name is the likelier cause of any doubt below
    if inputs and targets:
        return inputs, targets
    fields = {
        name.lower(): name
        for name, array in arrays.values.items()
        if sum(n > 1 for n in array.shape) > 1
    }
    named = {name.lower(): name for name in arrays.values}
    pairs = [
        ([fields[a]], [named[b]])
        for a, b in _USUAL_PAIRS
        if a in fields and (b in fields or (b.startswith("y") and a.endswith("0") and b in named))
    ]
    pairs = [(a, b) for a, b in pairs if inputs in ([], a) and targets in ([], b)]
    others = [name for name in fields.values() if name not in inputs + targets]
    if len(pairs) == 1:
        return pairs[0]
    if not inputs and (
        len(fields) == 1 or (fields and set(fields) <= _FLOW) or (targets and not others)
    ):
        return [], targets or others
    if len(others) == 1 and (inputs or targets):
        return inputs or others, targets or others
    raise InputError(
        f"It is not clear which array is the input and which the target. {arrays.listing()} Add "
        "--input NAME --target NAME."
    )


def sample_axis(arrays: Arrays, name: str, target: str) -> int:
    """The first axis, unless the file names its axes: then the one that is no coordinate."""
    own, theirs = arrays.axes.get(name, ()), arrays.axes.get(target, ())
    if not own or not theirs:
        return 0
    free = [axis for axis in theirs if axis.lower() in _SAMPLE_AXES]
    free = free or [axis for axis in theirs if axis.lower() not in _COORDINATE_AXES]
    if len(free) > 1:
        free = [axis for axis in free if axis not in arrays.values]
    if len(free) != 1 or free[0] not in own:
        raise InputError(
            f"It is not clear along which axis the samples lie: '{name}' has the axes "
            f"{', '.join(own)}, and '{target}' has {', '.join(theirs)}. Give both an axis named "
            "'sample'."
        )
    return own.index(free[0])
