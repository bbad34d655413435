"""Paired sweeps: the clips of a scene differ in the paired factor alone."""

import math
from itertools import islice

import numpy as np
import pytest
import soundfile
from scenes import plan_for, planned, write_sofa

from sslbench.build.stream import Stream, render_batch
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.metrics.intervals import resampling
from sslbench.simulation.propagation import hear

ROOMS = {"rt60_s": {"min": 0.2, "max": 0.4}}
SAME = ("kind", "group", "room", "room_size_m", "head_position_m", "head_yaw_deg", "azimuth_deg")
TURNING = {"directivity": "voice", "facing_deg": [0, 90]}
SWEEPS = {
    "room.rt60_s": [0.2, 0.5, 0.9],
    "room.scattering": [0.0, 0.2, 0.6],
    "noise.snr_db": [math.inf, 10, 0],
    "noise.babble": [2, 4, 8],
    "source.distance_m": [0.6, 1.5, 2.5],
    "source.azimuth_deg": [-90, 0, 135],
    "source.elevation_deg": [-10, 0, 20],
    "source.directivity": ["omni", "voice", "cardioid"],
    "source.count": [1, 2, 3],
    "interferers.sir_db": [0, 5, 10],
    "receiver.scale": [0.9, 1.0, 1.1],
}


def sweep(key, kind="speech", clips=24, **keys):
    tables = {"room": dict(ROOMS), "noise": {"snr_db": {"min": 0, "max": 20}}, "clip_s": 0.25}
    return plan_for(kind, clips, **tables | keys | {key: SWEEPS[key], "paired": key})


@pytest.mark.parametrize("key", SWEEPS)
def test_only_the_paired_factor_changes_within_a_scene(key):
    plan = sweep(key)
    labels = planned(plan, "test")
    for name in {*SAME, "scene", "snr_db", "distance_m", "elevation_deg"} - {key.split(".")[1]}:
        assert (labels[name][::3].repeat(3, axis=0) == labels[name]).all(), name
    assert len(set(labels["scene"])) == len(set(labels["room"])) == 8
    assert len(set(labels["clip_id"])) == 24
    assert list(labels["swept"]) == list(labels["swept"][:3]) * 8
    assert len({clip.audio.tobytes() for clip in plan.clips("test", 0, 3)}) == 3


@pytest.mark.parametrize("kind", ["speech", "clap", "music", "noise", "files"])
@pytest.mark.parametrize("key", ["room.rt60_s", "source.distance_m"])
def test_the_same_sound_arrives_at_the_same_time(key, kind, tmp_path):
    sounds = [{"kind": kind}]
    if kind == "files":
        soundfile.write(tmp_path / "a.wav", 0.1 * seeds.white(1, 16_000), 16_000)
        sounds[0]["files"] = str(tmp_path)
    scenes = sweep(key, sounds=sounds).scenes("test", 0, 9)
    dry = np.array([hear(scene, 0).dry for scene, _ in scenes])
    assert (dry == dry[::3].repeat(3, axis=0)).all()


@pytest.mark.parametrize("noise", [{}, {"babble": 4}])
def test_an_snr_sweep_adds_the_same_noise_to_the_same_clip(noise):
    plan = sweep("noise.snr_db", noise=noise, source={"level_db": -40})
    clean, at_10, at_0 = (clip.audio for clip in plan.clips("test", 3, 6))
    assert at_0 - clean == pytest.approx(10**0.5 * (at_10 - clean), abs=1e-6)


def test_several_lists_are_crossed_within_a_scene_and_others_between_scenes():
    plan = plan_for(
        "speech",
        24,
        paired=["receiver.head", "noise.snr_db"],
        receiver={"head": ["kemar", "sphere"]},
        noise={"snr_db": {"min": 0, "max": 10, "step": 5}},
        source={"azimuth_deg": [0, 30, 60, 90]},
    )
    labels = planned(plan, "test")
    pairs = [(head, snr_db) for head in ("kemar", "sphere") for snr_db in (0, 5, 10)]
    assert sorted(zip(labels["head"][:6], labels["snr_db"][:6], strict=True)) == pairs
    assert "receiver.head, noise.snr_db=sphere, 5" in labels["swept"]
    assert sorted(labels["azimuth_deg"][::6]) == [0, 30, 60, 90]


