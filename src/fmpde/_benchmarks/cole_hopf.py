"""The exact solution of Burgers' equation from u = −sin πx.

    python -m fmpde._benchmarks.cole_hopf

writes the reference of `burgers-1d` on the paper's scoring grid.
"""

from pathlib import Path

import numpy as np
from scipy.special import softmax


def burgers(x: np.ndarray, t: np.ndarray, viscosity: float) -> np.ndarray:
    """Cole and Hopf's quotient of integrals, by the trapezoidal rule."""
    z = np.linspace(-14, 14, 561)
    origin = np.asarray(x)[..., None] - np.sqrt(4 * viscosity * np.asarray(t))[..., None] * z
    weights = softmax(-(z**2) - np.cos(np.pi * origin) / (2 * np.pi * viscosity), axis=-1)
    return -(weights * np.sin(np.pi * origin)).sum(axis=-1)


if __name__ == "__main__":
    x, t = np.meshgrid(np.linspace(-1, 1, 128), np.linspace(0, 1, 128), indexing="ij")
    np.savez_compressed(
        Path(__file__).with_name("problems") / "burgers-1d.npz", x=x, t=t, u=burgers(x, t, 0.01)
    )
