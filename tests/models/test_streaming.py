import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslbench.core.errors import UserError
from sslbench.models.loading import load_model
from sslbench.models.setup import Setup, SetupReceiver
from sslbench.models.windows import SlidingWindow

RATE = 11_025  # a hop of 0.1 s is not a whole number of samples
SETUP = Setup(RATE, 2, SetupReceiver(kind="head", name="toy", responses=np.zeros((360, 2, 4))))
CLOCK = np.tile(
    np.arange(1, RATE + 300, dtype=np.float32) / RATE, (2, 1)
)  # each sample is its time


def stream(predict=lambda audio: audio[:, 0, -1], window_s=0.3, **others):
    return SlidingWindow(load_model(predict, SETUP, window_s=window_s), **others)


@given(st.lists(st.integers(0, RATE), max_size=9), st.booleans(), st.sampled_from([0.03, 0.1, 0.3]))
def test_the_size_of_blocks_makes_no_difference(cuts, centred, window_s):
    def predict(audio):
        answer = audio.mean(axis=(1, 2), dtype=float)
        audio[:] = 0
        return answer

    whole, pieces = (
        stream(predict, window_s, centred=centred, range_db=math.inf) for _ in range(2)
    )
    found = [each for block in np.split(CLOCK, sorted(cuts), axis=1) for each in pieces.feed(block)]
    assert found + pieces.finish() == whole.feed(CLOCK) + whole.finish()


def test_a_window_ends_with_its_hop_or_is_centred_on_it():
    live = stream()
    found = live.feed(CLOCK)
    assert [each.azimuth_deg for each in found] == pytest.approx(np.arange(1, 11) / 10, abs=1e-4)
    assert [each.hop for each in live.finish()] == [10]
    found = stream(lambda audio: audio[:, 0, audio.shape[2] // 2], centred=True).feed(CLOCK)
    assert [each.time_s for each in found] == pytest.approx(np.arange(9) / 10 + 0.05)
    assert [each.azimuth_deg - each.time_s for each in found] == pytest.approx([0] * 9, abs=3e-4)


def test_silence_has_no_direction_and_windows_come_in_one_batch():
    batches, audio = [], CLOCK.copy()
    audio[:, 2000:5000], audio[:, 7700:] = 0, 0.25  # a constant offset is no sound either
    found = stream(lambda x: batches.append(len(x)) or [5] * len(x)).feed(audio)
    assert [each.azimuth_deg for each in found] == [5, 5, None, None, 5, 5, 5, None, None, None]
    assert batches == [5]


@pytest.mark.parametrize("gain_db", [0, -40, -75, -100])
def test_what_counts_as_silence_does_not_depend_on_the_gain(gain_db):
    levels_db = np.array([-150, -150, 0, -10, -30, -70, -20, 0, -90, -5])
    audio = np.repeat(10 ** ((levels_db + gain_db) / 20), 1102) * np.sin(np.arange(11_020))
    audio *= np.tile(np.hanning(1102), 10)
    whole = stream(lambda windows: [5] * len(windows), centred=True)
    found = whole.feed(np.stack([audio, audio])) + whole.finish()
    assert [bool(each.sources_deg) for each in found] == (levels_db >= -30).tolist()


def test_a_caller_that_is_behind_gets_only_the_newest():
    behind = stream()
    found = behind.feed(CLOCK[:, :8000], most=2) + behind.feed(CLOCK[:, 8000:])
    assert found == stream().feed(CLOCK)[5:]
    assert behind.skipped == 5


def test_memory_does_not_grow():
    endless = stream()
    tracemalloc.start()
    for _ in range(100):
        endless.feed(CLOCK)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5 * CLOCK.nbytes


def test_a_block_on_its_side_is_refused():
    with pytest.raises(UserError, match="channels first"):
        stream().feed(CLOCK.T)
