"""That nothing which is trained on comes into a test split."""

import logging
import re
import shutil
import tomllib

import numpy as np
import pytest
from scenes import ROOM, plan_for, planned, write_sofa

import sslbench
from sslbench import UserError
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.build.planning import plan_of
from sslbench.core import seeds
from sslbench.dataset.manifest import Member
from sslbench.dataset.overlap import find_overlap
from sslbench.dataset.splitting import partition

SPLITS = {"train": 60, "val": 30, "test": 60}


@pytest.fixture
def speakers(corpus):
    return corpus(*(f"all/s{n:02d}/{take}.wav" for n in range(20) for take in "ab")) / "all"


def talk(files, **keys):
    return [{"kind": "talk", "files": str(files), **keys}]


def names(plan, *splits):
    return {m.name for split in splits for m in plan.members(split) if m.what == "sounds"}


def overlap(training, testing, splits=("train", "val")):
    trained = [member for split in splits for member in training.members(split)]
    return find_overlap(trained, testing.members("test"), testing.description.held_out)


def test_members_are_what_the_scenes_use(speakers):
    plan = plan_for(splits=SPLITS, sounds=talk(speakers))
    for split in SPLITS:
        assert names(plan, split) == set(planned(plan, split)["group"])
    member = plan.members("test")[0]
    assert member.unit == "folder"
    assert Member.model_validate_json(member.model_dump_json()) == member
    assert overlap(plan, plan) is None


def test_another_seed_overlaps_and_the_line_shown_mends_it(speakers):
    training, testing = (plan_for(splits=SPLITS, sounds=talk(speakers), seed=n) for n in (1, 2))
    found = overlap(training, testing)
    both = names(training, "train", "val") & names(testing, "test")
    assert both and found.names == [f"sounds: {name}" for name in sorted(both)]
    line = tomllib.loads(found.message().splitlines()[-1])
    mended = plan_for(splits=SPLITS, sounds=talk(speakers), **line)
    assert overlap(mended, testing) is None
    assert not both & set(planned(mended, "train")["group"])
    assert mended.fingerprint("test") == training.fingerprint("test")
    assert mended.fingerprint("train") != training.fingerprint("train")


@pytest.mark.parametrize("way", ["renamed copy", "other files", "other group_by", "interferers"])
def test_a_speaker_is_known_in_another_guise(speakers, tmp_path, way):
    training = plan_for(splits=SPLITS, sounds=talk(speakers / "*/a.wav"))
    name = min(names(training, "train"))
    (tmp_path / "moved/x").mkdir(parents=True)
    shutil.copy(speakers / name / "a.wav", tmp_path / "moved/x/y.wav")
    keys = {
        "renamed copy": {"sounds": talk(tmp_path / "moved")},
        "other files": {"sounds": talk(speakers / f"{name}*/b.wav")},
        "other group_by": {"sounds": talk(speakers / name, group_by="file")},
        "interferers": {"interferers": {"sounds": talk(tmp_path / "moved")}},
    }
    testing = plan_for("speech", **keys[way])
    assert [member.name for member in overlap(training, testing).trained] == [name]


def test_namesakes_in_another_corpus_are_no_overlap(speakers, corpus):
    other = corpus(*(f"other/s{n:02d}/a.wav" for n in range(20))) / "other"
    training = plan_for(splits=SPLITS, sounds=talk(speakers))
    assert overlap(training, plan_for(sounds=talk(other))) is None


def test_built_in_voices_and_drawn_rooms_overlap_only_if_the_test_split_was_trained_on():
    plan = plan_of("front10")
    assert overlap(plan, plan) is None  # though KEMAR is in all splits
    assert {m.what for m in overlap(plan, plan, ["test"]).tested} == {"sounds", "rooms"}
    assert overlap(plan_of("front10", ["seed=2"]), plan, ["test"]) is None


def test_a_head_overlaps_where_heads_are_held_out(tmp_path):
    heads = {"head": [str(shutil.copy(KEMAR, tmp_path / "mine.sofa")), "sphere"]}
    testing = plan_for(splits={"train": 4, "test": 4}, receiver=heads)
    keys = {"splits": {"train": 4}, "receiver": {"head": ["kemar", "sphere"]}}
    found = overlap(plan_for(**keys), testing, ["train"])
    assert [member.what for member in found.tested] == ["heads"]
    mended = plan_for(**keys, **tomllib.loads(found.message().splitlines()[-1]))
    assert overlap(mended, testing, ["train"]) is None
    assert len(set(planned(mended, "train")["head"])) == 1


