"""The names of the built-in problems and datasets. Listing them imports nothing heavy."""

from pathlib import Path

PROBLEMS = {path.stem: path for path in sorted(Path(__file__).with_name("problems").glob("*.toml"))}

_LIFTED = ("cubic", "buckley-leverett", "kuramoto-sivashinsky", "lwr", "square-pulse")
SHOCK_DATASETS = (
    *_LIFTED,
    "cubic-weno",
    "buckley-leverett-weno",
    *(f"burgers-{kind}" for kind in ("periodic", "parametric", "dirichlet", "sharp")),
    *(f"{name}-2d" for name in _LIFTED),
)
SMOOTH_DATASETS = (
    *(
        f"{equation}-{d}d"
        for equation in ("convection-diffusion", "reaction-diffusion", "advection", "helmholtz")
        for d in (1, 2, 4, 5)
    ),
    *(f"{equation}-{d}d" for equation in ("poisson", "heat", "wave") for d in (1, 4, 10)),
)
DATASETS = SHOCK_DATASETS + SMOOTH_DATASETS
