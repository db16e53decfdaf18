"""The verdict on an answer whose estimate and doubts are given, whichever recipe made it."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from test_fields import Polynomial

import fmpde
from fmpde import InputError
from fmpde._runs.result import answer_of
from fmpde._solving import answer, recipes
from fmpde._solving.estimate import ErrorEstimate
from fmpde._solving.growth import Growth, GrowthState
from fmpde._solving.recipe import Outcome
from fmpde._solving.stages import GrowthSettings
from fmpde._training.recipe_state import RecipeState
from fmpde._training.status import Status

PROBLEM = """
equations = ["u_x = 2*x"]
conditions = ["u = 0 at x = 0"]
domain = { x = [0, 1] }
"""


class TwoPieces(Polynomial):
    def edges(self, drawn, held):
        return np.array([[[0.0], [0.25]], [[0.25], [1.0]]])


@dataclass
class Given:
    outcome: Outcome

    def suits(self, task):
        return True

    def run(self, task, progress):
        progress.record([1.0], RecipeState())
        return self.outcome


@pytest.fixture
def given(monkeypatch, tmp_path):
    (tmp_path / "p.toml").write_text(PROBLEM)
    monkeypatch.setitem(answer.FIELDS, Polynomial.kind, TwoPieces)

    def give(error, status=Status.CONVERGED, improving=True, cubic=0.0, **more):
        estimate = error and ErrorEstimate(
            {"u": error}, lambda points: error * np.array([*points.values()][:1]), improving
        )
        field = TwoPieces(np.array([0, 0, 1, cubic], float))
        outcome = Outcome(status, field, {}, estimate=estimate, **more)
        monkeypatch.setattr(recipes, "RECIPES", {"given": Given(outcome)})

    return give


@pytest.mark.parametrize(
    ("error", "doubts", "asked", "trusted", "status"),
    [
        (3e-7, (), {}, True, "converged"),
        (2e-3, (), {}, False, "budget_spent"),
        (None, (), {}, False, "budget_spent"),
        (math.nan, (), {}, False, "budget_spent"),
        (3e-7, ("It leaks.",), {}, False, "budget_spent"),
        (3e-7, (), {"accuracy": 1e-8}, False, "budget_spent"),
        (2e-3, (), {"accuracy": 1e-2}, False, "converged"),
        (2e-3, (), {"tolerance": 1e-2}, False, "converged"),
    ],
)
def test_trust_and_status(given, error, doubts, asked, trusted, status):
    given(error, doubts=doubts)
    report = fmpde.solve("p.toml", **asked).report
    assert (report.trusted, report.status) == (trusted, status)
    assert bool(report.doubts) != trusted and set(doubts) <= set(report.warnings)


def test_a_large_residual_or_a_note_does_not_outweigh_the_estimate(given):
    given(3e-7, cubic=0.1, warnings=("A note.",))
    report = fmpde.solve("p.toml").report
    assert report.trusted and report.warnings == ["A note."]
    given(3e-7, Status.BUDGET_SPENT, cubic=0.1)
    assert "tolerance of 1e-05" in fmpde.solve("p.toml", tolerance=1e-5).report.warnings[0]


def test_the_summary_starts_with_the_verdict(given, cli):
    given(3.2e-7)
    assert cli("solve", "p.toml").out.startswith("Accurate to about 3e-7 ")
    given(2e-3, improving=False)
    finished = cli("solve", "p.toml", "--tolerance", 0.1, "--accuracy", 1e-4)
    first = finished.out.splitlines()[0]
    assert finished.status == 0 and "Converged" not in finished.out
    assert first.startswith("Do not trust this answer: ")
    assert "2.0e-3" in first and "0.0001 was asked" in first and "unlikely to help" in first


def test_the_map_of_the_error_is_stored(given):
    given(1e-5)
    fmpde.solve("p.toml").save("run")
    loaded = fmpde.load("run")
    assert loaded.report.trusted and loaded.report.estimated_errors == {"u": 1e-5}
    _, panel = dict(answer_of(loaded).figures())["residual.png"].figure().axes
    x, error = panel.lines[0].get_data()
    np.testing.assert_allclose(error[1:], 1e-5 * x[1:])
    assert [line[0, 0] for line in panel.collections[0].get_segments()] == [0, 0.25, 1]


@pytest.mark.parametrize("options", [{"accuracy": 0}, {"accuracy": 1e-3, "recipe": "paper"}])
def test_an_accuracy_that_cannot_be_used_is_refused(heat, options):
    with pytest.raises(InputError, match="accuracy must be"):
        fmpde.solve(heat, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (GrowthSettings(), "More time should help"),
        (GrowthSettings(most_bytes=0), "More time is unlikely to help"),
    ],
)
def test_time_helps_a_network_that_has_levelled_off_only_if_a_wider_one_fits(
    monkeypatch, settings, advice
):
    monkeypatch.setitem(recipes.RECIPES, GrowthState.recipe, Growth(settings))
    problem = fmpde.Problem(
        equations="laplace(u) = 0",
        conditions="u = sqrt(x + y) on boundary",
        domain={"x": [0, 1], "y": [0, 1]},
    )
    report = fmpde.solve(problem, model="pinn", steps=80, accuracy=1e-7).report
    assert advice in report.doubts[0]
