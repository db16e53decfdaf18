"""The coarser solutions whose differences give the error of a derived quantity."""

from collections.abc import Iterator, Sequence

from fmpde._patches.approximation import Approximation
from fmpde._patches.estimation import Assessment, error_ratio

_RATE = 0.6
"""A flux or a stress converges more slowly than the unknowns: as this power of the indicator."""
_LARGEST_FACTOR = 2.0
_FAR_COARSER = 100.0
"""After a gain of this factor, a still earlier march is scaled to the last but one, and only shows
what that may hide by chance. At the slower rate over both gains, it would swamp the estimate."""


def coarser_solutions(
    found: Sequence[Approximation], assessment: Assessment
) -> Iterator[tuple[Approximation, float, float]]:
    """Each with the factor that turns a change into an error, and how much coarser it is."""
    best = assessment.best
    if best.uncertainty is not None and assessment.compared is not None:
        yield assessment.compared, 1.0, 1.0
        return
    others = [one for one in found if one is not best and not one.failure]
    if best.tolerance:
        others = sorted(others, key=lambda one: one.tolerance)[:2]
    ratios = [error_ratio(best, other) for other in others]
    for other, ratio in zip(others, ratios, strict=True):
        left = ratio**_RATE
        if best.tolerance and ratios[0] < 1 / _FAR_COARSER:
            left = ratios[0] ** _RATE * others[0].indicator / other.indicator
        yield other, left / max(1 - left, left / _LARGEST_FACTOR), 1 / ratio
