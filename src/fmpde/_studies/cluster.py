"""Send trials to Dask's workers. All that a trial needs travels with it, and so does its record."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fmpde._errors import InputError
from fmpde._studies.trial import Record, Trial, failure, run_trial


def run_on_cluster(
    address: str, trials: Sequence[Trial], subject: Any, options: Callable[[Trial], dict[str, Any]]
) -> Iterator[tuple[Trial, Record]]:
    """The scheduler gives a dead worker's trials to the others."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install fmpde with its extra 'cluster'."
        ) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start one with 'dask "
            "scheduler'."
        ) from None
    with client:
        # As a task, not scattered: the scheduler can then make it again if its worker dies.
        shared: Any = client.submit(list, [subject], pure=False)

        def submit(position: int, trial: Trial) -> Any:
            own = options(trial)
            return client.submit(
                _on_worker, lambda: (trial, own), shared, pure=False, priority=-position
            )

        futures = {submit(position, trial): trial for position, trial in enumerate(trials)}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                record = future.result()
            except Exception as error:  # such as a trial that killed each worker that took it
                record = failure(futures[future], error)
            yield futures[future], record


def _on_worker(unwrap: Callable[[], tuple[Trial, dict[str, Any]]], shared: list[Any]) -> Record:
    """Arguments come wrapped, because Dask would take dataclasses and dicts apart."""
    _claim_gpu()
    trial, options = unwrap()
    return run_trial(trial, shared[0], options)


def _claim_gpu() -> None:
    """Before JAX first looks, give each worker of a machine a GPU of its own."""
    gpus = len(list(Path("/dev").glob("nvidia[0-9]*")))
    if gpus and "CUDA_VISIBLE_DEVICES" not in os.environ:
        import distributed

        own, workers = distributed.get_worker().address, distributed.get_client().nthreads()
        neighbours = sorted(w for w in workers if w.rsplit(":", 1)[0] == own.rsplit(":", 1)[0])
        os.environ["CUDA_VISIBLE_DEVICES"] = str(neighbours.index(own) % gpus)
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