def test_a_measured_room_is_known_by_a_part_of_it(tmp_path):
    def room(name, content, count=2):
        noise = seeds.white(seeds.key(content), 2 * 400).reshape(2, 1, 400)
        responses = np.repeat(noise * np.exp(-np.arange(400) / 20), 2, axis=1)[:count]
        positions = [[0, 0, 1], [180, 0, 1]][:count]
        path = write_sofa(tmp_path / f"{name}.sofa", responses, positions, 16_000)
        return {"name": name, "sofa": str(path)}

    training = plan_for(splits={"train": 4}, measured_rooms=[room("a", 1), room("b", 2)])
    testing = plan_for(measured_rooms=[room("c", 1, count=1), room("d", 3)])
    assert overlap(training, testing, ["train"]).names == ["rooms: c"]
    with pytest.raises(UserError, match="train and test would share 'rooms: "):
        plan_for(splits={"train": 4, "test": 4}, measured_rooms=[room("a", 1), room("c", 1, 1)])


def test_what_a_dataset_tests_on_is_left_out(speakers, tmp_path):
    testing = plan_for(clips=2, clip_s=0.05, sounds=talk(speakers / "s0*/a.wav"))
    folder = sslbench.make_dataset(testing.recipe, tmp_path / "data", workers=1)
    training = plan_for(splits=SPLITS, sounds=talk(speakers), leave_out={"datasets": str(folder)})
    assert {name[:2] for name in names(training, "train", "val")} == {"s1"}


def test_what_measured_tests_on_is_left_out(real_data, speakers, monkeypatch):
    monkeypatch.setenv("SSLBENCH_DATA", str(real_data))
    files = [str(speakers), f"{real_data}/sounds/speech/*/*.flac"]
    keys = {"splits": SPLITS, "sounds": [{"kind": "talk", "files": files}]}
    found = overlap(plan_for(**keys), plan_of("measured"))
    mended = plan_for(**keys, **tomllib.loads(found.message("measured").splitlines()[-1]))
    assert {name[0] for name in names(mended, "train", "val")} == {"s"}


def test_val_is_refilled_from_train(speakers):
    whole = plan_for(splits=SPLITS, sounds=talk(speakers))
    gone = sorted(names(whole, "val"))
    plan = plan_for(splits=SPLITS, sounds=talk(speakers), leave_out={"groups": gone})
    assert len(names(plan, "val")) == 1
    assert names(plan, "train", "val") == names(whole, "train")


@pytest.mark.parametrize(
    ("leave_out", "said"),
    [
        ({"groups": ["s3"]}, "no group, room or head is called 's3'"),
        ({"groups": [f"s{n:02d}" for n in range(20)]}, "leaves no speakers"),
        ({"tracks": ["mesured"]}, "Did you mean 'measured'"),
    ],
)
def test_a_leave_out_that_cannot_be_met_is_refused(speakers, leave_out, said):
    with pytest.raises(UserError, match=said):
        plan_for(splits=SPLITS, sounds=talk(speakers), leave_out=leave_out)


@pytest.mark.parametrize("splits", [["train", "val", "test"], ["train", "test"]])
@pytest.mark.parametrize("count", [5, 6, 7, 11, 12, 20, 22])
def test_a_group_that_comes_or_goes_moves_no_training_group_into_test(splits, count):
    groups = [f"g{n}" for n in range(count)]
    changed = [[*groups, "new"], *(groups[:n] + groups[n + 1 :] for n in range(count))]
    for seed in range(8):
        train = set(partition(groups, splits, seed)["train"])
        assert not any(train & set(partition(each, splits, seed)["test"]) for each in changed)


