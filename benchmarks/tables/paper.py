"""The paper's claims and rows, from our stored runs of its protocol."""

import math
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.paper import stored_results
from benchmarks.readings import READINGS
from benchmarks.tables.markdown import figure, table
from fmpde._runs.options import PAPER_STEPS
from fmpde._studies.claims import CLAIMS, Check, Verdict, rows_of
from fmpde._studies.entry import Figure
from fmpde._studies.ours import our_errors, our_runs_like
from fmpde._studies.tables import Row, entry, paper_rows

NOISE = 0.15
"""With one seed, a smaller gap between two errors is noise."""
_LONE_DEVIATION = NOISE / math.hypot(1, 1 - NOISE)
"""The relative deviation at which that gap equals two deviations added in quadrature."""


@dataclass(frozen=True)
class Runs:
    """Our runs of one row at one number of steps."""

    steps: int
    errors: Sequence[float]

    @property
    def figure(self) -> Figure:
        mean = statistics.fmean(self.errors)
        if len(self.errors) == 1:
            return Figure(mean, _LONE_DEVIATION * mean)
        return Figure(mean, statistics.stdev(self.errors))


def _errors_by_steps(row: Row) -> dict[int, list[float]]:
    return our_runs_like(entry(row, seeds=1, steps=None).trials[0])


def comparable_runs(rows: Sequence[Row]) -> dict[Row, Runs]:
    """For each table and benchmark, the longest runs that all of its models have."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.table, row.benchmark), []).append(row)
    runs = {}
    for group in groups.values():
        errors = {row: _errors_by_steps(row) for row in group}
        if shared := set.intersection(*map(set, errors.values())):
            runs |= {row: Runs(max(shared), errors[row][max(shared)]) for row in group}
    return runs


def verdict(claim: int, runs: Mapping[Row, Runs]) -> str:
    needed = rows_of(claim)
    if len(runs) < len(needed):
        return f"no verdict: {len(runs)} of its {len(needed)} rows can be compared"
    figures = {(row.table, row.benchmark, row.model): own.figure for row, own in runs.items()}
    checks = CLAIMS[claim].checks(lambda table, *names: figures[str(table), *names])
    parts = [part for check in checks for part in _parts(check)]
    if set(parts) == {Verdict.HOLDS}:
        word = "holds"
    elif Verdict.FAILS in parts and Verdict.HOLDS not in parts:
        word = "fails"
    else:
        word = "partly"
    if any(own.steps < PAPER_STEPS for own in runs.values()):
        word += ", *provisional*"
    return f"{word} ({'; '.join(map(str, checks))})"


def _parts(check: Check) -> list[Verdict]:
    if check.needed:
        return [check.verdict]
    return [Check(check.text, [pair]).verdict for pair in check.pairs]


class Ratio(NamedTuple):
    """The best error of some models over the best of others, on a table's benchmarks."""

    table: str
    over: tuple[str, ...]
    under: tuple[str, ...]
    name: str

    def by_benchmark(self, errors: Mapping[Row, float]) -> dict[str, float]:
        found: dict[str, dict[str, float]] = {}
        for row, error in errors.items():
            if row.table == self.table:
                found.setdefault(row.benchmark, {})[row.model] = error
        return {
            benchmark: min(own[m] for m in self.over) / min(own[m] for m in self.under)
            for benchmark, own in found.items()
            if set(own) >= {*self.over, *self.under}
        }

    def cells(self, published: Mapping[Row, float], ours: Mapping[Row, float]) -> tuple[str, str]:
        """The paper's figure and ours. If ours has fewer benchmarks, the paper's on those too."""
        theirs, own = self.by_benchmark(published), self.by_benchmark(ours)
        paper_cell = f"{self.name}: {_mean_and_count(theirs.values())}"
        if not own:
            return paper_cell, "no pair has run"
        if own.keys() == theirs.keys():
            return paper_cell, _mean_and_count(own.values())
        mean = statistics.geometric_mean(own.values())
        alike = statistics.geometric_mean(theirs[benchmark] for benchmark in own)
        return paper_cell, f"{mean:.2f} on {len(own)} of them, where the paper has {alike:.2f}"


def _mean_and_count(ratios: Collection[float]) -> str:
    lower = sum(ratio < 1 for ratio in ratios)
    return f"{statistics.geometric_mean(ratios):.2f}, below 1 on {lower} of {len(ratios)}"


def _of_two(table: int, over: str, under: str) -> Ratio:
    return Ratio(str(table), (over,), (under,), f"`{over}` / `{under}`")


_BETTER_OPERATOR = Ratio(
    "12", ("fm-operator", "fm-operator-split"), ("deeponet",), "the better FM-Operator / `deeponet`"
)
_RIVALS = ("deeponet", "fm-operator", "fm-operator-xdeepfm", "fm-deeponet-xdeepfm")
_HEADLINES = {
    1: _of_two(7, "fm-pinn", "pinn"),
    2: _of_two(7, "fm-pinn-linear", "fm-pinn"),
    3: _BETTER_OPERATOR,
    4: _of_two(12, "fm-operator-split", "fm-operator"),
    5: Ratio("10", ("fm-deeponet",), _RIVALS, "`fm-deeponet` / the best other"),
    6: _of_two(5, "fm-operator-split", "shift-deeponet"),
    7: _of_two(15, "fm-operator-split", "deeponet-short"),
    8: _of_two(19, "spinn", "fm-pinn"),
    9: _BETTER_OPERATOR,
    10: _of_two(10, "fm-operator", "fm-operator-xdeepfm"),
}


def _published(rows: Iterable[Row]) -> dict[Row, float]:
    return {row: f["relative_l2"] for row in rows if "relative_l2" in (f := paper_rows()[row])}


