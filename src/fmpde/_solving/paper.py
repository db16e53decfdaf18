"""The paper's protocol: penalties of weight 1 on fixed points, under AdamW in float32."""

import platform
from dataclasses import dataclass
from functools import partial

import equinox as eqx
import jax
import numpy as np
from jax import Array

from fmpde._physics.ansatz import plain_ansatz
from fmpde._physics.block import Weights, blocks_of
from fmpde._physics.terms import all_terms
from fmpde._runs.options import paper_optimizer
from fmpde._solving import networks
from fmpde._solving.batches import Tables, batch_loss, draw_batch, draw_tables
from fmpde._solving.networks import Network
from fmpde._solving.recipe import Outcome, Task
from fmpde._training.first_order import FirstOrder, FirstOrderSettings
from fmpde._training.loop import train
from fmpde._training.progress import Progress
from fmpde._training.recipe_state import RecipeState
from fmpde.models._folded_pinn import folded

_NO_ESTIMATE = "the paper's recipe makes none"
COMPILER_OPTIONS = (
    {"xla_cpu_experimental_ynn_fusion_type": ""} if platform.machine() == "x86_64" else {}
)
"""Without YNNPACK's kernels a step is about a tenth faster on two cores. Only x86 was measured.

JAX 0.10 and 0.11 have this option. Check it before allowing a later version.
"""


class PaperState(RecipeState):
    recipe = "paper"


@dataclass(frozen=True)
class Paper:
    pool: int = 10_000
    """The points inside the domain."""
    batch: int = 1024
    """How many of them a step takes."""
    condition_points: int = 400

    def suits(self, task: Task) -> bool:
        return task.options.recipe == "paper"

    def run(self, task: Task, progress: Progress) -> Outcome:
        with jax.enable_x64(False):
            method, network = self.prepare(task)
            state, status = train(progress, method, method.start(network.weights), PaperState())
        choices = {
            "model": network.name,
            "optimizer": "own" if task.options.optimizer else "AdamW",
            "precision": "float32",
        }
        if len(network.blueprint.arguments.get("fields", ())) == 1:
            choices["interaction"] = "none: one field has no pairs, so its embedding passes through"
        best, last = network.field(state.best_weights), network.field(state.weights)
        return Outcome(status, best, choices, last=last, no_estimate=_NO_ESTIMATE)

    def prepare(self, task: Task) -> tuple[FirstOrder, Network]:
        options, ansatz = task.options, plain_ansatz(task.system)
        network = networks.as_in_paper(ansatz, options)
        terms = all_terms(task.system, task.measurements)
        blocks = blocks_of(terms, ansatz)
        counts = {term: term.size or self.condition_points for term in terms}
        counts[terms.equations] = self.pool
        weights = dict.fromkeys(terms, 1.0)
        tables = jax.device_put(
            draw_tables(
                blocks, counts, weights, batch=self.batch, seed=options.seed, dtype=np.float32
            )
        )

        def loss(weights: Weights, tables: Tables, batch: Array) -> Array:
            model = folded(eqx.combine(weights.network, network.static), len(ansatz.features))
            arrays, static = eqx.partition(model, eqx.is_inexact_array)
            return batch_loss(blocks, static, weights._replace(network=arrays), tables, batch)

        method = FirstOrder(
            loss,
            lambda step: tables,
            partial(draw_batch, self.pool, self.batch, options.seed),
            options.optimizer or paper_optimizer(),
            settings=FirstOrderSettings(compiler_options=COMPILER_OPTIONS),
        )
        return method, network