def test_a_moving_source_in_a_floor_plan_keeps_its_place():
    room = {"rt60_s": 0.3, "corners_m": [[0, 0], [7, 0], [7, 3], [4, 3], [4, 6], [0, 6]]}
    plan = sweep("source.distance_m", room=room, source={"path": "line"})
    labels = planned(plan, "test")
    assert (labels["head_position_m"][::3] == labels["head_position_m"][2::3]).all()
    assert list(labels["distance_m"]) == SWEEPS["source.distance_m"] * 8


def test_a_clip_is_the_same_wherever_a_shard_or_a_stream_begins():
    plan = sweep("source.distance_m")
    whole = np.array([clip.audio for clip in plan.clips("test", 0, 8)])
    assert (render_batch(plan, "test", np.array([1, 2, 3, 7]))[0] == whole[[1, 2, 3, 7]]).all()
    assert (np.array([item["audio"] for item in islice(Stream(plan, "test"), 8)]) == whole).all()
    scenes = [item["scene"] for item in islice(Stream(plan, "test", seed=5), 8)]
    assert scenes.count(scenes[3]) == 3


@pytest.mark.parametrize("rooms", [2, 10, 40])
def test_intervals_draw_a_scenes_clips_together(rooms):
    labels = planned(sweep("room.rt60_s", clips=120, room={"count": rooms}), "test")
    cell = resampling(labels["group"], labels["room"]).cell
    assert (cell == cell[::3].repeat(3)).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"paired": "noise.snr"}, "no noise.snr. Did you mean 'noise.snr_db'"),
        ({"paired": "room.rt60_s"}, "the recipe has no room.rt60_s"),
        ({"paired": "source.distance_m"}, "a range without a step"),
        ({"paired": "source.elevation_deg"}, "has one value in test"),
        ({"paired": "room.rt60_s", "room": {"absorption": [0.2, 0.4]}}, "does not give room.rt60"),
        ({"paired": "interferers.azimuth_deg", "interferers": {"azimuth_deg": [0, 9]}}, "cannot"),
        (
            {"paired": "interferers.facing_deg", "source": TURNING, "interferers": TURNING},
            "cannot change",
        ),
        ({"paired": "source.level_ratio_db", "source.level_ratio_db": [0, 3]}, "changes nothing"),
        ({"paired": "receiver.yaw_deg", "receiver.yaw_deg": [0, 90]}, "changes nothing"),
        (
            {"paired": "source.heading_deg", "source": {"path": "arc", "heading_deg": [0, 90]}},
            "changes nothing",
        ),
        ({"paired": "noise.snr_db", "clips": 4}, "a multiple of 3, such as 6"),
        ({"paired": "room.length_m", "room": ROOMS | {"length_m": [5, 6]}}, "cannot change"),
        (
            {"paired": "receiver.yaw_deg", "room": ROOMS, "receiver": {"yaw_deg": [0, 90]}},
            "would move the receiver",
        ),
    ],
)
def test_what_cannot_be_paired_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        plan_for(**{"clips": 6, "noise": {"snr_db": [0, 5, 10]}} | keys).fingerprint("test")


def test_steps_of_a_scored_elevation_are_swept_not_drawn():
    source = {"elevation_deg": {"min": 0, "max": 60, "step": 30}}
    keys = {"source": source, "scored": ["azimuth", "elevation"], "paired": "source.elevation_deg"}
    assert list(planned(plan_for(clips=6, **keys), "test")["elevation_deg"]) == [0, 30, 60] * 2


@pytest.mark.parametrize("key", ["source.azimuth_deg", "source.elevation_deg"])
def test_a_measured_rooms_directions_cannot_be_paired(key, tmp_path):
    places = [[0, 0, 1], [30, 0, 1], [0, 30, 1], [30, 30, 1]]
    path = write_sofa(tmp_path / "room.sofa", np.eye(8).reshape(4, 2, 8), places, 16_000)
    rooms = [{"name": "room", "sofa": str(path), "keep_labels": True}]
    with pytest.raises(UserError, match="chooses the room too"):
        plan_for(measured_rooms=rooms, paired=key, **{key: [0, 30]})
