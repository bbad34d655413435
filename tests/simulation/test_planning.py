import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scenes import PAIR, ROOM, plan_for, planned

from sslbench import UserError, load_recipe
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.build.planning import make_plan
from sslbench.core import angles
from sslbench.dataset.splitting import partition
from sslbench.simulation.sampling import crossed

SPLITS = {"train": 60, "val": 30, "test": 60}


def counts(*columns):
    return np.array(list(Counter(zip(*columns, strict=True)).values()))


def shared(plan, column):
    """The values of a column that are in more than one split."""
    seen = Counter(v for split in plan.sizes for v in set(planned(plan, split)[column].tolist()))
    return {value for value, splits in seen.items() if splits > 1}


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(1, 400), st.integers(0, 99))
def test_lists_are_balanced_at_any_size_and_fully_crossed(sizes, count, key):
    factors = {f"f{n}": size for n, size in enumerate(sizes)}
    levels = crossed(key, np.arange(count), factors)
    for place, (name, size) in enumerate(factors.items()):
        assert np.ptp(np.bincount(levels[name], minlength=size)) <= (1 if place < 2 else 3)
    whole = crossed(key, np.arange(2 * np.prod(sizes)), factors)
    assert counts(*whole.values()).tolist() == [2] * np.prod(sizes)


def test_lists_of_one_length_are_never_in_step():
    ten = list(range(10))
    plan = plan_for(
        clips=100,
        sounds=[{"kind": kind} for kind in ("speech", "clap", "music")],
        source={"azimuth_deg": ten, "distance_m": [1 + n / 10 for n in ten]},
        noise={"snr_db": ten},
    )
    labels = planned(plan, "test")
    for one, other in [
        ("azimuth_deg", "snr_db"),
        ("azimuth_deg", "distance_m"),
        ("snr_db", "distance_m"),
    ]:
        assert len(counts(labels[one], labels[other])) > 45


