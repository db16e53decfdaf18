"""Integrals and means in equations and conditions, against exact solutions."""

import numpy as np
import pytest

import fmpde
from fmpde._patches.discretisation import Discretisation
from fmpde._patches.laws import Laws
from fmpde._patches.meter import Meter
from fmpde._patches.setting_up import Setup
from fmpde._patches.settings import Settings
from fmpde._problem.problem import definition_of

LINE = {"x": [0, 1]}
SQUARE = {"x": [0, 1], "y": [0, 1]}
ROD = {"x": [0, 1], "t": [0, 1]}
HELD, INSULATED = "u = 0 on boundary", "u_n = 0 on boundary"
SIDES = ["u = 0 at y = 0", "u_n = 0 at x = 0", "u_n = 0 at x = 1"]


def case(equations, conditions, domain, exact=None, **keys):
    exact = {"u": exact} if isinstance(exact, str) else exact
    return dict(equations=equations, conditions=conditions, domain=domain, exact=exact, **keys)


CASES = {
    "in an equation": case("-u_xx + integral(u) = 1", HELD, LINE, "6/13*x*(1 - x)"),
    "nested": case("-u_xx = 12*mean((u - mean(u))^2) + 29/15", HELD, LINE, "x*(1 - x)"),
    "a norm": case(
        "u_xx + k*u = 0", [HELD, "integral(u^2) = 1"], LINE, "sqrt(2)*sin(pi*x)", estimate={"k": 8}
    ),
    "a level": case("u_xx = 6*x - 3", [INSULATED, "mean(u) = 3"], LINE, "x^3 - 1.5*x^2 + 3.25"),
    "a total flux": case(
        "laplace(u) = 0",
        ["u = T at y = 1", "integral(-2*u_n) = -6 at y = 1", *SIDES],
        SQUARE,
        "3*y",
        estimate={"T": 1},
    ),
    "an inner plane": case(
        "-laplace(u) + integral(u at x = 0.5) = 2.25",
        "u = x*(1 - x) on boundary",
        SQUARE,
        "x*(1 - x)",
    ),
    "an electrode": case(
        "laplace(u) = 0",
        ["u = mean(u) on hole", "integral(u_n) = 2*pi on hole", "u = -log(x^2 + y^2)/2 on box"],
        {"x": [-1, 1], "y": [-1, 1]},
        "-log(x^2 + y^2)/2",
        exclude={"hole": "x^2 + y^2 < 0.16"},
    ),
    "a cylinder": case(
        "laplace(u) = -mean(u) - 1", HELD, {"r": [0, 1]}, "2/7*(1 - r^2)", geometry="cylindrical"
    ),
    "a sphere": case(
        "laplace(u) = -q",
        [HELD, "integral(-u_n) = 4*pi at r = 1"],
        {"r": [0, 1]},
        "(1 - r^2)/2",
        geometry="spherical",
        estimate={"q": 1},
    ),
    "a parameter": case(
        "-u_xx + k*integral(u) = 1",
        HELD,
        LINE | {"k": [0, 50]},
        "6/(12 + k)*x*(1 - x)",
        space=["x"],
    ),
    "logistic growth": case(
        "u_t = 0.1*u_xx + u*(1 - integral(u))",
        [INSULATED, "u = 0.2 + 0.1*cos(pi*x) at t = 0"],
        ROD,
        "exp(t)*(2 + exp(-0.1*pi^2*t)*cos(pi*x))/(8 + 2*exp(t))",
    ),
    "renewal": case(
        "u_t + u_a = -0.5*u",
        ["u = integral(u/(1 - exp(-2))) at a = 0", "u = exp(-a) at t = 0"],
        {"a": [0, 2], "t": [0, 3]},
        "exp(0.5*t - a)",
    ),
    "in place of an end": case(
        "u_t = u_xx",
        ["u = 0 at x = 1", "integral(u) = 2/pi*exp(-pi^2*t/4)", "u = cos(pi*x/2) at t = 0"],
        ROD,
        "cos(pi*x/2)*exp(-pi^2*t/4)",
    ),
    "a thermostat": case(
        "u_t = u_xx + 3*(1 - mean(u at x = 0.5))",
        [INSULATED, "u = cos(pi*x) at t = 0"],
        ROD,
        "1 - exp(-3*t) + cos(pi*x)*exp(-pi^2*t)",
    ),
    "a normalised start": case(
        "u_t = u_xx",
        [INSULATED, "u = (2 + cos(pi*x))/integral(2 + cos(pi*x)) at t = 0"],
        ROD,
        "1 + cos(pi*x)*exp(-pi^2*t)/2",
    ),
    "no march across it": case("u_x = -integral(u)", "u = 1 at x = 0", LINE, "1 - 2*x/3"),
}


@pytest.mark.parametrize("name", CASES)
def test_patches_meet_the_exact_solution(name):
    report = fmpde.solve(fmpde.Problem(**CASES[name]), accuracy=1e-6, steps=8).report
    assert report.trusted
    assert not report.warnings
    assert report.relative_l2 < max(10 * report.estimated_error, 1e-13) < 1e-5
    assert max(report.residuals.values()) < 1e-3


@pytest.mark.parametrize(
    "name",
    [
        "in an equation",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("a norm", "a total flux", "an electrode", "a sphere", "renewal")
        ),
    ],
)
def test_a_network_meets_it_too(name):
    report = fmpde.solve(fmpde.Problem(**CASES[name]), model="pinn", steps=30).report
    assert report.relative_l2 < min(10 * report.estimated_error, 1e-3)


