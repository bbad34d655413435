"""Scores for any number of directions a frame, matched in the best way.

References are shaped (..., source) and estimates (..., direction), in degrees, with NaN in unused
places. No score depends on the order along the last axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sslbench.metrics.direction import error_deg, within

OSPA_CUTOFF_DEG = 30.0
DETECTION_DEG = 20.0
_MOST_FOR_SUBSETS = 4  # on the smaller side; the subsets double with each one more


class Matches(NamedTuple):
    """Counts and sums for each frame, shaped (...)."""

    references: np.ndarray
    estimates: np.ndarray
    pairs: np.ndarray  # the smaller of the two counts
    error_deg: np.ndarray  # the least sum of errors over that many pairs
    hits: np.ndarray  # the most pairs that can be formed within DETECTION_DEG


def match(
    reference_deg: ArrayLike, estimate_deg: ArrayLike, fold_axis_deg: float | None = None
) -> Matches:
    """What localisation error, recall and F-score are made of.

    Summed over frames, the error is ``error_deg / pairs``, recall is ``pairs / references`` and the
    F-score is ``2 * hits / (references + estimates)``.
    """
    errors, references, estimates = _errors(reference_deg, estimate_deg, fold_axis_deg)
    pairs = np.minimum(references, estimates)
    # Equally good matchings are common on a circle, so hits get a matching of their own.
    misses = _least_cost(errors, pairs, lambda error: ~within(error, DETECTION_DEG))
    total = _least_cost(errors, pairs, lambda error: error)
    return Matches(references, estimates, pairs, total, pairs - misses)


def ospa_deg(
    reference_deg: ArrayLike,
    estimate_deg: ArrayLike,
    fold_axis_deg: float | None = None,
    cutoff_deg: float = OSPA_CUTOFF_DEG,
) -> np.ndarray:
    """The optimal sub-pattern assignment distance of order 1 (Schuhmacher, Vo and Vo, 2008).

    A pair costs its error, up to the cut-off, and a direction without a partner costs the cut-off.
    The least total is divided by the larger count. Two empty sets are 0 apart. Shaped (...).
    """
    errors, references, estimates = _errors(reference_deg, estimate_deg, fold_axis_deg)
    pairs, larger = np.minimum(references, estimates), np.maximum(references, estimates)
    paired = _least_cost(errors, pairs, lambda error: np.minimum(error, cutoff_deg))
    return (paired + cutoff_deg * (larger - pairs)) / np.maximum(larger, 1)


def _errors(
    reference_deg: ArrayLike, estimate_deg: ArrayLike, fold_axis_deg: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    reference, estimate = np.asarray(reference_deg, float), np.asarray(estimate_deg, float)
    errors = error_deg(reference[..., :, None], estimate[..., None, :], fold_axis_deg)
    return errors, np.isfinite(reference).sum(axis=-1), np.isfinite(estimate).sum(axis=-1)


def _least_cost(
    errors: np.ndarray, pairs: np.ndarray, cost_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The cheapest way to form `pairs` pairs from `errors` (..., source, direction)."""
    costs = np.where(np.isnan(errors), np.inf, cost_of(errors))
    if min(costs.shape[-2:]) <= _MOST_FOR_SUBSETS:
        return _by_subsets(costs, pairs)
    return _frame_by_frame(costs)


def _frame_by_frame(costs: np.ndarray) -> np.ndarray:
    """Solve each frame's assignment on its own, among the places that are in use."""
    from scipy.optimize import linear_sum_assignment

    least = np.zeros(costs.shape[:-2])
    for frame in np.ndindex(least.shape):
        known = np.isfinite(costs[frame])
        used = costs[frame][known.any(axis=1)][:, known.any(axis=0)]
        least[frame] = used[linear_sum_assignment(used)].sum()
    return least


def _by_subsets(costs: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Solve all frames at once, by keeping the best cost for each subset of the smaller side."""
    costs = np.moveaxis(costs, (-2, -1), (0, 1))
    if costs.shape[0] < costs.shape[1]:
        costs = costs.swapaxes(0, 1)
    subsets = np.arange(2 ** costs.shape[1])
    best = np.full((len(subsets), *pairs.shape), np.inf)
    best[0] = 0
    for row in costs:
        before = best.copy()
        for partner, cost in enumerate(row):
            taken = subsets[subsets >> partner & 1 == 1]
            best[taken] = np.minimum(best[taken], before[taken - 2**partner] + cost)
    sizes = np.bitwise_count(subsets).reshape(-1, *[1] * pairs.ndim)
    return np.where(sizes == pairs, best, np.inf).min(axis=0)
