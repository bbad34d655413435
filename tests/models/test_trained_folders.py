"""`format_1` holds tiny networks that 0.1.0 trained on tiny.toml, and what they answered there."""

import ast
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import sslbench
from sslbench.core.files import sha256
from sslbench.models.baselines import baseline_files, lasting_hash, lasting_source, runnable_source

ROOT = Path(__file__).parents[2]
SAVED = Path(__file__).parent / "format_1"
ANSWERS = json.loads((SAVED / "answers.json").read_text())
OPTIONS = {"atr-device": {"passes": 1}, "binaural-net": {}, "cornered": {"width": 0.02}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return sslbench.make_dataset(SAVED / "tiny.toml", tmp_path_factory.mktemp("tiny"), workers=1)


def saved(name, tmp_path, newline=b"\n"):
    folder = shutil.copytree(SAVED / name, tmp_path / name)
    lines = (folder / "model.py").read_bytes().splitlines()
    (folder / "model.py").write_bytes(b"".join(line + newline for line in lines))
    return folder


def assert_imports_are_documented(source):
    manual = (ROOT / "docs/own-model.md").read_text("utf-8")
    _docstring, statement = ast.parse(source).body
    assert isinstance(statement, ast.ImportFrom)
    package, _, stem = statement.module.rpartition(".")
    if package == "sslbench.baselines":
        assert stem.replace("_", "-") in baseline_files()
        assert "`sslbench.baselines.NAME`" in manual
    else:
        assert f"`{statement.module}`" in manual


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_folder_scores_the_same_and_stays_as_it_is(data, tmp_path, name, newline):
    folder = saved(name, tmp_path, newline)
    before = {file.name: sha256(file) for file in folder.iterdir()}
    result = sslbench.evaluate(folder, data)
    found, released = result.predictions["azimuth_deg"], np.array(ANSWERS[name]["evaluate"])
    # Straight ahead both ears hear the same, and rounding decides between two mirrored peaks.
    tied = np.abs(released) < 1
    assert found[~tied] == pytest.approx(released[~tied], abs=2e-3)
    assert np.abs(found[tied]) == pytest.approx(np.abs(released[tied]), abs=2e-3)
    assert result.metrics["mae_deg"] == pytest.approx(ANSWERS[name]["mae_deg"], abs=2e-3)
    assert result.model.files == {key: before[key] for key in ("model.py", "weights.safetensors")}
    assert {file.name: sha256(file) for file in folder.iterdir()} == before


@pytest.mark.parametrize("name", ["atr-device", "binaural-net"])  # cornered takes only whole clips
def test_a_released_folder_locates_the_same(data, tmp_path, name):
    clips = sslbench.open_dataset(data, "test").read(range(6))
    soundfile.write(tmp_path / "clips.wav", np.concatenate(clips, axis=1).T, 16_000, "FLOAT")
    settings = {"gate": False, "front": True, "window_s": 0.1}
    found = sslbench.locate(tmp_path / "clips.wav", SAVED / name, **settings)
    assert found.azimuth_deg == pytest.approx(ANSWERS[name]["locate"], abs=0.011)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_folder_trains_into_one_with_documented_imports(data, tmp_path, name):
    how = {"options": OPTIONS[name], "steps": 1, "batch_size": 2, "workers": 0, "float32": True}
    new = sslbench.train(SAVED / name, data, tmp_path / "new", **how)
    assert_imports_are_documented((new / "model.py").read_bytes())
    assert len(sslbench.evaluate(new, data).predictions["azimuth_deg"]) == 6
    old_hash = json.loads((SAVED / name / "training.json").read_text())["asked"]["code"]["model.py"]
    assert lasting_hash(old_hash) == sha256(new / "model.py")


def test_no_file_of_ours_is_copied_into_a_trained_folder():
    ours = [*baseline_files().values(), *(ROOT / "sslbench/papers/data").glob("*.py")]
    released = [*(ROOT / "tests").glob("*/format_1/*/model.py")]
    assert len(released) >= 7
    for file in ours + released:
        assert_imports_are_documented(lasting_source(file))


def test_a_baseline_that_is_as_it_was_released_runs_its_own_code():
    for file in baseline_files().values():
        assert runnable_source(file) == file.read_bytes()


def test_an_edited_copy_is_the_users_own(tmp_path):
    file = saved("binaural-net", tmp_path) / "model.py"
    file.write_bytes(file.read_bytes().replace(b"WINDOW_S = 0.25", b"WINDOW_S = 0.5"))
    assert runnable_source(file) == lasting_source(file) == file.read_bytes()
