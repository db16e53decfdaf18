"""`fmpde check`: a problem or a dataset as it was understood, in words and in a picture."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fmpde._cli.summary import warn
from fmpde._data.dataset import Dataset, partition, select
from fmpde._figures.domains import domain_figure
from fmpde._figures.fields import Comparison, comparison_figure
from fmpde._files import writing
from fmpde._learning.periodicity import periodic_axes
from fmpde._problem.description import describe
from fmpde._problem.domain import Place, count_of
from fmpde._problem.problem import Problem
from fmpde._solving.known import measurements_of, reference_of
from fmpde._solving.pictures import slices


def check(subject: Problem | Dataset, picture: Path) -> None:
    if picture.suffix.lower() not in (".png", ".pdf", ".svg"):
        picture = picture / "check.png"
    figure = _problem(subject) if isinstance(subject, Problem) else _data(subject)
    with writing(picture) as temporary:
        figure.savefig(temporary)
    print(f"Wrote {picture}")


def _problem(problem: Problem) -> Figure:
    system, rng = problem._system, np.random.default_rng(0)
    measurements, reference = measurements_of(problem), reference_of(problem, problem._reference)
    print(*describe(system), sep="\n")
    for name, points in measurements.items():
        print(f"Data: {count_of(points)} values of {name}")
    if reference:
        print(f"Scored against: {', '.join(reference.values)}")
    for warning in problem.warnings:
        warn(warning)
    domain = system.domain
    marks = {
        " ".join(c.source.text.split()): domain.draw(c.place, 240, rng) for c in system.conditions
    }
    for axis in system.periodic:
        seam = Place((domain.face(axis, 0), domain.face(axis, 1)))
        marks[f"periodic in {domain.names[axis]}"] = domain.draw(seam, 240, rng)
    marks |= {f"data: {name}": points for name, points in measurements.items()}
    cut = next(slices(domain, 256))
    named = {
        label: {symbol.name: values for symbol, values in points.items()}
        for label, points in marks.items()
    }
    return domain_figure(cut.coordinates, cut.inside, named, cut.note.removeprefix(", "))


def _data(data: Dataset) -> Figure:
    print(*_data_lines(data), sep="\n")
    layout, few, rows = data._layout, select(data, slice(3)), []
    groups = (
        (layout.inputs[0], layout.sensors, few._inputs),
        (layout.targets[0], layout.queries, few._targets),
    )
    for variable, sites, values in groups:
        coordinates = {name: np.array(line) for name, line in sites.coordinates.items()}
        rows += [
            Comparison.of_samples(
                f"{variable.name}, sample {i}", coordinates, sample[:, 0].reshape(sites.shape)
            )
            for i, sample in enumerate(values[:])
        ]
    return comparison_figure(rows)


def _data_lines(data: Dataset) -> Iterator[str]:
    layout, parts = data._layout, partition(data, None)
    training, validation, test = map(len, parts)
    yield f"{len(data)} samples: {training} to train, {validation} to validate, {test} to test"
    for role, variables, (lows, highs) in (
        ("Input", layout.inputs, data._inputs.extremes()),
        ("Target", layout.targets, data._targets.extremes()),
    ):
        for variable, end in zip(
            variables, np.cumsum([v.channels for v in variables]), strict=True
        ):
            own = slice(end - variable.channels, end)
            span = f"from {lows[own].min():.4g} to {highs[own].max():.4g}"
            yield f"{role} {variable.name} {tuple(variable.shape)}: {span}"
    for name, values in zip(layout.parameters, data._parameters.T, strict=True):
        yield f"Parameter {name}: from {values.min():.4g} to {values.max():.4g}"
    seamless = periodic_axes(parts[0])
    for name, line in layout.queries.coordinates.items():
        notes = ["assumed, since the file gives none"] * (name in layout.assumed)
        notes += (
            ["periodic"] if name in layout.periodic else ["looks periodic"] * (name in seamless)
        )
        yield (
            f"Coordinate {name}: {len(line)} values from {min(line):.4g} to {max(line):.4g}"
            + "".join(f"; {note}" for note in notes)
        )
