import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sslbench.core import seeds
from sslbench.cues.atr import HEIGHT, IAD, ITD, AtrCues
from sslbench.cues.level import iad
from sslbench.cues.onsets import peak_hold
from sslbench.cues.windows import peak_windows


def noise(*shape, seed=0):
    return seeds.white(seed, int(np.prod(shape))).reshape(shape)


def test_windows_are_centred_on_the_larger_ear_and_stay_inside_the_clip():
    audio = np.tile(np.arange(20.0), (1, 2, 1)) / 100
    audio[0, 0, 3], audio[0, 1, 6] = 1, -2  # the first frame's peak is the right ear's, at 6
    windows = peak_windows(audio, 5, frames=2)
    assert windows.shape == (1, 2, 2, 5)
    assert_array_equal(windows[0, 0], audio[0, :, 4:9])
    assert_array_equal(windows[0, 1], audio[0, :, 15:20])  # its peak is the last sample


def test_a_clip_shorter_than_the_window_is_taken_whole():
    audio = noise(3, 2, 7)
    assert_array_equal(peak_windows(audio, 100, frames=2), np.stack([audio, audio], axis=1))


def test_iad_is_the_log_ratio_of_power_in_the_band_of_each_tone():
    time = np.arange(640) / 16_000  # bands are 250 Hz wide, and both tones fall on a bin
    low, high = np.sin(2 * np.pi * 600 * time), np.sin(2 * np.pi * 7900 * time)
    cue = iad(np.stack([2 * low + high, low + 3 * high]))
    expected = np.zeros(32)
    expected[2], expected[31] = np.log(4), -np.log(9)
    assert_allclose(cue, expected, atol=1e-5)


def test_cues_of_a_click_by_hand():
    audio = np.zeros((1, 2, 2000), np.float32)
    audio[0, 0, 500], audio[0, 1, 510] = 1.0, 0.5  # the left ear leads, and is louder
    audio[0, 0, 1500], audio[0, 1, 1480] = 0.1, 0.2
    first, second = AtrCues(48_000, 0.005, frames=2)(audio)
    assert len(first[IAD]) == 32 and len(first[ITD]) == 111
    assert_allclose(first[ITD], np.eye(111)[55 + 10], atol=1e-6)
    assert_allclose(second[ITD], np.eye(111)[55 - 20], atol=1e-6)
    assert_allclose([first[IAD], second[IAD]], np.log([[4] * 32, [0.25] * 32]), atol=1e-5)
    assert_allclose([first[HEIGHT], second[HEIGHT]], [1, 0.1 * 0.2 / 0.5], atol=1e-6)


def test_itd_cue_is_equation_6():
    audio = noise(1, 2, 300)
    sums = np.correlate(audio[0, 1], audio[0, 0], "full")[299 - 18 : 299 + 19]
    assert_allclose(AtrCues(16_000, 1.0, 1)(audio)[0, ITD], sums / abs(sums).max(), atol=1e-5)


@given(st.integers(-25, 15), st.integers(1, 900), st.integers(1, 12))
def test_cues_ignore_level_and_batching_and_mirror_with_the_ears(exponent, samples, frames):
    audio, cues = noise(3, 2, samples, seed=samples), AtrCues(16_000, 0.01, frames)
    rows = cues(audio)
    assert_allclose(cues(audio * np.float32(2.0 ** (3 * exponent))), rows, atol=1e-4)
    assert_allclose(np.concatenate([cues(clip[None]) for clip in audio]), rows, atol=1e-4)
    mirrored = cues(audio[:, ::-1])
    assert_allclose(mirrored[:, IAD], -rows[:, IAD], atol=1e-3)
    assert_allclose(mirrored[:, ITD], rows[:, ITD][:, ::-1], atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_silence_gives_zeros_and_a_dead_ear_gives_numbers():
    audio = np.zeros((2, 2, 800), np.float32)
    audio[1, 0] = noise(800)
    rows = AtrCues(16_000, 0.02, 1)(audio)
    assert not rows[0].any()
    assert np.isfinite(rows[1]).all() and rows[1, HEIGHT] == 0


@pytest.mark.filterwarnings("error")
def test_peak_hold_by_hand():
    # 10 dB a sample: the held power is 0, 4, 0.4, 0.04 (the echo's 0.01 is below it), 9.
    held = peak_hold(np.array([0, -2, 0, 0.1, 3]), sample_rate=100, decay_db_per_s=1000)
    assert_allclose(held, [0, 4, -3.6, -0.36, 8.96], rtol=1e-6)
