"""A shard can hold further signals beside the audio, under the same checksum."""

import h5py
import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench import UserError, open_dataset
from sslbench.build.making import build
from sslbench.dataset import reader, shards
from sslbench.dataset.plan import Clip


def test_a_second_signal_is_stored_served_and_checked(tmp_path, monkeypatch):
    for module in (shards, reader):
        monkeypatch.setattr(module, "signal_shapes", lambda _: {"audio": (2, 400), "left": (7,)})
    signals = property(lambda clip: {"audio": clip.audio, "left": clip.audio[0, :7]})
    monkeypatch.setattr(Clip, "signals", signals)
    stored = open_dataset(build(ToyPlan(), tmp_path, workers=1, shard_clips=5))
    audio = np.array([clip.audio for clip in ToyPlan().clips("train", 0, len(stored))])
    np.testing.assert_array_equal(stored.read(range(len(stored))), audio)
    np.testing.assert_array_equal(stored.read([11, 2], "left"), audio[[11, 2], 0, :7])
    np.testing.assert_array_equal(stored[6]["left"], audio[6, 0, :7])
    assert "left" not in stored.labels
    with h5py.File(tmp_path / "train/00001.h5", "r+") as file:
        file["left"][3, 3] += 1
    with pytest.raises(UserError, match=r"00001.h5 is damaged"):
        open_dataset(tmp_path)
