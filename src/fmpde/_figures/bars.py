"""Bars of error by model."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from fmpde._figures.fields import new_figure, plain


def error_bars(
    errors: Mapping[tuple[str, str], tuple[float, float | None, float | None]],
) -> Figure:
    """By (benchmark, model): the mean, its deviation, and a published figure to mark beside it."""
    benchmarks, models = (list(dict.fromkeys(names)) for names in zip(*errors, strict=True))
    figure, ((axes,),) = new_figure(1, 1)
    figure.set_size_inches(min(5 + 0.2 * len(errors), 16), 4.2)
    width, legend = 0.8 / len(models), {}
    for (benchmark, model), (mean, std, published) in errors.items():
        x = benchmarks.index(benchmark) + (models.index(model) + 0.5) * width - 0.4
        legend[plain(model)] = axes.bar(
            x, mean, width, yerr=std, color=f"C{models.index(model)}", ecolor="0.3"
        )
        if published:
            (legend["the paper"],) = axes.plot(x, published, "kD", markersize=4)
    tilt = {"rotation": 35, "ha": "right"} if len(benchmarks) > 2 else {}
    axes.set_xticks(range(len(benchmarks)), list(map(plain, benchmarks)), fontsize=9, **tilt)
    means = [mean for mean, _, _ in errors.values()]
    axes.set(ylabel="relative L2 error", yscale="log" if max(means) > 20 * min(means) else "linear")
    labels = sorted(legend, key=lambda label: label == "the paper")
    figure.legend(
        [legend[label] for label in labels],
        labels,
        loc="outside right upper",
        fontsize=9,
        frameon=False,
    )
    return figure
