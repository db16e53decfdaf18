"""`read`: decide which arrays of a file are the input and the target, and label them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fmpde._data.arrays import Arrays, read_arrays
from fmpde._data.axes import Labelled, label
from fmpde._data.dataset import FORMAT, Dataset
from fmpde._data.layout import Layout, Variable
from fmpde._errors import InputError

Names = str | Sequence[str] | None

_USUAL_PAIRS = (
    ("a", "u"), ("u0", "u"), ("f", "u"), ("x", "y"), ("x0", "y"), ("coeff", "sol"), ("nu", "tensor"),
    ("input", "target"), ("inputs", "targets"), ("input", "output"), ("inputs", "outputs"),
)  # fmt: skip


def read(
    source: str | Path | Mapping[str, Any],
    *,
    input: Names = None,
    target: Names = None,
    axes: Names = None,
    periodic: Names = None,
    grid: str | Path | Mapping[str, Any] | None = None,
    trust_pickle: bool = False,
) -> Dataset:
    """Read samples from a `.npz`, HDF5, NetCDF-4, `.mat` or `.pt` file, or from arrays by name.

    The options are needed only where the file does not say. Names may be lists or joined by commas.

    Args:
        input: the input arrays. One with a single number for each sample is a parameter.
        target: the arrays to predict.
        axes: the target's axes after the sample axis, such as "t,x"; "channel" is no coordinate.
        periodic: the periodic axes.
        grid: further arrays that hold the coordinates. An axis without any runs from 0 to 1.
        trust_pickle: read pickled objects, which can run code.
    """
    arrays = read_arrays(source, trust_pickle)
    if arrays.attributes.get("fmpde_format", FORMAT) > FORMAT:
        raise InputError(
            f"{source} has dataset format {arrays.attributes['fmpde_format']}, and this fmpde reads up to {FORMAT}. Upgrade fmpde."
        )
    inputs, targets = _roles(
        arrays,
        _names(input or arrays.attributes.get("input")),
        _names(target or arrays.attributes.get("target")),
    )
    samples = {name: _samples(arrays, name) for name in (*inputs, *targets)}
    if len({len(array) for array in samples.values()}) > 1:
        counts = ", ".join(f"'{name}' has {len(array)}" for name, array in samples.items())
        raise InputError(
            f"Every array needs the same number of samples along its first axis, but {counts}. {arrays.listing()}"
        )
    parameters = [name for name in inputs if samples[name][:1].size == 1]
    functions = [name for name in inputs if name not in parameters]
    if not functions:
        raise InputError(
            f"At least one input must be a function, with several values for each sample. {arrays.listing()}"
        )
    coordinates = arrays.values | (
        read_arrays(grid, trust_pickle).values if grid is not None else {}
    )
    given, wanted = label(
        arrays,
        coordinates,
        {n: samples[n] for n in functions},
        {n: samples[n] for n in targets},
        _names(axes),
    )
    layout = Layout(
        given.variables,
        wanted.variables,
        parameters,
        given.sites,
        wanted.sites,
        assumed=wanted.assumed,
    )
    layout = layout.with_periodic(_names(periodic or arrays.attributes.get("periodic")))
    count, split = (
        len(samples[targets[0]]),
        arrays.attributes.get("split") if "fmpde_format" in arrays.attributes else None,
    )
    return Dataset(
        layout,
        _packed(given, samples),
        _packed(wanted, samples),
        np.array([samples[name].ravel() for name in parameters], np.float32).reshape(-1, count).T,
        tuple(map(int, split)) if split is not None and sum(split) == count else None,
        str(arrays.attributes.get("description", "")),
    )


def _names(names: Names) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names or ()
    return [part.strip() for part in parts if part.strip()]


def _roles(arrays: Arrays, inputs: list[str], targets: list[str]) -> tuple[list[str], list[str]]:
    if inputs and targets:
        return inputs, targets
    fields = {
        name.lower(): name for name, array in arrays.values.items() if np.squeeze(array).ndim > 1
    }
    pairs = [([fields[a]], [fields[b]]) for a, b in _USUAL_PAIRS if a in fields and b in fields]
    pairs = [(a, b) for a, b in pairs if inputs in ([], a) and targets in ([], b)]
    others = [name for name in fields.values() if name not in inputs + targets]
    if len(pairs) == 1:
        return pairs[0]
    if len(others) == 1 and (inputs or targets):
        return inputs or others, targets or others
    raise InputError(
        f"It is not clear which array is the input and which the target. {arrays.listing()} Add --input NAME --target NAME."
    )


def _samples(arrays: Arrays, name: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = arrays.real(name).astype(np.float32)
    if not array.ndim or not array.size:
        raise InputError(
            f"'{name}' must have a value for each sample, but its shape is {array.shape}."
        )
    finite = np.isfinite(array).reshape(len(array), -1).all(axis=1)
    if not finite.all():
        raise InputError(
            f"'{name}' in {arrays.origin} holds NaN or infinity in {np.sum(~finite)} sample(s), first "
            f"in sample {finite.argmin()} (counting from 0). Remove those samples or fill them in."
        )
    return array


def _packed(group: Labelled, samples: Mapping[str, np.ndarray]) -> np.ndarray:
    variables: Sequence[Variable] = group.variables
    return np.concatenate(
        [variable.pack(samples[variable.name]) for variable in variables], axis=-1
    )
