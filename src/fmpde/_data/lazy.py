"""Arrays whose samples are read only when they are needed."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fmpde._memory import require_memory

IN_MEMORY_VALUES = 2**25
"""Up to this many values (128 MB in float32) are held in memory at once."""

_BLOCK_VALUES = 2**23


class Lazy:
    """`read(indices)` gives those samples along a first axis. Indexing gives a NumPy array."""

    def __init__(self, count: int, read: Callable[[np.ndarray], np.ndarray]) -> None:
        self._count, self._read = count, read

    @classmethod
    def of(cls, array: Any, axis: int = 0) -> "Lazy":
        """The samples along an axis of a NumPy array or an HDF5 dataset."""
        if isinstance(array, Lazy):
            return array if axis == 0 else cls.of(array[:], axis)
        if isinstance(array, np.ndarray):
            return cls(array.shape[axis], np.moveaxis(array, axis, 0).__getitem__)
        size = array.dtype.itemsize * math.prod(array.shape) // max(array.shape[axis], 1)
        require_memory(8 * size, "Working on one sample", "Store the data on a coarser grid.")
        before = (slice(None),) * (axis % array.ndim)

        def read(indices: np.ndarray) -> np.ndarray:
            # HDF5 is far faster on stretches than on lists of indices.
            runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
            pieces = [array[*before, run[0] : run[-1] + 1] for run in runs]
            return np.concatenate([np.moveaxis(piece, axis, 0) for piece in pieces])

        return cls(array.shape[axis], read)

    @cached_property
    def _first(self) -> np.ndarray:
        return self._read(np.zeros(1, int))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._count, *self._first.shape[1:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self._first.dtype

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, samples: slice | np.ndarray) -> np.ndarray:
        indices = np.arange(self._count)[samples]
        size = len(indices) * self._first.nbytes
        require_memory(size, f"Holding {len(indices):,} samples", "Read fewer at once.")
        values = np.empty((len(indices), *self.shape[1:]), self.dtype)
        for start in range(0, len(indices), self._block):
            values[start : start + self._block] = self._read(indices[start : start + self._block])
        return values

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self[:]

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy.of, (self[:],)  # another machine cannot open our files

    @property
    def _block(self) -> int:
        return max(1, _BLOCK_VALUES // max(self._first.size, 1))

    def blocks(self) -> Iterator[np.ndarray]:
        """All samples in order, a few at a time."""
        return (self[start : start + self._block] for start in range(0, self._count, self._block))

    def select(self, samples: slice | np.ndarray) -> "Lazy":
        chosen = np.arange(self._count)[samples]
        subset = Lazy(len(chosen), lambda indices: self._read(chosen[indices]))
        subset._first = self._first  # so that an empty selection keeps its shape
        return subset

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Lazy":
        """The result of a function that treats each sample alike."""

        def read(indices: np.ndarray) -> np.ndarray:
            # In our own blocks: one of the result's, such as first times, may span far more.
            pieces = np.split(indices, range(self._block, len(indices), self._block))
            return np.concatenate([function(self._read(piece)) for piece in pieces])

        return Lazy(self._count, read)

    def kept_if_small(self) -> "Lazy":
        return Lazy.of(self[:]) if self.size <= IN_MEMORY_VALUES else self

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value for each position along the last axis."""
        rows = (block.reshape(-1, self.shape[-1]) for block in self.blocks())
        lows, highs = zip(*((block.min(axis=0), block.max(axis=0)) for block in rows), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)
