"""The noisy tables of the inverse examples. Run it to write them to `examples/` again."""

from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

from fmpde._benchmarks.cole_hopf import burgers

Columns = dict[str, np.ndarray]


def viscosity(seed: int = 0) -> Columns:
    """Cole–Hopf at 200 random points, with noise of 1% of the values' deviation."""
    rng = np.random.default_rng(seed)
    x, t = rng.uniform(-1, 1, 200), rng.uniform(0, 1, 200)
    u = burgers(x, t, 0.05)
    return {"x": x, "t": t, "u": u + 0.01 * u.std() * rng.normal(size=200)}


def conductivity(seed: int = 0) -> Columns:
    """The true temperature at 400 random points, with noise of 0.1% of its root mean square."""
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, 400))
    exact = np.sin(np.pi * x) * np.sin(np.pi * y)
    return {"x": x, "y": y, "T": exact + 0.001 * np.sqrt(np.mean(exact**2)) * rng.normal(size=400)}


def epidemic(seed: int = 0) -> Columns:
    """The infected on each of 60 days, with noise of 1% of the peak."""

    def rates(t: float, state: np.ndarray) -> list[float]:
        infections = 0.4 * state[0] * state[1] / 10_000
        return [-infections, infections - 0.1 * state[1]]

    days = np.arange(1, 61)
    infected = solve_ivp(rates, (0, 60), [9990, 10], t_eval=days, rtol=1e-11, atol=1e-9).y[1]
    noise = 0.01 * infected.max() * np.random.default_rng(seed).normal(size=60)
    return {"t": days, "I": infected + noise}


if __name__ == "__main__":
    for make in viscosity, conductivity, epidemic:
        columns = make()
        path = Path(__file__).parents[1] / "examples" / f"{make.__name__}.csv"
        rows = np.column_stack(list(columns.values()))
        np.savetxt(path, rows, "%.7g", ",", header=",".join(columns), comments="")
