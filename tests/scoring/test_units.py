"""Heads and paired sweeps, in breakdowns and as units of the intervals."""

import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench.metrics import intervals
from sslbench.scoring.ranking import rank
from sslbench.scoring.scores import score

ABOUT = ToyPlan().description.model_copy(update={"field_of_view": "full", "azimuths_deg": None})
CLIP = np.arange(600)


def columns(errors, **labels):
    ids = np.array([f"c{index:04d}" for index in range(len(errors))])
    labels |= {"clip_id": ids, "azimuth_deg": np.zeros(len(ids))}
    return labels, {"clip_id": ids, "azimuth_deg": np.asarray(errors, float)}


def scored(errors, **labels):
    labels, answers = columns(errors, **labels)
    return score(labels, ABOUT, answers)


def test_few_heads_are_taken_as_given_and_each_has_its_score():
    scores = scored(10 + CLIP % 5, group=CLIP // 15, head=CLIP % 5)
    assert [row.metrics["mae_deg"] for row in scores.breakdowns["head"]] == [10, 11, 12, 13, 14]
    assert scores.intervals == scored(10 + CLIP % 5, group=CLIP // 15).intervals
    assert "these 5 heads only" in " ".join(scores.notes)


def test_many_heads_are_redrawn_so_that_intervals_hold_for_new_ones():
    group, head, rng = CLIP // 15, CLIP % 15, np.random.default_rng(0)
    ways = intervals.resampling(group), intervals.resampling(group, heads=head)
    covered = np.zeros(2)
    for _ in range(100):
        errors = 20 + rng.normal(0, 1, 40)[group] + rng.normal(0, 3, 15)[head]
        for way, draws in enumerate(ways):
            means = draws.totals(errors) / draws.totals(np.ones(len(errors)))
            low, high = intervals.interval(means, draws.count())
            covered[way] += low <= 20 <= high
    assert covered[0] < 50
    assert covered[1] >= 90
    said = scored(errors, group=group, head=head).uncertainty.sentence()
    assert "15 heads as well as 40 sound groups" in said


def test_a_gain_on_one_of_many_heads_is_no_win():
    labels, even = columns(np.full(600, 20), group=CLIP // 15, head=CLIP % 15)
    _, lucky = columns(np.where(CLIP % 15 == 0, 5, 20))
    assert rank(labels, ABOUT, [even, lucky]).ranks == [1, 1]


@pytest.mark.parametrize("differs", ["group", "room"])
def test_playing_each_scene_three_times_does_not_narrow_the_interval(differs):
    errors, scene = np.random.default_rng(0).uniform(0, 40, 30), np.arange(90) // 3
    once = scored(errors, group=np.arange(30), room=np.arange(30))
    labels = {"group": scene, "room": scene, differs: np.arange(90)}
    if differs == "group":
        del labels["room"]
    swept = np.tile(["noise.babble=16", "noise.babble=2", "noise.babble=4"], 30)
    thrice = scored(errors[scene], scene=scene, swept=swept, **labels)
    assert thrice.uncertainty.units == 30
    assert thrice.intervals["mae_deg"] == pytest.approx(once.intervals["mae_deg"], abs=0.5)
    assert [row.value for row in thrice.breakdowns["noise.babble"]] == [2, 4, 16]
