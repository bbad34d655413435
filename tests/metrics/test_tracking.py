import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from sslbench.metrics.direction import error_deg
from sslbench.metrics.tracking import Pairing

NONE = np.nan


def match(truth, answer):
    return Pairing.on_circle(truth, answer).match()


def ospa_deg(truth, answer, fold_axis_deg=None):
    return Pairing.on_circle(truth, answer, fold_axis_deg).ospa_deg()


def random_frames(seed, sources, directions):
    rng = np.random.default_rng(seed)
    both = rng.uniform(-70, 70, (200, sources + directions)) + rng.uniform(0, 360, (200, 1))
    both[rng.random(both.shape) < 0.3] = NONE
    return both[:, :sources], both[:, sources:]


@pytest.mark.parametrize("answer", [[-58, 33], [33, -58], [NONE, 33, -58]])
def test_two_sources_are_matched_in_either_order(answer):
    matches = match([30, -60], answer)
    assert matches.error_deg / matches.pairs == 2.5
    assert matches.hits == 2
    assert ospa_deg([30, -60], answer) == 2.5


@pytest.mark.parametrize(
    ("truth", "answer", "expected"),
    [
        ([NONE], [NONE], 0),
        ([10], [NONE], 30),
        ([NONE], [10], 30),
        ([179], [-179], 2),
        ([0], [100], 30),
        ([0, 90], [10], 20),
        ([0], [0, 0, 0], 20),
    ],
)
def test_ospa_worked_by_hand(truth, answer, expected):
    assert ospa_deg(truth, answer) == expected


def test_ospa_agrees_with_stone_soup():
    cases = json.loads(Path(__file__).with_name("stone_soup_ospa.json").read_text())["cases"]
    truth, answer = (
        [case[side] + [NONE] * (6 - len(case[side])) for case in cases] for side in (0, 1)
    )
    assert len(cases) > 100
    np.testing.assert_allclose(ospa_deg(truth, answer), [case[2] for case in cases], atol=1e-6)


@pytest.mark.parametrize("sizes", [(4, 2), (3, 3), (2, 7), (4, 32), (12, 12), (32, 32)])
def test_matching_agrees_with_scipy(sizes):
    truth, answer = random_frames(1, *sizes)
    matches = match(truth, answer)
    for frame, (one, other) in enumerate(zip(truth, answer, strict=True)):
        errors = error_deg(one[~np.isnan(one), None], other[~np.isnan(other)])
        assert matches.error_deg[frame] == pytest.approx(
            errors[linear_sum_assignment(errors)].sum()
        )
        assert matches.hits[frame] == (errors[linear_sum_assignment(errors > 20)] <= 20).sum()


@pytest.mark.parametrize("count", [12, 32])
def test_many_answers_on_both_sides_need_little_memory(count):
    truth = np.tile(np.arange(count) * 360 / count, (100, 1))
    answer = truth[:, ::-1] + 2
    answer[0], answer[1, 0] = NONE, NONE
    ospa_deg(truth[:1], answer[:1])  # imports are not the job's memory
    tracemalloc.start()
    found, peak = ospa_deg(truth, answer), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, [30, (2 * (count - 1) + 30) / count, *[2] * 98])
    assert peak < 10 * 8 * truth.size * count  # ten copies of the table of errors


def test_turning_mirroring_and_order_change_nothing():
    truth, answer = random_frames(2, 3, 4)
    moved = 77 - truth[:, ::-1], 77 - answer[:, [2, 0, 3, 1]]
    np.testing.assert_allclose(ospa_deg(*moved), ospa_deg(truth, answer))
    np.testing.assert_allclose(match(*moved), match(truth, answer))


def test_lateral_frames_are_folded():
    assert ospa_deg([150, -20], [-160, 30], fold_axis_deg=90) == 0
