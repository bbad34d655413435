"""A board is copied at each step of a command: that is what a kill at that step would leave."""

import errno
import os
import shutil

import pytest

import sslbench
from sslbench.leaderboard.board import open_board
from sslbench.leaderboard.freezing import freeze


@pytest.fixture
def left_by_kills(tmp_path, monkeypatch):
    def run(board, command):
        copies = []

        def copying(rename):
            def step(*paths):
                copies.append(shutil.copytree(board, tmp_path / f"killed-{len(copies)}"))
                rename(*paths)

            return step

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", copying(os.replace))
            patch.setattr(os, "rename", copying(os.rename))
            command()
        return copies

    return run


def scores(board):
    checked = sslbench.check_leaderboard(board)
    return tuple((c.slug, c.track.name, c.scores.metrics["mae_deg"]) for c in checked)


@pytest.mark.parametrize("change", ["a new track", "other predictions"])
def test_a_killed_submit_leaves_the_board_as_before_or_after(lab, board, left_by_kills, change):
    before, result = scores(board), lab / "gcc-phat"
    if change == "a new track":
        result = sslbench.evaluate("chance", lab / "data", split="val")
    mine = {"name": "chance", "authors": "Lab", "replace": True}
    copies = left_by_kills(board, lambda: sslbench.submit(result, board, **mine))
    assert scores(board) != before
    assert {scores(copy) for copy in copies} == {before, scores(board)}


def test_a_killed_first_submit_can_be_run_again(lab, tmp_path, left_by_kills):
    def submit(board=tmp_path / "new"):
        sslbench.submit(lab / "chance", board, authors="Lab")
        return scores(board)

    assert {submit(copy) for copy in left_by_kills(tmp_path / "new", submit)} == {submit()}


def test_a_killed_freeze_leaves_the_old_version_or_the_new(lab, board, tmp_path, left_by_kills):
    changes = ["seed=7", "splits.test=8"]
    data = sslbench.make_dataset(lab / "lab.toml", tmp_path / "v2", overrides=changes, workers=1)
    copies = left_by_kills(board, lambda: freeze(data, board, version=2))
    assert {open_board(copy).tracks["lab"].record.version for copy in copies} == {1, 2}


def test_a_full_disk_leaves_the_board_as_it_was(lab, board, snapshot, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(board)
    monkeypatch.setattr("sslbench.leaderboard.board.predictions_csv", full)
    with pytest.raises(OSError, match="No space"):
        sslbench.submit(lab / "chance", board, name="new", authors="Lab")
    assert snapshot(board) == before


def test_a_pending_change_writes_only_tracks_and_entries(board, snapshot):
    before = snapshot(board)
    (board / ".sslbench-0.pending/notes").mkdir(parents=True)
    (board / ".sslbench-0.pending/notes/todo.txt").write_text("stray")
    (board / ".sslbench-0.pending/reproduced.json").write_text("{}")
    open_board(board)
    assert snapshot(board) == before
