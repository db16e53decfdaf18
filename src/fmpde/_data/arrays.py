"""Named arrays from the files that simulation codes write."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fmpde._errors import InputError
from fmpde._files import require_file, writing

LARGEST_BYTES = 8 * 2**30


@dataclass
class Arrays:
    origin: str
    values: dict[str, np.ndarray]
    axes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of an array's axes, where the file gives them."""
    attributes: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        arrays = {str(name): np.asarray(value) for name, value in self.values.items()}
        self.values = {name: array for name, array in arrays.items() if array.dtype.kind in "biufc"}

    def listing(self) -> str:
        shown = [f"{name} {array.shape}" for name, array in list(self.values.items())[:20]]
        return f"{self.origin} holds: {', '.join(shown) or 'no arrays of numbers'}."

    def real(self, name: str) -> np.ndarray:
        if name not in self.values:
            raise InputError(f"There is no array named '{name}'. {self.listing()}")
        if self.values[name].dtype.kind == "c":
            raise InputError(
                f"'{name}' in {self.origin} is complex. Store its real and imaginary parts as two arrays."
            )
        return self.values[name]


def _pickle_refused(path: Path) -> InputError:
    return InputError(
        f"{path} holds pickled Python objects, which can run code when read. If you trust the "
        "file, add --trust-pickle."
    )


def _numpy(path: Path, trusted: bool) -> Arrays:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=trusted)
            values = {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        raise _pickle_refused(path) if "pickle" in str(error) else error from None
    for name, array in list(values.items()):
        if array.dtype == object and array.ndim == 1:  # DeepXDE's X = [branch, trunk]
            values |= {f"{name}{i}": part for i, part in enumerate(array[:2])}
    return Arrays(str(path), values)


def _torch(path: Path, trusted: bool) -> Arrays:
    try:
        import torch
    except ImportError:
        raise InputError(
            f"Reading {path} needs PyTorch. Install fmpde with its extra 'torch'."
        ) from None
    try:
        loaded = torch.load(path, map_location="cpu", weights_only=not trusted)
    except pickle.UnpicklingError:
        raise _pickle_refused(path) from None
    named = loaded if isinstance(loaded, Mapping) else {path.stem: loaded}
    return Arrays(
        str(path), {name: v.detach().numpy() for name, v in named.items() if torch.is_tensor(v)}
    )


def _matlab(path: Path, trusted: bool) -> Arrays:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):  # version 7.3, which reverses the axes
        return Arrays(
            str(path), {name: array.T for name, array in _hdf5(path, trusted).values.items()}
        )
    return Arrays(
        str(path),
        {name: v for name, v in scipy.io.loadmat(path).items() if not name.startswith("__")},
    )


def _hdf5(path: Path, trusted: bool) -> Arrays:
    import h5py

    with h5py.File(path) as file:
        found: dict[str, Any] = {}
        file.visititems(
            lambda name, item: found.update({name: item} if isinstance(item, h5py.Dataset) else {})
        )
        # NetCDF stores an empty placeholder for an axis without coordinates.
        found = {
            name: item
            for name, item in found.items()
            if b"not a netCDF variable" not in bytes(np.bytes_(item.attrs.get("NAME", b"")))
        }
        if (size := sum(item.nbytes for item in found.values())) > LARGEST_BYTES:
            raise InputError(
                f"{path} holds {size / 2**30:.0f} GB of arrays; the limit is {LARGEST_BYTES // 2**30} GB. Save fewer samples."
            )
        axes = {
            name: tuple(axis[0].name.rsplit("/")[-1] for axis in item.dims)
            for name, item in found.items()
            if item.ndim and all(len(axis) for axis in item.dims)
        }
        attributes = {
            k: v.decode() if isinstance(v, bytes) else v
            for k, v in file.attrs.items()
            if not isinstance(v, h5py.Empty)
        }
        return Arrays(str(path), {name: item[()] for name, item in found.items()}, axes, attributes)


READERS: dict[str, Callable[[Path, bool], Arrays]] = {
    **dict.fromkeys((".npz", ".npy"), _numpy),
    **dict.fromkeys((".h5", ".hdf5", ".nc"), _hdf5),
    **dict.fromkeys((".pt", ".pth"), _torch),
    ".mat": _matlab,
}


def read_arrays(source: str | Path | Mapping[str, Any], trust_pickle: bool = False) -> Arrays:
    if isinstance(source, Mapping):
        return Arrays("the data", dict(source))
    path = require_file(source, "a data file")
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"Expected arrays in a file that ends in {', '.join(READERS)}, but got {path}."
        )
    try:
        return reader(path, trust_pickle)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a broken file
        raise InputError(
            f"Cannot read {path} ({error}). It may be cut short, or not what its name says."
        ) from error


def write_arrays(path: str | Path, arrays: Mapping[str, np.ndarray], overwrite: bool) -> None:
    """Write HDF5, `.mat`, `.npz` or (one array) `.npy`, as the name says."""
    import h5py
    import scipy.io

    suffix = Path(path).suffix.lower()
    if suffix not in (".h5", ".hdf5", ".mat", ".npz", *[".npy"] * (len(arrays) == 1)):
        raise InputError(
            f"Expected an output that ends in .npz, .h5, .mat or, for one array, .npy, but got {path}."
        )
    with writing(path, overwrite=overwrite) as temporary, temporary.open("w+b") as file:
        if suffix == ".npy":
            np.save(file, *arrays.values())
        elif suffix == ".npz":
            np.savez(file, allow_pickle=False, **arrays)
        elif suffix == ".mat":
            scipy.io.savemat(file, arrays)
        else:
            with h5py.File(file, "w") as stored:
                stored.update(arrays)
