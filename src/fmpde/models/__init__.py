"""The interaction blocks and the networks, as Equinox modules for any training loop.

model = fmpde.models.FMPINN(inputs=2, key=jax.random.key(0))
model(jnp.array([0.3, 0.7]))
"""

from fmpde.models._deeponet import DeepONet, FMDeepONet, ShiftDeepONet
from fmpde.models._fm_operator import FMOperator
from fmpde.models._interaction import AFM, NFM, XDeepFM
from fmpde.models._pinn import FMPINN, PINN, SPINN
from fmpde.models._query_frame import QueryFrame

__all__ = [
    "AFM",
    "FMPINN",
    "NFM",
    "PINN",
    "SPINN",
    "DeepONet",
    "FMDeepONet",
    "FMOperator",
    "QueryFrame",
    "ShiftDeepONet",
    "XDeepFM",
]
