import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toy_plan import ToyPlan

import sslbench
from sslbench.build.making import build
from sslbench.core.errors import UserError
from sslbench.dataset.plan import Clip
from sslbench.scoring import tracks


def test_the_result_is_printed_saved_and_scored_again_from_its_predictions(
    cli, toy, oracle, tmp_path
):
    model = oracle("dict(azimuth_deg=answer + 370.1, confidence=answer * np.nan)")
    out = tmp_path / "out"
    printed = json.loads(cli("evaluate", model, "--data", toy, "-o", out, "--json").stdout)
    assert printed == json.loads((out / "result.json").read_text())
    assert printed["metrics"]["mae_deg"] == pytest.approx(10.1)
    assert printed["metrics"]["accuracy_nearest"] == 1
    assert printed["model"]["seconds_per_audio_s"] > 0
    assert list(printed["model"]["files"]) == ["oracle.py"]
    assert [row["label"] for row in printed["breakdowns"]["snr_db"]] == ["10", "clean"]
    rows = list(csv.DictReader(io.StringIO((out / "predictions.csv").read_text())))
    assert [row["clip_id"] for row in rows] == [f"test-{n:06d}" for n in range(30)]
    assert float(rows[0]["azimuth_deg"]) == pytest.approx(-19.9)
    again = sslbench.evaluate(out / "predictions.csv", toy)
    assert again.metrics == printed["metrics"]
    assert again.intervals == sslbench.load_result(out).intervals


def test_clips_come_shuffled_once_each_in_batches_of_the_asked_size(toy):
    batches = []

    def listen(audio):
        batches.append(audio[:, 0, 0])
        return [0] * len(audio)

    listen.RANDOM = True  # so that it is not asked twice
    sslbench.evaluate(listen, toy, batch_size=8)
    stored = sslbench.open_dataset(toy, "test").read(np.arange(30))[:, 0, 0].tolist()
    heard = np.concatenate(batches).tolist()
    assert [len(batch) for batch in batches] == [8, 8, 8, 6]
    assert heard != stored
    assert sorted(heard) == sorted(stored)


def test_the_setup_gives_nothing_away(cli, write, toy):
    model = write("def load(setup):\n print(vars(setup))\n return lambda x: [0] * len(x)")
    told = cli("evaluate", model, "--data", toy).stderr
    assert "'sample_rate': 16000" in told
    assert "test-0000" not in told
    assert str(toy) not in told


def test_text_shows_scores_hints_and_an_unread_option(cli, toy, oracle):
    shown = cli("evaluate", oracle("-answer"), "--data", toy, "--option", "gian=2").stdout
    for words in ["MAE (°)", "40.00", "mirrored left to right", "never read the option gian"]:
        assert words in shown


def test_says_whether_the_data_is_official(toy, monkeypatch):
    fingerprint = sslbench.evaluate("chance", toy).dataset.fingerprint
    official = {"toy": {"version": 3, "fingerprint": fingerprint}}
    monkeypatch.setattr(tracks, "official_tracks", lambda: official)
    result = sslbench.evaluate("chance", toy)
    assert (result.track, result.track_version) == ("toy", 3)
    assert "official" not in " ".join(result.notes)
    official["toy"]["fingerprint"] = "another"
    result = sslbench.evaluate("chance", toy)
    assert result.track is None
    assert "NOT the official toy (version 3)" in result.notes[-1]


@pytest.mark.parametrize("name", ["thesis.tex", "result.json", "predictions.csv", "labels.npz"])
def test_a_folder_with_something_else_is_not_written_to(write, toy, name):
    mine = write('{"mine": 1}', f"out/{name}")
    for output, message in ((mine.parent, "Give -o a new"), (mine, "is a file; expected a folder")):
        with pytest.raises(UserError, match=message):
            sslbench.evaluate("chance", toy, output=output)
    assert [path.read_text() for path in mine.parent.iterdir()] == ['{"mine": 1}']


def test_an_earlier_result_is_replaced_but_not_by_a_failure(toy, oracle, tmp_path):
    out = tmp_path / "out"
    sslbench.evaluate("chance", toy, output=out)
    (out / "result.json").unlink()  # as if interrupted
    sslbench.evaluate("chance", toy, output=out)
    sslbench.evaluate(oracle("-answer"), toy, output=out, replace=True)
    sslbench.evaluate(oracle(), toy, output=out)
    with pytest.raises(UserError, match="ZeroDivisionError"):
        sslbench.evaluate(oracle("1 / 0"), toy, output=out)
    assert sslbench.load_result(out).metrics["mae_deg"] == 0


