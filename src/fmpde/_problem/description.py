"""A problem in words, with every constant and operator written out."""

from collections.abc import Iterator

import sympy
from sympy import Expr, Symbol

from fmpde._problem.domain import Domain, Patch
from fmpde._problem.symbols import extent, normal, slots
from fmpde._problem.system import System

_LONGEST = 300


def describe(system: System) -> Iterator[str]:
    domain = system.domain
    yield f"Unknowns: {', '.join(system.names.unknowns)}"
    yield "Coordinates:"
    for axis, (name, (low, high)) in enumerate(zip(domain.names, domain.bounds, strict=True)):
        role = "space" if axis in domain.space else "time" if axis == domain.time else "parameter"
        role += ", periodic" * (axis in system.periodic)
        yield f"  {name} from {low:g} to {high:g} ({role})"
    if domain.regions:
        yield f"Excluded: {', '.join(domain.regions)} ({1 - domain.share(Patch()):.0%} of the box)"
    yield "Equations:"
    for statement in system.equations + system.flux_equations:
        yield from (f"  {_written(residual, domain)} = 0" for residual in statement.residuals)
    yield "Conditions:" + " none" * (not system.conditions)
    for condition in system.conditions:
        yield from (f"  {_written(residual, domain)} = 0" for residual in condition.residuals)
        places = "; ".join(_place(patch, domain) for patch in condition.place.patches)
        yield f"      {places}" + " (in part)" * (condition.place.narrowing != 1)
    for name, estimate in system.estimates.items():
        bounds = f"between {estimate.min:g} and {estimate.max:g}"
        yield f"Estimate: {name} from the guess {estimate.guess:g}, {bounds}"


def _place(patch: Patch, domain: Domain) -> str:
    fixed = (f"{domain.names[axis]} = {_written(value, domain)}" for axis, value in patch.fixed)
    return f"on the edge of {patch.region}" if patch.region else f"at {', '.join(fixed)}"


def _written(expression: Expr, domain: Domain) -> str:
    names = {normal(axis): Symbol(f"normal({domain.names[axis]})") for axis in domain.space}
    for symbol, (unknown, index) in slots(expression).items():
        names[symbol] = Symbol(
            unknown.replace(" ", "")
            + "_" * bool(index)
            + "".join(domain.names[axis] for axis in index)
        )
    terms = sympy.Add.make_args(expression)
    if extent(expression)[0] > _LONGEST:  # a long source says less than the terms around it
        expression = sympy.Add(
            *filter(slots, terms), *[Symbol("(given terms)")] * (not all(map(slots, terms)))
        )
    fractions = {
        n: sympy.Float(n, 6)
        for n in expression.atoms(sympy.Rational)
        if n.q > 9 or abs(n.p) > 10**6
    }
    text = sympy.sstr(expression.xreplace(names | fractions), full_prec=False).replace("**", "^")
    return text[:_LONGEST] + "…" * (len(text) > _LONGEST)
