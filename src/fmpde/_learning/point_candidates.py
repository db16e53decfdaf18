"""Point models in training: batches of samples at random query points, and their squared error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import equinox as eqx
import jax
import numpy as np
from jax import Array
from jaxtyping import PyTree

from fmpde._data.samples import Samples
from fmpde._errors import InputError
from fmpde._learning.blueprints import (
    QUERY_FRAME,
    Architecture,
    appended_parameters,
    architectures,
    blueprint,
)
from fmpde._learning.grid_plan import GridPlan
from fmpde._learning.objective import Batch, BatchShape, Encoded, Pools, apply, squared_error
from fmpde._learning.point_surrogate import PointSurrogate
from fmpde._learning.pools import pool
from fmpde._learning.scaling import Encoding
from fmpde._learning.settings import Settings
from fmpde._learning.surrogate import Candidate
from fmpde._memory import require_memory
from fmpde._runs.options import Options
from fmpde._training.trees import cast, on_host
from fmpde.models._registry import ON_GRIDS, Blueprint

_DENSE_WEIGHTS_PER_SENSOR = 128
_BYTES_PER_TRAINED_NUMBER = 32
"""Training keeps about eight copies in float32."""


@dataclass(frozen=True)
class _Task:
    """What the candidates of a run share, so that the samples are encoded and held only once."""

    training: Samples
    validation: Samples
    encoding: Encoding
    options: Options
    settings: Settings

    @cached_property
    def pools(self) -> Pools:
        return Pools(self.training, self.encoding, self.settings.steps_per_pool)

    @cached_property
    def validation_batch(self) -> tuple[Encoded, Batch]:
        settings = self.settings
        source = self.validation if len(self.validation) else self.training
        held_out = pool(source, values=settings.validation_values)
        pools = Pools(held_out, self.encoding, settings.steps_per_pool)
        most_samples = settings.validation_samples
        if pools.sites == 1:
            most_samples = settings.single_point_validation_samples
        samples = min(pools.samples, most_samples)
        points = min(pools.sites, settings.validation_points // samples)
        return pools(0), Batch.draw(pools, BatchShape(samples, points), self.options.seed, step=0)


class PointCandidate(Candidate):
    def __init__(
        self, architecture: Architecture, task: _Task, batch_shape: BatchShape, place: int = 0
    ) -> None:
        self.batch_shape = batch_shape
        self.place = place
        """Among the point models, as the checkpoints of version 0.1 count them."""
        self._architecture = architecture
        self._task = task
        self.name = str(architecture)
        if not architecture.local:
            self.fallback = str(architecture._replace(local=True))

    def initial_weights(self) -> PyTree:
        return eqx.filter(self._untrained, eqx.is_inexact_array)

    def data(self, step: int) -> Encoded:
        return self._task.pools(step)

    def batch(self, step: int) -> Batch:
        return Batch.draw(self._task.pools, self.batch_shape, self._task.options.seed, step)

    def loss(self, weights: PyTree, data: Encoded, batch: Batch) -> Array:
        return squared_error(self._static, weights, data, batch)

    def validation_loss(self, weights: PyTree) -> Array:
        return self._compiled_loss(weights, *self._task.validation_batch)

    def trained(self, weights: PyTree) -> PointSurrogate:
        model = on_host(eqx.combine(weights, self._static))
        task = self._task
        return PointSurrogate(model, self._blueprint, task.encoding, task.training.layout)

    @cached_property
    def _blueprint(self) -> Blueprint:
        return blueprint(self._architecture, self._task.training.layout, self._task.encoding)

    @cached_property
    def _untrained(self) -> PyTree:
        self._require_memory()
        options = self._task.options
        if not options.own_model:
            return cast(self._blueprint.build(options.seed), np.float32)
        model = cast(options.model, np.float32)
        _require_fit(model, self.data(0))
        return model

    @cached_property
    def _static(self) -> PyTree:
        return eqx.filter(self._untrained, eqx.is_inexact_array, inverse=True)

    @cached_property
    def _compiled_loss(self) -> Callable[[PyTree, Encoded, Batch], Array]:
        return jax.jit(partial(squared_error, self._static))

    def _require_memory(self) -> None:
        training, settings = self._task.training, self._task.settings
        sensors = training.inputs.size // len(training)
        numbers_per_sensor = _DENSE_WEIGHTS_PER_SENSOR
        if self._architecture.model == QUERY_FRAME:  # no dense layer: the batch's samples count
            numbers_per_sensor = settings.batch_points // settings.points_per_sample
        size = _BYTES_PER_TRAINED_NUMBER * numbers_per_sensor * sensors
        require_memory(size, f"Training on {sensors:,} sensors", "Add --stride.")


def point_candidates(
    training: Samples, validation: Samples, options: Options, settings: Settings
) -> list[PointCandidate]:
    """The point models that `auto` tries, the likeliest first."""
    appended = _appended(training, options) if options.fields else []
    encoding = Encoding.fit(pool(training), settings.standardise, appended)
    task = _Task(training, validation, encoding, options, settings)
    layout = training.layout
    tried = architectures(layout, options, settings.localities)
    found = [
        PointCandidate(architecture, task, _batch_shape(architecture, training, settings), place)
        for place, architecture in enumerate(tried)
    ]
    if GridPlan.suits(layout) and len(layout.sensors.axes) == len(layout.queries.axes) > 1:
        # Trials may end at the grid model's first rival, which should be the one least like it.
        found.sort(key=lambda candidate: candidate.name.startswith(QUERY_FRAME))
    return found


def _batch_shape(architecture: Architecture, training: Samples, settings: Settings) -> BatchShape:
    sites, shape = training.targets.shape[1], BatchShape(*settings.shared_batch, is_shared=True)
    if architecture.model != "deeponet" or len(training.queries) > 1 or sites < shape.points:
        points = min(sites, settings.points_per_sample)
        shape = BatchShape(
            min(settings.batch_points // points, settings.most_batch_samples), points
        )
    factor = 1 if jax.default_backend() == "cpu" else settings.gpu_batch_factor
    return shape._replace(samples=factor * shape.samples)


def paper_candidate(training: Samples, options: Options, settings: Settings) -> PointCandidate:
    """One model on the raw data, with the paper's batches."""
    if isinstance(options.model, str) and options.model in ON_GRIDS:
        raise InputError(f"The paper's recipe cannot train {options.model}. Leave out --recipe.")
    encoding = Encoding.fit(pool(training), False, _appended(training, options))
    task = _Task(training, training, encoding, options, settings)
    return PointCandidate(Architecture.requested(options), task, BatchShape(*settings.paper_batch))


def _appended(training: Samples, options: Options) -> list[int]:
    if options.own_model or options.model == QUERY_FRAME:
        return []
    return appended_parameters(training.layout, options.fields or [])


def _require_fit(model: PyTree, data: Encoded) -> None:
    """Refuse a user's model that cannot take this data."""
    sensors, parameters, coordinates, channels = (array.shape[-1] for array in data)
    arguments = f"sensors of shape ({sensors},), queries of shape (points, {coordinates})"
    if parameters:
        arguments += f" and parameters of shape ({parameters},)"
    call = f"The model is called with {arguments}, and must return shape (points, {channels})."
    shapes = (1, sensors), (1, 5, coordinates), (1, parameters)
    try:
        result = eqx.filter_eval_shape(apply, model, *(np.zeros(s, np.float32) for s in shapes))
    except (TypeError, ValueError) as error:
        raise InputError(f"{call} It raised: {error}") from error
    if result.shape[2] != channels:
        raise InputError(f"{call} It returned {result.shape[2]} values for each point.")
