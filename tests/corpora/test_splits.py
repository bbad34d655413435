import shutil
from collections import defaultdict

import numpy as np
import pytest

from sslbench.build.planning import make_plan, plan_of
from sslbench.core.errors import UserError
from sslbench.dataset.overlap import find_overlap
from sslbench.recipe.recordings import ImportRecipe

PATTERN = "{azimuth}/{group}.wav"
AZIMUTHS = (-30, 10, 50)


@pytest.fixture
def plan(folder):
    def run(seed=1, **table):
        table = {key: value if value is True else str(value) for key, value in table.items()}
        return make_plan(ImportRecipe(seed=seed, recordings={"folder": str(folder), **table}))

    return run


@pytest.fixture
def splits(plan):
    """The split of each file."""

    def run(**table):
        pieces = plan(**table).pieces
        return {piece.take.recording.name: split for split in pieces for piece in pieces[split]}

    return run


@pytest.fixture
def record(put):
    """Save a different burst of noise from straight ahead under each name."""
    random = np.random.default_rng(0)

    def run(*names):
        for name in names:
            put(name, random.normal(0, 0.1, 1600) + random.normal(0, 0.01, (2, 1600)))

    return run


def assert_whole(split_of, sound_of):
    found = defaultdict(set)
    for name, split in split_of.items():
        found[sound_of[name]].add(split)
    assert all(len(each) == 1 for each in found.values())
    assert set(split_of.values()) == {"train", "val", "test"}


@pytest.mark.parametrize("name", ["0/ann_{n}.wav", "0/ZOOM000{n}.wav"])
def test_groups_are_never_guessed(record, splits, name):
    record(*(name.format(n=n) for n in range(4)))
    with pytest.raises(UserError, match=r"no groups.*\{group\}.*--group-by file.*--test-only"):
        splits(pattern="{azimuth}/*.wav")
    assert len(set(splits(pattern="{azimuth}/*.wav", group_by="file").values())) == 3
    assert set(splits(pattern="{azimuth}/*.wav", test_only=True).values()) == {"test"}
    with pytest.raises(UserError, match="Leave one of them out"):
        splits(pattern=PATTERN, group_by="file")


@pytest.mark.parametrize("seed", [1, 2])
def test_one_more_speaker_moves_nobody_between_train_and_test(record, splits, seed):
    record(*(f"0/s{n}.wav" for n in range(17)))
    before = splits(pattern=PATTERN, seed=seed)
    for number in range(17, 24):
        record(f"0/s{number}.wav")
        after = splits(pattern=PATTERN, seed=seed)
        assert {"train", "test"} not in [{before[name], after[name]} for name in before]
        before = after
    assert [list(after.values()).count(split) for split in ("train", "val", "test")] == [17, 2, 5]


def test_another_spelling_or_a_copy_moves_no_training_group_into_test(record, folder, splits):
    record(*(f"0/s{n}.wav" for n in range(10)))
    trained = [name for name, split in splits(pattern=PATTERN).items() if split == "train"]
    (folder / "+0").mkdir()
    for number, name in enumerate(trained):
        record("+" + name.replace("s", "S0"))
        shutil.copy(folder / name, folder / f"+0/a{number}.wav")
        after = splits(pattern=PATTERN)
        assert "test" not in [after[name] for name in trained]
        assert after[f"+0/a{number}.wav"] == after[name]


def test_copies_stay_together_when_each_file_is_a_group(record, folder, splits):
    record(*(f"0/a{n}.wav" for n in range(8)))
    for n in range(8):
        shutil.copy(folder / f"0/a{n}.wav", folder / f"0/b{n}.wav")
    found = splits(pattern="{azimuth}/*.wav", group_by="file")
    assert_whole(found, {name: name[3] for name in found})


