"""A row of a study: one model on one benchmark, over seeds."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fmpde._studies.trial import Record, Trial


class Figure(NamedTuple):
    """An error with its standard deviation over seeds, which is zero if there is one seed."""

    mean: float
    std: float = 0.0

    def times(self, factor: float) -> "Figure":
        return Figure(factor * self.mean, factor * self.std)

    def below(self, other: "Figure") -> bool | None:
        """Whether this is the lower one; None if the gap is within their joint spread."""
        gap = other.mean - self.mean
        return gap > 0 if abs(gap) > math.hypot(self.std, other.std) else None


@dataclass(frozen=True)
class Entry:
    table: str
    trials: list[Trial]
    paper: dict[str, float] = field(default_factory=dict)
    """The paper's figures for this row, by the columns of `paper.csv`."""
    notes: list[str] = field(default_factory=list)
    """Where the row rests on our own choices or departs from the protocol."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Entry":
        trials = [Trial(**trial) for trial in stored["trials"]]
        return cls(stored["table"], trials, stored["paper"], stored["notes"])

    def row(self, records: Mapping[str, Record]) -> dict[str, Any]:
        """The finished runs in summary."""
        first = self.trials[0]
        ended = [records[trial.key]["report"] for trial in self.trials if trial.key in records]
        good = [report for report in ended if report["status"] != "failed"]

        def mean(key: str) -> float | None:
            values = [report[key] for report in good if report.get(key) is not None]
            return statistics.fmean(values) if values else None

        scored = mean("relative_l2") is not None or not good
        found = (
            r["relative_l2"] if scored else max(r["residuals"].values(), default=None) for r in good
        )
        errors = [error for error in found if error is not None]
        notes = self.notes + ["no reference: the error is the largest scaled residual"] * (
            not scored
        )
        notes += [f"{len(good)} of {len(self.trials)} seeds finished"] * (
            0 < len(good) < len(self.trials)
        )
        notes += dict.fromkeys(
            f"failed: {r['warnings'][-1]}" for r in ended if r["status"] == "failed"
        )
        return {
            "table": self.table,
            "job": first.job,
            "benchmark": first.benchmark,
            "model": first.model,
            "error": statistics.fmean(errors) if errors else None,
            "std": statistics.stdev(errors) if len(errors) > 1 else None,
            "seeds": len(errors),
            "failed": len(ended) - len(good),
            "steps": max((report["steps"] for report in good), default=None),
            "parameters": good[0]["parameters"] if good else None,
            "seconds": mean("seconds"),
            "mean_squared_error": mean("mean_squared_error"),
            "last_step_error": mean("last_step_relative_l2"),
            "paper_error": self.paper.get("relative_l2"),
            "paper_std": self.paper.get("std"),
            "paper_parameters": int(self.paper["parameters"])
            if "parameters" in self.paper
            else None,
            "paper_last_step_error": self.paper.get("last_step_relative_l2"),
            "notes": "; ".join(notes),
        }
