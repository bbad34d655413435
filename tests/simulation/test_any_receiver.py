"""Arrays and ambisonics from a recipe to a stored dataset, and to a model's steering."""

import numpy as np
import pytest

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.direct import steering
from sslbench.build.planning import plan_of
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.dataset.verify import verify
from sslbench.recipe.receiver_file import read_receiver
from sslbench.scoring.running import setup_for

SQUARE = [[0.03, 0, 0], [0, 0.03, 0], [-0.03, 0, 0], [0, -0.03, 0]]
RANDOM = np.random.default_rng(2).normal(size=(50, 3))
RANDOM /= np.linalg.norm(RANDOM, axis=1, keepdims=True)
RAISED = {"source.elevation_deg": {"min": -30, "max": 60}}
RECIPE = """
clip_s = 0.2
[splits]
test = 4
[[sounds]]
kind = "noise"
[source]
azimuth_deg = { min = -180, max = 180 }
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "r.toml").write_text(RECIPE)
    return tmp_path / "r.toml"


def stored(recipe, overrides):
    folder = sslbench.make_dataset(recipe, recipe.with_name("data"), overrides=overrides, workers=1)
    return sslbench.open_dataset(folder, "test")


def intensity(audio):
    w, y, z, x = audio
    return np.array([w @ x, w @ y, w @ z])


def test_stored_ambisonics_points_at_its_labels(recipe):
    data = stored(recipe, RAISED | {"receiver.ambisonics": 1, "scored": ["azimuth", "elevation"]})
    assert (data.manifest.field_of_view, data.manifest.fold_elevation) == ("full", None)
    for clip in data:
        true = angles.direction(clip["azimuth_deg"], clip["elevation_deg"])
        found = intensity(clip["audio"])
        assert found / np.linalg.norm(found) == pytest.approx(true, abs=1e-3)


def test_ambisonics_follows_a_turning_receiver(recipe):
    keys = {"receiver.ambisonics": 1, "receiver.turn_deg_s": 200, "frame_s": 0.02}
    clip = next(plan_of(recipe, keys).clips("test", 0, 1))
    found = [angles.azimuth_of(intensity(frame)) for frame in np.split(clip.audio, 10, axis=1)]
    assert np.abs(angles.difference(found, clip.labels["frame_azimuth_deg"][:, 0])).max() < 1


def test_a_room_s_tail_has_the_diffuse_powers_of_ambisonics(recipe):
    keys = {"receiver.ambisonics": 1, "room.rt60_s": 0.8, "keep": ["response"]}
    late = next(plan_of(recipe, keys).clips("test", 0, 1)).signals["response"][:, 3000:]
    assert np.cov(late) / late[0].var() == pytest.approx(np.diag([1, *[1 / 3] * 3]), abs=0.06)


@pytest.mark.parametrize(
    ("receiver", "view", "fold"),
    [
        ({"mics_m": SQUARE}, "full", "mirror"),
        ({"mics_m": SQUARE, "channels": [0, 2], "baffle_radius_m": 0.03}, "lateral", "cone"),
        ({"head": "sphere"}, "lateral", "cone"),
    ],
)
def test_the_description_says_what_is_folded(recipe, receiver, view, fold):
    keys = RAISED | {"receiver": receiver, "scored": ["azimuth", "elevation"]}
    data = plan_of(recipe, keys).description
    assert (data.field_of_view, data.fold_elevation) == (view, fold)


@pytest.mark.parametrize(
    ("receiver", "message"),
    [
        ({"ambisonics": 4}, "less than or equal to 3"),
        ({"ambisonics": 1, "head": "kemar"}, "a receiver of its own"),
        ({"ambisonics": 1, "channels": [0, 4]}, "no channel 4; choose from 0 to 3"),
        ({"head": "sphere", "channels": [2]}, "no channel 2; choose from 0 to 1"),
        ({"mics_m": SQUARE, "channels": [1, 1]}, "twice"),
        ({"mics_m": SQUARE, "pattern": "cardiod"}, "cardioid.?\\?"),
        ({"pattern": "cardioid"}, "give mics_m"),
        ({"mics_m": [*SQUARE, [0, 0, 0]], "pattern": "cardioid"}, "none may be at it"),
        ({"mics_m": SQUARE, "baffle_radius_m": 0.06}, "not on the sphere"),
        ({"mics_m": SQUARE, "baffle_radius_m": 0.03, "pattern": "cardioid"}, "remove pattern"),
        ({"mics_m": [*SQUARE, [0.03, 0, 0.02]], "channels": [0, 4]}, "above one another"),
        ({"mics_m": [[0, 0.1, 0.05], [0, -0.1, -0.05]]}, "tilted line or plane"),
    ],
)
def test_impossible_receivers_are_refused(recipe, receiver, message):
    with pytest.raises(UserError, match=message):
        plan_of(recipe, RAISED | {"receiver": receiver, "scored": ["azimuth", "elevation"]})


def test_a_stored_head_steers_as_the_head_itself_and_is_checked(recipe):
    data = stored(recipe, RAISED | {"receiver": {"head": "sphere", "scale": 1.2}})
    setup, file = setup_for(data), data.folder / "steering.npy"
    assert setup.elevations_deg == (-30, 60) and file.stat().st_size < 1e6
    true = make_receiver("sphere").tables(16_000, 1.2)
    found, true = (
        np.fft.rfft(each, 512)[..., :220]
        for each in (setup.steering(RANDOM), steering(true, RANDOM))
    )
    found, true = (each[:, 0] * each[:, 1].conj() for each in (found, true))
    assert np.abs(found - true).max() < 0.01 * np.abs(true).mean()
    whole = file.read_bytes()
    for damaged in (whole[:-1] + b"\x01", whole[:999], (data.folder / "receiver.npy").read_bytes()):
        file.write_bytes(damaged)
        for use in (lambda: setup_for(data), lambda: verify(data.folder)):
            with pytest.raises(UserError, match=r"steering\.npy is damaged"):
                use()
    stored(recipe, RAISED | {"receiver": {"head": "sphere", "scale": 1.2}})
    assert file.read_bytes() == whole


def test_an_array_is_steered_from_the_manifest_alone(recipe):
    how = {"mics_m": SQUARE, "pattern": "cardioid"}
    data = stored(recipe, RAISED | {"receiver": how})
    assert not (data.folder / "steering.npy").exists()
    true = make_receiver(**how).steering(RANDOM, 16_000)
    np.testing.assert_array_equal(setup_for(data).steering(RANDOM), true)


def test_a_head_stored_only_on_the_horizon_never_answers_off_it(recipe):
    setup = setup_for(stored(recipe, {"receiver": {"head": "sphere", "scale": 1.2}}))
    found = setup.steering(angles.direction([-179, 30, 180]))
    assert found == pytest.approx(setup.receiver.responses[[0, 209, 359]], abs=1e-5)
    with pytest.raises(UserError, match="only on it"):
        setup.steering(RANDOM)
    with pytest.raises(UserError, match="unit vectors"):
        setup.steering([30, 0, 1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_receiver_file_is_read_as_editors_save_it(tmp_path, encoding):
    text = f'[receiver]\r\nmics_m = {SQUARE}\r\npattern = "Cardioid"\r\nyaw_deg = 10\r\n'
    (tmp_path / "my device.TOML").write_bytes(text.encode(encoding))
    assert read_receiver(tmp_path / "my device.TOML") == make_receiver(
        mics_m=SQUARE, pattern="cardioid"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"no keys under \[receiver\]"),
        ("mics_m = [[0, 0.1], [0, -0.1]]", r"no keys under \[receiver\]"),
        ("[receiver]\nyaw_deg = 3", "names no device"),
        ("[receiver]\nmic_m = [[0, 0.1], [0, -0.1]]", "unknown key.*mics_m"),
        ("[receiver]\nmics_m = [[0, 9], [0, -9]]", "centimetres"),
        ("[receiver]\nhead = 'sadie'", "several heads"),
        ("[receiver]\nhead = “kemar”", "not valid TOML"),
    ],
)
def test_a_receiver_file_that_names_no_one_device_is_refused(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_receiver(tmp_path / "r.toml")


def test_a_source_on_a_line_stays_within_the_elevations_that_models_are_told():
    source = {"elevation_deg": 45, "distance_m": 2**0.5, "path": "line", "speed_m_s": 1}
    changes = {"source": source, "room": None, "scored": ["azimuth", "elevation"], "clip_s": 1}
    plan = plan_of("front10", changes | {"sounds": [{"kind": "noise"}]})
    lowest, highest = plan.description.elevation_range_deg
    # It is 1 m up, and from 0.5 to 1.5 m away along the floor.
    assert (lowest, highest) == pytest.approx((33.69, 63.43), abs=0.01)
    heard = np.array([clip.labels["frame_elevation_deg"] for clip in plan.clips("test", 0, 8)])
    assert lowest < heard.min() < 40 < 55 < heard.max() < highest
