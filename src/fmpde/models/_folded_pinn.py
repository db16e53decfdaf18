"""A physics-informed network with all that comes before its first activation folded into one layer.

An embedding, NFM and xDeepFM are polynomials of the inputs, and so is the affine layer after them.
With few inputs there are fewer monomials than the block has outputs. A training step finds their
coefficients once, and spares the block at every point. The function and its gradient stay the same.
"""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import PyTree

from fmpde.models._jet import Jet, Signal
from fmpde.models._layers import MLP, Affine
from fmpde.models._packed_mlp import packed_call
from fmpde.models._pinn import FMPINN, PINN, ForwardModel, columns
from fmpde.models._polynomial import Polynomial, coefficients_of, monomial_count, monomials_of


class _FoldedPINN(ForwardModel):
    decoder: MLP
    """Its inputs are the monomials after the constant one."""
    linear: Affine | None

    def __call__(self, x: Signal) -> Signal:
        monomials = monomials_of(x, len(self.decoder.layers[0].weight) + 1)[..., 1:]
        if type(monomials) is Jet:
            y = packed_call(self.decoder, monomials)
        else:
            y = self.decoder(monomials)
        return y + self.linear(x) if self.linear else y


def folded(model: PyTree, inputs: int) -> PyTree:
    """The same function with less work at each point, or else the model as it is."""
    if type(model) is PINN and model.embedding:
        return _with_features(model.decoder, model.embedding(_variables(inputs)), None)
    if type(model) is FMPINN:
        block = model.interaction
        if monomial_count(block, inputs) <= block.outputs / 2:
            features = block([columns(_variables(inputs), group) for group in model.fields])
            return _with_features(model.decoder, features, model.linear)
    return model


def _variables(count: int) -> Polynomial:
    return Polynomial.affine(jnp.zeros(count), jnp.eye(count))


def _with_features(decoder: MLP, features: Jet, linear: Affine | None) -> _FoldedPINN:
    coefficients = coefficients_of(decoder.layers[0](features))
    decoder = eqx.tree_at(
        lambda own: (own.layers[0].bias, own.layers[0].weight),
        decoder,
        (coefficients[0], coefficients[1:]),
    )
    return _FoldedPINN(decoder, linear)