@pytest.mark.parametrize("removed", ["train", "val"])
def test_a_split_that_comes_or_goes_moves_no_training_group_into_test(removed):
    for count in range(3, 40):
        groups = [f"g{n}" for n in range(count)]
        three, two = partition(groups, SPLITS, 1), partition(groups, {*SPLITS} - {removed}, 1)
        assert not {*three["train"]} & {*two["test"]}
        assert not {*two.get("train", ())} & {*three["test"]}


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [
        ("p{}_00{}.wav", ["p0", "p1", "p2"]),
        ("speaker_0{}_00{}.wav", ["speaker_00", "speaker_01", "speaker_02"]),
        ("0{}a0{}Fa.wav", ["00", "01", "02"]),
    ],
)
def test_loose_files_need_a_group_by(corpus, pattern, groups):
    folder = corpus(*(pattern.format(speaker, take) for speaker in range(3) for take in range(3)))
    with pytest.raises(UserError, match=r'(?s)makes 3: .*"file".* makes 9: ') as refusal:
        plan_for(splits=SPLITS, sounds=talk(folder))
    advised = re.search("group_by = '(.*?)'", str(refusal.value))[1]
    plan = plan_for(splits=SPLITS, sounds=talk(folder, group_by=advised))
    assert sorted(g for s in SPLITS for g in set(planned(plan, s)["group"])) == groups
    assert len(names(plan_for(splits=SPLITS, sounds=talk(folder, group_by="file")), "train")) == 6
    assert len(names(plan_for(sounds=talk(folder)), "test")) == 9


@pytest.mark.parametrize(
    ("group_by", "said"),
    [
        ("folder", "talk: 3 groups, one a folder ('go', 'no', 'up'): train 1, val 1, test 1."),
        ("/(.*)_", "talk: 4 groups, by /(.*)_ ('a', 'b', 'c', 'd'): train 2, val 1, test 1."),
    ],
)
def test_the_groups_are_shown(corpus, caplog, group_by, said):
    folder = corpus(*(f"{word}/{who}_0.wav" for word in ("go", "no", "up") for who in "abcd"))
    with caplog.at_level(logging.INFO, "sslbench"):
        plan_for(splits=SPLITS, sounds=talk(folder, group_by=group_by))
    assert said in caplog.messages


def steps(low, high, step):
    return {"min": low, "max": high, "step": step}


@pytest.mark.parametrize(
    "room",
    [
        {"length_m": steps(5, 8, 1), "width_m": steps(5, 6, 1), "rt60_s": steps(0.2, 0.4, 0.1)},
        {"length_m": steps(5, 8, 1), "width_m": [5, 7], "height_m": {"min": 3, "max": 3}},
        {"length_m": [5, 6, 7], "width_m": [5, 6, 7]},
    ],
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rooms_that_could_come_twice_are_split_by_size(room, seed):
    plan = plan_for(splits=SPLITS, room=ROOM | room, seed=seed)
    sizes = [{tuple(sorted(s)) for s in planned(plan, split)["room_size_m"]} for split in SPLITS]
    assert "rooms" in plan.description.held_out
    assert sum(map(len, sizes)) == len(set.union(*sizes))


def test_one_size_with_stepped_rt60s_is_one_room():
    room = ROOM | {"rt60_s": steps(0.2, 0.4, 0.1)}
    assert plan_for(splits=SPLITS, room=room).description.held_out == ["sounds"]
    with pytest.raises(UserError, match="Too few rooms"):
        plan_for(splits=SPLITS, room=room, hold_out=["sounds", "rooms"])


def test_too_many_stepped_sizes_are_refused():
    room = ROOM | {"length_m": steps(5, 8, 1e-6), "width_m": steps(5, 8, 1e-6)}
    with pytest.raises(UserError, match="a range without a step"):
        plan_for(splits=SPLITS, room=room)


@pytest.mark.parametrize("keys", [{"source": {"count": 2}}, {"interferers": {"count": 1}}])
def test_a_lone_speaker_is_not_mixed_with_themself(speakers, keys):
    with pytest.raises(UserError, match=r"val has 1, .* splits\.val=none"):
        plan_for(splits=SPLITS, sounds=talk(speakers / "s0*/*"), **keys).fingerprint("val")


def test_the_sources_of_a_clip_are_other_speakers_across_tables(speakers):
    sounds = talk(speakers / "s0[0-2]/a.wav") + talk(speakers / "s0[0-2]/b.wav", kind="song")
    plan = plan_for(clips=40, sounds=sounds, source={"count": 3})
    for scene, _ in plan.scenes("test", 0, 40):
        assert {emitter.sound.name for emitter in scene.emitters} == {"s00", "s01", "s02"}
