"""How a network's outputs become the unknowns."""

import math
from dataclasses import dataclass
from typing import Any

import sympy
from sympy import Expr, Symbol

from fmpde._problem.numeric import evaluate_all, from_tree, to_tree
from fmpde._problem.system import Estimate, System


def knob(position: int) -> Symbol:
    """The trained number behind an estimated constant."""
    return Symbol(f"knob:{position}")


@dataclass(frozen=True)
class Ansatz:
    """uᵢ(x) = liftᵢ(x) + maskᵢ(x)·networkᵢ(features(x)).

    Scaling, exact periodicity and built-in conditions all take this one form.
    """

    coordinates: tuple[Symbol, ...]
    features: tuple[Expr, ...]
    lifts: dict[str, Expr]
    masks: dict[str, Expr]
    estimates: dict[str, Expr]
    """Each estimated constant in terms of its knob, which starts at zero and has no bounds."""

    def estimated(self, knobs: Any) -> dict[str, float]:
        values = {knob(i): float(value) for i, value in enumerate(knobs)}
        return dict(zip(self.estimates, evaluate_all(self.estimates.values(), values), strict=True))

    def to_dict(self) -> dict[str, Any]:
        named = {"lifts": self.lifts, "masks": self.masks, "estimates": self.estimates}
        trees = {
            key: {name: to_tree(e) for name, e in table.items()} for key, table in named.items()
        }
        return {"features": list(map(to_tree, self.features))} | trees

    @classmethod
    def from_dict(cls, stored: dict[str, Any], coordinates: tuple[Symbol, ...]) -> "Ansatz":
        tables = (
            {n: from_tree(t) for n, t in stored[key].items()}
            for key in ("lifts", "masks", "estimates")
        )
        return cls(coordinates, tuple(map(from_tree, stored["features"])), *tables)


def bounded_estimates(system: System) -> dict[str, Expr]:
    return {name: _bounded(e, knob(i)) for i, (name, e) in enumerate(system.estimates.items())}


def _bounded(estimate: Estimate, z: Symbol) -> Expr:
    guess, low, high = estimate.guess, estimate.min, estimate.max
    if math.isfinite(low) and math.isfinite(high):
        return low + (high - low) / (1 + (high - guess) / (guess - low) * sympy.exp(-z))
    if math.isfinite(low) or math.isfinite(high):
        bound = low if math.isfinite(low) else high
        return bound + (guess - bound) * sympy.exp(z)
    return guess + (abs(guess) or 1) * z


def plain_ansatz(system: System) -> Ansatz:
    """The paper's: the network sees the coordinates, time as t/T, and gives the unknowns."""
    domain = system.domain
    features = list(domain.symbols)
    if domain.time is not None:
        features[domain.time] /= float(abs(domain.bounds[domain.time]).max())
    lifts, masks = (dict.fromkeys(system.outputs, value) for value in (sympy.S.Zero, sympy.S.One))
    return Ansatz(domain.symbols, tuple(features), lifts, masks, bounded_estimates(system))
