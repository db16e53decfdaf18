"""Choose, start and widen the network that represents a solution."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

from fmpde._errors import InputError, unknown_name
from fmpde._physics.ansatz import Ansatz
from fmpde._physics.block import Weights
from fmpde._runs.trained import cast, on_host
from fmpde.models._layers import count_weights
from fmpde.models._registry import Blueprint, accepts


def paper_sized(
    name: str,
    ansatz: Ansatz,
    features: Mapping[str, list[int]],
    fields: Sequence[Sequence[str]] | None,
) -> Blueprint:
    """A named model for an ansatz. `features` gives each coordinate's inputs by position."""
    arguments: dict[str, Any] = {"inputs": len(ansatz.features), "outputs": len(ansatz.lifts)}
    named = [coordinate for group in fields or () for coordinate in group]
    for coordinate in named:
        if coordinate not in features:
            raise unknown_name("coordinate in --fields", coordinate, features)
    if accepts(name, "fields"):
        groups = [*(fields or ()), *([other] for other in features if other not in named)]
        arguments["fields"] = [
            [i for coordinate in group for i in features[coordinate]] for group in groups
        ]
    elif fields:
        raise InputError(
            f"{name} has no fields to group. Leave out --fields, or use --model fm-pinn."
        )
    return Blueprint(name, arguments)


def resized(blueprint: Blueprint, weights: int) -> Blueprint:
    """The same model, with smooth activations and about this many weights."""
    assert blueprint.name
    rank = {"pinn": 0, "fm-pinn-xdeepfm": 2, "spinn": 8}.get(blueprint.name, 12)
    arguments = blueprint.arguments | {"rank": rank, "depth": 3}
    if accepts(blueprint.name, "activation"):
        arguments["activation"] = "tanh"

    def with_width(width: int) -> Blueprint:
        return Blueprint(blueprint.name, arguments | {"width": width})

    # The count is quadratic in the width, so three models give all of them.
    counts = np.polyfit([1, 2, 3], [count_weights(with_width(w).build()) for w in (1, 2, 3)], 2)
    widths = np.arange(4, 513)
    return with_width(int(widths[np.abs(np.polyval(counts, widths) - weights).argmin()]))


def split(model: Any, ansatz: Ansatz, dtype: Any) -> tuple[Weights, Any]:
    """What is trained, and the rest of the model."""
    arrays, static = eqx.partition(cast(on_host(model), dtype), eqx.is_inexact_array)
    return Weights(arrays, np.zeros(len(ansatz.estimates), dtype)), static


def lively(model: Any) -> Any:
    """Rescale the initial weights so that signals keep their size and the output is small."""
    model = jax.tree.map(lambda w: w * 1.7, on_host(model))
    if not hasattr(model, "decoder"):
        return model
    last = model.decoder.layers[-1]
    return eqx.tree_at(
        lambda m: m.decoder.layers[-1], model, jax.tree.map(lambda w: w * 0.05, last)
    )


def widened(narrow: Weights, wide: Weights) -> Weights:
    """The wide weights, made to compute what the narrow ones do: no old unit hears a new one."""

    def embed(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        new = np.array(new)
        new[..., : old.shape[-1]] = 0
        new[tuple(map(slice, old.shape))] = old
        return new

    return jax.tree.map(embed, narrow, wide)


def require_fit(model: Any, ansatz: Ansatz) -> None:
    """Refuse a user's model that does not map a point to the unknowns."""
    inputs, outputs = len(ansatz.features), list(ansatz.lifts)
    call = f"The model must map a point of shape ({inputs},) to one value for each of {outputs}."
    try:
        size = eqx.filter_eval_shape(model, np.zeros(inputs, np.float32)).size
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{call} It raised: {error}") from error
    if size != len(outputs):
        raise InputError(f"{call} It returned {size}.")