def test_front10_is_balanced_and_shares_no_sound_or_room():
    plan = make_plan(load_recipe())
    assert plan.sizes == {"train": 4200, "val": 600, "test": 1200}
    assert plan.description.held_out == ["sounds", "rooms"]
    assert plan.description.field_of_view == "front"
    for split, clips in plan.sizes.items():
        labels = planned(plan, split)
        assert counts(labels["azimuth_deg"], labels["kind"]).tolist() == [clips // 30] * 30
    assert not shared(plan, "group") and not shared(plan, "room")
    # In test, each of 40 rooms has sounds of its own.
    assert counts(labels["room"]).tolist() == [30] * 40
    assert len(counts(labels["group"])) == len(counts(labels["group"], labels["room"]))
    assert len(counts(labels["room"], map(tuple, labels["room_size_m"]))) == 40


def test_a_scene_depends_on_seed_split_and_index_alone():
    plan = make_plan(load_recipe("front10", {"splits.test": 90}))
    larger = make_plan(
        load_recipe("front10", {"splits.test": 90, "splits.train": 9999, "name": "x"})
    )
    assert larger.fingerprint("test") == plan.fingerprint("test")
    alone = next(pickle.loads(pickle.dumps(larger)).clips("test", 77, 78))
    in_a_run = list(plan.clips("test", 70, 80))[7]
    np.testing.assert_array_equal(alone.audio, in_a_run.audio)
    np.testing.assert_equal(alone.labels, in_a_run.labels)


@pytest.mark.parametrize(
    "change",
    [
        "seed=2",
        "clip_s=0.9",
        "field_of_view=lateral",
        "noise.tilt_db_per_octave=0",
        "receiver.head=sphere",
        "room.reflections=exact",
        "sounds.1.kind=noise",
        "splits.test=31",
    ],
)
def test_the_fingerprint_follows_all_that_matters(change):
    before, after = (load_recipe("front10", ["splits.test=30", *more]) for more in ([], [change]))
    assert make_plan(before).fingerprint("test") != make_plan(after).fingerprint("test")


def test_poses_agree_with_labels_and_keep_off_the_walls():
    labels = planned(make_plan(load_recipe("rooms360")), "test")
    head, source = labels["head_position_m"], labels["source_position_m"]
    seen = angles.azimuth_of(source - head) - labels["head_yaw_deg"]
    assert np.abs(angles.difference(labels["azimuth_deg"], seen)).max() < 1e-9
    np.testing.assert_allclose(np.linalg.norm(source - head, axis=1), labels["distance_m"])
    for point in (head, source):
        assert min(point.min(), (labels["room_size_m"] - point).min()) >= 0.5 - 1e-9
    assert np.histogram(labels["azimuth_deg"], 8, (-180, 180))[0].min() > 250
    assert len(set(labels["head_scale"])) == 21


def test_speakers_stay_in_one_split_across_tables_and_copies(corpus):
    folder = corpus(*(f"{kind}/s{n}/a.wav" for kind in ("talk", "sing") for n in range(10)))
    shutil.copytree(folder / "talk/s3", folder / "sing/other")
    sounds = [{"kind": kind, "files": f"{folder}/{kind}/**/*.wav"} for kind in ("talk", "sing")]
    plan = plan_for(sounds=sounds, splits=SPLITS, room=ROOM | {"length_m": {"min": 5, "max": 8}})
    assert not shared(plan, "group")
    assert [len(set(planned(plan, split)["group"])) for split in SPLITS] == [7, 1, 2]
    (split_of_copy,) = {
        split
        for supply in plan.sounds
        for split, groups in supply.groups.items()
        if {"s3", "other"} & {name for _, name in groups}
    }
    assert split_of_copy in SPLITS


def test_speakers_are_not_in_step_with_angles(corpus):
    folder = corpus(*(f"s{n}.wav" for n in range(10)))
    source = {"azimuth_deg": list(range(10))}
    labels = planned(
        plan_for(clips=200, sounds=[{"kind": "a", "files": str(folder)}], source=source), "test"
    )
    assert len(counts(labels["group"], labels["azimuth_deg"])) > 70


def test_the_fingerprint_follows_the_files_content_not_their_place(corpus, tmp_path):
    corpus("here/a.wav", "here/b.wav")
    shutil.copytree(tmp_path / "here", tmp_path / "there")

    def fingerprint(name):
        return plan_for(sounds=[{"kind": "a", "files": str(tmp_path / name)}]).fingerprint("test")

    assert fingerprint("here") == fingerprint("there")
    soundfile.write(tmp_path / "there/a.wav", np.sin(np.arange(4000.0)), 16_000)
    assert fingerprint("here") != fingerprint("there")


@pytest.mark.parametrize("empty", [["test"], ["val"], ["train", "val"]])
def test_a_split_of_no_clips_keeps_its_speakers_and_rooms(corpus, empty):
    keys = {
        "sounds": [{"kind": "talk", "files": str(corpus(*(f"{n}/1.wav" for n in range(20))))}],
        "room": ROOM | {"length_m": [5, 6, 7, 8, 9]},
    }
    whole = plan_for(splits=SPLITS, **keys)
    part = plan_for(splits=SPLITS | dict.fromkeys(empty, 0), **keys)
    assert set(part.sizes) == set(SPLITS) - set(empty)
    assert all(part.fingerprint(split) == whole.fingerprint(split) for split in part.sizes)


def test_a_test_split_alone_keeps_its_head():
    receiver = {"head": ["kemar", "sphere"]}
    whole, part = (plan_for(splits={"train": n, "test": 9}, receiver=receiver) for n in (9, 0))
    assert part.fingerprint("test") == whole.fingerprint("test")
    assert part.description.receiver == whole.description.receiver


def test_too_few_groups_heads_and_rooms_are_refused_together(corpus):
    with pytest.raises(UserError) as refusal:
        plan_for(
            splits=SPLITS,
            sounds=[{"kind": "talk", "files": str(corpus("a/1.wav", "a/2.wav", "b/1.wav"))}],
            receiver={"head": ["kemar", "sphere"]},
            room=ROOM | {"length_m": [5, 6]},
        )
    for what in ("speakers or pieces of 'talk'", "heads", "rooms"):
        assert f"Too few {what} to split: found 2" in str(refusal.value)


def test_test_heads_stay_out_of_training_even_under_another_name(tmp_path):
    receiver = {"head": ["kemar", "sphere", str(shutil.copy(KEMAR, tmp_path / "copy.sofa"))]}
    plan = plan_for(splits={"train": 20, "test": 20}, receiver=receiver)
    assert plan.description.held_out == ["sounds", "heads"]
    train, test = (set(planned(plan, split)["head"]) for split in plan.sizes)
    assert train | test == {"kemar", "sphere"} and not train & test
    assert {plan.description.receiver.name} == train
    both = plan_for(splits={"train": 20, "test": 20}, receiver=receiver, hold_out=["sounds"])
    assert shared(both, "head") == {"kemar", "sphere"}


def test_what_is_held_out_of_rooms():
    one = plan_for(splits=SPLITS, room=ROOM | {"rt60_s": [0.3, 0.6]})
    assert (one.description.held_out, shared(one, "room")) == (["sounds"], {"6x5x3m"})
    listed = plan_for(splits=SPLITS, room=ROOM | {"length_m": [5, 6, 7, 8]})
    assert (listed.description.held_out, shared(listed, "room")) == (["sounds", "rooms"], set())
    drawn = plan_for(splits=SPLITS, room={"rt60_s": 0.3, "count": 5}, hold_out=["sounds"])
    assert len(shared(drawn, "room")) == 5
    sizes = [set(map(tuple, planned(drawn, split)["room_size_m"])) for split in SPLITS]
    assert sizes[0] == sizes[1] == sizes[2]


def test_a_list_of_rt60s_is_crossed_with_the_angles():
    plan = plan_for(clips=120, room={"rt60_s": [0.2, 0.4, 0.6]}, source={"azimuth_deg": [-30, 30]})
    scenes = list(plan.scenes("test", 0, 120))
    rt60s = [scene.room.rt60_s for scene, _ in scenes]
    assert counts(rt60s, [labels["azimuth_deg"] for _, labels in scenes]).tolist() == [20] * 6
    rooms = [labels["room"] for _, labels in scenes]
    assert len(counts(rooms, rt60s)) == len(set(rooms))


@given(st.integers(3, 60), st.integers(0, 9))
def test_partition_deals_every_group_once(count, seed):
    dealt = partition([f"g{n}" for n in range(count)], SPLITS, seed)
    assert sorted(int(g[1:]) for groups in dealt.values() for g in groups) == list(range(count))
    assert len(dealt["test"]) == max(1, round(count / 5))


@pytest.mark.parametrize(
    ("receiver", "azimuths", "view", "axis"),
    [
        ({}, [-90, 90], "front", 90),
        ({}, [270, 330], "front", 90),
        ({}, [0, 91], "full", 90),
        ({}, {"min": -90, "max": 270}, "full", 90),
        ({"head": "sphere"}, [0, 150], "lateral", 90),
        ({"mics_m": PAIR}, [30], "lateral", 90),
        ({"mics_m": [[0, 0], [0.1, 0], [0.2, 0]]}, [30], "lateral", 180),
        ({"mics_m": [*PAIR, [0, 0, 0.2]]}, [150], "lateral", 90),
        ({"mics_m": [*PAIR, [0.1, 0, 0]]}, [150], "full", 90),
    ],
)
def test_the_default_field_of_view(receiver, azimuths, view, axis):
    description = plan_for(receiver=receiver, source={"azimuth_deg": azimuths}).description
    assert (description.field_of_view, description.fold_axis_deg) == (view, axis)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"room": ROOM, "receiver": {"mics_m": PAIR, "position_m": [3, 0.04, 1]}},
            "outside the room or on",
        ),
        ({"room": ROOM, "receiver": {"position_m": [-0.05, 2, 1]}}, "outside the room or on"),
        (
            {"room": ROOM, "receiver": {"centred": True}, "source": {"distance_m": 5}},
            "lies outside",
        ),
        (
            {
                "receiver": {"mics_m": [[0.3, 0, 0], [-0.3, 0, 0]]},
                "source": {"azimuth_deg": 0, "distance_m": 0.3},
            },
            "within 0.05 m of the receiver",
        ),
        ({"source": {"distance_m": 0}}, "source.distance_m: found 0"),
        ({"room": ROOM, "source": {"distance_m": 7}}, "at most 6.08 m fits"),
        ({"room": {"absorption": 1.2}}, "room.absorption: found 1.2; expected values from 0 to 1"),
        ({"room": {"absorption": 0}}, "limit is 20 s"),
        ({"room": ROOM | {"rt60_s": 0.01}}, "from 0.05 to 20"),
        ({"room": ROOM | {"rt60_s": 9, "reflections": "exact"}}, "image sources, and the limit"),
        (
            {
                "room": {
                    "rt60_s": {"bands_hz": [500, 8000], "values": [3, 3]},
                    "air_absorption": True,
                }
            },
            "air alone keeps it under 1.98 s at 8000 Hz",
        ),
        ({"clip_s": 0.1, "source": {"distance_m": 50}}, "may arrive after 0.147 s"),
        ({"source": {"count": 2, "azimuth_deg": [0, 10]}}, "min_separation_deg"),
        ({"source": {"count": 3}, "interferers": {"count": 2}}, "at most 4"),
        ({"clip_s": 600, "sample_rate": 192_000}, "limit is 134,217,728"),
        (
            {
                "sample_rate": 192_000,
                "receiver": {"mics_m": [[0, (n - 32) / 100, 0] for n in range(64)]},
                "room": ROOM | {"length_m": 90, "width_m": 90, "rt60_s": 9, "reflections": "exact"},
            },
            "an impulse response would take",
        ),
        ({"field_of_view": "front"}, "beyond ±90°"),
    ],
)
def test_impossible_scenes_are_refused_at_planning(keys, message):
    with pytest.raises(UserError, match=message):
        plan_for(**keys).fingerprint("test")


