"""Standard errors of estimated constants."""

import numpy as np

from fmpde._physics.ansatz import Ansatz
from fmpde._solving.collocation import Collocation, Notes
from fmpde._training.linearisation import OnHost

_INSEPARABLE = 0.9995


def uncertainty(
    problem: Collocation, weights: np.ndarray, notes: Notes, ansatz: Ansatz
) -> tuple[dict[str, float | None], list[str]]:
    """Carry the data's noise through the linearised fit, and warn of what the data cannot fix.

    The noise of each measured quantity is taken from its misfit. The network is free to follow
    the constants, so only the part of their effect that it cannot imitate counts.
    """
    names = list(ansatz.estimates)
    sample = problem.draw(weights, 0, 1.0, notes)[0]._replace(frozen=False)
    blocks = [np.asarray(block) for block in problem.jacobian(weights, sample)]
    residuals = problem.residuals(weights, sample)
    network = OnHost([np.ascontiguousarray(block[:, : -len(names)]) for block in blocks])
    solve = next(filter(None, map(network.solver, 10.0 ** np.arange(-13, 3))))
    columns = np.concatenate([block[:, -len(names) :] for block in blocks]).T
    effects = np.array([column - network.times(solve(column)) for column in columns])
    variances, end = np.zeros_like(residuals), len(residuals)
    for term in reversed([term for term in problem.blocks[-1].terms if term.kind == "data"]):
        rows = slice(end - problem.counts[term], end)
        variances[rows] = (
            residuals[rows] @ residuals[rows] / max(problem.counts[term] - len(names), 1)
        )
        end = rows.start
    lengths = np.maximum(np.linalg.norm(effects, axis=1), 1e-300)
    unit = effects / lengths[:, None]
    inverse = np.linalg.inv(unit @ unit.T + 1e-14 * np.eye(len(names)))
    knobs = weights[-len(names) :]
    above, below = (np.array(list(ansatz.estimated(knobs + h).values())) for h in (1e-6, -1e-6))
    spread = np.sqrt(np.square(inverse @ unit) @ variances) / lengths * np.abs(above - below) / 2e-6
    errors: dict[str, float | None] = dict(zip(names, spread.tolist(), strict=True))
    # A constant is confounded if the others can imitate nearly all of its effect.
    confounded = [
        name for name, d in zip(names, np.diag(inverse), strict=True) if 1 / d < 1 - _INSEPARABLE**2
    ]
    unseen = [
        name
        for name, effect, size in zip(names, effects, lengths, strict=True)
        if np.linalg.norm(effect[end:]) < 0.05 * size
    ]
    warnings = []
    if len(confounded) > 1:
        warnings.append(
            f"The data cannot tell {' and '.join(confounded)} apart: it fixes only a combination "
            "of them. Give one a value under [constants], or measure something else."
        )
    for name, value in ansatz.estimated(knobs).items():
        if name not in confounded and (spread[names.index(name)] > abs(value) or name in unseen):
            warnings.append(f"The data says little about {name}: do not rely on its estimate.")
    return errors, warnings
