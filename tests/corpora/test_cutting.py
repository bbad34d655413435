import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslbench.corpora.cutting import Span, cut
from sslbench.corpora.levels import measure

RATE = 8000


def claps(times_s, seconds, rt60_s=0.8, gains=None):
    rng, time = np.random.default_rng(0), np.arange(round(seconds * RATE)) / RATE
    envelope = 1e-3 + sum(
        gain * (time >= at) * 10 ** (-3 * np.abs(time - at) / rt60_s)
        for at, gain in zip(times_s, gains or [0.2] * len(times_s), strict=True)
    )
    return (envelope * rng.normal(size=(2, len(time)))).astype(np.float32)


def cuts(sound, clip_s, method):
    levels = measure([sound], RATE)
    return np.array(cut(Span(0, levels.samples, levels), round(clip_s * RATE), method)) / RATE


@pytest.mark.parametrize("method", ["activity", "onsets", "peaks"])
def test_no_clip_falls_between_two_claps(method):
    times = [0.5, 2.0, 3.7, 5.1]
    held = [[at for at in times if a <= at < b] for a, b in cuts(claps(times, 7), 0.25, method)]
    assert held == [[at] for at in times]


def test_onsets_keep_the_next_clap_out():
    found = cuts(claps([0.5, 0.9, 1.3], 3, rt60_s=0.4), 1, "onsets")
    assert found == pytest.approx(np.array([[0.48, 0.88], [0.88, 1.28], [1.28, 2.28]]))


def test_ten_windows_are_centred_on_the_larger_ears_peaks():
    sound = np.random.default_rng(0).normal(0, 0.05, (2, 10 * RATE)).astype(np.float32)
    places = np.arange(10) * RATE + 3001
    sound[np.arange(10) % 2, places] = 0.9
    assert cuts(sound, 0.04, "peaks").mean(axis=1) * RATE == pytest.approx(places)


def test_a_steady_sound_is_cut_from_end_to_end():
    sound = np.random.default_rng(0).normal(0, 0.01, (2, 3 * RATE)).astype(np.float32)
    assert cuts(sound, 1, "activity").tolist() == [[0, 1], [1, 2], [2, 3]]


def test_one_bang_does_not_silence_a_long_recording():
    times = list(range(1, 60, 2))
    sound = claps(times, 61, 0.3, [30 if at == 31 else 0.1 for at in times])
    assert len(cuts(sound, 1, "activity")) == len(times)


def test_rumble_and_offset_are_not_activity():
    sound = claps([2], 4) + 0.3 + 0.1 * np.sin(2 * np.pi * 10 * np.arange(4 * RATE) / RATE)
    assert cuts(sound.astype(np.float32), 0.5, "activity").tolist() == [[1.98, 2.48]]


@given(
    st.lists(st.floats(0, 1.9), min_size=1, max_size=5),
    st.floats(0.005, 3),
    st.sampled_from(["activity", "onsets"]),
)
def test_clips_lie_inside_the_recording_and_do_not_overlap(times, clip_s, method):
    found = cuts(claps(times, 2), clip_s, method)
    assert np.all(np.diff([0, *found.ravel(), 2]) >= 0)
    assert np.all((np.diff(found) > 0) & (np.diff(found) < clip_s + 1 / RATE))


def test_levels_do_not_depend_on_the_size_of_blocks():
    sound = claps([0.3], 1.005)
    in_blocks = measure(np.split(sound, [800, 4000], axis=1), RATE)
    np.testing.assert_allclose(in_blocks.table, measure([sound], RATE).table, rtol=1e-6)
