"""A network's outputs with their derivatives along the coordinates."""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree

from fmpde._physics.ansatz import Ansatz
from fmpde._physics.planning import symbolic_jet
from fmpde._physics.stacking import Stacking, form_of
from fmpde._physics.tabulated import Tabulated, evaluate_in_jax
from fmpde._problem import limits
from fmpde._problem.numeric import Numbers
from fmpde.models._jet import Index, Jet, Plan, Weight
from fmpde.models._pinn import ForwardModel


class Differentiator:
    """Gives the components of a plan, for any model.

    Our own models carry the features' jet forward in one pass. Any other is differentiated by JAX.
    """

    def __init__(self, ansatz: Ansatz, plan: Plan) -> None:
        self._ansatz, self.plan = ansatz, plan
        jets = [
            symbolic_jet(feature, ansatz.coordinates, plan).parts for feature in ansatz.features
        ]
        self._components = list(zip(*jets, strict=True))
        entries = [*ansatz.coordinates, *(e for parts in self._components for e in parts)]
        forms = [form_of(sum_, plan.axes) for sum_ in plan.components if plan.is_stacked]
        entries += [weight for form in forms if form is not None for weight in form.flat]
        self.inputs = Tabulated(entries)
        self._stacking = Stacking(plan, self._components, self.inputs) if plan.is_stacked else None
        are_many_values = not plan.order and len(ansatz.coordinates) > limits.FEW_COORDINATES
        self._values = self.inputs.gatherer(np.array(ansatz.features)) if are_many_values else None

    def __call__(self, model: PyTree, table: Array) -> list[Array]:
        """An array (…, outputs) for each component, from rows of the table of `inputs`."""
        if self._stacking and isinstance(model, ForwardModel):
            return self._stacking.components(model, table)
        if isinstance(model, ForwardModel) and self._values:
            return [model(self._values(table))]  # type: ignore[operator]
        values, dimension = self.inputs(table), len(self._ansatz.coordinates)

        def gathered(entries: list[Array | float]) -> Array | np.ndarray:
            if all(np.isscalar(entry) for entry in entries):  # a model can see which are zero
                return np.array(entries, table.dtype)
            return jnp.stack(
                jnp.broadcast_arrays(*(jnp.asarray(e, table.dtype) for e in entries)), -1
            )

        if not isinstance(model, ForwardModel):
            nested = jnp.vectorize(lambda x: self._nested(model, x), signature="(d)->(c,o)")
            return list(jnp.moveaxis(nested(gathered(values[:dimension])), -2, 0))
        features = len(self._ansatz.features)
        parts = [
            gathered(values[dimension + c * features :][:features])
            if any(e != 0 for e in entries)
            else None
            for c, entries in enumerate(self._components)
        ]
        result = model(Jet(self.plan, tuple(parts))).parts  # type: ignore[operator]
        return [jnp.zeros_like(result[0]) + (0 if part is None else part) for part in result]

    def _nested(self, model: PyTree, x: Array) -> Array:
        @cache
        def along(index: Index) -> Callable[[Array], Array]:
            if not index:
                return value
            direction = jnp.zeros_like(x).at[index[-1]].set(1)
            return lambda x: jax.jvp(along(index[:-1]), (x,), (direction,))[1]

        def value(x: Array) -> Array:
            point = dict(zip(self._ansatz.coordinates, x, strict=True))
            return jnp.ravel(model(jnp.stack(evaluate_in_jax(self._ansatz.features, point))))

        def at_the_point(weight: Weight) -> Numbers:
            point = dict(zip(self._ansatz.coordinates, x, strict=True))
            return weight if isinstance(weight, float) else evaluate_in_jax([weight], point)[0]

        return jnp.stack(
            [sum(at_the_point(w) * along(i)(x) for i, w in sum_) for sum_ in self.plan.components]
        )
