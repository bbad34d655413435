import numpy as np
import pytest
from scipy import stats

from sslbench.metrics import intervals
from sslbench.scoring.tallies import Tally

CLIP = np.arange(1600)
DESIGNS = {
    "groups": (CLIP[:1000] // 25, 0 * CLIP[:1000]),
    "blocks": (CLIP[:1200] // 10, CLIP[:1200] // 30),
    "crossed": (CLIP // 40, CLIP % 40),
}


def skewed_errors(rng, group, room):
    """Log-normal, with a share from the group, from the room (if several) and from the clip."""
    spread = np.array([0.5, 0.5 * room.any(), 0.7])
    normal = [rng.normal(size=x.max() + 1)[x] for x in (group, room, CLIP[: len(group)])]
    variance = spread @ spread
    truth = {
        "mae_deg": 5 * np.exp(variance / 2),
        "median_deg": 5,
        "accuracy_10deg": stats.norm.cdf(np.log(2) / np.sqrt(variance)),
    }
    return 5 * np.exp(spread @ normal), truth


def coverage(draws, group, room, trials=300):
    rng, covered = np.random.default_rng(0), []
    for _ in range(trials):
        errors, truth = skewed_errors(rng, group, room)
        for name, true in truth.items():
            top = 1.0 * (errors <= 10) if name == "accuracy_10deg" else errors
            estimates = Tally(name, top, np.ones(len(top))).estimates(draws)
            low, high = intervals.interval(estimates, draws.units)
            covered.append(low <= true <= high)
    return np.reshape(covered, (trials, -1)).mean(axis=0)


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_truth(design):
    draws = intervals.resampling(*DESIGNS[design])
    assert (draws.method, draws.units) == (design, 40)
    covered = coverage(draws, *DESIGNS[design])
    assert covered.min() >= 0.9
    assert covered.max() <= 0.99  # and not by being needlessly wide


def test_the_simulation_catches_intervals_that_ignore_groups_or_rooms():
    assert coverage(intervals.resampling(CLIP[:1000]), *DESIGNS["groups"], 60).max() < 0.8
    assert coverage(intervals.resampling(CLIP // 40), *DESIGNS["crossed"], 60).max() < 0.9


@pytest.mark.parametrize("count", [5, 40, 5000])
def test_agrees_with_scipy_for_independent_normal_values(count):
    values = np.random.default_rng(1).normal(50, 3, count)
    draws = intervals.resampling(np.arange(count))
    means = Tally("mae_deg", values, np.ones(count)).estimates(draws)
    theirs = stats.ttest_1samp(values, 0).confidence_interval()
    slack = (0.15 if count == 5 else 0.07) * (theirs.high - theirs.low)
    np.testing.assert_allclose(intervals.interval(means, draws.count()), theirs, atol=slack)


@pytest.mark.parametrize(
    ("group", "room", "method", "units"),
    [
        (CLIP % 38, CLIP // 800, "groups", 38),  # two measured rooms
        (CLIP // 40, CLIP // 800, "groups", 40),  # two rooms, each with its own sounds
        (0 * CLIP, CLIP % 30, "rooms", 30),
        (CLIP // 80, CLIP // 40, "blocks", 20),  # each sound has rooms of its own
        (CLIP // 32, CLIP // 64 * 2 + CLIP % 2, "blocks", 25),  # 2 sounds by 2 rooms in each
        (CLIP // 40, (CLIP + 20) // 40, "crossed", 40),  # a chain joins them all
    ],
)
def test_finds_what_is_independent(group, room, method, units):
    draws = intervals.resampling(group, room)
    assert (draws.method, draws.units) == (method, units)


@pytest.mark.parametrize("errors", [[2, 3, 3, 4, 40], [1] * 25 + [2, 170]])
def test_one_bad_unit_does_not_stretch_an_interval_down_to_zero(errors):
    draws = intervals.resampling(np.arange(len(errors)))
    means = Tally("mae_deg", np.array(errors, float), np.ones(len(errors))).estimates(draws)
    low, high = intervals.interval(means, draws.count())
    assert min(errors) <= low < np.mean(errors) < high


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_too_few_groups_give_no_interval(groups):
    draws = intervals.resampling(np.arange(12) % groups)
    assert intervals.interval(draws.totals(np.arange(12.0)), draws.count()) is None