def _means(runs: Mapping[Row, Runs]) -> dict[Row, float]:
    return {row: own.figure.mean for row, own in runs.items()}


def _steps_and_seeds(runs: Mapping[Row, Runs]) -> str:
    if not runs:
        return ""
    steps = " or ".join(f"{n:,}" for n in sorted({own.steps for own in runs.values()}))
    seeds = " or ".join(map(str, sorted({len(own.errors) for own in runs.values()})))
    return f"{steps} steps, {seeds} {'seed' if seeds == '1' else 'seeds'}"


def _claims() -> str:
    lines = []
    for number, claim in CLAIMS.items():
        rows, ratio = rows_of(number), _HEADLINES[number]
        runs = comparable_runs(rows)
        figures = ratio.cells(_published(rows), _means(runs))
        lines.append([number, claim.text, *figures, _steps_and_seeds(runs), verdict(number, runs)])
    return table(["claim", "it says", "the paper", "ours", "steps and seeds", "verdict"], lines)


def _products() -> str:
    """Each product model against its baseline, on the benchmarks that have both."""
    lines = []
    for ratio in _of_two(7, "fm-pinn", "pinn"), _of_two(12, "fm-operator", "deeponet"):
        models = ratio.over + ratio.under
        runs = comparable_runs(
            [row for row in paper_rows() if row.table == ratio.table and row.model in models]
        )
        by_outcome: dict[bool | None, list[str]] = {True: [], None: [], False: []}
        for row, own in runs.items():
            if row.model in ratio.over:
                baseline = runs[row._replace(model=ratio.under[0])].figure
                mark = "" if own.steps == PAPER_STEPS else "†"
                cell = f"`{row.benchmark}` {own.figure.mean / baseline.mean:.2f}{mark}"
                by_outcome[own.figure.below(baseline)].append(cell)
        lines.append([ratio.name, *(", ".join(cells) for cells in by_outcome.values())])
    return table(["ratio of errors", "products help", "within noise", "products hurt"], lines)


def short_and_full_ratios(ratio: Ratio) -> dict[str, tuple[float, float]]:
    """The ratio at a fifth of the steps and at all of them, wherever both have run."""
    runs = {row: _errors_by_steps(row) for row in paper_rows() if row.table == ratio.table}

    def ratios_at(steps: int) -> dict[str, float]:
        means = {row: statistics.fmean(own[steps]) for row, own in runs.items() if steps in own}
        return ratio.by_benchmark(means)

    short, full = ratios_at(PAPER_STEPS // 5), ratios_at(PAPER_STEPS)
    return {benchmark: (short[benchmark], full[benchmark]) for benchmark in short.keys() & full}


def _short_and_full() -> str:
    lines = []
    for ratio in _HEADLINES[1], _HEADLINES[9]:
        theirs = ratio.by_benchmark(_published(paper_rows()))
        for benchmark, ours in sorted(short_and_full_ratios(ratio).items()):
            cells = (f"{value:.2f}" for value in (*ours, theirs[benchmark]))
            lines.append([ratio.name, f"`{benchmark}`", *cells])
    header = ["ratio of errors", "benchmark", "6,000 steps", "30,000 steps", "the paper"]
    return table(header, lines)


def _rows() -> str:
    # Where tables share a row, the main ones give the paper's figure.
    rows = sorted(paper_rows(), key=lambda row: row.table not in ("7", "12"))
    shown, lines = set(), []
    for row in rows:
        trial = entry(row, seeds=1, steps=None).trials[0]
        by_steps, theirs = _errors_by_steps(row), paper_rows()[row].get("relative_l2")
        if by_steps and (trial.benchmark, trial.model, trial.eta) not in shown:
            shown.add((trial.benchmark, trial.model, trial.eta))
            steps = max(by_steps)
            ours = statistics.fmean(by_steps[steps])
            ratio = f"{ours / theirs:.2f}" if theirs else ""
            budget = f"{steps:,}", len(by_steps[steps])
            names = f"`{row.benchmark}`", f"`{row.model}`"
            lines.append([*names, *budget, figure(ours), figure(theirs), row.table, ratio])
    header = ["benchmark", "model", "steps", "seeds", "ours", "the paper", "its table", "ratio"]
    return table(header, sorted(lines))


def _readings() -> str:
    doubted = {(reading.benchmark, reading.model) for reading in READINGS.values()}
    lines = []
    for run in stored_results():
        if (run["benchmark"], run["model"]) in doubted:
            reading = READINGS[run["reading"]].description if "reading" in run else "as built in"
            names = f"`{run['benchmark']}`", f"`{run['model']}`"
            budget = f"{run['steps']:,}", run["seed"]
            lines.append([*names, *budget, reading, f"{run['relative_l2']:.3f}"])
    return table(["benchmark", "model", "steps", "seed", "reading", "error"], sorted(lines))


def _progress() -> str:
    rows = _published(paper_rows())
    longest = [max(_errors_by_steps(row), default=0) for row in rows]
    full, fewer = longest.count(PAPER_STEPS), sum(0 < steps < PAPER_STEPS for steps in longest)
    decided = sum(len(comparable_runs(rows_of(n))) == len(rows_of(n)) for n in CLAIMS)
    return (
        f"Claims with a verdict: {decided} of {len(CLAIMS)}. Of the paper's {len(rows)} rows, "
        f"{full} have a run at the full protocol, and {fewer} more have a shorter one. Tables "
        f"share runs, so these are {len(our_errors())} runs in all."
    )


REGIONS = {
    "paper": _rows,
    "paper-claims": _claims,
    "paper-products": _products,
    "paper-progress": _progress,
    "paper-readings": _readings,
    "paper-short-and-full": _short_and_full,
}
