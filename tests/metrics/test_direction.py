import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslbench.metrics import direction

angle = st.floats(-720, 720)


@pytest.mark.parametrize(
    ("truth", "answer", "axis", "error"),
    [
        (179, -179, None, 2),
        (0, 180, None, 180),
        (-90, 270, None, 0),
        (150, 30, None, 120),
        (150, 30, 90, 0),
        (-170, 10, 90, 20),
        (40, -40, 0, 0),
        (40, 140, 0, 100),
    ],
)
def test_errors_worked_by_hand(truth, answer, axis, error):
    assert direction.error_deg(truth, answer, axis) == error


def test_agrees_with_pyroomacoustics():
    from pyroomacoustics.doa import circ_dist

    truth, answer = np.random.default_rng(0).uniform(-400, 400, (2, 500))
    theirs = np.degrees(circ_dist(np.radians(truth), np.radians(answer)))
    np.testing.assert_allclose(direction.error_deg(truth, answer), theirs, atol=1e-6)


@given(angle, angle, angle)
def test_turning_or_mirroring_both_changes_nothing(truth, answer, turn):
    for axis, turned in [(None, None), (90, 90 + turn)]:
        error = pytest.approx(direction.error_deg(truth, answer, axis), abs=1e-9)
        assert direction.error_deg(truth + turn, answer + turn, turned) == error
        assert direction.error_deg(-truth, -answer, axis) == error
        assert direction.error_deg(answer, truth, axis) == error


def test_an_error_of_exactly_the_tolerance_counts_even_in_float32():
    truth = np.arange(-175, 175, 0.1)
    errors = direction.error_deg(truth.astype(np.float32), (truth + 5).astype(np.float32))
    assert direction.within(errors, 5).all()
    assert not direction.within(5.001, 5)


def test_a_confusion_is_a_wrong_answer_whose_mirror_image_is_right():
    confused = direction.front_back_confused([30, 30, 85, 30, 0], [150, 135, 95, -150, 180])
    assert confused.tolist() == [True, True, False, False, True]


def test_nearest_position_goes_round_the_back_and_halves_ties():
    positions = [-170, -10, 10, 160]
    credit = direction.nearest_position_credit(
        [10, 10, 10, -10, -170, 160], [84, 86, 0, 0, 179, 179], positions
    )
    assert credit.tolist() == [1, 0, 0.5, 0.5, 1, 0]
    assert direction.nearest_position_credit([150], [35], [30, 150, -30], 90) == 1
    assert direction.nearest_position_credit([20], [-100], [20]) == 1
