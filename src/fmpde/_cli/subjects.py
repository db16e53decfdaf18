"""From the command line's words to problems, data and folders."""

import itertools
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import fmpde
from fmpde._benchmarks.names import DATASETS, PROBLEMS
from fmpde._cli.flags import listed
from fmpde._errors import InputError


def remember_compilations() -> None:
    """Let JAX keep compiled code between commands, unless the user has settled that."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fmpde"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**29))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def fresh_path(subject: str, ending: str = "") -> Path:
    """The first of runs/NAME, runs/NAME-2, … that is free."""
    stem = Path(subject).stem or "run"
    paths = (Path("runs") / f"{stem}{f'-{n}' * (n > 1)}{ending}" for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def trained(run: Path) -> Any:
    result = fmpde.load(run)
    if not hasattr(result, "report"):
        raise InputError(
            f"{run} holds a study, but this command needs the folder of a solve or learn run."
        )
    return result


@dataclass(frozen=True)
class Reading:
    """The flags that say how to read data."""

    input: str | None
    target: str | None
    axes: str | None
    periodic: str | None
    grid: Path | None
    stride: int
    trust_pickle: bool

    @property
    def periodic_axes(self) -> list[str] | None:
        return [] if self.periodic == "none" else listed(self.periodic)

    def data(self, source: str, samples: int | None = None) -> "fmpde.Dataset":
        if source in DATASETS and not Path(source).exists():
            if samples or self.stride != 1:
                raise InputError(
                    f"To thin the built-in '{source}', first write it with fmpde generate."
                )
            return fmpde.generate(source)
        options: dict[str, Any] = asdict(self) | {
            "periodic": self.periodic_axes,
            "samples": samples,
        }
        return fmpde.read(source, **options)

    def problem_or_data(self, subject: str, samples: int | None) -> "fmpde.Problem | fmpde.Dataset":
        """Where either could be meant, a bare name is a problem."""
        from fmpde._benchmarks.problem_files import find_problem
        from fmpde._data.formats import READERS

        is_data = (
            Path(subject).suffix.lower() in READERS or Path(subject).is_dir() or subject in DATASETS
        )
        return (
            self.data(subject, samples)
            if is_data and subject not in PROBLEMS
            else find_problem(subject)
        )
