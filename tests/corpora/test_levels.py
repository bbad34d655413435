import numpy as np
import pytest

from sslbench.corpora.levels import measure

RATE = 16000
TONE = np.sin(2 * np.pi * 4000 * np.arange(RATE // 10) / RATE + 0.5).astype(np.float32)


def test_every_channel_of_an_array_counts_once():
    sound = np.float32([[0.1], [0.2], [0.3], [0.4]]) * TONE
    levels = measure([sound[:, :800], sound[:, 800:]], RATE)
    assert levels.power == pytest.approx((0.01 + 0.04 + 0.09 + 0.16) / 4 / 2, rel=0.15)
    assert (levels.identical, levels.dead_channel) == (True, None)
    sound[:, 100], sound[3, 500] = 1, 0.9
    levels = measure([sound], RATE)
    assert (levels.identical, levels.clipped) == (False, 4)
    assert (levels.peak[3], levels.peak_at[3]) == (pytest.approx(0.9), 500 - 3 * 160)
    sound[2] = 0
    assert measure([sound], RATE).dead_channel == "#2"
