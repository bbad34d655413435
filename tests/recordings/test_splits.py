from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslbench.errors import UserError
from sslbench.making.balancing import deal
from sslbench.making.importing import plan_recordings
from sslbench.recipe.recordings import ImportRecipe

AZIMUTHS = (-30, 10, 50)


@pytest.fixture
def splits(folder):
    """The split of each file."""

    def run(**table):
        table = {key: str(value) for key, value in table.items()}
        plan = plan_recordings(ImportRecipe(recordings={"folder": str(folder), **table}))
        return {p.take.entry.name: split for split, own in plan.pieces.items() for p in own}

    return run


def assert_whole(split_of, sound_of):
    found = defaultdict(set)
    for name, split in split_of.items():
        found[sound_of[name]].add(split)
    assert all(len(each) == 1 for each in found.values())
    assert set(split_of.values()) == {"train", "val", "test"}


@pytest.mark.parametrize(
    "name",
    ["{az}deg/s{n}.wav", "take{n}_{az:+04d}.wav", "az{az}/{n}-{az}.wav", "place-{p}/{n}.wav"],
)
def test_one_take_is_known_by_its_name(put, hear, sheet, splits, name):
    sound_of, rows = {}, []
    for p, az in zip("abc", AZIMUTHS, strict=True):
        for n in 9, 10, 11, 12:  # spoken anew at each angle; one number is also an angle
            path = name.format(az=az, n=n, p=p)
            put(path, hear(az, len(rows), seconds=0.8))
            sound_of[path] = n
            rows.append(f"{path},{az}")
    assert_whole(splits(labels=sheet("file,azimuth_deg", *rows)), sound_of)


@pytest.mark.parametrize("column", ["note", "group"])
def test_one_sound_is_known_by_ear_where_names_say_nothing(put, hear, sheet, splits, column):
    sound_of, rows = {}, []
    for count, (az, n) in enumerate((az, n) for az in AZIMUTHS for n in range(5)):
        name = f"ZOOM{100 + count}.wav"
        put(name, np.pad(hear(az, n, seconds=2), [(0, 0), (777 * count, 0)]))
        sound_of[name] = n
        rows.append(f"{name},{az},{name}")
    assert_whole(splits(labels=sheet(f"file,azimuth_deg,{column}", *rows)), sound_of)


def test_single_claps_that_nothing_tells_apart_are_not_parted(put, hear, sheet, splits):
    clap = np.random.default_rng(0).normal(0, 0.1, 16000) * np.exp(-np.arange(16000) / 100)
    for count, az in enumerate(AZIMUTHS * 2):
        put(f"{100 + count}.wav", hear(az, clap * (1 + count)))
    rows = (f"{100 + count}.wav,{az}" for count, az in enumerate(AZIMUTHS * 2))
    with pytest.raises(UserError, match=r"Too few groups.*--test-only"):
        splits(labels=sheet("file,azimuth_deg", *rows))


def test_spans_of_one_file_stay_together_unless_groups_are_given(put, hear, sheet, splits):
    put("all.wav", np.hstack([hear(az, n, seconds=1) for n, az in enumerate(AZIMUTHS)]))
    rows = [f"all.wav,{az},{n},{n + 1},s{n}" for n, az in enumerate(AZIMUTHS)]
    with pytest.raises(UserError, match="--test-only"):
        splits(labels=sheet("file,azimuth_deg,start_s,end_s,kind", *rows))
    assert splits(labels=sheet("file,azimuth_deg,start_s,end_s,group", *rows))


def test_given_splits_stand_unless_they_leak(put, hear, sheet, splits):
    put("a.wav", hear(30, 0))
    put("b.wav", hear(-30, 0))
    header = "file,azimuth_deg,split,group"
    found = splits(labels=sheet(header, "a.wav,30,Validation,x", "b.wav,-30,train,y"))
    assert found == {"a.wav": "val", "b.wav": "train"}
    with pytest.raises(UserError, match=r"group 'x' is in test \(a.wav\) and train \(b.wav\)"):
        splits(labels=sheet(header, "a.wav,30,test,x", "b.wav,-30,train,X"))
    with pytest.raises(UserError, match="sounds like one recording"):
        splits(labels=sheet("file,azimuth_deg,split", "a.wav,30,test", "b.wav,-30,train"))


@given(st.lists(st.integers(3, 25), min_size=1, max_size=3), st.integers(0, 99))
def test_every_split_gets_its_share_of_every_kind(sizes, seed):
    rows = [
        (f"{kind}-{n}", str(kind), az)
        for kind, size in enumerate(sizes)
        for n in range(size)
        for az in AZIMUTHS
    ]
    dealt = deal(*zip(*rows, strict=True), seed)
    for kind, size in enumerate(sizes):
        count = Counter(split for group, split in dealt.items() if group.startswith(f"{kind}-"))
        assert len(count) == 3
        assert abs(count["train"] - 0.7 * size) < 2.6


def test_angles_are_spread_when_each_group_has_one():
    rows = [(f"{az}-{n}", "speech", az) for az in range(-90, 91, 20) for n in range(10)]
    dealt = deal(*zip(*rows, strict=True), 1)
    for az in range(-90, 91, 20):
        count = Counter(dealt[group] for group, _, at in rows if at == az)
        assert count == {"train": 7, "val": 1, "test": 2}


def test_given_splits_may_not_share_a_file_under_two_groups(put, hear, sheet, splits):
    for name in "a.wav", "b.wav":
        put(name, hear(30, 0), subtype="PCM_16")
    rows = "file,azimuth_deg,split,group", "a.wav,30,test,x", "b.wav,30,train,y"
    with pytest.raises(UserError, match=r"copy of 'a.wav' is in test \(a.wav\) and train \(b.wav"):
        splits(labels=sheet(*rows))


def test_a_speaker_column_gives_the_groups(put, hear, sheet, splits):
    speaker_of = {f"{100 + n}.wav": "abc"[n // 3] for n in range(9)}
    rows = []
    for n, (name, speaker) in enumerate(speaker_of.items()):
        put(name, hear(AZIMUTHS[n % 3], n, seconds=0.8))
        rows.append(f"{name},{AZIMUTHS[n % 3]},{speaker}")
    assert_whole(splits(labels=sheet("file,azimuth_deg,Speaker ID", *rows)), speaker_of)


def test_names_with_the_angle_in_them_are_joined_beside_true_groups(put, hear, splits):
    sound_of = {}
    for az in AZIMUTHS:
        for n, name in enumerate(["tune", *(f"s{n}_{az}" for n in range(4))]):
            put(f"{az}/{name}.wav", hear(az, len(sound_of), seconds=0.8))
            sound_of[f"{az}/{name}.wav"] = n
    assert_whole(splits(pattern="{azimuth}/{group}.wav"), sound_of)
