"""The paper's ten claims as checks on errors.

A check is a list of duels, each between an error that should be the lower and one that should be
the higher, and the number of them that must be won. Where the paper's words give no threshold,
the one here is ours, and the paper's own figures meet it.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fmpde._benchmarks.names import SHOCK_DATASETS
from fmpde._studies.entry import Figure
from fmpde._studies.tables import EXTRA, Row, paper_rows, table_rows

Lookup = Callable[[Any, str, str], Figure]
"""The error of a table, a benchmark and a model."""


@dataclass(frozen=True)
class Check:
    text: str
    duels: list[tuple[Figure, Figure]]
    needed: int | None = None
    """All, by default."""

    def outcome(self) -> tuple[str, str]:
        results = [lower.below(higher) for lower, higher in self.duels]
        wins, ties, needed = results.count(True), results.count(None), self.needed or len(results)
        verdict = (
            "holds" if wins >= needed else "within noise" if wins + ties >= needed else "fails"
        )
        return (
            verdict,
            f"{self.text}: {wins} of {len(results)}{f' and {ties} within noise' * bool(ties)}, "
            f"{needed} needed",
        )


def _benchmarks(table: int) -> list[str]:
    return list(dict.fromkeys(row.benchmark for row in table_rows(table)))


def _ratio(pairs: Iterable[tuple[Figure, Figure]]) -> Figure:
    """The geometric mean of the first over the second."""
    pairs = list(pairs)
    mean = statistics.geometric_mean(a.mean / b.mean for a, b in pairs)
    return Figure(
        mean, mean * math.hypot(*(f.std / f.mean for pair in pairs for f in pair)) / len(pairs)
    )


def _pairs(
    error: Lookup, table: Any, benchmarks: Iterable[str], lower: str, higher: str, factor: float = 1
) -> list[tuple[Figure, Figure]]:
    return [(error(table, b, lower), error(table, b, higher).times(factor)) for b in benchmarks]


def _against_deeponet(
    error: Lookup, benchmarks: Iterable[str], factor: float = 1
) -> list[tuple[Figure, Figure]]:
    """The better FM-Operator of Table 12."""
    return [
        (
            min(error(12, b, "fm-operator"), error(12, b, "fm-operator-split")),
            error(12, b, "deeponet").times(factor),
        )
        for b in benchmarks
    ]


def _first(error: Lookup) -> list[Check]:
    problems = _benchmarks(2)
    many = [name for name in problems if name.endswith(("-4d", "-5d", "-10d"))]
    ratios = [
        _ratio(_pairs(error, 7, some, "fm-pinn", "pinn"))
        for some in (many, [p for p in problems if p not in many])
    ]
    return [
        Check("fm-pinn below pinn", _pairs(error, 7, problems, "fm-pinn", "pinn"), 16),
        Check(
            "a larger mean gain with four or more coordinates than with two",
            [(ratios[0], ratios[1])],
        ),
    ]


def _second(error: Lookup) -> list[Check]:
    extra = list(dict.fromkeys(row.benchmark for row in paper_rows() if row.table == EXTRA))
    return [
        Check(
            "fm-pinn below fm-pinn-linear",
            _pairs(error, 7, _benchmarks(7), "fm-pinn", "fm-pinn-linear"),
            6,
        ),
        *(
            Check(f"fm-pinn below {m}", _pairs(error, EXTRA, extra, "fm-pinn", m), 2)
            for m in ("fm-pinn-afm", "fm-pinn-xdeepfm")
        ),
    ]


def _third(error: Lookup) -> list[Check]:
    every = _benchmarks(12)
    losses = _against_deeponet(error, (b for b in every if b.startswith(("kuramoto", "helmholtz"))))
    return [
        Check(
            "the better FM-Operator below deeponet on shocks",
            _against_deeponet(error, (b for b in every if b in SHOCK_DATASETS)),
            10,
        ),
        Check("the same on all benchmarks", _against_deeponet(error, every), 22),
        Check(
            "deeponet below it on Kuramoto–Sivashinsky and Helmholtz", [(b, a) for a, b in losses]
        ),
    ]


def _fourth(error: Lookup) -> list[Check]:
    ratio = _ratio(_pairs(error, 12, _benchmarks(12), "fm-operator-split", "fm-operator"))
    return [
        Check(
            "the mean ratio of the two errors above 1/1.15, and below 1.15",
            [(Figure(1 / 1.15), ratio), (ratio, Figure(1.15))],
        )
    ]


_THREE = ("cubic", "buckley-leverett", "burgers-periodic")


def _fifth(error: Lookup) -> list[Check]:
    others = ("deeponet", "fm-operator", "fm-operator-xdeepfm", "fm-deeponet-xdeepfm")
    return [
        Check(
            "fm-deeponet below the best other",
            [(error(10, b, "fm-deeponet"), min(error(10, b, m) for m in others)) for b in _THREE],
        )
    ]


def _sixth(error: Lookup) -> list[Check]:
    return [
        Check(
            "fm-operator-split 28% below shift-deeponet",
            _pairs(error, 5, ["burgers-sharp"], "fm-operator-split", "shift-deeponet", 0.72),
        )
    ]


def _seventh(error: Lookup) -> list[Check]:
    return [
        Check(
            "fm-operator-split below the larger deeponet-short",
            _pairs(error, 15, _benchmarks(15), "fm-operator-split", "deeponet-short"),
        ),
        Check(
            "fm-deeponet-short below deeponet",
            _pairs(error, 16, _benchmarks(16), "fm-deeponet-short", "deeponet"),
            4,
        ),
        Check(
            "the statistics gain deeponet less than 10%",
            _pairs(error, 17, _benchmarks(17), "deeponet", "deeponet-stats", 1 / 0.9),
        ),
    ]


def _eighth(error: Lookup) -> list[Check]:
    def duels(*names: str) -> list[tuple[Figure, Figure]]:
        return _pairs(error, 19, names, "spinn", "fm-pinn")

    separable, other = (
        duels(f"convection-diffusion-4d{q}", f"reaction-diffusion-4d{q}") for q in ("", "-q")
    )
    flat = duels("convection-diffusion-2d", "convection-diffusion-2d-q", "reaction-diffusion-2d-q")
    return [
        Check("spinn below fm-pinn in 4D", separable + other),
        Check(
            "by more where the solution is separable",
            [(_ratio([a]), _ratio([b])) for a, b in zip(separable, other, strict=True)],
        ),
        Check("fm-pinn below spinn on the three 2D problems", [(b, a) for a, b in flat]),
        Check("spinn below fm-pinn on reaction-diffusion-2d", duels("reaction-diffusion-2d")),
    ]


def _ninth(error: Lookup) -> list[Check]:
    names = [
        f"{equation}-{d}d"
        for equation in ("convection-diffusion", "advection", "reaction-diffusion")
        for d in (4, 5)
    ]
    return [
        Check("the better FM-Operator 30% below deeponet", _against_deeponet(error, names, 0.7))
    ]


def _tenth(error: Lookup) -> list[Check]:
    return [
        Check(f"{m} below {m}-xdeepfm", _pairs(error, 10, _THREE, m, f"{m}-xdeepfm"))
        for m in ("fm-operator", "fm-deeponet")
    ]


CLAIMS: dict[int, tuple[str, Callable[[Lookup], list[Check]]]] = {
    1: ("FM-PINN beats PINN on 16 of 18 problems, and by more with more coordinates", _first),
    2: ("A first-order path gains nothing steady; AFM and xDeepFM train worse than NFM", _second),
    3: ("FM-Operator beats DeepONet on most benchmarks, but not on two families", _third),
    4: ("A field for each coordinate of the query makes little difference", _fourth),
    5: ("FM-DeepONet is the best model on three shock benchmarks", _fifth),
    6: ("FM-Operator's error on burgers-sharp is 28% below Shift-DeepONet's", _sixth),
    7: ("Neither the number of weights nor the input's statistics explain the gain", _seventh),
    8: ("SPINN leads in 4D, most on separable solutions; FM-PINN mostly leads in 2D", _eighth),
    9: ("FM-Operator gains at least 30% on three families in 4D and 5D", _ninth),
    10: ("The xDeepFM operators are worse than the NFM ones", _tenth),
}


def rows_of(claim: int) -> list[Row]:
    """The rows that a claim reads."""
    read: set[tuple[str, str, str]] = set()

    def noting(table: Any, benchmark: str, model: str) -> Figure:
        read.add((str(table), benchmark, model))
        return Figure(1.0)

    CLAIMS[claim][1](noting)
    return [row for row in paper_rows() if (row.table, row.benchmark, row.model) in read]


def judge(claim: int, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A claim's verdict on a study's rows: holds, fails, within noise or not run."""
    done = {
        (row["table"], row["benchmark"], row["model"]): row
        for row in rows
        if row["error"] is not None
    }
    keys = [(row.table, row.benchmark, row.model) for row in rows_of(claim)]
    text, checks = CLAIMS[claim]
    if missing := sum(key not in done for key in keys):
        return {
            "claim": claim,
            "text": text,
            "verdict": "not run",
            "details": [f"{missing} of its {len(keys)} rows have no result"],
        }

    def error(table: Any, benchmark: str, model: str) -> Figure:
        row = done[str(table), benchmark, model]
        return Figure(row["error"], row["std"] or 0.0)

    verdicts, details = map(list, zip(*(check.outcome() for check in checks(error)), strict=True))
    details += ["some rows have one seed, so their noise is unknown"] * any(
        done[key]["seeds"] == 1 for key in keys
    )
    verdict = next(v for v in ("fails", "within noise", "holds") if v in verdicts)
    if any(" steps" in done[key]["notes"] for key in keys):
        details.append("not at the protocol's steps, so this says little about the paper")
    return {"claim": claim, "text": text, "verdict": verdict, "details": details}
