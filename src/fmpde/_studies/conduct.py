"""Run a study's trials, here or on a cluster, and save each as it ends."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmpde._errors import InputError
from fmpde._runs import folder
from fmpde._studies.cluster import run_on_cluster
from fmpde._studies.entry import Entry
from fmpde._studies.estimate import estimate
from fmpde._studies.study import Study, read_records, write_record
from fmpde._studies.trial import Record, Trial, run_trial


@dataclass(frozen=True)
class Plan:
    title: str
    entries: Sequence[Entry]
    claims: Sequence[int] = ()
    subject: Any = None
    """A user's own problem or data."""
    options: Callable[[Trial], dict[str, Any]] = lambda trial: {}
    """Further arguments for `solve` or `learn`."""


def conduct(
    plan: Plan, out: str | Path | None, scheduler: str | None, progress: bool, dry_run: bool = False
) -> Study:
    """Runs that `out` holds are not repeated, unless they failed."""

    def say(text: str) -> None:
        if progress:
            print(text, file=sys.stderr, flush=True)

    trials = list(dict.fromkeys(trial for entry in plan.entries for trial in entry.trials))
    with ExitStack() as stack:
        records: dict[str, Record] = {}
        if out is not None:
            _require_ours(Path(out))
            stack.enter_context(folder.locked(Path(out)))
            records = read_records(Path(out), trials)
        due = [
            t
            for t in trials
            if t.key not in records or records[t.key]["report"]["status"] == "failed"
        ]
        due.sort(key=lambda trial: (trial.job, trial.benchmark))  # each dataset is made once
        if progress:
            say(
                f"{len(trials)} run(s), of which {len(trials) - len(due)} are done. {estimate(due)}"
            )
        for count, (trial, record) in enumerate(
            _results(plan, [] if dry_run else due, scheduler), 1
        ):
            records[trial.key] = record
            if out is not None:
                write_record(Path(out), trial.key, record)
            say(
                f"[{count}/{len(due)}] {trial.benchmark}, {trial.model}, seed {trial.seed}: "
                f"{_ending(record['report'])}"
            )
        study = Study(plan.title, plan.entries, plan.claims, records)
        if out is not None:
            study._write(Path(out))
    return study


def _require_ours(out: Path) -> None:
    for name in "results.csv", "report.html":
        if (out / name).exists() and not (out / folder.STUDY).exists():
            raise InputError(f"{out / name} exists, and no study wrote it. Choose another --out.")


def _results(
    plan: Plan, trials: Sequence[Trial], scheduler: str | None
) -> Iterator[tuple[Trial, Record]]:
    if scheduler and trials:
        return run_on_cluster(scheduler, trials, plan.subject, plan.options)
    return ((trial, run_trial(trial, plan.subject, plan.options(trial))) for trial in trials)


def _ending(report: dict[str, Any]) -> str:
    if report["status"] == "failed":
        return f"failed. {report['warnings'][-1]}"
    error = "" if report["relative_l2"] is None else f"error {report['relative_l2']:.3g} after "
    return f"{error}{report['seconds']:.0f} s"
