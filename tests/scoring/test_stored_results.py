"""A stored result is scored again only on its own data, and is not lost to another."""

import errno
import os
import shutil

import pytest
from toy_plan import ToyPlan

import sslbench
from sslbench.build.making import build
from sslbench.core.errors import UserError


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    """Other clips than `toy`'s, with the same name and ids."""
    folder = tmp_path_factory.mktemp("twin") / "data"
    build(ToyPlan(sizes={"val": 6, "test": 30}, seed=1), folder, workers=1)
    return folder


@pytest.fixture
def out(toy, oracle, tmp_path):
    return sslbench.evaluate(oracle("answer + 5"), toy, output=tmp_path / "out").folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("part", ["", "predictions.csv"])
def test_a_result_is_scored_on_its_own_data_and_on_no_other(out, twin, part):
    again = sslbench.evaluate(out / part)
    assert (again.dataset, again.metrics["mae_deg"]) == (sslbench.load_result(out).dataset, 5)
    with pytest.raises(UserError, match=r"answers for the clips of toy \(test, \w+\), not for"):
        sslbench.evaluate(out / part, twin)


def test_a_result_keeps_its_split_and_asks_where_its_data_went(toy, twin, tmp_path):
    data = shutil.copytree(toy, tmp_path / "data")
    out = sslbench.evaluate("chance", data, split="val", output=tmp_path / "out").folder
    assert sslbench.evaluate(out).dataset.split == "val"
    shutil.rmtree(data)
    with pytest.raises(UserError, match=r"no longer in .*--data"):
        sslbench.evaluate(out)
    assert sslbench.evaluate(out, toy).dataset.clips == 6
    shutil.copytree(twin, data)
    with pytest.raises(UserError, match="not for those of"):
        sslbench.evaluate(out)


def test_a_sheet_on_its_own_is_not_taken_for_the_default_tracks(out, toy, tmp_path):
    sheet = shutil.copy(out / "predictions.csv", tmp_path)
    with pytest.raises(UserError, match=r"does not say which dataset .* --data front10"):
        sslbench.evaluate(sheet)
    assert sslbench.evaluate(sheet, toy).metrics["mae_deg"] == 5


@pytest.mark.parametrize("what", ["model", "data"])
def test_another_result_is_replaced_only_on_request(cli, out, toy, twin, oracle, what):
    before = contents(out)
    other = ["chance", "--data", toy] if what == "model" else [oracle(), "--data", twin]
    refusal = cli("evaluate", *other, "-o", out, ok=False).stderr
    assert f"- {what}: " in refusal
    assert "--replace" in refusal
    assert contents(out) == before
    cli("evaluate", *other, "-o", out, "--replace")
    assert sslbench.load_result(out).metrics["mae_deg"] != 5


@pytest.mark.parametrize("fitting", [0, 2, 3])
def test_a_full_disk_leaves_the_earlier_result(cli, out, toy, oracle, monkeypatch, fitting):
    before, room = contents(out), iter(range(fitting))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    assert str(out) in cli("evaluate", oracle(), "--data", toy, "-o", out, ok=False).stderr
    assert contents(out) == before


def test_a_place_that_cannot_be_written_is_found_before_the_model_runs(toy, oracle, write):
    with pytest.raises(UserError, match=r"Nothing can be written in .*notes\.txt"):
        sslbench.evaluate(oracle("1 / 0"), toy, output=write("", "notes.txt") / "out")


@pytest.mark.parametrize("name", [".DS_Store", "Thumbs.db"])
def test_a_file_managers_clutter_is_no_obstacle(toy, write, name):
    out = write("", f"out/{name}").parent
    assert sslbench.evaluate("chance", toy, output=out).folder == out
