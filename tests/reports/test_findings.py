"""What `inspect` says of a dataset's splits and labels."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench import inspect, open_dataset
from sslbench.build.making import build
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import Member
from sslbench.dataset.reader import read_manifest
from sslbench.reports import cues, holdout, inspection_page


@dataclass
class BySplit(ToyPlan):
    """A label's values in each split, which its clips take in turn."""

    columns: dict = field(default_factory=dict)
    described: dict = field(default_factory=dict)

    @property
    def description(self):
        return super().description.model_copy(update={"azimuths_deg": None} | self.described)

    def clip(self, split, index):
        clip = super().clip(split, index)
        for label, by_split in self.columns.items():
            clip.labels[label] = by_split[split][index % len(by_split[split])]
        return clip


def found(folder, described=None, **columns):
    plan = BySplit({"train": 36, "test": 36}, columns=columns, described=described or {})
    return inspect(build(plan, folder, workers=1))


@pytest.mark.parametrize(
    ("label", "train", "test", "said"),
    [
        ("azimuth_deg", [10.0, 90.0], [-90.0, -10.0], "directions: 100 % of the clips of test"),
        ("azimuth_deg", [-60.0, 60.0], [60.0], "directions: 50 % of the clips of train"),
        ("distance_m", [1.0, 1.5], [3.0], "distances: 100 % of the clips of test (3 m)"),
        ("snr_db", [np.inf], [0.0, np.inf], "SNRs: 50 % of the clips of test"),
        ("azimuth_deg", [0.0, 179.0], [1.0, -179.0], None),
        ("snr_db", [np.inf, 5.0], [5.0, np.inf], None),
    ],
)
def test_splits_that_cover_different_conditions_are_noted(tmp_path, label, train, test, said):
    notes = found(tmp_path, **{label: {"train": train, "test": test}}).notes
    notes = [note for note in notes if "cover different" in note]
    assert [said in note for note in notes] == ([True] if said else [])


def test_clean_clips_are_in_the_table_and_the_plot(tmp_path):
    tables = found(tmp_path, snr_db={"train": [np.inf], "test": [5.0, np.inf, np.inf]}).tables
    assert tables[2].rows == [["SNR (dB)", "36 clean clips", "5, and 24 clean clips"]]
    splits = {name: open_dataset(tmp_path, name) for name in ("train", "test")}
    assert ">clean<" in list(inspection_page._spreads(splits))[-1].content


@pytest.mark.parametrize(
    ("group_by", "groups", "said"),
    [
        ("folder", ["yes", "no"], "by folder (no, yes): no folder is in two splits"),
        ("folder", ["a_1.wav", "a_2.wav"], "no file is in two splits, but a speaker with several"),
        ("file", ["a.wav", "b.wav"], "by file (a.wav, b.wav)"),
        (r"(p\d+)_", ["p1", "p2"], "by a part of their paths (p1, p2)"),
    ],
)
def test_it_says_what_was_held_out(tmp_path, group_by, groups, said):
    recipe = {"sounds": [{"kind": "speech", "files": ["words"], "group_by": group_by}]}
    text = str(found(tmp_path, {"recipe": recipe}, group={"train": groups[:1], "test": groups[1:]}))
    assert said in text
    assert "leakage" not in text


@pytest.mark.parametrize(
    ("size", "rt60_s", "leaks"), [([4, 5, 3], 0.3, 1), ([5, 4, 3], 0.3, 1), ([4, 5, 3], 0.4, 0)]
)
def test_one_room_under_two_names_is_a_leak(tmp_path, size, rt60_s, leaks):
    said = found(
        tmp_path,
        {"held_out": ["sounds", "rooms"]},
        room={"train": ["room-train-0"], "test": ["room-test-0"]},
        room_size_m={"train": [np.array([4.0, 5, 3])], "test": [np.array(size, float)]},
        rt60_asked_s={"train": [0.3], "test": [rt60_s]},
    )
    assert len(said.leaks) == leaks
    assert ("No room of one size and RT60 is in two splits." in said.held_out) == (not leaks)


def test_one_file_under_two_names_is_a_leak(tmp_path):
    manifest = read_manifest(build(ToyPlan(), tmp_path, workers=1))
    labels = {name: open_dataset(tmp_path, name).labels for name in manifest.splits}

    def checked(**members):
        splits = {
            n: s.model_copy(update={"members": members[n]}) for n, s in manifest.splits.items()
        }
        return holdout.check(manifest.model_copy(update={"splits": splits}), labels)

    anna, copy = (Member(what="sounds", name=n, identities=["ab12"]) for n in ("anna", "copy"))
    assert "share 1 group (copy)" in checked(train=[anna], test=[copy]).leaks[0]
    assert "only their names" in checked(train=None, test=None).notes[0]


@pytest.mark.parametrize(("rate", "rumble_hz"), [(16_000, 30), (48_000, 70)])
def test_rumble_does_not_flatten_the_ild(rate, rumble_hz):
    sound = 0.01 * seeds.white(1, rate // 2)
    rumble = 0.3 * np.sin(2 * np.pi * rumble_hz * np.arange(rate // 2) / rate + 1)
    _, ild_db = cues.interaural(np.stack([sound, sound / 4]) + rumble, rate)
    assert ild_db == pytest.approx(12.04, abs=0.3)


@pytest.mark.parametrize(
    ("heard_deg", "tone", "said"),
    [
        ([-60, -30, 0, 30, 60], "good", "fit the audio in 4 of the 4 clips"),
        ([60, 30, 0, -30, -60], "bad", "mirrored"),
        ([60, -30, 0, 30, 60], "warning", "only in part: 1 of the 4 clips"),
        ([0, 0, 0, 0, 0], "warning", "could not be checked"),
    ],
)
def test_the_verdict_on_the_labels(heard_deg, tone, said):
    def of_a_head(azimuth_deg):
        return np.outer([700, 12], np.sin(np.radians(azimuth_deg)))

    labels = np.array([-60, -30, 0, 30, 60])
    verdict = cues.verdict(
        cues.Cues(labels, labels, of_a_head(heard_deg), of_a_head(cues.GRID_DEG))
    )
    assert verdict.tone == tone
    assert said in verdict.words


def test_only_this_datasets_own_page_is_written_over_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection_page, "_cues", lambda *_: [])
    monkeypatch.setattr(inspection_page, "_spreads", lambda *_: [])
    one, other = (build(ToyPlan(seed=n), tmp_path / str(n), workers=1) for n in (1, 2))
    page = tmp_path / "index.html"
    page.write_text("my own page")
    with pytest.raises(UserError, match="--replace"):
        inspect(one, page)
    assert page.read_text() == "my own page"
    inspect(one, page, replace=True)
    inspect(one, page)
    with pytest.raises(UserError, match="--replace"):
        inspect(other, page)
