"""A change to one part of the renderer makes stale only the tracks that use that part."""

import pytest
from scenes import plan_for

from sslbench.build.planning import plan_of
from sslbench.recipe.loading import load_recipe
from sslbench.simulation.revisions import REVISIONS, audio_revisions
from sslbench.sounds.synthetic import KINDS

SIMULATED = {"front10", "rooms360", "tracking", "circle"}
TRACKS = SIMULATED | {"measured"}
USERS = {
    "mix": TRACKS,
    "direct": SIMULATED,
    "motion": {"tracking"},
    "frames": {"tracking"},
    "room.reflections": SIMULATED,
    "room.tail": SIMULATED - {"circle"},
    "sounds.speech": SIMULATED - {"circle"},
    "sounds.clap": {"front10", "rooms360"},
    "sounds.sine": {"circle"},
    "sounds.files": {"measured"},
    "measured_rooms": {"measured"},
    "noise": TRACKS - {"circle"},
    "heads": TRACKS - {"circle"},
    "arrays": {"circle"},
    "variety": set(),
}


@pytest.fixture(scope="module")
def tracks():
    return {name: load_recipe(name) for name in TRACKS}


@pytest.mark.parametrize("part", USERS)
def test_a_revision_reaches_only_the_tracks_that_use_the_part(tracks, part, monkeypatch):
    before = {name: audio_revisions(recipe) for name, recipe in tracks.items()}
    monkeypatch.setitem(REVISIONS, part, REVISIONS[part] + 1)
    assert {name for name in TRACKS if audio_revisions(tracks[name]) != before[name]} == USERS[part]


@pytest.mark.parametrize("part", ["motion", "room.tail", "sounds.clap", "measured_rooms", "noise"])
def test_the_fingerprint_follows_the_revisions(part, monkeypatch):
    plans = {name: plan_of(name, {"splits.test": 4}) for name in SIMULATED}
    before = {name: plan.fingerprint("test") for name, plan in plans.items()}
    monkeypatch.setitem(REVISIONS, part, REVISIONS[part] + 1)
    stale = {name for name, plan in plans.items() if plan.fingerprint("test") != before[name]}
    assert stale == USERS[part] & SIMULATED


@pytest.mark.parametrize("kind", KINDS)
def test_the_sound_of_an_interferer_counts_too(kind, monkeypatch):
    plan = plan_for("noise", interferers={"sounds": [{"kind": kind}]})
    before = plan.fingerprint("test")
    monkeypatch.setitem(REVISIONS, f"sounds.{kind}", 9)
    assert plan.fingerprint("test") != before
