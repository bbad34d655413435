"""Frozen tracks and stored results outlive new labels, new fields and new metrics."""

import dataclasses
import json

import numpy as np
import pytest

import sslbench
from sslbench.build.planning import plan_of
from sslbench.core.errors import UserError
from sslbench.leaderboard.board import open_board
from sslbench.leaderboard.freezing import drift, freeze
from sslbench.scoring import labels, tallies
from sslbench.scoring.task import ClipTask

NEW_LABEL = "distance_m"


@pytest.fixture
def old(lab, tmp_path):
    """A result and a board with it, from a version whose scoring did not know `NEW_LABEL`."""
    with pytest.MonkeyPatch.context() as earlier:
        earlier.delitem(labels.SCORED_LABELS, NEW_LABEL)
        freeze(lab / "data", tmp_path / "frozen")
        result = sslbench.evaluate("chance", lab / "data", output=tmp_path / "old")
        sslbench.submit(result, tmp_path / "frozen", authors="Lab")
    return sslbench.load_result(result.folder)


@pytest.fixture
def frozen(old, tmp_path):
    return tmp_path / "frozen"


def add_metric(monkeypatch):
    known = ClipTask.tallies

    def with_new(*given):
        counted = known(*given)
        return counted | {"new_deg": dataclasses.replace(counted["mae_deg"], name="new_deg")}

    monkeypatch.setattr(ClipTask, "tallies", with_new)
    monkeypatch.setitem(tallies.METRICS, "new_deg", tallies.Metric("New", "°"))


def test_a_new_label_leaves_a_frozen_track_as_it_is(lab, frozen, snapshot):
    before = snapshot(frozen / "tracks")
    result = sslbench.load_result(lab / "gcc-phat")
    track = open_board(frozen).tracks["lab"]
    assert set(result.labels) - set(track.labels) == {NEW_LABEL}

    sslbench.submit(result, frozen, authors="Lab")
    assert len(sslbench.check_leaderboard(frozen)) == 2
    assert drift(track, plan_of(lab / "lab.toml")) == []
    freeze(lab / "data", frozen)
    assert snapshot(frozen / "tracks") == before


def test_a_new_label_does_not_make_an_official_track_drift(official, monkeypatch):
    monkeypatch.setitem(labels.SCORED_LABELS, "elevation_deg", float)
    assert drift(open_board(official).tracks["circle"], plan_of("circle")) == []


def test_a_result_from_before_a_label_goes_with_those_from_after(lab, old, tmp_path):
    assert NEW_LABEL not in old.labels
    assert sslbench.evaluate(old.folder).metrics == old.metrics
    assert sslbench.compare([old, lab / "gcc-phat"]).ranking.ranks == [2, 1]

    assert NEW_LABEL in freeze(lab / "data", tmp_path / "board").labels
    sslbench.submit(old, tmp_path / "board", authors="Lab")
    assert sslbench.check_leaderboard(tmp_path / "board")[0].scores.metrics == old.metrics


def test_a_frozen_label_that_is_no_longer_made_is_noticed(lab, frozen):
    track = open_board(frozen).tracks["lab"]
    vars(track)["labels"] = {**track.labels, "rt60_s": np.zeros(track.dataset.clips)}
    assert drift(track, plan_of(lab / "lab.toml")) == ["the label rt60_s was removed"]


def test_a_new_metric_is_given_to_earlier_entries_and_results(lab, frozen, monkeypatch):
    add_metric(monkeypatch)
    sslbench.submit(lab / "gcc-phat", frozen, authors="Lab")
    scores = [entry.scores.metrics for entry in sslbench.check_leaderboard(frozen)]
    assert [each["new_deg"] for each in scores] == [each["mae_deg"] for each in scores]
    ranking = sslbench.compare([lab / "chance", lab / "gcc-phat"], metric="new_deg").ranking
    assert ranking.ranks == [2, 1]


@pytest.mark.parametrize("metrics", [{}, {"accuracy_5deg": 1.0}])
def test_an_entry_must_still_state_its_headline(frozen, metrics):
    path = frozen / "entries/chance/lab/result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"metrics": metrics}))
    with pytest.raises(UserError, match="mae_deg is stated as nothing"):
        sslbench.check_leaderboard(frozen)


def test_only_the_fields_that_a_track_states_can_drift(lab, frozen):
    path, plan = frozen / "tracks/lab/track.json", plan_of(lab / "lab.toml")
    record = json.loads(path.read_text())

    def drift_with(**fields):
        path.write_text(json.dumps(record | {"dataset": record["dataset"] | fields}))
        return drift(open_board(frozen).tracks["lab"], plan)

    receiver = record["dataset"]["receiver"]
    assert drift_with(receiver=receiver | {"name": "another"}) == ["receiver differs"]
    del receiver["mics_m"]  # as if the track were older than this field
    assert drift_with() == []
    del record["dataset"]["azimuths_deg"]  # but the rules of scoring may not change unseen
    assert drift_with() == ["what is scored differs"]
