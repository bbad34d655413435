"""The commands and the stream, with a real recipe behind them."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import sslbench
from sslbench.build.cache import dataset_for

SMALL = ["splits={train=30,val=6,test=12}", "clip_s=0.25"]
SET = [word for setting in SMALL for word in ("--set", setting)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return sslbench.make_dataset(None, tmp_path_factory.mktemp("made"), overrides=SMALL, workers=1)


def test_the_command_makes_the_same_clips_in_other_shards(made, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("make-dataset", *SET, "--workers", 2, "--shard-clips", 7)
    assert result.stdout == "data/front10: 48 clips (train 30, val 6, test 12) in 8 shards\n"
    assert "48/48" in result.stderr
    assert sslbench.verify("data/front10").fingerprint == sslbench.verify(made).fingerprint
    ours, theirs = (list(sslbench.open_dataset(folder)) for folder in ("data/front10", made))
    np.testing.assert_equal(ours, theirs)


def test_a_dry_run_prints_the_size_and_writes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = cli("make-dataset", *SET, "--dry-run").stdout
    assert all(part in text for part in ["48 (train 30, val 6, test 12)", "1.55 MB", "Time"])
    impossible = ["--set", "source.distance_m=30", "--dry-run"]
    assert "distance_m" in cli("make-dataset", *SET, *impossible, ok=False).stderr
    assert not any(tmp_path.iterdir())


def test_a_cached_split_is_the_stored_one(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("front10").mkdir()  # someone's results, which do not hide the recipe
    splits = sslbench.verify(dataset_for("front10", ["val", "test"], SMALL)).splits
    assert splits == {name: sslbench.verify(made).splits[name] for name in ("val", "test")}


def test_the_stream_serves_the_stored_clips_and_nothing_of_the_other_splits(made):
    stored = list(sslbench.open_dataset(made, "train"))
    np.testing.assert_equal(list(islice(sslbench.stream(overrides=SMALL), 30)), stored)
    far = list(islice(sslbench.stream(overrides=SMALL, seed=7, epoch=10**6), 30))
    assert len({clip["audio"].tobytes() for clip in stored + far}) == 60
    for split in ("val", "test"):
        labels = sslbench.open_dataset(made, split).labels
        for name in ("room", "group"):
            assert not {clip[name] for clip in far} & set(labels[name])


def test_import_reads_an_export_back(made, cli, tmp_path):
    sheet = sslbench.export(made, tmp_path / "wav")
    cli("import", sheet.parent, "--labels", sheet, "--clip-s", 0.25, "-o", tmp_path / "back")
    for split in ("train", "val", "test"):
        before, after = (
            sorted(
                (clip["group"], clip["kind"], clip["azimuth_deg"], clip["audio"].tobytes())
                for clip in sslbench.open_dataset(folder, split)
            )
            for folder in (made, tmp_path / "back")
        )
        assert after == before
