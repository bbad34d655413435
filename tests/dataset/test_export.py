import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from toy_plan import ToyPlan

from sslbench import UserError, export
from sslbench.build.making import build


def sheet(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_export_holds_the_very_samples_and_labels(folder, tmp_path, cli):
    cli("export", folder, "-o", tmp_path / "out", "--split", "test")
    rows = sheet(tmp_path / "out/labels.csv")
    for row, clip in zip(rows, ToyPlan().clips("test", 0, 10), strict=True):
        audio, rate = soundfile.read(tmp_path / "out" / row["file"], dtype="float32")
        np.testing.assert_array_equal(audio.T, clip.audio)
        assert (rate, row["split"], row["group"]) == (16_000, "test", clip.labels["group"])
        assert float(row["azimuth_deg"]) == clip.labels["azimuth_deg"]
        assert float(row["head_position_z_m"]) == clip.labels["head_position_m"][2]


def test_frame_labels_get_a_sheet_of_their_own(tmp_path):
    frames = {
        "frame_azimuth_deg": np.array([[10, np.nan], [20, -40]]),
        "frame_active": np.array([[True, False], [False, True]]),
    }
    folder = build(ToyPlan({"test": 1}, changes=frames), tmp_path / "toy")
    export(folder, tmp_path / "out")
    rows = [list(row.values())[1:] for row in sheet(tmp_path / "out/frames.csv")]
    assert rows == [["0", "0", "10.0", "1"], ["1", "0", "20.0", "0"], ["1", "1", "-40.0", "1"]]


def test_labels_become_neither_paths_nor_formulas(tmp_path):
    changes = {"clip_id": "../../escaped", "kind": "=1+1", "file": "take.wav", "start_s": 3.0}
    folder = build(ToyPlan({"test": 2}, changes=changes), tmp_path / "toy")
    row = sheet(export(folder, tmp_path / "out"))[1]
    assert (row["file"], row["kind"]) == ("test/test-000001.wav", "'=1+1")
    assert (row["original_file"], row["original_start_s"]) == ("take.wav", "3.0")
    assert {path.parent for path in tmp_path.rglob("*.wav")} == {tmp_path / "out/test"}


def test_a_folder_in_use_is_left_alone(folder, tmp_path, cli):
    (tmp_path / "labels.csv").write_text("mine")
    assert "holds other files" in cli("export", folder, "-o", tmp_path, ok=False).stderr
    assert (tmp_path / "labels.csv").read_text() == "mine"


KILLED_EXPORT = """
import os, pathlib, sys
import sslbench

def write_half(path, content, write=pathlib.Path.write_bytes):
    fatal = path.name == sys.argv[3]
    write(path, content[:1000] if fatal else content)
    if fatal:
        os._exit(9)

pathlib.Path.write_bytes = write_half
sslbench.export(sys.argv[1], sys.argv[2])
"""


@pytest.mark.parametrize("last", ["train-000002.wav", "test-000009.wav"])
def test_a_killed_export_goes_on(folder, tmp_path, last):
    out = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", KILLED_EXPORT, folder, out, last]).returncode == 9
    first_written = (out / "train/train-000000.wav").stat().st_mtime_ns
    with pytest.raises(UserError, match=r'splits: \["train", "test"\] then'):
        export(folder, out, split="test")
    with pytest.raises(UserError, match="dataset: "):
        export(build(ToyPlan(seed=1), tmp_path / "other", workers=1), out)

    rows = sheet(export(folder, out))
    clips = [*ToyPlan().clips("train", 0, 23), *ToyPlan().clips("test", 0, 10)]
    for row, clip in zip(rows, clips, strict=True):
        np.testing.assert_array_equal(soundfile.read(out / row["file"])[0].T, clip.audio)
    assert (out / "train/train-000000.wav").stat().st_mtime_ns == first_written
    assert {path.name for path in out.iterdir()} == {"train", "test", "labels.csv", "import.toml"}


def test_a_finished_export_is_not_written_over(folder, tmp_path):
    export(folder, tmp_path / "out").write_text("corrected")
    with pytest.raises(UserError, match="holds other files"):
        export(folder, tmp_path / "out")
    assert (tmp_path / "out/labels.csv").read_text() == "corrected"
