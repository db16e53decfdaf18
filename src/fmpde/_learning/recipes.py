"""The two ways to train an operator."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from fmpde._data.dataset import Dataset
from fmpde._errors import InputError
from fmpde._learning.blueprints import Candidate, appended_parameters, blueprint, candidates
from fmpde._learning.objective import Batch, Pools, apply, held, squared_error
from fmpde._learning.scaling import Encoding
from fmpde._learning.trials import run_trials, winner
from fmpde._memory import require_memory
from fmpde._runs.options import Options, paper_optimizer
from fmpde._runs.trained import cast
from fmpde._training.first_order import FirstOrder, WarmThenDecay
from fmpde._training.loop import Course
from fmpde._training.soap import soap
from fmpde.models._registry import Blueprint

_BATCH = 2048
_BATCHES_ON_GPU = 8
_POINTS = 64
"""Query points of each function in a batch."""
_RATE = 1e-2
_DECAY = 0.01


@dataclass(frozen=True)
class Outcome:
    status: str
    encoding: Encoding
    blueprint: Blueprint
    model: Any
    choices: dict[str, Any]


def _model(
    candidate: Candidate, training: Dataset, encoding: Encoding, pools: Pools, options: Options
) -> tuple[Blueprint, Any, Any]:
    """The blueprint, the weights, and the model without them."""
    sensors = training._inputs.size // len(training)
    # A dense first layer has 128 weights for each sensor, and training keeps about 8 copies.
    copies = _BATCH // _POINTS if candidate.model == "query-frame" else 128
    require_memory(32 * copies * sensors, f"Training on {sensors:,} sensors", "Add --stride.")
    plan = (
        Blueprint(None) if options.own_model else blueprint(candidate, training._layout, encoding)
    )
    model = cast(options.model if options.own_model else plan.build(options.seed), np.float32)
    if options.own_model:
        _require_fit(model, pools)
    return plan, *eqx.partition(model, eqx.is_inexact_array)


def _require_fit(model: Any, pools: Pools) -> None:
    """Refuse a user's model that cannot take this data."""
    sensors, parameters, queries, targets = (array.shape[-1] for array in pools(0))
    call = (
        f"The model is called with sensors of shape ({sensors},), "
        + f"queries of shape (points, {queries})"
        + f" and parameters of shape ({parameters},)" * bool(parameters)
        + f", and must return shape (points, {targets})."
    )
    arguments = (
        np.zeros(shape, np.float32) for shape in ((1, sensors), (1, 5, queries), (1, parameters))
    )
    try:
        shape = eqx.filter_eval_shape(apply, model, *arguments).shape
    except (TypeError, ValueError) as error:
        raise InputError(f"{call} It raised: {error}") from error
    if shape[2] != targets:
        raise InputError(f"{call} It returned {shape[2]} values for each point.")


def _encoding(training: Dataset, options: Options) -> Encoding:
    auto = options.recipe == "auto"
    apart = options.own_model or options.model == "query-frame" or (auto and not options.fields)
    return Encoding.fit(
        held(training),
        auto,
        [] if apart else appended_parameters(training._layout, options.fields or []),
    )


def paper_method(
    training: Dataset, options: Options
) -> tuple[FirstOrder, Encoding, Blueprint, Any, Any]:
    """Raw data, AdamW, 32 functions × 128 points a step; keeps the lowest batch loss."""
    encoding = _encoding(training, options)
    pools, candidate = (
        Pools(training, encoding),
        Candidate(options.model or "fm-operator", options.fields),
    )
    plan, weights, static = _model(candidate, training, encoding, pools, options)
    draw = partial(Batch.draw, pools, 32, 128, options.seed)
    method = FirstOrder(
        partial(squared_error, static), pools, draw, options.optimizer or paper_optimizer()
    )
    return method, encoding, plan, weights, static


def paper(training: Dataset, validation: Dataset, options: Options, course: Course) -> Outcome:
    method, encoding, plan, weights, static = paper_method(training, options)
    state, status = course.train(method, method.start(weights))
    choices = {"model": plan.name or "own", "optimizer": "own" if options.optimizer else "AdamW"}
    return Outcome(status, encoding, plan, eqx.combine(state.best, static), choices)


def auto(training: Dataset, validation: Dataset, options: Options, course: Course) -> Outcome:
    """Standardised data and SOAP. Validation samples choose the model, and then its weights."""
    encoding = _encoding(training, options)
    pools = Pools(training, encoding)
    held_out = Pools(held(validation if len(validation) else training, values=2**24), encoding)
    points = min(pools.sites, _POINTS)
    scale = 1 if jax.default_backend() == "cpu" else _BATCHES_ON_GPU
    draw = partial(Batch.draw, pools, scale * min(_BATCH // points, 256), points, options.seed)
    reviewed = min(held_out.samples, 128 if held_out.sites > 1 else 2048)
    review = Batch.draw(held_out, reviewed, min(held_out.sites, 16384 // reviewed), options.seed, 0)

    @cache
    def prepared(index: int) -> tuple[Blueprint, Any, Any, FirstOrder]:
        plan, weights, static = _model(field[index], training, encoding, pools, options)
        loss = partial(squared_error, static)
        score = partial(jax.jit(loss), data=held_out(0), batch=review)
        optimizer = options.optimizer or soap(_RATE, weight_decay=_DECAY)
        method = FirstOrder(loss, pools, draw, optimizer, judge=score, retry=True)
        return plan, static, weights, method

    field = candidates(training._layout, options)
    scores = run_trials(course, len(field), lambda i: prepared(i)[2:], not options.optimizer)
    chosen = winner(field, scores)
    plan, static, weights, method = prepared(chosen)
    if not options.optimizer:
        method.schedule = WarmThenDecay(course.stage.get("start", 0), course.stage.get("share", 0))
    state, status = course.train(method, method.start(weights))
    choices = {
        "model": "own" if options.own_model else str(field[chosen]),
        "optimizer": "own" if options.optimizer else "SOAP",
        "periodic": ", ".join(training._layout.periodic) or "none",
    }
    if scores:
        choices["validation error in trials"] = "; ".join(
            f"{c} {s['validation'] ** 0.5:.2g}" for c, s in zip(field, scores, strict=False)
        )
        if scores[chosen]["validation"] > min(s["validation"] for s in scores):
            choices["passed over"] = "the frame that is not local, which began to memorise"
    return Outcome(status, encoding, plan, eqx.combine(method.review(state).best, static), choices)
