"""Networks that represent one solution: a point in, the unknowns out."""

from collections.abc import Sequence
from functools import reduce
from operator import mul

import equinox as eqx

from fmpde.models import _jet
from fmpde.models._interaction import NFM, Interaction, interaction_block
from fmpde.models._jet import Signal
from fmpde.models._layers import MLP, Affine, Key, generator, silu
from fmpde.models._stacked_jet import StackedJet

Groups = tuple[tuple[int, ...], ...]

_FEW_FIELDS = 7
"""More are not embedded one by one."""


class ForwardModel(eqx.Module):
    """A model built only from operations that carry derivatives forward, so it accepts jets."""


def _groups(inputs: int, fields: Sequence[Sequence[int]] | None) -> Groups:
    return tuple(map(tuple, fields)) if fields else tuple((i,) for i in range(inputs))


def columns(x: Signal, group: Sequence[int]) -> Signal:
    return _jet.concatenate([_jet.without_zeros(x[..., i : i + 1]) for i in group])


class PINN(ForwardModel):
    """A multilayer perceptron, after an affine embedding of `rank` numbers (none if zero).

    The defaults give the paper's `pinn`.
    """

    embedding: Affine | None
    decoder: MLP

    def __init__(
        self,
        inputs: int,
        outputs: int = 1,
        *,
        rank: int = 64,
        width: int = 128,
        depth: int = 4,
        activation: str = "silu",
        key: Key,
    ) -> None:
        rng = generator(key)
        self.embedding = Affine(inputs, rank, key=rng) if rank else None
        sizes = [rank or inputs, *[width] * depth, outputs]
        self.decoder = MLP(sizes, activation=activation, key=rng)

    def __call__(self, x: Signal) -> Signal:
        return self.decoder(self.embedding(x) if self.embedding else x)


class FMPINN(ForwardModel):
    """An interaction block over the inputs, then a multilayer perceptron.

    `fields` groups the inputs by position; by default each is a field. `interaction` is "nfm",
    "afm" or "xdeepfm". `linear` adds a first-order path from the inputs to the outputs. The
    defaults give the paper's `fm-pinn`. With one field the model equals `PINN`.
    """

    interaction: Interaction
    decoder: MLP
    linear: Affine | None
    fields: Groups = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        outputs: int = 1,
        *,
        fields: Sequence[Sequence[int]] | None = None,
        interaction: str = "nfm",
        linear: bool = False,
        rank: int = 64,
        width: int = 128,
        depth: int = 4,
        activation: str = "silu",
        key: Key,
    ) -> None:
        rng = generator(key)
        self.fields = _groups(inputs, fields)
        self.interaction = interaction_block(interaction, list(map(len, self.fields)), rank, rng)
        sizes = [self.interaction.outputs, *[width] * depth, outputs]
        self.decoder = MLP(sizes, activation=activation, key=rng)
        self.linear = Affine(inputs, outputs, key=rng) if linear else None

    def __call__(self, x: Signal) -> Signal:
        are_many = len(self.fields) > (1 if isinstance(x, StackedJet) else _FEW_FIELDS)
        if isinstance(self.interaction, NFM) and are_many:
            y = self.decoder(self.interaction.of_columns(x, self.fields))
        else:
            y = self.decoder(self.interaction([columns(x, group) for group in self.fields]))
        return y + self.linear(x) if self.linear else y


class _GatedMLP(eqx.Module):
    """After each hidden layer, h becomes (1 − h)⊙U + h⊙V, where U and V encode the input."""

    u: Affine
    v: Affine
    hidden: tuple[Affine, ...]
    last: Affine

    def __init__(self, inputs: int, width: int, depth: int, outputs: int, key: Key) -> None:
        self.u, self.v = Affine(inputs, width, key=key), Affine(inputs, width, key=key)
        self.hidden = tuple(Affine(width if i else inputs, width, key=key) for i in range(depth))
        self.last = Affine(width, outputs, key=key)

    def __call__(self, x: Signal) -> Signal:
        u = silu(self.u(x))
        gap = silu(self.v(x)) - u
        for layer in self.hidden:
            x = u + silu(layer(x)) * gap
        return self.last(x)


class SPINN(ForwardModel):
    """The separable network u = Σₖ Πⱼ fⱼₖ(xⱼ), with one gated perceptron for each field."""

    factors: tuple[_GatedMLP, ...]
    fields: Groups = eqx.field(static=True)
    outputs: int = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        outputs: int = 1,
        *,
        fields: Sequence[Sequence[int]] | None = None,
        rank: int = 128,
        width: int = 64,
        depth: int = 4,
        key: Key,
    ) -> None:
        rng = generator(key)
        self.fields = _groups(inputs, fields)
        self.factors = tuple(
            _GatedMLP(len(group), width, depth, rank * outputs, rng) for group in self.fields
        )
        self.outputs = outputs

    def __call__(self, x: Signal) -> Signal:
        pairs = zip(self.factors, self.fields, strict=True)
        product = reduce(mul, [factor(columns(x, group)) for factor, group in pairs])
        return _jet.linear(
            lambda part: part.reshape(*part.shape[:-1], self.outputs, -1).sum(axis=-1), product
        )
