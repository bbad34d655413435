import numpy as np
import pytest

from sslbench.sounds.activity import active_frames, active_power


def test_frames_within_30_db_of_the_loudest_are_active():
    levels_db = np.array([-31, 0, -29, -200, -10])
    sound = np.repeat(10 ** (levels_db / 20), 160)[None]
    assert active_frames(sound, 16_000).tolist() == [False, True, True, False, True]
    assert active_power(sound, 16_000) == pytest.approx((1 + 10**-2.9 + 0.1) / 3)


def test_pauses_do_not_count_and_channels_are_averaged():
    sound = np.zeros((2, 48_000), np.float32)
    sound[0, 4800:9600] = np.sin(2 * np.pi * 1000 * np.arange(4800) / 48_000)
    assert active_power(sound, 48_000) == pytest.approx(0.25)


@pytest.mark.parametrize("length", [1, 159, 160, 161, 1234])
def test_a_short_last_frame_counts_for_its_length(length):
    assert active_power(np.full((2, length), 3.0), 16_000) == pytest.approx(9)


@pytest.mark.parametrize("length", [0, 1000])
def test_silence_has_no_active_frame(length):
    assert not active_frames(np.zeros((2, length)), 16_000).any()
    assert active_power(np.zeros((2, length)), 16_000) == 0
