import numpy as np
import pytest

import sslbench
from sslbench.build.planning import plan_of
from sslbench.core import seeds
from sslbench.leaderboard.freezing import drift, freeze
from sslbench.simulation import plan


@pytest.fixture(scope="module")
def track(lab, tmp_path_factory):
    return freeze(lab / "data", tmp_path_factory.mktemp("frozen"))


def spoil(monkeypatch, change):
    render = plan.render

    def spoilt(scene):
        rendered = render(scene)
        return rendered._replace(audio=change(rendered.audio).astype("f4"))

    monkeypatch.setattr(plan, "render", spoilt)


def hiss(audio, level):
    return audio + level * audio.std() * seeds.white(1, audio.size).reshape(audio.shape)


def test_rounding_errors_are_no_change(lab, track, monkeypatch):
    spoil(monkeypatch, lambda audio: hiss(audio, 1e-5))
    assert drift(track, plan_of(lab / "lab.toml")) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda audio: audio[::-1],
        lambda audio: audio * 1.005,
        lambda audio: np.roll(audio, 1, axis=1),
        lambda audio: hiss(audio, 0.003),
    ],
    ids=["swapped ears", "0.04 dB louder", "a sample late", "noise at -50 dB"],
)
def test_other_audio_from_the_same_scenes_is_noticed(lab, track, monkeypatch, change):
    spoil(monkeypatch, change)
    (found,) = drift(track, plan_of(lab / "lab.toml"))
    assert "the audio differs" in found


def test_other_labels_are_noticed(lab, track, monkeypatch):
    planned = plan.labelling.planned
    monkeypatch.setattr(
        plan.labelling, "planned", lambda *given: planned(*given) | {"azimuth_deg": 20.0}
    )
    (found,) = drift(track, plan_of(lab / "lab.toml"))
    assert "azimuth_deg differs" in found


@pytest.mark.parametrize("change", ["seed=7", "splits.test=121", "field_of_view=full"])
def test_other_scenes_or_rules_are_noticed(lab, track, change):
    assert "the scenes differ" in drift(track, plan_of(lab / "lab.toml", [change]))[-1]


def test_a_frozen_version_stays_and_a_new_one_makes_results_stale(cli, lab, tmp_path, snapshot):
    board = tmp_path / "board"
    cli("leaderboard", "freeze", lab / "data", board)
    cli("submit", lab / "chance", "--to", board)
    before = snapshot(board)
    cli("leaderboard", "freeze", lab / "data", board)
    other = sslbench.make_dataset(
        lab / "lab.toml", tmp_path / "v2", overrides=["seed=7"], workers=1
    )
    assert "--version 2" in cli("leaderboard", "freeze", other, board, ok=False).output
    said = cli("leaderboard", "freeze", lab / "data", board, "--version", 2, ok=False).output
    assert "needs a new fingerprint" in said
    assert snapshot(board) == before

    cli("leaderboard", "freeze", other, board, "--version", 2)
    assert "is stale: it is for version 1" in cli("leaderboard", "check", board, ok=False).output
