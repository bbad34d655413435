"""The paired test between two models: sign flips of whole units.

If two models are alike, each unit's gap between them is as likely to have the other sign, however
skewed the errors and however unequal the units. Flipping some units lowers the total just when the
gap over those units alone is positive. So the gaps over random halves of the units give both the
test and its interval (Hartigan's typical values, 1969).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from sslbench.core import seeds
from sslbench.metrics.intervals import Resampling

# Of two equally good models, one that fails rarely but badly looks the better in most test sets.
# So flips are made at 2 %, to leave room below 5 % of false alarms; see benchmarks/ranking.py.
_FLIP_LEVEL = 0.02
FEWEST_UNITS = 6  # five gaps have the same sign by luck in 6 % of test sets
_MOST_ENUMERATED = 14  # up to this many units, every subset is taken; above, as many at random


def halves(draws: Resampling) -> list[Resampling]:
    """Subsets of the units in place of `draws`; where crossed, of each factor on its own."""
    row, column = divmod(draws.cell, draws.column_weights.shape[1])
    if draws.crossed:
        return [_halved(draws, row), _halved(draws, column)]
    return [_halved(draws, row)]


def difference_interval(
    halved: Sequence[np.ndarray], units: int, comparisons: int = 1
) -> tuple[float, float] | None:
    """An interval for the gap between two models; None if the units are too few for a test.

    With Bonferroni's correction: all of `comparisons` such intervals hold at once 95 % of the time.

    Parameters
    ----------
    halved : for each of `halves`, the gap as it is and then in each subset. Sounds and rooms vary
        independently, so their reaches add as squares.
    """
    if units < FEWEST_UNITS:
        return None
    tail = _FLIP_LEVEL / 2 / comparisons
    below, above = np.linalg.norm([_reaches(gaps, units, tail) for gaps in halved], axis=0)
    return float(halved[0][0] - below), float(halved[0][0] + above)


def _halved(draws: Resampling, unit: np.ndarray) -> Resampling:
    subsets = _subsets(int(unit.max()) + 1)
    return replace(draws, cell=unit, row_weights=subsets, column_weights=np.ones((len(subsets), 1)))


def _subsets(count: int) -> np.ndarray:
    """(1 + subset, unit), 1 where a unit is in. The first row has them all."""
    if count <= _MOST_ENUMERATED:
        bits = np.arange(1, 2**count)[:, None] >> np.arange(count)
        chosen = bits % 2 == 1
    else:
        places = np.arange((2**_MOST_ENUMERATED - 1) * count).reshape(-1, count)
        chosen = seeds.uniforms(seeds.key("halves"), places) < 0.5
    return np.vstack([np.ones(count), chosen])


def _reaches(gaps: np.ndarray, units: int, tail: float) -> np.ndarray:
    """How far below and above ``gaps[0]`` the subsets' gaps reach, leaving `tail` on each side."""
    found = np.sort(gaps[1:][np.isfinite(gaps[1:])])
    if len(found) < 2:  # two trackers that never answer in the same unit, say
        return np.full(2, np.inf)
    spans = len(found) + 1  # between and beyond them; each is as likely to hold the truth
    outside = max(1, math.floor(tail * spans))
    reaches = np.abs(found[[outside - 1, -outside]] - gaps[0])
    # Many entries and few units ask for a rarer tail than the subsets have. Student's t goes on.
    wanted, reached = special.stdtrit(units - 1, [tail, outside / spans])
    return reaches * max(1, wanted / reached)