def test_a_sheet_as_a_spreadsheet_saves_it(write, toy):
    rows = [f"{30 * (n % 3 - 1)},0;test-{n:06d};x\r\n" for n in reversed(range(30))]
    header = "\ufeffAzimuth (deg);Clip ID;remark\r\n"
    assert sslbench.evaluate(write(header + "".join(rows), "a.CSV"), toy).metrics["mae_deg"] == 0
    for changed, words in [
        (rows[1:], r"no answer \(1\): 'test-000029'"),
        ([*rows, rows[0]], "answered twice"),
        (["NaN;test-000029\n", *rows[1:]], "line 2, azimuth_deg: found 'NaN'"),
        ([";test-000029\n", *rows[1:]], "line 2, azimuth_deg: found an empty cell"),
    ]:
        with pytest.raises(UserError, match=words):
            sslbench.evaluate(write(header + "".join(changed), "b.csv"), toy)


class ManyGroups(ToyPlan):
    """A group for each clip, since four are too few to tell two models apart."""

    def clip(self, split, index):
        audio, labels, *_ = super().clip(split, index)
        return Clip(audio, labels | {"group": labels["clip_id"]})


@pytest.fixture
def results(oracle, tmp_path):
    data = tmp_path / "data"
    build(ManyGroups(sizes={"test": 30}), data, workers=1)
    for folder, change, name in [
        ("a", "answer + 9", "=a_b & 50%"),
        ("b", "answer", "m"),
        ("c", "answer", "m"),
    ]:
        sslbench.evaluate(oracle(change), data, output=tmp_path / folder, name=name)
    shutil.rmtree(data)
    return [tmp_path / folder for folder in "abc"]


def test_compare_needs_no_dataset_and_keeps_names_as_text(cli, results):
    lines = [line.split() for line in cli("compare", *results).stdout.splitlines()]
    assert [line[:3] for line in lines[4:7]] == [
        ["1", "m", "(b)"],
        ["1", "m", "(c)"],
        ["3", "=a_b", "&"],
    ]
    assert [line[-1] for line in lines[10:13]] == ["tie", "worse", "worse"]
    assert r"=a\_b \& 50\%" in cli("compare", *results, "--format", "latex").stdout
    assert r"| =a\_b \& 50%" in cli("compare", *results, "--format", "markdown").stdout
    last = list(csv.DictReader(io.StringIO(cli("compare", *results, "--format", "csv").stdout)))[-1]
    assert (last["model"], last["against"], float(last["value"])) == ("'=a_b & 50%", "m (c)", 9)
    assert sslbench.compare(results, metric="accuracy_10deg").ranking.ranks == [1, 1, 1]
    assert sslbench.compare(results, metric="accuracy_5deg").ranking.ranks == [3, 1, 1]
    assert (
        "Did you mean 'mae_deg'" in cli("compare", *results, "--metric", "mae_de", ok=False).stderr
    )


def test_compare_refuses_another_version_or_split_of_the_data(cli, results, toy, tmp_path):
    build(ToyPlan(sizes={"test": 30}, seed=1), tmp_path / "v2", workers=1)
    for data, split in [(tmp_path / "v2", "test"), (toy, "val")]:
        sslbench.evaluate("chance", data, split=split, output=tmp_path / "other", replace=True)
        assert "different data" in cli("compare", *results, tmp_path / "other", ok=False).stderr


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("result.json", lambda b: b.replace(b'"mae_deg": 9.0', b'"mae_deg": 1.0'), "was changed"),
        ("result.json", lambda b: b[:99], "damaged"),
        (
            "result.json",
            lambda b: b.replace(b'"format_version": 1', b'"format_version": 9'),
            "format 9",
        ),
        ("labels.npz", lambda b: b[:99], "damaged"),
        ("predictions.csv", lambda b: b[:99], "predictions.csv"),
    ],
)
def test_compare_refuses_a_changed_result(cli, results, name, edit, words):
    path = results[0] / name
    path.write_bytes(edit(path.read_bytes()))
    assert words in cli("compare", *results, ok=False).stderr


def test_the_launching_script_is_no_part_of_a_models_hash(tmp_path):
    (tmp_path / "model.py").write_text(
        "import inspect\ninspect.stack()\nload = lambda setup: lambda audio: [0] * len(audio)"
    )
    data = Path(__file__).parents[1] / "format_1/still"
    (tmp_path / "run.py").write_text(
        f"import sslbench\nprint(*sslbench.evaluate('model.py', {str(data)!r}).model.files)"
    )
    assert subprocess.check_output([sys.executable, "run.py"], cwd=tmp_path) == b"model.py\n"


def test_a_result_is_not_scored_again_over_its_own_record(toy, oracle, tmp_path):
    out = tmp_path / "out"
    before = sslbench.evaluate(oracle(), toy, output=out).model
    with pytest.raises(UserError, match="holds the predictions to be scored"):
        sslbench.evaluate(out, toy, output=out)
    assert sslbench.load_result(out).model == before