@pytest.mark.parametrize("column", ["speaker", "Talker ID"])
def test_no_speaker_and_no_group_is_in_two_splits(record, sheet, splits, column):
    speaker_of = {f"{n}.wav": n // 3 for n in range(24)}
    group_of = {f"{n}.wav": n // 2 for n in range(24)}  # some are conversations of two
    record(*speaker_of)
    rows = [f"{name},0,g{group_of[name]},s{speaker_of[name]}" for name in speaker_of]
    found = splits(labels=sheet(f"file,azimuth_deg,group,{column}", *rows))
    assert_whole(found, speaker_of)
    assert_whole(found, group_of)


def test_speakers_who_all_say_the_same_sentences_cannot_be_split_by_both(record, sheet, splits):
    record(*(f"{n}.wav" for n in range(9)))
    rows = [f"{n}.wav,0,g{n % 3},s{n // 3}" for n in range(9)]
    with pytest.raises(UserError, match=r"Too few groups.*remove the group column"):
        splits(labels=sheet("file,azimuth_deg,group,speaker", *rows))


def test_spans_of_one_file_stay_together_unless_groups_are_given(put, hear, sheet, splits):
    put("all.wav", np.hstack([hear(az, n, seconds=1) for n, az in enumerate(AZIMUTHS)]))
    rows = [f"all.wav,{az},{n},{n + 1},s{n}" for n, az in enumerate(AZIMUTHS)]
    with pytest.raises(UserError, match="--test-only"):
        splits(labels=sheet("file,azimuth_deg,start_s,end_s,kind", *rows), group_by="file")
    assert splits(labels=sheet("file,azimuth_deg,start_s,end_s,group", *rows))


def test_given_splits_stand_unless_they_leak(put, hear, sheet, splits):
    put("a.wav", hear(30, 0))
    put("b.wav", hear(-30, 0))
    header = "file,azimuth_deg,split,group"
    found = splits(labels=sheet(header, "a.wav,30,Validation,x", "b.wav,-30,train,y"))
    assert found == {"a.wav": "val", "b.wav": "train"}
    with pytest.raises(UserError, match=r"group 'x' is in test \(a.wav\) and train \(b.wav\)"):
        splits(labels=sheet(header, "a.wav,30,test,x", "b.wav,-30,train,X"))
    with pytest.raises(UserError, match="speaker 'Ann' is in test"):
        splits(labels=sheet(f"{header},speaker", "a.wav,30,test,x,Ann", "b.wav,-30,train,y,ann"))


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


def shared(trained, tested):
    overlap = find_overlap(trained, tested, ["sounds"])
    return [member.name for member in overlap.tested] if overlap else []


def test_a_recording_is_the_same_member_under_another_name_or_as_a_sound(record, folder, plan):
    record(*(f"0/s{n}.wav" for n in range(5)))
    first = plan(pattern=PATTERN)
    trained = first.members("train")
    assert not shared(trained, first.members("test"))
    other = folder.parent / "other"
    (other / "0").mkdir(parents=True)
    shutil.copy(folder / f"0/{trained[0].name}.wav", other / "0/x.wav")
    again = plan(folder=other, pattern=PATTERN, test_only=True)
    assert shared(trained, again.members("test")) == ["x"]
    sounds = {"sounds": [{"kind": "noise", "files": str(other)}], "splits": {"test": 10}}
    assert shared(trained, plan_of("front10", sounds).members("test")) == ["0"]


def test_spans_of_one_file_are_members_of_their_own(put, hear, sheet, plan):
    put("all.wav", np.hstack([hear(az, n, seconds=1) for n, az in enumerate(AZIMUTHS)]))
    rows = [f"all.wav,{az},{n},{n + 1},s{n}" for n, az in enumerate(AZIMUTHS)]
    first = plan(labels=sheet("file,azimuth_deg,start_s,end_s,group", *rows))
    assert not shared(first.members("train"), first.members("test"))
    again = plan(labels=sheet("file,azimuth_deg,start_s,end_s,kind", *rows), test_only=True)
    assert shared(first.members("train"), again.members("test")) == ["all.wav"]
