"""Datasets' pages and methods for arrays, ambisonics, floor plans and recorded noise."""

import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure

import sslbench
from sslbench.dataset.reader import StoredSplit
from sslbench.reports import bearings, holdout, inspection_page, listening, physics, settings
from sslbench.reports.methods import methods

START = """
name = "lab"
sample_rate = 8000
clip_s = 0.3
{top}
[splits]
test = 12
[[sounds]]
kind = "noise"
"""
TETRAHEDRON = 0.03 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
RAISED = "[source]\nelevation_deg = { min = -40, max = 40 }\n"
RECEIVERS = {
    "4 open microphones": f"mics_m = {TETRAHEDRON.tolist()}",
    "4 microphones in a rigid sphere": f"mics_m = {TETRAHEDRON.tolist()}\nbaffle_radius_m = 0.052",
    "4 channels of ambisonics of order 1": "ambisonics = 1",
}


def made(folder, tables, top=""):
    (folder / "lab.toml").write_text(START.format(top=top) + tables)
    return sslbench.open_dataset(
        sslbench.make_dataset(folder / "lab.toml", folder / "data", workers=1), "test"
    )


class Rewired(StoredSplit):
    """Channel 1 is reversed, which mirrors ambisonics from left to right."""

    def __getitem__(self, index):
        clip = super().__getitem__(index)
        return clip | {"audio": clip["audio"] * np.float32([[1], [-1], [1], [1]])}


@pytest.mark.parametrize("name", RECEIVERS)
def test_clips_are_heard_where_they_are_labelled(tmp_path, name):
    split = made(tmp_path, f"[receiver]\n{RECEIVERS[name]}\n{RAISED}")
    found = bearings.measure({"test": split})
    assert np.vecdot(found.labelled, found.heard).min() > np.cos(np.radians(10))
    assert found.has_elevation
    assert bearings.verdict(found).tone == "good"
    assert f"Receiver: {name}." in str(sslbench.inspect(split.folder))


def test_mirrored_ambisonics_opposes_its_labels(tmp_path):
    split = made(tmp_path, "[receiver]\nambisonics = 1\n[source]\nazimuth_deg = [-70, 100]")
    found = bearings.measure({"test": Rewired(split.folder, "test")})
    assert bearings.verdict(found).tone == "bad"


def test_a_device_is_checked_by_the_responses_that_its_dataset_holds(tmp_path, monkeypatch):
    split = made(tmp_path, f"[receiver]\n{RECEIVERS['4 open microphones']}")
    monkeypatch.setattr(bearings, "receiver_of", lambda _: None)
    found = bearings.measure({"test": split})
    assert np.vecdot(found.labelled, found.heard).min() > np.cos(np.radians(5))
    assert "and elevations were not checked" in bearings.verdict(found).words


@pytest.mark.parametrize(
    "receiver",
    [
        "ambisonics = 2",
        'mics_m = [[0.03, 0], [0, -0.03], [-0.03, 0], [0, 0.03]]\npattern = "cardioid"',
    ],
)
def test_a_source_on_the_left_is_played_on_the_left(tmp_path, receiver):
    split = made(tmp_path, f"[receiver]\n{receiver}\n[source]\nazimuth_deg = 90")
    left, right = np.std(listening.stereo(split).mix @ split[0]["audio"], axis=1)
    assert left > 10 * right


def test_a_floor_plan_is_drawn_as_it_is_with_the_sources_facing():
    corners_m = np.array([[-1, 0], [7, 0], [7, 3], [4, 3], [4, 6], [-1, 6]])
    poses = {
        "head_position_m": [[1.0, 1.0, 1.5]],
        "source_position_m": [[3.0, 1.0, 1.5]],
        "head_yaw_deg": [0.0],
        "facing_deg": [90.0],
    }
    axes = Figure().subplots()
    inspection_page._draw_room(axes, corners_m, {k: np.array(v) for k, v in poses.items()})
    floor, _, facing = axes.patches
    np.testing.assert_array_equal(floor.get_xy()[:-1], corners_m)
    # It would face the receiver along −x, so its own left is −y.
    x, y = facing.get_xy()[0]
    assert x == pytest.approx(3)
    assert y < 1


def test_a_floor_plan_is_told_without_the_sides_that_it_replaces():
    room = {
        "corners_m": [[0.0, 0.0], [0.0, 3.0], [4.0, 0.0]],
        "length_m": {"min": 4.0, "max": 10.0},
    }
    (said,) = settings.settings({"room": room})
    assert "(0, 0), (0, 3) and (4, 0) m (6 m²)" in said
    assert "long" not in said


def test_voices_near_sources_and_recorded_noise_are_told(tmp_path):
    soundfile.write(tmp_path / "rain.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    split = made(
        tmp_path,
        '[receiver]\nhead = "sphere"\n[source]\ndistance_m = 0.5\ndirectivity = "voice"\n'
        '[noise]\nsnr_db = [0, 10]\nfiles = "rain.wav"',
        top='paired = ["noise.snr_db"]',
    )
    text = methods(sslbench.evaluate(lambda audio: [0.0] * len(audio), split.folder), split)
    for part in [
        "its rear is modelled",
        "turned by 0° from facing the receiver",
        "within 1 m",
        "taken from 1 recording, as a diffuse field",
        "versions of 6 scenes",
        "every value of noise.snr_db",
    ]:
        assert part in text
    for part in ["steady", "tilted", "rain.wav", " = "]:
        assert part not in text

    recipe = split.manifest.recipe | {"measured_rooms": [{"name": "hall"}]}
    measured = split.manifest.model_copy(update={"recipe": recipe})
    (said,) = physics.sentences(measured, split.labels)
    assert said.endswith("played through the room's own responses.")

    twice = split.manifest.model_copy(
        update={"splits": dict.fromkeys("ab", split.manifest.splits["test"])}
    )
    leaks = holdout.check(twice, dict.fromkeys("ab", split.labels)).leaks
    assert any("1 recording (rain.wav) of noise" in leak for leak in leaks)
