"""Refusing what cannot fit in memory, before it starts."""

from functools import cache

import psutil

from fmpde._errors import InputError


@cache
def _total() -> int:
    return psutil.virtual_memory().total


def fits(size: float) -> bool:
    return size <= _total()


def require_memory(size: float, what: str, remedy: str) -> None:
    """`size` is in bytes."""
    if not fits(size):
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{_total() / 1e9:.1f} GB. {remedy}"
        )
