"""Solving with a first-order optimiser: the paper's protocol, and SOAP for large models."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from fmpde._physics.ansatz import Ansatz, plain_ansatz
from fmpde._physics.block import Block, Rows, Weights, blocks_of
from fmpde._physics.formulation import Formulation
from fmpde._physics.terms import Measurements, Term, all_terms
from fmpde._problem.system import System
from fmpde._runs.options import Options, paper_optimizer
from fmpde._solving import networks
from fmpde._solving.collocation import point_counts, term_weight
from fmpde._solving.outcome import Outcome
from fmpde._training.first_order import FirstOrder, WarmThenDecay, constant
from fmpde._training.loop import Course
from fmpde._training.pieces import summed_in_pieces
from fmpde._training.soap import soap
from fmpde.models._registry import Blueprint

_BATCH = 1024
_MOST_UNROLLED = 7
"""Derivatives in a pass. Unrolling far more takes minutes and gigabytes to compile."""


def _loss(
    blocks: Sequence[Block], static: Any, weights: Weights, data: list[list[Rows]], batch: Array
) -> Array:
    """The sum of each term's mean squared residual. `batch` picks the equations' points."""

    def squares(block: Block, weights: Weights, rows: list[Rows]) -> Array:
        return (block.residuals(static, weights, rows) ** 2).sum()

    chosen = jax.tree.map(lambda column: column[batch], data[0])
    parts = len(blocks[0].plan.components)
    loss = summed_in_pieces(
        partial(squares, blocks[0]), weights, chosen, parts, wide=parts <= _MOST_UNROLLED
    )
    return loss + sum(
        squares(b, weights, rows) for b, rows in zip(blocks[1:], data[1:], strict=True)
    )


def _tables(
    blocks: Sequence[Block],
    counts: dict[Term, int],
    weights: dict[Term, float],
    seed: int,
    dtype: Any,
) -> list[list[Rows]]:
    def rows(block: Block, i: int, term: Term) -> Rows:
        # Seeded by the place, so that conditions at one place share their points.
        rng = np.random.default_rng([seed, zlib.crc32(repr(term.place).encode())])
        used = _BATCH if term.kind == "equation" else counts[term]
        return block.rows(i, term.draw(counts[term], rng), weights[term] / used**0.5)

    tables = [[rows(block, *term) for term in enumerate(block.terms)] for block in blocks]
    return jax.tree.map(lambda table: table.astype(dtype), tables)


def _batch(pool: int, seed: int, step: int) -> np.ndarray:
    return np.random.default_rng([seed, step]).choice(pool, _BATCH, replace=False).astype(np.int32)


def paper_method(
    system: System, measurements: Measurements, options: Options
) -> tuple[FirstOrder, Ansatz, Blueprint, Weights, Any]:
    """Penalties of weight 1 on fixed points: a pool of 10,000 inside, 400 for a condition."""
    ansatz, terms = plain_ansatz(system), all_terms(system, measurements)
    features = {name: [axis] for axis, name in enumerate(system.domain.names)}
    blueprint, model = Blueprint(None), options.model
    if not options.own_model:
        blueprint = networks.paper_sized(
            options.model or "fm-pinn", ansatz, features, options.fields
        )
        model = blueprint.build(options.seed)
    networks.require_fit(model, ansatz)
    weights, static = networks.split(model, ansatz, np.float32)
    blocks = blocks_of(terms, ansatz)
    counts = {term: 10_000 if term.kind == "equation" else term.size or 400 for term in terms}
    data = jax.device_put(
        _tables(blocks, counts, dict.fromkeys(terms, 1.0), options.seed, np.float32)
    )
    draw = partial(_batch, 10_000, options.seed)
    method = FirstOrder(
        partial(_loss, blocks, static),
        lambda step: data,
        draw,
        options.optimizer or paper_optimizer(),
    )
    return method, ansatz, blueprint, weights, static


def paper(system: System, measurements: Measurements, options: Options, course: Course) -> Outcome:
    method, ansatz, blueprint, weights, static = paper_method(system, measurements, options)
    state, status = course.train(method, method.start(weights))
    choices = {
        "model": blueprint.name or "own",
        "optimizer": "own" if options.optimizer else "AdamW",
        "precision": "float32",
    }
    if len(blueprint.arguments.get("fields", ())) == 1:
        choices["interaction"] = "none: one field has no pairs, so its embedding passes through"
    return Outcome(status, ansatz, blueprint, static, state.best, choices, state.weights)


def scaled(
    system: System, form: Formulation, options: Options, course: Course, tolerance: float
) -> Outcome:
    """The scaled problem under SOAP or the user's optimiser, on batches from a large pool."""
    blueprint, model, pool = Blueprint(None), options.model, 2**16
    if not options.own_model:
        blueprint = networks.paper_sized(
            options.model or "fm-pinn", form.ansatz, form.fields, options.fields
        )
        blueprint = networks.resized(blueprint, 5000)
        model = networks.lively(blueprint.build(options.seed))
    weights, static = networks.split(model, form.ansatz, np.float64)
    blocks = blocks_of(form.terms, form.ansatz)
    counts = point_counts(system, blocks, 4 * _BATCH)
    factors = {term: term_weight(term, data_weight=1.0) for term in form.terms}
    loss = partial(_loss, blocks, static)
    unseen = _tables(
        blocks, counts | {form.terms[0]: _BATCH}, factors, options.seed + 1, np.float64
    )
    data = jax.device_put(
        _tables(blocks, counts | {form.terms[0]: pool}, factors, options.seed, np.float64)
    )
    score = jax.jit(loss)
    method = FirstOrder(
        loss,
        lambda step: data,
        partial(_batch, pool, options.seed),
        options.optimizer or soap(3e-3, b1=0.98, period=10),
        schedule=constant if options.optimizer else WarmThenDecay(),
        judge=lambda weights: float(score(weights, unseen, np.arange(_BATCH))),
        retry=True,
        target=tolerance**2,
    )
    state, status = course.train(method, method.start(weights))
    choices = {
        "model": blueprint.name or "own",
        "optimizer": "own" if options.optimizer else "SOAP",
        "precision": "float64",
    }
    return Outcome(status, form.ansatz, blueprint, static, method.review(state).best, choices)
