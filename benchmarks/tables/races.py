"""The tables of `benchmarks.races`."""

from benchmarks.harness import load
from benchmarks.races import CASES
from benchmarks.tables.markdown import figure, table

_WHO = {"fmpde": "fmpde", "scipy": "SciPy", "skfem": "scikit-fem", "pde": "py-pde"}


def _races() -> str:
    rows = []
    for name in CASES:
        race = load(f"races/{name}")
        for who in [who for who in _WHO if who in race]:
            run, ratio = race[who], race["fmpde"]["seconds"] / race[who]["seconds"]
            times = [f"{run[key]:.1f}" for key in ("seconds", "before_pictures")]
            case, beside = (f"`{name}`", "") if who == "fmpde" else ("", f"{ratio:.2f}")
            rows.append([case, _WHO[who], run["lines"], figure(run["error"]), *times, beside])
    return table(
        ["problem", "by", "lines", "error", "seconds", "before pictures", "ours over theirs"], rows
    )


def _floor() -> str:
    race = load("races/burgers")
    ours, floor = race["fmpde"]["seconds"], race["floor"]["seconds"]
    return (
        f"Python takes {floor:.1f} s to import JAX, SymPy, SciPy and Matplotlib. The whole command "
        f"for `burgers` takes {ours / floor:.1f} times that."
    )


def _deepxde() -> str:
    theirs, ours = load("races/deepxde"), load("races/to-its-error")
    runs = {"DeepXDE's example": theirs}
    for model in "patches", "network":
        runs[f"fmpde, `--model {model} --accuracy {ours[model]['accuracy']:.2g}`"] = ours[model]
    rows = []
    for who, run in runs.items():
        gain = "" if run is theirs else f"{theirs['seconds'] / run['seconds']:.0f}"
        rows.append([who, run["lines"], figure(run["relative_l2"]), f"{run['seconds']:.1f}", gain])
    return table(["run", "lines", "relative L2 error", "seconds", "times sooner"], rows)


def _twice() -> str:
    rows = []
    for name in CASES:
        run = load(f"twice/{name}")
        imports, first, second = (run[key] for key in ("imports", "first", "second"))
        times = [f"{seconds:.2f}" for seconds in (imports, first, second)]
        gains = [f"{before / second:.1f}" for before in (imports + first, first)]
        errors = [figure(run[key]) for key in ("estimated_error", "error")]
        rows.append([f"`{name}`", *times, *gains, *errors])
    header = ["problem", "imports, s", "first, s", "second, s", "times sooner", "imports left out"]
    return table([*header, "its estimate", "its error"], rows)


REGIONS = {"races": _races, "import-floor": _floor, "time-to-error": _deepxde, "twice": _twice}
