"""The two ways to train an operator."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from fmpde._data.dataset import Dataset
from fmpde._data.layout import Layout
from fmpde._errors import InputError
from fmpde._learning.blueprints import appended_parameters, blueprint, frame_axes
from fmpde._learning.objective import Batch, Encoded, apply, squared_error
from fmpde._learning.scaling import Encoding
from fmpde._runs.options import Options, paper_optimizer
from fmpde._runs.trained import cast
from fmpde._training.first_order import FirstOrder, constant, warm_then_decay
from fmpde._training.soap import soap
from fmpde.models._registry import Blueprint


@dataclass(frozen=True)
class Setup:
    """What a recipe chose. `static` is the model without its weights."""

    layout: Layout
    encoding: Encoding
    blueprint: Blueprint
    weights: Any
    static: Any
    method: FirstOrder
    choices: dict[str, Any]


def _model(
    name: str, layout: Layout, encoding: Encoding, options: Options
) -> tuple[Blueprint, Any, Any]:
    plan = (
        Blueprint(None) if options.own_model else blueprint(name, layout, encoding, options.fields)
    )
    model = options.model if options.own_model else plan.build(options.seed)
    return plan, *eqx.partition(cast(model, np.float32), eqx.is_inexact_array)


def _require_fit(weights: Any, static: Any, data: Encoded) -> None:
    """Refuse a user's model that cannot take this data."""
    (_, sensors), (_, parameters) = data.sensors.shape, data.parameters.shape
    call = (
        f"The model is called with sensors of shape ({sensors},), queries of shape (points, "
        f"{data.queries.shape[1]}){f' and parameters of shape ({parameters},)' if parameters else ''}"
        f", and must return shape (points, {data.targets.shape[2]})."
    )
    arguments = data.sensors[:1], data.queries[None, [0] * 5], data.parameters[:1]
    try:
        shape = eqx.filter_eval_shape(apply, eqx.combine(weights, static), *arguments).shape
    except (TypeError, ValueError) as error:
        raise InputError(f"{call} It raised: {error}") from error
    if shape[2] != data.targets.shape[2]:
        raise InputError(f"{call} It returned {shape[2]} values for each point.")


def _encoding(training: Dataset, name: str, options: Options) -> Encoding:
    layout, auto = training._layout, options.recipe == "auto"
    apart = options.own_model or name == "query-frame" or (auto and not options.fields)
    appended = [] if apart else appended_parameters(layout, options.fields or [])
    return Encoding.fit(training, auto, appended)


def paper(training: Dataset, validation: Dataset, options: Options) -> Setup:
    """Raw data, AdamW, 32 functions × 128 points a step; keeps the lowest batch loss."""
    name = options.model or "fm-operator"
    encoding = _encoding(training, name, options)
    plan, weights, static = _model(name, training._layout, encoding, options)
    data = Encoded.of(training, encoding)
    _require_fit(weights, static, data)
    draw = partial(Batch.draw, data, 32, 128, options.seed)
    optimizer = options.optimizer or paper_optimizer()
    method = FirstOrder(partial(squared_error, static), data, draw, optimizer)
    choices = {"model": plan.name or "own", "optimizer": "own" if options.optimizer else "AdamW"}
    return Setup(training._layout, encoding, plan, weights, static, method, choices)


def auto(training: Dataset, validation: Dataset, options: Options) -> Setup:
    """Standardised data, SOAP, the query frame on a grid; keeps the best validation error."""
    layout = training._layout
    default = (
        "fm-operator" if options.fields else "query-frame" if frame_axes(layout) else "deeponet"
    )
    name = options.model or default
    encoding = _encoding(training, name, options)
    plan, weights, static = _model(name, layout, encoding, options)
    data = Encoded.of(training, encoding)
    _require_fit(weights, static, data)
    loss = partial(squared_error, static)
    held_out = jax.device_put(Encoded.of(validation if len(validation) else training, encoding))
    samples, sites = held_out.targets.shape[:2]
    review = Batch.draw(held_out, min(samples, 128), min(sites, 256), options.seed, 0)
    score = jax.jit(loss)
    method = FirstOrder(
        loss,
        data,
        partial(Batch.draw, data, 32, 64, options.seed),
        options.optimizer or soap(5e-3, weight_decay=0.01),
        schedule=constant if options.optimizer else warm_then_decay,
        judge=lambda weights: float(score(weights, held_out, review)),
        retry=True,
    )
    choices = {
        "model": plan.name or "own",
        "optimizer": "own" if options.optimizer else "SOAP",
        "periodic": ", ".join(layout.periodic) or "none",
    }
    return Setup(layout, encoding, plan, weights, static, method, choices)
