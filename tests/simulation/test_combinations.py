"""Random mixes of a recipe's features. Each is refused in plain words, or its labels are true."""

import math
import random
from itertools import islice

import numpy as np
import pytest
import soundfile
from scenes import clips_for, error_db, plan_for

import sslbench
from sslbench import UserError
from sslbench.acoustics.decay import t30
from sslbench.acoustics.receivers.direct import steering
from sslbench.core import angles
from sslbench.sounds.activity import active_power

CLIPS = 2
TETRAHEDRON = (0.025 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])).tolist()
ELL = [[0, 0], [7, 0], [7, 3], [4, 3], [4, 6], [0, 6]]
BANDS = {"bands_hz": [250, 1000, 4000], "values": [0.35, 0.3, 0.2]}
RECEIVERS = [
    {"receiver.head": "kemar"},
    {"receiver.head": "sadie-016"},
    {"receiver.head": "sadie-016", "receiver.channels": [1, 0]},
    {"receiver.head": "sphere"},
    {"receiver.mics_m": TETRAHEDRON},
    {"receiver.mics_m": TETRAHEDRON, "receiver.channels": [3, 0, 1]},
    {"receiver.mics_m": TETRAHEDRON, "receiver.pattern": "cardioid"},
    {"receiver.mics_m": TETRAHEDRON, "receiver.baffle_radius_m": 0.0433},
    {"receiver.ambisonics": 1, "receiver.channels": [0, 1, 3]},
]
ROOMS = [
    {},
    {"room.rt60_s": 0.3},
    {"room.rt60_s": 0.3, "room.corners_m": ELL},
    {"room.rt60_s": BANDS},
    {"room.materials": "curtains_cotton_0.5", "room.corners_m": ELL},
    {"room.absorption": 0.5, "room.reflections": "exact", "room.max_order": 3},
]
FORMATS = [{"clip_s": 0.25}, {"clip_s": 0.01}, {"clip_s": 0.2, "sample_rate": 8000}]
# Each of these must be heard.
FEATURES = [
    {"source.path": "arc", "source.speed_m_s": 1},
    {"source.path": "line"},
    {"receiver.turn_deg_s": 60},
    {"source.count": 2},
    {"interferers.count": 1},
    {"source.distance_m": 0.3},
    {"source.elevation_deg": {"min": 5, "max": 25, "step": 20}, "scored": ["azimuth", "elevation"]},
    {"source.directivity": "voice", "source.facing_deg": [60, 150]},
    {"source.directivity": "cardioid", "source.facing_deg": 100},
    {"interferers.directivity": ["loudspeaker", "voice"], "interferers.facing_deg": [90, 180]},
    {"room.scattering": [0.2, 0.6]},
    {"room.dimensions": 2},
    {"noise.snr_db": [0, 10]},
    {"noise.snr_db": 5, "noise.babble": [2, 3]},
    {"noise.snr_db": -5, "noise.files": "noise.wav"},
    {"variety.ear_gain_db": [2, 4], "variety.low_pass_hz": 3000},
    {"variety.head_db": 3, "variety.colour_db": 3},
]


def merged(parts):
    return {key: value for part in parts for key, value in part.items()}


def draw(seed, receivers=RECEIVERS, rooms=ROOMS, formats=FORMATS, features=FEATURES):
    """A recipe's keys with and without one of its features."""
    rng = random.Random(seed)
    base = merged([{"seed": seed}, *map(rng.choice, (receivers, rooms, formats))])
    chosen = rng.sample(features, rng.randint(1, 4))
    if not any(key.startswith("room.") for key in base):
        chosen = [part for part in chosen if not min(part).startswith("room.")] or features[:1]
    keys = merged([base, *chosen])
    keys["keep"] = ["clean", "sources"]
    if "measured_rooms" not in keys:
        keys["keep"].append("direct")
    if not {"source.path", "receiver.turn_deg_s"} & set(keys):
        keys["keep"].append("response")
    without = merged([base, *chosen[:-1]])
    sweeps = [
        key
        for key, value in merged(chosen).items()
        if "." in key and (isinstance(value, list) or (isinstance(value, dict) and "step" in value))
    ]
    if sweeps and rng.random() < 0.5:
        keys["paired"] = rng.choice(sweeps)
        return keys, None
    return keys, without | {"keep": keys["keep"]}


def rendered(keys, folder):
    if "noise.files" in keys:
        keys = keys | {"noise.files": str(folder / keys["noise.files"])}
    keys = dict(keys)
    plan = plan_for(keys.pop("kind", "noise"), CLIPS, **keys)
    return plan, plan.fingerprint("test"), list(plan.clips("test", 0, CLIPS))


def check_mix(plan, clip):
    recipe, kept = plan.recipe, clip.kept
    for signal in clip.signals.values():
        assert signal.dtype == np.float32
        assert np.isfinite(signal).all()
    assert clip.audio.any(axis=1).all(), "a dead channel"
    assert np.allclose(kept["sources"].sum(axis=0), kept["clean"], atol=1e-6)
    noise = np.mean((clip.audio - kept["clean"]) ** 2, dtype=float)
    power = active_power(kept["sources"][: max(recipe.source.count)].sum(0), recipe.sample_rate)
    if "snr_db" in clip.labels and clip.labels["snr_db"] < math.inf:
        assert 10 * np.log10(power / noise) == pytest.approx(clip.labels["snr_db"], abs=0.2)
    elif not recipe.variety:
        assert noise < 1e-9 * power
    if "response" in kept and "rt60_asked_s" in clip.labels and not recipe.variety:
        found_s = t30(kept["response"], recipe.sample_rate)
        assert found_s == pytest.approx(clip.labels["rt60_s"], rel=0.06)
        if recipe.room.reflections == "hybrid":
            assert found_s == pytest.approx(clip.labels["rt60_asked_s"], rel=0.15)


