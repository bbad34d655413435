"""The board in the repository, and the promise that its tracks do not change."""

import json
import re

import numpy as np
import pytest

import sslbench
from sslbench.build.planning import plan_of
from sslbench.core.files import sha256
from sslbench.leaderboard.board import open_board
from sslbench.leaderboard.freezing import drift
from sslbench.metrics.intervals import resampling
from sslbench.scoring.labels import labels_npz
from sslbench.scoring.tracks import official_tracks

TRACKS = ["front10", "rooms360", "measured", "circle", "tracking"]


def test_every_entry_passes_the_check(official):
    checked = sslbench.check_leaderboard(official)
    assert {each.track.name for each in checked} == set(TRACKS)


def test_the_board_has_just_the_tracks_that_the_package_knows(official):
    board = open_board(official)
    assert board.settings.official
    assert list(board.tracks) == list(official_tracks()) == TRACKS
    for name, track in board.tracks.items():
        assert official_tracks()[name]["fingerprint"] == track.dataset.fingerprint


@pytest.mark.parametrize("name", TRACKS)
def test_the_code_still_makes_the_frozen_track(official, name, request):
    overrides = {}
    if name == "measured":
        overrides = {"download.folder": str(request.getfixturevalue("real_data"))}
    changes = drift(open_board(official).tracks[name], plan_of(name, overrides))
    assert changes == [], "Undo the change, or freeze a new version: see docs/leaderboard.md."


@pytest.mark.parametrize("name", ["front10", "rooms360", "tracking"])
def test_simulated_rooms_have_forty_independent_blocks(official, name):
    labels = open_board(official).tracks[name].labels
    draws = resampling(labels["group"], labels["room"])
    assert draws.method == "blocks"
    assert draws.units >= 40


def test_no_file_tells_where_it_was_made(official):
    for path in official.rglob("*.json"):
        assert not re.search(r'["\s](/\w+/|[A-Z]:\\)', path.read_text(encoding="utf-8")), path


def test_unofficial_data_is_refused(cli, lab, empty_official, snapshot):
    before = snapshot(empty_official)
    said = cli("submit", lab / "chance", "--to", empty_official, ok=False).output
    assert "not the current version of an official track" in said
    assert snapshot(empty_official) == before


def test_altered_labels_are_noticed_even_if_their_hash_is_mended(cli, empty_official):
    track = open_board(empty_official).tracks["front10"]
    path, labels = track.folder / "labels.npz", track.labels
    path.write_bytes(labels_npz({**labels, "azimuth_deg": np.zeros(len(labels["clip_id"]))}))
    said = cli("leaderboard", "check", empty_official, ok=False).output
    assert "labels.npz is missing, or is not the file that was frozen" in said

    record = json.loads((track.folder / "track.json").read_text())
    (track.folder / "track.json").write_text(json.dumps(record | {"labels_sha256": sha256(path)}))
    said = cli("leaderboard", "check", empty_official, ok=False).output
    assert "track.json is not the file that was frozen" in said


def test_from_a_model_file_to_a_row_in_three_commands(cli, empty_official, monkeypatch):
    monkeypatch.chdir(empty_official.parent)
    model = empty_official.with_name("my_model.py")
    model.write_text("def load(setup):\n    return lambda audio: [0.0] * len(audio)\n")
    cli("evaluate", "my_model.py", "-o", "results/mine")
    cli("submit", "results/mine", "--to", "leaderboard/")
    table = cli("leaderboard", "build").stdout
    assert re.search(r"my\\_model +\| +50\.00 \[", table)  # the mean of 10, 30, 50, 70 and 90
    assert ">my_model</a>" in (empty_official.parent / "site/index.html").read_text("utf-8")
