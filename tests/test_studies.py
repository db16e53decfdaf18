import csv
from pathlib import Path

import equinox as eqx
import pytest

import fmpde
from fmpde._studies import conduct
from fmpde._studies.claims import CLAIMS, judge
from fmpde._studies.entry import Figure
from fmpde._studies.tables import EXTRA, entry, paper_rows, table_rows
from fmpde._training.budget import command_start


def _papers_rows(change=lambda row, error: error):
    return [
        row._asdict()
        | {"error": change(row, figures["relative_l2"]), "std": None, "seeds": 1, "notes": ""}
        for row, figures in paper_rows().items()
        if row.table != EXTRA
    ]


def test_every_row_of_the_paper_is_known():
    assert len(_papers_rows()) == 305
    assert len({row.benchmark for row in table_rows(2)}) == 18
    assert len({row.benchmark for row in table_rows(3)}) == 7


@pytest.mark.parametrize("claim", [claim for claim in CLAIMS if claim != 2])
def test_the_papers_own_figures_bear_out_its_claims(claim):
    assert judge(claim, _papers_rows())["verdict"] == "holds"
    assert judge(claim, [])["verdict"] == "not run"


def test_a_claim_can_fail_or_drown_in_noise():
    worse = _papers_rows(lambda row, error: error * (10 if row.model == "fm-pinn" else 1))
    assert judge(1, worse)["verdict"] == "fails"
    noisy = [row | {"std": row["error"]} for row in _papers_rows()]
    assert judge(6, noisy)["verdict"] == "within noise"
    assert Figure(1, 0.3).below(Figure(1.6, 0.4)) and Figure(1, 0.3).below(Figure(1.4, 0.4)) is None


def test_tables_share_their_runs():
    first, second = (
        entry(next(r for r in table_rows(n) if r[2:] == ("cubic", "deeponet")), None, None)
        for n in (10, 12)
    )
    assert first.trials == second.trials[:1] and len(second.trials) == 5


def test_reproduce_saves_each_run_and_goes_on(cli, monkeypatch):
    command = ["reproduce", "table-12", "--benchmark", "heat-1d", "--seeds", 1, "--steps", 2]
    run_trial, started = conduct.run_trial, []

    def interrupted_once(trial, *arguments):
        started.append(trial.model)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run_trial(trial, *arguments)

    learn, clocks = fmpde.learn, []

    def watched(*arguments, **options):
        clocks.append(command_start.get())
        return learn(*arguments, **options)

    monkeypatch.setattr(conduct, "run_trial", interrupted_once)
    monkeypatch.setattr(fmpde, "learn", watched)
    assert cli(*command).status == 130
    finished = cli(*command, "--json")
    assert "of which 1 are done. The rest will take" in finished.err and len(started) == 4
    for row in finished.json["rows"]:
        assert row["parameters"] == row["paper_parameters"]
        assert "2 of 30,000 steps; 1 of 5 seeds" in row["notes"] and "ours" in row["notes"]
    assert clocks == [None] * 3, "a run must not count the time of those before it"
    assert fmpde.load("runs/paper").rows == finished.json["rows"]
    assert Path("runs/paper/report.html").read_text().count("data:image/png") == 3


def test_compare_survives_a_failure_and_keeps_labels_as_text(waves):
    models = {
        "=<b>short</b>": "deeponet-short",
        "fm": "fm-operator",
        "unfit": lambda key: eqx.nn.Linear(3, 3, key=key),
    }
    study = fmpde.compare(
        fmpde.read(waves), models=models, seeds=2, recipe="paper", steps=2, out="study"
    )
    short, fm, unfit = study.rows
    assert (short["seeds"], fm["seeds"], unfit["failed"]) == (2, 2, 2) and short["std"] > 0
    beyond = abs(short["error"] - fm["error"]) ** 2 > short["std"] ** 2 + fm["std"] ** 2
    assert [difference["exceeds_spread"] for difference in study.differences] == [beyond]
    assert "<b>short" not in Path("study/report.html").read_text()
    saved = next(csv.DictReader(Path("study/results.csv").read_text().splitlines()))
    assert saved["model"] == "'=<b>short</b>"
