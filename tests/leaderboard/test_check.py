import gzip
import json
import shutil

import pytest

import sslbench
from sslbench.scoring.predictions import predictions_csv

RESULT, SHEET = "entries/chance/lab/result.json", "entries/chance/lab/predictions.csv"
ABOUT = "entries/chance/entry.json"


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def better_score(board):
    metrics = json.loads((board / RESULT).read_text())["metrics"]
    edit(board / RESULT, metrics=metrics | {"rmse_deg": metrics["rmse_deg"] - 0.001})


def rows(board, change):
    (board / SHEET).write_text("\n".join(change((board / SHEET).read_text().splitlines())))


FAULTS = {
    "rmse_deg is stated as": better_score,
    "were edited": lambda b: rows(b, lambda r: [*r[:-1], r[-1].split(",")[0] + ",1.5"]),
    "have no answer (1): 'test-000119'": lambda b: rows(b, lambda r: r[:-1]),
    "answered twice": lambda b: rows(b, lambda r: [*r, r[-1]]),
    "far more than": lambda b: rows(b, lambda r: r * 100),
    "predictions.csv is missing": lambda b: (b / SHEET).unlink(),
    "is stale": lambda b: edit(b / RESULT, fingerprint="0" * 32),
    "status: there is no such field": lambda b: edit(b / RESULT, status="reproduced"),
    "https://": lambda b: edit(b / ABOUT, link="javascript:alert(1)"),
    "rename the folder other": lambda b: edit(b / ABOUT, name="other"),
    "Invalid JSON": lambda b: (b / ABOUT).write_text("{"),
    "no part of a result": lambda b: (b / SHEET).with_name("model.py").write_text("1 / 0"),
    "named after a track": lambda b: (b / SHEET).parent.rename(b / "entries/chance/gone"),
    "symbolic link": lambda b: (b / "entries/copy").symlink_to(b / "entries/chance"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_fails_both_the_check_and_the_build(cli, board, tmp_path, message):
    FAULTS[message](board)
    assert message in cli("leaderboard", "check", board, ok=False).output
    assert message in cli("leaderboard", "build", board, "-o", tmp_path / "site", ok=False).output
    assert not (tmp_path / "site").exists()


def test_a_submission_may_only_add_to_entries(cli, lab, board, tmp_path):
    base = shutil.copytree(board, tmp_path / "base")
    check = ["leaderboard", "check", board, "--base", base]
    cli("submit", lab / "gcc-phat", "--to", board, "--name", "mine")
    assert "Results re-scored: 3, of which reproduced: 0" in cli(*check).stdout

    cli("leaderboard", "reproduce", board / "entries/mine/lab", "gcc-phat", "--data", lab / "data")
    edit(board / ABOUT, authors="Me")
    edit(board / "tracks/lab/track.json", summary="Easy")
    shutil.rmtree(board / "entries/gcc-phat")
    said = cli(*check, ok=False).output
    for fault in ["reproduced.json was added", "track.json was changed", "entry.json was changed"]:
        assert fault in said
    assert "predictions.csv was removed" in said


def test_only_a_true_rerun_marks_a_result_and_a_change_ends_the_mark(cli, lab, board):
    def status():
        return sslbench.check_leaderboard(board)[1].status

    result, data = board / "entries/gcc-phat/lab", ["--data", lab / "data"]
    rerun = ["leaderboard", "reproduce", result]
    assert "NOT reproduced" in cli(*rerun, "chance", *data, ok=False).output
    assert "not a Python file" in cli(*rerun, result / "predictions.csv", *data, ok=False).output
    assert status() == "re-scored"
    cli(*rerun, "gcc-phat", *data)
    assert status() == "reproduced"
    mine = ["--name", "gcc-phat", "--authors", "Lab", "--replace"]
    cli("submit", lab / "chance", "--to", board, *mine)
    assert status() == "re-scored"


def test_answers_by_frame_are_kept_compressed_and_checked(cli, lab, tmp_path):
    small = ["splits.test=6", "clip_s=1"]
    result = sslbench.evaluate("gcc-phat", "tracking", overrides=small)
    (folder,) = sslbench.submit(result, tmp_path / "board")
    packed = folder / "predictions.csv.gz"
    plain = predictions_csv(result.dataset.task, result.predictions)
    assert gzip.decompress(packed.read_bytes()) == plain.encode()
    assert sslbench.check_leaderboard(tmp_path / "board")[0].scores.metrics == result.metrics
    cli("leaderboard", "reproduce", folder, "gcc-phat", "--data", result.dataset.location)

    for content, message in [
        (gzip.compress(b"clip_id,frame,azimuth_deg\ntest-000000,0,5\n"), "have no row"),
        (gzip.compress(bytes(10**6)), "far more than"),
        (packed.read_bytes()[:50], "is damaged"),
    ]:
        packed.write_bytes(content)
        said = cli("leaderboard", "check", tmp_path / "board", ok=False).output
        assert message in said
        assert str(packed) in said
