"""Score an operator on test samples."""

import numpy as np

from fmpde._data.dataset import Dataset, select
from fmpde._learning.objective import held
from fmpde._learning.operator import Operator
from fmpde._runs.report import relative_l2, score

_MOST_SCORED = 2**21
"""Target values. Beyond it a random share of each sample's points is scored."""


def assess(operator: Operator, training: Dataset, test: Dataset) -> None:
    """Fill in the report's errors, and keep the best, the median and the worst sample."""
    report, (count, sites, _) = operator.report, test._targets.shape
    predictor = operator._predictor.for_grid(test._layout.sensors.shape)
    points = operator._layout.at_resolution(test._layout.sensors.shape).queries.points[None]
    points = points if test._points is None else test._points
    scored = np.arange(sites)
    if count * sites > _MOST_SCORED:
        scored = np.sort(
            np.random.default_rng(0).choice(sites, max(1, _MOST_SCORED // count), replace=False)
        )
        report.choices["scored on"] = f"{len(scored):,} random points of each test sample"
    expected, predicted, start = test._targets.map(lambda block: block[:, scored])[:], [], 0
    for block in test._inputs.blocks():
        rows = np.arange(start, start := start + len(block))
        predicted.append(
            predictor(
                block,
                test._parameters[rows],
                points[rows % len(points)][:, scored] if len(points) > 1 else points[:, scored],
            )
        )
    values = np.concatenate(predicted)
    score(report, *map(operator._layout.by_target, (values, expected)))
    mean = held(training)._targets[:].mean(axis=0)
    mean = mean[scored] if len(mean) == sites else mean.mean(axis=0)
    report.baseline_relative_l2 = relative_l2([np.broadcast_to(mean, expected.shape)], [expected])
    if (report.relative_l2 or 0) > 0.8 * (report.baseline_relative_l2 or np.inf):
        report.warnings.append(
            "The operator is little better than predicting the training mean. Give it more time or "
            "more samples, and check that the input determines the target."
        )
    if test._points is not None:
        operator._arrays = {"prediction": values[:5000, 0], "reference": expected[:5000, 0]}
        return
    misfit = np.square(values - expected).sum(axis=(1, 2))
    order = np.argsort(misfit / np.maximum(np.square(expected).sum(axis=(1, 2)), 1e-30))
    shown = select(test, order[[0, count // 2, -1]])
    operator._arrays = {
        "prediction": predictor(shown._inputs[:], shown._parameters, points),
        "reference": shown._targets[:],
        "grid": np.array(test._layout.sensors.shape),
    }
