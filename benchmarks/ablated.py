"""The command line with one ingredient taken out: python -m benchmarks.ablated NAME solve …"""

import sys
from typing import Any
from unittest import mock

import numpy as np

from fmpde._cli import main


def _even_points(pool: Any, squares: np.ndarray, rng: np.random.Generator) -> Any:
    return type(pool)(*(part[: len(squares) // 4] for part in pool))


def _soap(*arguments: Any) -> Any:
    from fmpde._solving.descent import scaled

    return scaled(*arguments)


def _adam(rate: float, weight_decay: float) -> Any:
    import optax

    return optax.adamw(rate, weight_decay=weight_decay)


def _unscaled(data: Any, options: Any) -> Any:
    from fmpde._learning.scaling import Encoding

    return Encoding.fit(data, False, [])


def _not_local(layout: Any, options: Any) -> Any:
    from fmpde._learning.blueprints import Candidate

    return [Candidate("query-frame", local=False)]


REPLACEMENTS: dict[str, tuple[str, Any]] = {
    "gauss-newton": ("_solving.auto.train", _soap),
    "curvature": ("_training.gauss_newton._CORRECTIONS", 0),
    "lift": ("_physics.lift._face_values", lambda *_: ()),
    "residual-points": ("_solving.collocation._by_residual", _even_points),
    "tempering": ("_solving.collocation._tempering", np.ones_like),
    "time-marching": ("_solving.stages.time_origin", lambda *_: None),
    "product": ("models._interaction.NFM.pool", lambda self, embedded: sum(embedded)),
    "soap": ("_learning.recipes.soap", _adam),
    "scaling": ("_learning.recipes._encoding", _unscaled),
    "locality": ("_learning.recipes.candidates", _not_local),
}

if __name__ == "__main__":
    target, replacement = REPLACEMENTS[sys.argv.pop(1)]
    with mock.patch(f"fmpde.{target}", replacement):
        main()
