"""SADIE's fixed split, and splits whose members the recipe names."""

import numpy as np
import pytest
from scenes import clips_for, itd_us, plan_for

from sslbench import UserError
from sslbench.acoustics.receivers.choosing import make_receiver

ALL = {"train": 4, "val": 4, "test": 4}
SADIE = {"head": "sadie"}
ROOMS = {"length_m": [6, 7, 8, 9], "width_m": 5, "height_m": 3, "rt60_s": 0.3}


def people(*numbers):
    return {f"sadie-{n:03d}" for n in numbers}


FIXED = {"train": people(*range(3, 14)), "val": people(14, 15), "test": people(*range(16, 21))}


def members(plan, what):
    return {split: {m.name for m in plan.members(split) if m.what == what} for split in plan.sizes}


@pytest.mark.parametrize("seed", [1, 7])
@pytest.mark.parametrize("splits", ["train val test", "train test", "val test", "test", "train"])
def test_sadies_split_is_fixed_and_models_know_one_training_head(splits, seed):
    plan = plan_for(receiver=SADIE, splits=dict.fromkeys(splits.split(), 4), seed=seed)
    assert members(plan, "heads") == {split: FIXED[split] for split in splits.split()}
    assert "heads" in plan.description.held_out
    known = min(FIXED["train"], key=lambda name: make_receiver(name).identity)
    assert plan.description.receiver.name == known
    (credit,) = plan.description.credits
    assert "Kearney" in credit.who


def test_other_heads_join_sadie_without_moving_it():
    plan = plan_for(receiver={"head": ["kemar", "SADIE"]}, splits=ALL)
    assert members(plan, "heads") == FIXED | {"train": FIXED["train"] | {"kemar"}}


def test_every_person_hears_the_left_on_the_left():
    for name in set().union(*FIXED.values()):
        keys = {"clips": 1, "clip_s": 0.05, "source": {"azimuth_deg": 60}}
        (clip,) = clips_for(receiver={"head": name}, **keys)
        assert clip.labels["head"] == name
        assert 450 < itd_us(clip.audio, 16_000) < 800
        assert np.diff((clip.audio**2).sum(axis=1)) < 0


def test_the_packed_people_are_their_sofa_files(real_data):
    files = sorted((real_data / "heads" / "sadie").glob("*.sofa"))
    assert len(files) == 18
    for path in files:
        own, packed = make_receiver(path), make_receiver(f"sadie-{path.name[6:9]}")
        assert own.identity == packed.identity
        assert np.abs(own.measurements.responses - packed.measurements.responses).max() <= 2**-16


def test_named_heads_take_their_split_and_the_rest_are_trained_on():
    plan = plan_for(receiver=SADIE, splits=ALL | {"heads": {"test": ["sadie-003", "sadie-014"]}})
    train = FIXED["train"] - people(3) | FIXED["test"]
    assert members(plan, "heads") == {"train": train, "val": people(15), "test": people(3, 14)}


def test_each_head_is_left_out_in_turn():
    for fold in range(18):
        plan = plan_for(receiver=SADIE, splits=ALL | {"heads": {"fold": fold}})
        heads = members(plan, "heads")
        assert heads["test"] == people(3 + fold)
        assert sum(map(len, heads.values())) == 18
        assert plan.description.receiver.name in heads["train"]


def test_speakers_are_named_and_other_tables_are_split_as_usual(corpus):
    folder = corpus(*(f"{kind}/{kind}{n}/a.wav" for kind in ("s", "c") for n in range(4)))
    sounds = [{"kind": kind, "files": str(folder / kind)} for kind in ("s", "c")]
    named = {"train": "s0", "test": ["s1", "s2"]}
    found = members(plan_for(sounds=sounds, splits=ALL | {"sounds": named}), "sounds")
    usual = members(plan_for(sounds=sounds, splits=ALL), "sounds")
    speakers = {"train": {"s0"}, "val": {"s3"}, "test": {"s1", "s2"}}
    assert found == {s: speakers[s] | {name for name in usual[s] if "c" in name} for s in ALL}


def test_each_room_is_left_out_in_turn():
    plans = [plan_for(room=ROOMS, splits=ALL | {"rooms": {"fold": fold}}) for fold in range(4)]
    tested = [{labels["room"] for _, labels in plan.scenes("test", 0, 4)} for plan in plans]
    assert tested == [{f"{length}x5x3m"} for length in ROOMS["length_m"]]
    assert len({plan.fingerprint("test") for plan in plans}) == 4


@pytest.mark.parametrize(
    ("named", "keys", "message"),
    [
        ({"heads": {"test": "sadie-021"}}, {"receiver": SADIE}, "nothing is called 'sadie-021'"),
        ({"heads": {"fold": 18}}, {"receiver": SADIE}, "there are 18"),
        ({"heads": {"fold": 0, "val": "sadie-003"}}, {"receiver": SADIE}, "in both"),
        ({"heads": {"fold": 0, "test": "kemar"}}, {}, "not both"),
        ({"heads": {"val": "kemar", "test": "kemar"}}, {}, "two splits"),
        ({"heads": {"test": "kemar"}}, {}, "Too few heads"),
        ({"heads": {"fold": 0}}, {"receiver": SADIE, "hold_out": "sounds"}, "hold_out shares"),
        ({"heads": {"fold": 0}}, {"receiver": {"mics_m": [[0, 0.1], [0, -0.1]]}}, "no heads"),
        ({}, {"receiver": {"head": sorted(people(3, 4, 5))}}, "keep to their own splits"),
        ({"sounds": {"test": "p225"}}, {}, "nothing is called"),
        ({"rooms": {"fold": 0}}, {}, "has no rooms"),
        ({"rooms": {"fold": 0}}, {"room": ROOMS | {"width_m": {"min": 5, "max": 6}}}, "no names"),
    ],
)
def test_names_that_cannot_hold_are_refused(named, keys, message):
    with pytest.raises(UserError, match=message):
        plan_for(splits=ALL | named, **keys)
