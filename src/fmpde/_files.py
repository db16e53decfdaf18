"""Writing files so that a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fmpde._errors import InputError


def require_new(path: str | Path, overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or add --overwrite.")


def require_file(path: str | Path, role: str) -> Path:
    if not Path(path).is_file():
        found = "is a folder" if Path(path).is_dir() else "does not exist"
        raise InputError(f"Expected {role} at {path}, which {found}. Check the path.")
    return Path(path)


def _partial(path: Path, process: int | str) -> Path:
    return path.with_name(f".{path.stem}.{process}.partial{path.suffix}")


def remove_partial(path: Path) -> None:
    """Remove what killed writers of this file left behind."""
    for leftover in path.parent.glob(_partial(path, "*").name):
        leftover.unlink()


@contextmanager
def writing(path: str | Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only once it is written whole."""
    require_new(path, overwrite)
    path = Path(path)
    temporary = _partial(path, os.getpid())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if temporary.exists():
            temporary.unlink()
