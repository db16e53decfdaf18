"""The queue of the paper's rows, and the verdicts that the manual draws from them."""

import csv
import json
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import fmpde
from benchmarks import paper, readings
from benchmarks.tables import paper as tables
from fmpde._studies import ours
from fmpde._studies.claims import rows_of
from fmpde._studies.tables import entry, paper_rows


def test_the_package_ships_the_stored_runs():
    shipped = list(csv.reader(ours.FILE.read_text("utf-8").splitlines()))
    assert shipped == paper.shipped_rows(), "run python -m benchmarks.paper --take FOLDER"


def test_each_row_of_the_paper_has_a_file_of_its_own():
    runs = {run for seed in range(2) for run in paper.runs_of("rest", seed, 6000)}
    assert len({run.file for run in runs}) == len(runs) > 2 * 250


def test_the_queue_saves_each_run_and_goes_on(monkeypatch):
    started = []

    def run_trial(trial, *_):
        started.append(trial)
        if len(started) == 3:
            raise KeyboardInterrupt
        return {"report": {"status": "budget_spent", "relative_l2": 0.5}}

    monkeypatch.setattr(paper, "run_trial", run_trial)
    arguments = ["claim-9", "--fraction", "0.01", "--out", "rows", "--commit", "abc"]
    monkeypatch.setattr(sys, "argv", ["paper", *arguments])
    with pytest.raises(KeyboardInterrupt):
        paper.main()
    paper.main()
    saved = [json.loads(path.read_text()) for path in Path("rows").iterdir()]
    assert (len(saved), len(started)) == (18, 19)
    assert {(run["steps"], run["commit"]) for run in saved} == {(300, "abc")}


def _verdict(monkeypatch, claim, errors):
    """`errors` gives a row's errors over seeds, by steps."""
    stored = {entry(row, 1, None).trials[0]: errors(row) for row in rows_of(claim)}
    monkeypatch.setattr(tables, "our_runs_like", stored.get)
    return tables.verdict(claim, tables.comparable_runs(rows_of(claim)))


@pytest.mark.parametrize(
    ("ratio", "word"), [(0.84, "holds"), (0.86, "partly"), (1.17, "partly"), (1.18, "fails")]
)
def test_with_one_seed_a_gap_under_15_percent_is_noise(monkeypatch, ratio, word):
    def errors(row):
        return {30_000: [1.0 if "xdeepfm" in row.model else ratio]}

    assert _verdict(monkeypatch, 10, errors).startswith(f"{word} (")


def test_a_claim_that_holds_on_some_benchmarks_holds_partly(monkeypatch):
    def errors(row):
        return {30_000: [1.0 if "xdeepfm" in row.model else 2 if row.benchmark == "cubic" else 0.5]}

    assert _verdict(monkeypatch, 10, errors).startswith("partly (")


def test_models_are_compared_only_at_equal_steps(monkeypatch):
    def errors(row):
        error = paper_rows()[row]["relative_l2"]
        return {6000: [error], 30_000: [1e-9]} if row.model == "deeponet" else {6000: [error]}

    def unequal(row):
        return {30_000 if row.model == "deeponet" else 6000: [1.0]}

    assert _verdict(monkeypatch, 9, errors).startswith("holds, *provisional*")
    assert _verdict(monkeypatch, 9, unequal).startswith("no verdict: 0 of its 18 rows")


def test_a_ratio_is_shown_at_two_lengths_only_if_both_models_ran_both(monkeypatch):
    stored = {
        ("poisson-2d", "fm-pinn"): {6000: [1.0, 3.0], 30_000: [0.25]},
        ("poisson-2d", "pinn"): {6000: [1.0], 30_000: [0.5]},
        ("darcy-2d", "fm-pinn"): {6000: [1.0], 30_000: [1.0]},
        ("darcy-2d", "pinn"): {30_000: [1.0]},
    }
    monkeypatch.setattr(tables, "our_runs_like", lambda t: stored.get((t.benchmark, t.model), {}))
    ratio = tables.Ratio("7", ("fm-pinn",), ("pinn",), "gain")
    assert tables.short_and_full_ratios(ratio) == {"poisson-2d": (2.0, 0.5)}


def test_a_part_of_a_claim_is_set_beside_the_same_part_of_the_papers():
    def errors(**ratios):
        rows = [row for row in rows_of(1) if row.benchmark.replace("-", "_") in ratios]
        return {
            row: 1 if row.model == "pinn" else ratios[row.benchmark.replace("-", "_")]
            for row in rows
        }

    ratio = tables.Ratio("7", ("fm-pinn",), ("pinn",), "gain")
    assert ratio.cells(errors(advection_2d=0.5, advection_4d=2), errors(advection_2d=0.9)) == (
        "gain: 1.00, below 1 on 1 of 2",
        "0.90 on 1 of them, where the paper has 0.50",
    )


def test_the_other_readings_start_from_ours():
    built_in = fmpde.generate("buckley-leverett", train=2, validation=0, test=1).arrays["u"]
    on_512_cells = readings.buckley_leverett_solutions(512, train=2, validation=0, test=1)
    np.testing.assert_allclose(on_512_cells, built_in, atol=1e-5)
    model = fmpde.models.FMDeepONet(8, 2, width=4, key=jax.random.key(0))
    arguments = np.random.default_rng(0).random((3, 1, 8)), np.full((3, 5, 2), 0.3)
    same = readings.OtherFMDeepONet(model, last_activation=True, scaled=True)
    np.testing.assert_allclose(same(*arguments), model(*arguments), atol=1e-6)
