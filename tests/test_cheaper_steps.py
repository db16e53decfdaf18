"""A model may be rearranged, but keeps its values, its loss and every entry of its gradient."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from fmpde import models
from fmpde._learning.objective import Batch, Encoded, apply, squared_error
from fmpde._learning.point_surrogate import _compiled
from fmpde.models._folded_pinn import folded
from fmpde.models._jet import Jet, Plan
from fmpde.models._pinn import columns

KEY = jax.random.key(0)
SMALL = {"width": 6, "depth": 2, "key": KEY}


@pytest.fixture(autouse=True)
def _in_double_precision():
    with jax.enable_x64(True):
        yield


def _assert_same(rearranged, plain, model):
    weights, static = eqx.partition(model, eqx.is_inexact_array)
    ours, theirs = (
        ravel_pytree(jax.jit(jax.value_and_grad(lambda w, f=f: f(static, w)))(weights))[0]
        for f in (rearranged, plain)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


OPERATORS = pytest.mark.parametrize(
    ("kind", "arguments", "sites"),
    [
        (models.DeepONet, {"statistics": True, "parameters": 1, "basis": 5}, 3000),
        (models.DeepONet, {"basis": 5}, 40),
        (models.ShiftDeepONet, {"parameters": 2, "basis": 16}, 3000),
        (models.FMOperator, {"rank": 5}, 3000),
        (models.FMOperator, {"rank": 5, "split": True, "parameters": 2}, 3000),
        (models.FMOperator, {"rank": 5, "fields": [["s", "y1"], ["y0", "y2", "q"]]}, 3000),
        (models.FMOperator, {"rank": 5, "fields": [["y0", "y1"]]}, 3000),
        (models.FMOperator, {"rank": 5, "interaction": "xdeepfm", "parameters": 1}, 3000),
        (models.FMDeepONet, {"rank": 5, "interaction": "xdeepfm", "parameters": 1}, 3000),
    ],
)


@OPERATORS
def test_an_operators_step_has_the_models_own_loss(kind, arguments, sites):
    rng, model = np.random.default_rng(0), kind(7, 3, 2, **arguments, **SMALL)
    shapes = (20, 7), (20, arguments.get("parameters", 0)), (1, sites, 3), (20, sites, 2)
    data = Encoded(*(jnp.asarray(rng.normal(size=shape)) for shape in shapes))
    samples, points = batch = Batch(rng.permutation(20)[:16], rng.integers(sites, size=(16, 64)))

    def plain(static, weights):
        given = data.sensors[samples], data.queries[0, points], data.parameters[samples]
        predicted = apply(eqx.combine(weights, static), *given)
        return ((predicted - data.targets[samples[:, None], points]) ** 2).mean()

    _assert_same(lambda static, weights: squared_error(static, weights, data, batch), plain, model)


@OPERATORS
def test_a_prediction_has_the_models_own_values(kind, arguments, sites):
    rng, model = np.random.default_rng(0), kind(7, 3, 2, **arguments, **SMALL)
    shapes = (2, 7), (2, sites, 3), (2, arguments.get("parameters", 0))
    given = [rng.normal(size=shape) for shape in shapes]
    expected = eqx.filter_jit(apply)(model, *given)
    np.testing.assert_allclose(_compiled(model, *given), expected, rtol=1e-9, atol=1e-12)


def _coordinates(plan):
    """The jet of three coordinates at some points."""
    firsts = [dict(sum_) for sum_ in plan.components[1:]]
    slopes = [np.array([sum_.get((axis,), 0.0) for axis in range(3)]) for sum_ in firsts]
    points = jnp.asarray(np.random.default_rng(0).normal(size=(9, 3)))
    return Jet(plan, (points, *(slope if slope.any() else None for slope in slopes)))


@pytest.mark.parametrize(
    ("kind", "arguments", "wanted"),
    [
        (models.PINN, {"activation": "tanh"}, [((0, 0, 1), 1.0), ((2, 2, 2, 2), -0.5)]),
        (models.FMPINN, {"linear": True}, [((0,), 0.7), ((1, 1), -1.0), ((2, 2), -2.0)]),
        (models.FMPINN, {"fields": [[0, 2], [1]], "activation": "sin"}, [((0, 1), 1.0)]),
        (models.FMPINN, {"interaction": "xdeepfm", "rank": 3}, [((0, 1, 2), 1.0)]),
        (models.FMPINN, {}, []),
    ],
)
def test_a_folded_network_has_the_same_derivatives(kind, arguments, wanted):
    model = kind(3, 2, **arguments, **SMALL)
    x = _coordinates(Plan.covering([tuple(wanted)] if wanted else []))
    assert type(folded(model, 3)) is not kind

    def loss(network):
        return sum(jnp.sin(part + k).sum() for k, part in enumerate(network(x).parts))

    _assert_same(
        lambda static, weights: loss(folded(eqx.combine(weights, static), 3)),
        lambda static, weights: loss(eqx.combine(weights, static)),
        model,
    )


def test_a_field_carries_no_derivative_along_another_coordinate():
    plan = Plan.covering([(((0, 0), 1.0), ((1, 1), 1.0))])
    parts = columns(_coordinates(plan), [1]).parts
    carried = [sum_ for sum_, part in zip(plan.components, parts, strict=True) if part is not None]
    assert carried == [(((), 1.0),), (((1,), 1.0),)]
