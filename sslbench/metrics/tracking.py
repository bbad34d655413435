"""Scores for any number of directions a frame, matched in the best way.

References are shaped (..., source) and estimates (..., direction), with NaN in unused places. No
score depends on the order along the last axis.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from sslbench.core import angles
from sslbench.metrics.direction import error_deg, within

OSPA_CUTOFF_DEG = 30.0
DETECTION_DEG = 20.0
GATE_DEG = 30.0
_OUTSIDE_GATE = 1e4  # costs more than all pairs within it together
_MOST_FOR_SUBSETS = 4  # on the smaller side; the subsets double with each one more


class Matches(NamedTuple):
    """Counts and sums for each frame, shaped (...).

    Summed over frames, the error is ``error_deg / pairs``, recall is ``pairs / references`` and the
    F-score is ``2 * hits / (references + estimates)``.
    """

    references: np.ndarray
    estimates: np.ndarray
    pairs: np.ndarray  # the smaller of the two counts
    error_deg: np.ndarray  # the least sum of errors over that many pairs
    hits: np.ndarray  # the most pairs that can be formed within DETECTION_DEG


class Pairing(NamedTuple):
    """Every way to pair each frame's sources with its answers."""

    errors_deg: np.ndarray  # (..., source, direction)
    references: np.ndarray  # (...): how many there are
    estimates: np.ndarray

    @classmethod
    def on_circle(
        cls, reference_deg: ArrayLike, estimate_deg: ArrayLike, fold_axis_deg: float | None = None
    ) -> Self:
        """Of azimuths, in degrees."""
        reference, estimate = np.asarray(reference_deg, float), np.asarray(estimate_deg, float)
        errors = error_deg(reference[..., :, None], estimate[..., None, :], fold_axis_deg)
        return cls(errors, _count(reference), _count(estimate))

    @classmethod
    def on_sphere(cls, reference: np.ndarray, estimate: np.ndarray) -> Self:
        """Of vectors, along one more axis of 3. Their errors are great-circle angles."""
        errors = angles.great_circle_deg(reference[..., :, None, :], estimate[..., None, :, :])
        return cls(errors, _count(reference[..., 0]), _count(estimate[..., 0]))

    @property
    def pairs(self) -> np.ndarray:
        """How many pairs each frame has."""
        return np.minimum(self.references, self.estimates)

    def match(self) -> Matches:
        """What localisation error, recall and F-score are made of."""
        # Equally good matchings are common on a circle, so hits get a matching of their own.
        misses = self._least(~within(self.errors_deg, DETECTION_DEG))
        total = self._least(self.errors_deg)
        return Matches(self.references, self.estimates, self.pairs, total, self.pairs - misses)

    def ospa_deg(self, cutoff_deg: float = OSPA_CUTOFF_DEG) -> np.ndarray:
        """The optimal sub-pattern assignment distance of order 1 (Schuhmacher, Vo and Vo, 2008).

        A pair costs its error, up to the cut-off, and a direction without a partner costs the
        cut-off. The least total is divided by the larger count. Two empty sets are 0 apart.
        """
        larger = np.maximum(self.references, self.estimates)
        paired = self._least(np.minimum(self.errors_deg, cutoff_deg))
        return (paired + cutoff_deg * (larger - self.pairs)) / np.maximum(larger, 1)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of `values` (..., source, direction) over the pairs with the least error."""
        return self._carried(self.errors_deg, values)

    def gated_total(self, values: ArrayLike) -> np.ndarray:
        """The same, over as many pairs as can be formed within `GATE_DEG`, and over no others."""
        inside = within(self.errors_deg, GATE_DEG)
        costs = np.where(inside, self.errors_deg, _OUTSIDE_GATE)
        return self._carried(costs, np.where(inside, values, 0.0))

    def _carried(self, costs: np.ndarray, values: np.ndarray) -> np.ndarray:
        # Complex numbers are ordered by their real parts, so the imaginary ones just ride along.
        return self._least(costs + 1j * values).imag

    def _least(self, costs: np.ndarray) -> np.ndarray:
        """The cheapest way to form all pairs, at `costs` (..., source, direction)."""
        costs = np.where(np.isnan(self.errors_deg), np.inf, costs)
        if min(costs.shape[-2:]) <= _MOST_FOR_SUBSETS:
            return _by_subsets(costs, self.pairs)
        return _frame_by_frame(costs)


def _count(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).sum(axis=-1)


def _frame_by_frame(costs: np.ndarray) -> np.ndarray:
    """Solve each frame's assignment on its own, among the places that are in use."""
    from scipy.optimize import linear_sum_assignment

    least = np.zeros(costs.shape[:-2], costs.dtype)
    for frame in np.ndindex(least.shape):
        known = np.isfinite(costs[frame])
        used = costs[frame][known.any(axis=1)][:, known.any(axis=0)]
        least[frame] = used[linear_sum_assignment(used.real)].sum()
    return least


def _by_subsets(costs: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Solve all frames at once, by keeping the best cost for each subset of the smaller side."""
    costs = np.moveaxis(costs, (-2, -1), (0, 1))
    if costs.shape[0] < costs.shape[1]:
        costs = costs.swapaxes(0, 1)
    subsets = np.arange(2 ** costs.shape[1])
    best = np.full((len(subsets), *pairs.shape), np.inf, costs.dtype)
    best[0] = 0
    for row in costs:
        before = best.copy()
        for partner, cost in enumerate(row):
            taken = subsets[subsets >> partner & 1 == 1]
            best[taken] = np.minimum(best[taken], before[taken - 2**partner] + cost)
    sizes = np.bitwise_count(subsets).reshape(-1, *[1] * pairs.ndim)
    return np.where(sizes == pairs, best, np.inf).min(axis=0)
