from itertools import combinations

import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench.scoring.ranking import rank, ranks_of

FULL = ToyPlan().description.model_copy(update={"field_of_view": "full", "azimuths_deg": None})


def ranked(errors, metric=None, **labels):
    ids = np.array([f"c{index:04}" for index in range(len(errors[0]))])
    labels = {"clip_id": ids, "azimuth_deg": np.zeros(len(ids)), "group": ids} | labels
    return rank(labels, FULL, [{"clip_id": ids, "azimuth_deg": each} for each in errors], metric)


@pytest.mark.parametrize(("groups", "disasters", "entries"), [(38, [90, 60], 11), (20, [120], 2)])
def test_a_model_that_is_nearly_always_worse_loses_though_its_gaps_are_skewed(
    groups, disasters, entries
):
    rng = np.random.default_rng(0)
    good = rng.uniform(1, 2, groups)
    gaps = rng.uniform(0.5, 2, groups)
    gaps[: len(disasters)], gaps[-1] = disasters, -0.2
    others = [np.full(groups, 100.0 + n) for n in range(entries - 2)]
    assert ranked([good, good + gaps, *others]).ranks[:2] == [1, 2]


@pytest.mark.parametrize("metric", ["mae_deg", "rmse_deg", "median_deg", "accuracy_5deg"])
def test_few_units_and_many_entries_still_part_the_good_from_the_bad(metric):
    rng = np.random.default_rng(1)
    errors = [*rng.uniform(0, 4, (12, 400)), rng.uniform(0, 180, 400)]
    assert ranked(errors, metric, group=np.arange(400) % 10).ranks == [1] * 12 + [13]


def test_with_too_few_units_nothing_is_tested():
    ranking = ranked([np.ones(50), np.full(50, 90.0)], group=np.arange(50) % 5)
    assert (ranking.ranks, ranking.untested) == ([1, 1], True)


@pytest.mark.parametrize(
    ("wins", "ranks"),
    [({(0, 2)}, [1, 1, 3, 3]), ({(0, 2), (1, 2), (2, 3)}, [1, 1, 3, 4]), ({(1, 3)}, [1, 1, 1, 4])],
)
def test_ranks_where_ties_do_not_chain(wins, ranks):
    assert ranks_of(range(4), wins) == ranks


def test_on_every_board_of_five_a_winner_has_the_better_rank_and_each_rank_starts_with_a_loss():
    pairs = list(combinations(range(5), 2))
    for board in range(2 ** len(pairs)):
        wins = {pair for bit, pair in enumerate(pairs) if board >> bit & 1}
        ranks = ranks_of(range(5), wins)
        assert all(ranks[winner] < ranks[loser] for winner, loser in wins)
        for row in range(1, 5):
            beaten = any(ranks[w] == ranks[row - 1] for w, loser in wins if loser == row)
            assert ranks[row] == (row + 1 if beaten else ranks[row - 1])