def test_the_jacobian_goes_through_the_integrals():
    problem = fmpde.Problem(
        equations="u_t = u_xx*mean(exp(u - mean(u))) + integral(u*u_n on boundary)",
        conditions=["u = x at t = 0", "u = 0 at x = 0", "integral(u^2) = 1 + t"],
        domain=ROD,
    )
    setup = Setup(Laws(definition_of(problem).system), {}, Settings(), Meter(lambda: False))
    mesh = setup.mesh(setup.first_boxes(setup.features.breakpoints, [0, 1]))
    rows = Discretisation(setup.laws, mesh, setup.settings, setup.constants)
    at, step = 0.01 * np.random.default_rng(0).normal(size=(2, rows.size))
    change = (rows.residual(at + 1e-5 * step) - rows.residual(at - 1e-5 * step)) / 2e-5
    np.testing.assert_allclose(rows.jacobian(at, rows.slopes(at)) @ step, change, 1e-6, 1e-6)


def test_a_mean_that_contradicts_the_rest_is_not_trusted():
    problem = fmpde.Problem(**case("u_xx = -2", [HELD, "mean(u) = 1"], LINE))
    assert not fmpde.solve(problem, steps=6).report.trusted


def test_an_imbalance_that_the_text_hides_is_found_in_the_answer():
    problem = fmpde.Problem(**case("-u_xx = x - 0.9*mean(x)", [INSULATED, "mean(u) = 0"], LINE))
    # On so fine a mesh the defect passes for a small error, and no other check sees it.
    report = fmpde.solve(problem, steps=10).report
    [doubt] = report.doubts
    assert "may not balance" in doubt and not report.trusted


STRESS = {"S": "grad([u, v]) + transpose(grad([u, v]))", "N": "[normal(x), normal(y)]"}
FREE_BODY = ["dot(N, S) = N on boundary", "mean([u, v]) = 0"]


@pytest.mark.parametrize(
    ("keys", "doubt"),
    [
        (case("u_xx + pi^2*u = integral(u) + 1", HELD, LINE), None),
        (case("-u_xx = x - mean(x)", [INSULATED, "u = 0 at x = 0.5"], LINE), None),
        (
            case(
                ["[u_t, v_t] = laplace([u, v]) - grad(p)", "div([u, v]) = 0"],
                ["[u, v] = 0 on boundary", "[u, v] = 0 at t = 0", "mean(p) = 0"],
                SQUARE | {"t": [0, 1]},
                unknowns=["u", "v", "p"],
            ),
            None,
        ),
        (case("laplace(u) + k*u = 0", INSULATED, SQUARE, estimate={"k": {"modes": 3}}), None),
        (case("-u_xx + u*delta(x - 0.5) = 1", INSULATED, LINE), None),
        (case("-u_xx = delta(x - 0.3) - 1", [INSULATED, "mean(u) = 0"], LINE), None),
        (case("i*u_t + u_xx = 0", ["u = x at t = 0", HELD], ROD, complex=["u"]), None),
        (case("-u_xx = delta(x) - delta(2*x - 1)*2", [INSULATED, "mean(u) = 0"], LINE), None),
        (case("-u_xx = delta(x - 0.3)", [INSULATED, "mean(u) = 0"], LINE), "an imbalance of 1."),
        (
            case("laplace(u) = y*delta(x - 0.3) - 0.5", [INSULATED, "mean(u) = 0"], SQUARE),
            None,
        ),
        (
            case(
                "laplace(u) = delta(x - 0.3)*(delta(y - 0.3) - 3*delta(y - 0.6))",
                [INSULATED, "u = 0 at x = 0, y = 0"],
                SQUARE,
            ),
            "an imbalance of 2.",
        ),
        (case("laplace(u) = 1", [INSULATED, "mean(u) = 0"], SQUARE), "cannot balance"),
        (case("laplace(u) = u - mean(u) + x - 0.5", INSULATED, SQUARE), "u floats"),
        (case("laplace(u) = 0", ["integral(u_n) = 1 at y = 1", *SIDES], SQUARE), "Too few"),
        (
            case("div(S) = 0", FREE_BODY, SQUARE, unknowns=["u", "v"], constants=STRESS),
            "a rotation",
        ),
        (
            case(
                "laplace(u) = -1",
                ["u_n = -1 at r = 1", "u = 0 at r = 1"],
                {"r": [0, 1]},
                geometry="cylindrical",
            ),
            "an imbalance of 3.14",
        ),
    ],
)
def test_the_diagnosis_allows_for_them(keys, doubt):
    warnings = fmpde.Problem(**keys).warnings
    assert doubt in warnings[0] if doubt else not warnings


@pytest.mark.parametrize(
    ("equation", "condition", "cause"),
    [
        ("u_xx = maximum(u)", HELD, r"\[outputs\] only"),
        ("u_xx = 1", "minimum(u) = 0", r"\[outputs\] only"),
        ("u_xx = integral(u_n)", HELD, "its place has none"),
        ("u_xx = mean(u on top)", HELD, "unknown place 'top'"),
        ("u_xx = integral(log(x - 2))", HELD, "not finite"),
        ("integral(u) = 1", HELD, "Move it to conditions"),
        ("u_xx = 1", "integral(u) = x", "varies in space"),
    ],
)
def test_what_has_no_meaning_is_refused(equation, condition, cause):
    with pytest.raises(fmpde.InputError, match=cause):
        fmpde.Problem(**case(equation, ["u = 0 at x = 0", condition], LINE))
