"""FM-Operator, and the named parts from which operators build their fields.

Every operator is called as `model(sensors, queries, parameters)`: the values of an input
function, shape (…, m); query points, shape (…, d); and scalar parameters, shape (…, p), if any.
It returns shape (…, outputs). Leading axes broadcast, so a batch of functions with several queries
each is `model(sensors[:, None], queries)`, which is faster than `jax.vmap`.
"""

from collections.abc import Callable, Sequence
from operator import matmul

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fmpde._errors import unknown_name
from fmpde.models._interaction import Interaction, interaction_block
from fmpde.models._jet import Signal, concatenate, total_of, value_of
from fmpde.models._layers import MLP, Affine, Key, generator, silu

Sensors = Float[Array, "*#batch sensors"]
Queries = Float[Array, "*#batch coordinates"]
Parameters = Float[Array, "*#batch parameters"] | None
Values = Float[Array, "*batch outputs"]

STATISTICS = 3


def statistics(sensors: Sensors) -> Float[Array, "*batch 3"]:
    """The paper's q(s): mean, population standard deviation and largest absolute value."""
    variance = sensors.var(axis=-1)
    # The square root has no slope at zero, which a constant input would otherwise meet.
    deviation = jnp.where(variance > 0, jnp.sqrt(jnp.where(variance > 0, variance, 1)), 0)
    return jnp.stack([sensors.mean(axis=-1), deviation, jnp.abs(sensors).max(axis=-1)], axis=-1)


class BatchedOperator(eqx.Module):
    """An operator whose arguments broadcast over their leading axes."""


class FMOperator(BatchedOperator):
    """An interaction block over the input function, the query and their summaries.

    `fields` groups these parts: "s" (the sensors), "q" (their statistics), "y0", "y1", … (the
    query's coordinates) and "eta0", "eta1", … (the parameters). By default s, y, q and η are one
    field each; `split` gives each query coordinate its own. The defaults give the paper's
    `fm-operator`: a decoder on the pooled embeddings, plus a linear path from the raw fields.
    With `interaction="xdeepfm"` two activated maps of the raw fields join the decoder's input
    in place of that path.
    """

    interaction: Interaction
    side_maps: tuple[Affine, ...]
    decoder: MLP
    linear: Affine | None
    fields: tuple[tuple[str, ...], ...] = eqx.field(static=True)

    def __init__(
        self,
        sensors: int,
        coordinates: int,
        outputs: int = 1,
        *,
        parameters: int = 0,
        fields: Sequence[Sequence[str]] | None = None,
        split: bool = False,
        interaction: str = "nfm",
        rank: int = 128,
        width: int = 128,
        depth: int = 2,
        key: Key,
    ) -> None:
        rng = generator(key)
        y, eta = [f"y{i}" for i in range(coordinates)], [f"eta{i}" for i in range(parameters)]
        fields = fields or [["s"], *([[name] for name in y] if split else [y]), ["q"], eta]
        self.fields = tuple(tuple(field) for field in fields if field)
        part_sizes = {"s": sensors, "q": STATISTICS} | dict.fromkeys(y + eta, 1)
        for part in {part for field in self.fields for part in field} - set(part_sizes):
            raise unknown_name("part of a field", part, part_sizes)
        sizes = [sum(part_sizes[part] for part in field) for field in self.fields]
        self.interaction = interaction_block(interaction, sizes, rank, rng)
        maps = 2 if interaction == "xdeepfm" else 0
        self.side_maps = tuple(Affine(sum(sizes), width, key=rng) for _ in range(maps))
        joined = self.interaction.outputs + maps * width
        self.decoder = MLP([joined, *[width] * depth, outputs], key=rng)
        self.linear = None if maps else Affine(sum(sizes), outputs, key=rng)

    def __call__(self, sensors: Sensors, queries: Queries, parameters: Parameters = None) -> Values:
        fields = self._fields(sensors, parameters, queries, jnp.asarray)
        sides = [silu(on_joined(side, fields)) for side in self.side_maps]
        values = self.decoder(concatenate([self.interaction(fields), *sides]))
        return values + on_joined(self.linear, fields) if self.linear else values

    def _fields(
        self,
        sensors: Sensors,
        parameters: Parameters,
        queries: Signal,
        like_queries: Callable[[Array], Signal],
    ) -> list[Signal]:
        given = {"s": sensors, "q": statistics(sensors)}
        if parameters is not None:
            given |= {f"eta{i}": parameters[..., i : i + 1] for i in range(parameters.shape[-1])}
        parts = {name: like_queries(part) for name, part in given.items()}
        parts |= {f"y{i}": queries[..., i : i + 1] for i in range(value_of(queries).shape[-1])}
        return [concatenate([parts[part] for part in field]) for field in self.fields]


def on_joined(layer: Affine, fields: Sequence[Signal]) -> Signal:
    """`layer` on the concatenated fields, without copying the sensors to every query."""
    ends = np.cumsum([value_of(field).shape[-1] for field in fields])
    blocks: list[Array] = jnp.split(layer.weight, ends[:-1])
    return total_of([layer.bias, *map(matmul, fields, blocks)])
