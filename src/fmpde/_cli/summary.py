"""What a command prints when it ends, and its exit status."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from fmpde._errors import TrainingError
from fmpde._training.budget import command_start

if TYPE_CHECKING:
    from fmpde import Report, Study

_INTERRUPTED = 130
_ENDINGS = {
    "converged": "Converged",
    "budget_spent": "Spent the budget",
    "interrupted": "Interrupted",
    "failed": "Failed",
}


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content))


def warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def train(job: Callable[[], Any], folder: Path | None, as_json: bool) -> None:
    """Run `solve` or `learn`, and say how it ended."""
    try:
        result = job()
    except TrainingError as error:
        print(f"Error: {error}", file=sys.stderr)
        result = error.result
    report = result.report
    if as_json:
        print_json(report.to_dict() | {"out": str(folder)})
    else:
        print(
            *_lines(report, "the lift alone" if report.residuals else "the training mean"), sep="\n"
        )
        print(f"Wrote {folder}; see {Path(folder or '') / 'prediction.png'}")
    for warning in report.warnings:
        warn(warning)
    if report.status == "interrupted":
        print(f"To go on, repeat the command with --out {folder} --resume.", file=sys.stderr)
        raise Exit(_INTERRUPTED)
    raise Exit(int(report.status == "failed"))


def _lines(report: "Report", baseline: str) -> Iterator[str]:
    yield (
        f"{_ENDINGS[report.status]} after {report.steps:,} steps and {report.seconds:.1f} s "
        f"({report.parameters:,} weights, on {report.device})."
    )
    for name, choice in report.choices.items():
        yield f"  {name}: {choice}"
    if report.residuals:
        yield "Scaled residuals on fresh points:"
        yield from (f"  {value:.1e}  {label[:88]}" for label, value in report.residuals.items())
    for name, estimate in report.estimates.items():
        error = estimate["standard_error"]
        yield f"{name} = {estimate['value']:.8g}" + (
            f" ± {error:.2g} (standard error)" if error else ""
        )
    if report.relative_l2 is not None:
        notes = [
            f"{name}: {e:.2e}"
            for name, e in report.errors.items()
            if e is not None and len(report.errors) > 1
        ]
        if report.baseline_relative_l2 is not None:
            notes.append(f"{baseline}: {report.baseline_relative_l2:.2e}")
        yield f"Relative L2 error: {report.relative_l2:.2e}" + f" ({'; '.join(notes)})" * bool(
            notes
        )


def study(job: Callable[[], "Study"], folder: Path, as_json: bool) -> None:
    """Run `compare` or `reproduce`, and show its table."""
    command_start.set(None)  # each run has a clock of its own
    try:
        result = job()
    except KeyboardInterrupt:
        print(
            f"Interrupted. {folder} keeps the finished runs: repeat the command to go on.",
            file=sys.stderr,
        )
        raise Exit(_INTERRUPTED) from None
    if as_json:
        print_json(result.to_dict() | {"out": str(folder)})
    else:
        print(result, f"Wrote {folder / 'report.html'} and {folder / 'results.csv'}", sep="\n\n")
    raise Exit(int(any(row["failed"] for row in result.rows)))
