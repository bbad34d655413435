"""Damaged arrays are never used, by any command."""

import os
import shutil
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench import UserError, evaluate, export, make_dataset, open_dataset, train, verify
from sslbench.build.cache import cached
from sslbench.build.making import build
from sslbench.dataset import reader


def zero_half_the_audio(shard):
    shard["audio"][2:] = 0


def flip_the_labels(shard):
    shard["azimuth_deg"][:] = -shard["azimuth_deg"][:]


def swap_one_clips_ears(shard):
    shard["audio"][0] = shard["audio"][0][::-1]


@pytest.fixture(params=[zero_half_the_audio, flip_the_labels, swap_one_clips_ears])
def damage(request):
    def damage(path):
        before = path.stat()
        with h5py.File(path, "r+") as shard:
            request.param(shard)
        if request.param is swap_one_clips_ears:  # as tools that keep a file's date leave it
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    return damage


def test_evaluate_export_and_a_users_loop_refuse_damage(folder, damage, tmp_path):
    damage(folder / "test/00001.h5")
    for use in [
        lambda: open_dataset(folder, "test"),
        lambda: evaluate("chance", folder, output=tmp_path / "out"),
        lambda: export(folder, tmp_path / "out"),
    ]:
        with pytest.raises(UserError, match=r"(?s)made it again.*test/00001.h5 is damaged"):
            use()
    assert not (tmp_path / "out").exists()
    assert len(open_dataset(folder, "train")) == 23


def test_train_refuses_damage(folder, damage, tmp_path):
    damage(folder / "train/00003.h5")
    with pytest.raises(UserError, match=r"train/00003.h5 is damaged"):
        train("itd-mlp", folder, tmp_path / "out", steps=1)


def test_damage_after_a_check_is_found(folder, damage, monkeypatch):
    monkeypatch.setattr(reader, "_CLOCK_STEP_NS", 0)  # so that the check is remembered
    data = open_dataset(folder, "test")
    path = folder / "test/00001.h5"
    time.sleep(0.02)  # a step of the clock that dates files
    damage(path)
    with pytest.raises(UserError, match="changed after it was opened, and is damaged"):
        data[7]
    with pytest.raises(UserError, match="is damaged"):
        open_dataset(folder, "test")


def test_a_dataset_of_the_first_release_is_checked_and_mended(damage, tmp_path):
    stored = Path(__file__).parents[1] / "format_1"
    folder = shutil.copytree(stored / "still", tmp_path / "still")
    damage(folder / "test/00000.h5")
    with pytest.raises(UserError, match="is damaged"):
        open_dataset(folder, "test")
    make_dataset(stored / "still.toml", folder, workers=1)
    mended, intact = (open_dataset(each, "test") for each in (folder, stored / "still"))
    np.testing.assert_allclose(mended.read(range(6)), intact.read(range(6)), atol=1e-5)


def test_the_cache_mends_itself(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("SSLBENCH_CACHE", str(tmp_path))
    folder = cached(ToyPlan(), ["test"])
    intact = list(open_dataset(folder, "test"))
    damage(folder / "test/00000.h5")
    np.testing.assert_equal(list(open_dataset(cached(ToyPlan(), ["test"]), "test")), intact)


@pytest.mark.parametrize("name", ["receiver.npy", "manifest.json"])
def test_the_cache_mends_its_other_files(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SSLBENCH_CACHE", str(tmp_path))
    path = cached(ToyPlan(), ["test"]) / name
    intact = path.read_bytes()
    path.write_bytes(intact[:-400] + bytes(400))
    assert verify(cached(ToyPlan(), ["test"])) and path.read_bytes() == intact


def test_every_file_is_on_the_disk_before_the_manifest_names_it(tmp_path, monkeypatch):
    forced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: forced.append(os.fstat(descriptor).st_ino))
    folder = build(ToyPlan(), tmp_path, workers=1, shard_clips=5)
    written = [*folder.glob("*/*.h5"), folder / "receiver.npy", folder / "manifest.json"]
    assert set(forced) == {path.stat().st_ino for path in written}
    assert forced[-1] == written[-1].stat().st_ino