def check_direction(plan, clip):
    """The receiver's response that best fits the direct sound is that of the label."""
    recipe, labels = plan.recipe, clip.labels
    plain = "direct" in clip.kept and not (recipe.frames or recipe.variety)
    if not plain or labels["distance_m"] < 1 or recipe.clip_s < 0.1:
        return
    turns_deg = np.arange(0, 360, 15)
    towards = angles.direction(labels["azimuth_deg"] + turns_deg, labels["elevation_deg"])
    direct = clip.kept["direct"] * np.hanning(recipe.samples)
    heard = np.fft.rfft(direct)
    responses = np.fft.rfft(steering(plan.tables(), towards), recipe.samples)
    fits = abs(np.sum(responses.conj() * heard, axis=1)) ** 2 / np.sum(abs(responses) ** 2, axis=1)
    fits = fits[:, 5:-5].sum(axis=1)
    assert fits[0] > 0.995 * fits.max(), "the direct sound comes from elsewhere"


def check_sweep(key, clips):
    assert not np.array_equal(clips[0].audio, clips[1].audio), "a sweep changes nothing"
    table, name = key.split(".")
    for clip in clips:
        value = clip.labels["swept"].partition("=")[2]
        if table == "interferers":
            assert np.allclose(*(unit(own.kept["sources"][0]) for own in clips), atol=1e-4)
        elif name in clip.labels and not isinstance(clip.labels[name], str):
            assert clip.labels[name] == pytest.approx(float(value))


def unit(audio):
    return audio / np.abs(audio).max()


def check(keys, without, folder):
    """Whether the recipe is taken. It fails if anything about its clips is untrue."""
    try:
        plan, fingerprint, clips = rendered(keys, folder)
    except UserError:
        return False
    for clip in clips:
        check_mix(plan, clip)
        check_direction(plan, clip)
    (alone,) = plan.clips("test", CLIPS - 1, CLIPS)  # as a shard or the stream may begin there
    np.testing.assert_equal(alone.signals | alone.labels, clips[-1].signals | clips[-1].labels)
    if without is None:
        check_sweep(keys["paired"], clips)
        return True
    try:
        other, other_fingerprint, others = rendered(without, folder)
    except UserError:
        return True
    if other.recipe == plan.recipe:  # another feature had brought this one along
        return True
    assert fingerprint != other_fingerprint
    same = [np.array_equal(a.audio, b.audio) for a, b in zip(clips, others, strict=True)]
    assert not all(same), f"ignored: {keys.keys() - without.keys()}"
    return True


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    soundfile.write(folder / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    return folder


@pytest.mark.parametrize("first", range(0, 30, 10))
def test_random_recipes_are_refused_or_true(first, folder):
    taken = [check(*draw(seed), folder) for seed in range(first, first + 10)]
    assert sum(taken) >= 5


def test_a_wrong_direction_would_be_found():
    plan = plan_for("noise", 1, clip_s=0.25, keep="direct", source={"azimuth_deg": 40})
    (clip,) = plan.clips("test", 0, 1)
    check_direction(plan, clip)
    clip.labels["azimuth_deg"] = 55
    with pytest.raises(AssertionError, match="from elsewhere"):
        check_direction(plan, clip)


@pytest.mark.parametrize("motion", FEATURES[:3], ids=min)
def test_a_plan_with_four_right_angles_sounds_as_the_box_does(motion):
    keys = {"clip_s": 0.2, "source.directivity": "voice", "source.facing_deg": 120} | motion
    keys |= {"receiver.position_m": [2.6, 2.4, 1.4], "receiver.mics_m": TETRAHEDRON} | ROOMS[-1]
    sides = {"room.length_m": 6, "room.width_m": 5}
    corners = {"room.corners_m": [[0, 0], [6, 0], [6, 5], [0, 5]]}
    (box,), (plan,) = (clips_for("noise", 1, **keys | shape) for shape in (sides, corners))
    assert error_db(box.audio, plan.audio) < -40


def test_the_stream_equals_the_shards_where_scenes_are_cut_in_two(tmp_path):
    keys = {"room": {"rt60_s": 0.3, "corners_m": ELL, "scattering": 0.3}, "interferers.count": 1}
    keys |= {"source.directivity": "voice", "source.facing_deg": [0, 180]}
    keys |= {"noise": {"snr_db": 5, "babble": 2}}
    keys |= {"clip_s": 0.1, "keep": ["direct", "sources"], "paired": "source.facing_deg"}
    recipe = plan_for("noise", 4, **keys).recipe
    sslbench.make_dataset(recipe, tmp_path, workers=1, shard_clips=3)
    stored = sslbench.open_dataset(tmp_path, "test")
    streamed = list(islice(sslbench.stream(recipe, "test"), 4))
    np.testing.assert_equal(streamed, [stored[index] for index in range(4)])
