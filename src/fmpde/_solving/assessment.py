"""Judge a solution: by its residuals on fresh points, and against a reference if there is one."""

from collections.abc import Sequence

import numpy as np

from fmpde._physics.scales import rms
from fmpde._physics.terms import Term
from fmpde._problem.domain import Place
from fmpde._problem.numeric import evaluate
from fmpde._problem.symbols import slot
from fmpde._runs.report import Report, relative_l2, score
from fmpde._solving.known import Reference
from fmpde._solving.solution import Solution

TRUSTED_RESIDUAL = 1e-3
_POOR_FIT = 0.2


def inspect(
    solution: Solution, terms: Sequence[Term], sizes: dict[str, float], tolerance: float | None
) -> None:
    """Fill in the report's residuals and say what is wrong, with no knowledge of the answer."""
    report, rng = solution.report, np.random.default_rng([1, 2, 3])
    for term in terms:
        count = term.size or (8192 if term.kind == "equation" else 1024)
        values = solution._values(term.residuals, term.draw(count, rng)).astype(float)
        if term.kind == "periodic":
            values = values[:, :count] - values[:, count:]
        with np.errstate(over="ignore"):
            report.residuals |= dict(
                zip(term.labels, np.sqrt(np.square(values).mean(axis=1)).tolist(), strict=True)
            )
    measured = {label for term in terms if term.kind == "data" for label in term.labels}
    physical = {
        label: np.nan_to_num(r, nan=np.inf)
        for label, r in report.residuals.items()
        if label not in measured
    }
    worst = max(physical, key=physical.__getitem__)
    if physical[worst] > max(TRUSTED_RESIDUAL, tolerance or 0) or (
        tolerance and report.status != "converged"
    ):
        report.warnings.append(
            f"The solution has not converged: the scaled residual of '{worst}' is "
            f"{physical[worst]:.1e}. See where it is large in the residual map, and give more "
            "time or check the problem there."
        )
    report.warnings += [
        f"The equations do not explain the data: the scaled misfit of '{label}' is "
        f"{report.residuals[label]:.2f}. Check the units, the model and the guesses."
        for label in measured
        if report.residuals[label] > _POOR_FIT
    ]
    unknowns = solution.problem.unknowns
    values = solution._values(
        [slot(u) for u in unknowns], solution.problem._system.domain.draw(Place(), 2048, rng)
    )
    if all(rms(row) < 1e-3 * sizes[u] for u, row in zip(unknowns, values, strict=True)):
        report.warnings.append(
            "Only the zero solution was found. If you want another, as for an eigenvalue, add a "
            "condition that rules zero out, such as a value at one point."
        )


def compare(
    report: Report, solution: Solution, reference: Reference, last: Solution | None
) -> None:
    """Fill in the report's errors."""
    known = {name: ~np.isnan(values) for name, values in reference.values.items()}
    expected = {name: values[known[name]] for name, values in reference.values.items()}
    expressions = [solution.problem._system.expression(name) for name in expected]

    def predicted(by: Solution) -> dict[str, np.ndarray]:
        rows = by._values(expressions, reference.points)
        return {name: row[known[name]] for name, row in zip(expected, rows, strict=True)}

    score(report, predicted(solution), expected)
    if last:
        report.last_step_relative_l2 = relative_l2(
            list(predicted(last).values()), list(expected.values())
        )
    elif set(expected) <= set(lifts := solution._field.ansatz.lifts):
        alone = [evaluate(lifts[name], reference.points)[known[name]] for name in expected]
        report.baseline_relative_l2 = relative_l2(alone, list(expected.values()))