def test_a_silent_file_is_refused_at_planning(tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(8000), 16_000)
    with pytest.raises(UserError, match=r"quiet\.wav.*silent"):
        plan_for(sounds=[{"kind": "a", "files": str(tmp_path)}], noise={"snr_db": 10})


@pytest.mark.parametrize("radius_m", [0.5, 5, 50])
def test_the_circle_touches_the_walls_at_every_angle(radius_m):
    overrides = {f"room.{side}": 2 * radius_m for side in ("length_m", "width_m")}
    overrides |= {"source.distance_m": radius_m, "source.azimuth_deg": list(range(-179, 181))}
    plan = make_plan(load_recipe("circle", overrides | {"splits.test": 360}))
    assert sorted(planned(plan, "test")["azimuth_deg"]) == list(range(-179, 181))


def test_moving_sources_keep_apart_and_inside_the_room():
    plan = make_plan(load_recipe("tracking"))
    time_s = np.linspace(-2, 2, 81)
    scenes = list(plan.scenes("test", 0, 400))
    assert counts([len(scene.emitters) for scene, _ in scenes]).tolist() == [200, 200]
    for scene, labels in scenes:
        tracks = np.array([emitter.path.at(time_s) for emitter in scene.emitters])
        in_room = scene.pose.position_m + tracks @ scene.pose.rotation
        assert min(in_room.min(), (labels["room_size_m"] - in_room).min()) > 0.49
        if len(tracks) == 2:
            assert np.abs(angles.difference(*angles.azimuth_of(tracks))).min() > 29.99
