from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from sslbench.metrics import intervals, paired
from sslbench.scoring.ranking import gap_intervals
from sslbench.scoring.tallies import Tally


def gaps_between(errors, halves):
    models = [Tally("mae_deg", each, np.ones(len(each))) for each in errors]
    return gap_intervals(models, list(combinations(range(len(models)), 2)), halves)


def alarms(group, room, spreads, boards):
    """The share of boards on which equally good models with skewed errors are told apart."""
    rng, halves = np.random.default_rng(0), paired.halves(intervals.resampling(group, room))
    count = 0
    for _ in range(boards):
        errors = [
            np.prod([rng.lognormal(-s * s / 2, s, x.max() + 1)[x] for x in (group, room)], axis=0)
            for s in spreads
        ]
        count += any(low * high > 0 for low, high in gaps_between(errors, halves))
    return count / boards


@pytest.mark.parametrize(
    ("groups", "spreads", "boards"),
    [(40, [0.8, 0.8], 300), (8, [0.8, 0.8], 300), (8, [0.8] * 8, 200), (12, [0.5, 0.7], 300)],
)
def test_false_alarms_are_rare_with_skewed_errors_and_unequal_groups(groups, spreads, boards):
    group = np.repeat(np.arange(groups), np.geomspace(1, 10, groups).astype(int))
    assert alarms(group, group, spreads, boards) <= 0.05


def test_false_alarms_are_rare_with_crossed_sounds_and_rooms():
    group, room = np.divmod(np.arange(120), 10)
    assert intervals.resampling(group, room).method == "crossed"
    assert alarms(group, room, [0.5, 0.5], 200) <= 0.05


def test_the_interval_ends_where_scipys_exact_sign_flips_begin_to_reject():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 9, 11)
    group = np.repeat(np.arange(11), sizes)
    errors = rng.lognormal(1, 1, (2, len(group)))
    ((low, high),) = gaps_between(errors, paired.halves(intervals.resampling(group)))
    totals = np.bincount(group, errors[1] - errors[0])

    def p_value(gap):
        flips = {"permutation_type": "samples", "vectorized": True}
        return stats.permutation_test([totals - gap * sizes], np.sum, **flips).pvalue

    assert max(p_value(low - 1e-6), p_value(high + 1e-6)) <= 0.02
    assert min(p_value(low + 1e-6), p_value(high - 1e-6)) > 0.02


@pytest.mark.parametrize(("units", "tested"), [(5, False), (6, True)])
def test_five_units_are_too_few_for_a_test(units, tested):
    errors = [np.ones(units), 50 + np.arange(units)]
    (ends,) = gaps_between(errors, paired.halves(intervals.resampling(np.arange(units))))
    assert (ends is not None and ends[0] > 0) == tested
