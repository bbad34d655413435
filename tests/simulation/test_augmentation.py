"""Each key of [variety] does to the audio what its name and unit say."""

import numpy as np
import pytest
from scenes import PAIR, clips_for, write_sofa

from sslbench.build.planning import plan_of
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.cues.correlation import itd_s
from sslbench.recipe.loading import load_recipe
from sslbench.simulation.revisions import audio_revisions
from sslbench.sounds.activity import active_power

RATE = 16_000
RECIPE = """
clip_s = 0.25
splits = { train = 40 }
sounds = [{ kind = "%s" }]
source = { azimuth_deg = %s, distance_m = 1.5, amplitude = 1 }
"""
ROOM = ["room.rt60_s=0.3"]


@pytest.fixture
def clips(tmp_path):
    def make(*overrides, kind="impulse", azimuth_deg=0, count=1):
        path = tmp_path / "recipe.toml"
        path.write_text(RECIPE % (kind, azimuth_deg))
        plan = plan_of(path, overrides)
        return np.stack([clip.audio for clip in plan.clips("train", 0, count)])

    return make


def gain_db(changed, plain, hz):
    at = np.round(np.multiply(hz, plain.shape[-1] / RATE)).astype(int)
    return 20 * np.log10(np.abs(np.fft.rfft(changed)[..., at] / np.fft.rfft(plain)[..., at]))


def test_neutral_values_change_nothing(clips):
    np.testing.assert_allclose(clips("variety.ear_gain_db=0"), clips(), atol=1e-6)


def test_ear_gain_and_delay_favour_the_left(clips):
    changed = clips("variety.ear_gain_db=4", "variety.ear_delay_s=100e-6")
    np.testing.assert_allclose(gain_db(changed, clips(), 1000)[0], [2, -2], atol=0.05)
    assert itd_s(changed, RATE)[0] == pytest.approx(100e-6, abs=5e-6)


@pytest.mark.parametrize(("azimuth_deg", "added_s"), [(0, 0), (30, 50e-6), (-90, -100e-6)])
def test_head_delay_follows_the_sine_of_the_azimuth(clips, azimuth_deg, added_s):
    changed = clips("variety.head_delay_s=100e-6", azimuth_deg=azimuth_deg)
    added = itd_s(changed, RATE) - itd_s(clips(azimuth_deg=azimuth_deg), RATE)
    assert added[0] == pytest.approx(added_s, abs=5e-6)


def test_colour_is_the_same_in_both_ears_and_ear_colour_is_not(clips):
    plain, knots_hz = clips(count=40), [500, 1500, 3500]
    colour = gain_db(clips("variety.colour_db=3", count=40), plain, knots_hz)
    np.testing.assert_allclose(colour[:, 0], colour[:, 1], atol=0.01)
    assert colour.std() == pytest.approx(3, rel=0.2)
    ears = gain_db(clips("variety.ear_colour_db=3", count=40), plain, knots_hz)
    assert (ears[:, 0] - ears[:, 1]).std() == pytest.approx(3 * 2**0.5, rel=0.2)


def test_heads_differ_most_at_high_frequencies_and_in_the_far_ear(clips):
    changed = clips("variety.head_db=3", azimuth_deg=90, count=40)
    spread = gain_db(changed, clips(azimuth_deg=90), [500, 3500]).std(axis=0)
    expected = 3 * np.outer(np.hypot(1, [0.4, 1.4]), [500 / 2500, 3500 / 5500])
    np.testing.assert_allclose(spread, expected, rtol=0.25)


def test_another_head_leaves_the_reverberation(clips):
    change = np.abs(clips(*ROOM, "variety.head_db=5") - clips(*ROOM))
    assert change[..., :400].max() > 0.01
    assert change[..., 600:].max() < 1e-6


def test_low_pass(clips):
    gains = gain_db(clips("variety.low_pass_hz=4000"), clips(), [3000, 4000, 5500])[0, 0]
    np.testing.assert_allclose(gains[:2], [0, -3], atol=0.2)
    assert gains[2] < -50


def test_sensor_noise_has_its_level_and_differs_between_the_ears(clips):
    plain = clips("source.onset_s=0", kind="noise")[0]
    hiss = clips("source.onset_s=0", "variety.sensor_snr_db=10", kind="noise")[0] - plain
    assert 10 * np.log10(plain.var() / hiss.var()) == pytest.approx(10, abs=0.5)
    assert abs(np.corrcoef(hiss)[0, 1]) < 0.05


def test_clipping_takes_the_top_off(clips):
    plain = clips(kind="noise")
    limit = np.abs(plain).max() / 10
    clipped = clips("variety.clipping_db=20", kind="noise")
    np.testing.assert_allclose(clipped, plain.clip(-limit, limit), atol=1e-4 * limit)


def test_variety_is_part_of_the_fingerprint():
    plans = [plan_of("front10", sets) for sets in ([], ["variety.head_db=1"])]
    assert len({plan.fingerprint("val") for plan in plans}) == 2


def test_a_head_cannot_vary_while_it_moves():
    with pytest.raises(UserError, match="need a simulated head and no motion"):
        plan_of("tracking", ["variety.head_db=2"])


@pytest.mark.parametrize(
    "variety",
    [
        {"low_pass_hz": 1000},
        {"ear_gain_db": -20},
        {"ear_colour_db": 8, "colour_db": 6, "head_db": 5, "ear_delay_s": 2e-4},
        {"sensor_snr_db": 10},
        {"sensor_snr_db": 5, "low_pass_hz": 700},
        {"clipping_db": 15},
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("kind", ["speech", "clap"])
def test_the_snr_label_is_true_of_the_recording(variety, kind):
    keys = {"clip_s": 0.5, "source": {"azimuth_deg": 70, "amplitude": 1}}
    noisy = clips_for(kind, 3, noise={"snr_db": 10}, variety=variety, **keys)
    linear = variety | {"sensor_snr_db": np.inf, "clipping_db": 0}
    clean = clips_for(kind, 3, noise={"snr_db": np.inf}, variety=linear, **keys)
    for clip, (sound, *_) in zip(noisy, clean, strict=True):
        if "clipping_db" in variety:
            sound = sound.clip(-np.abs(clip.audio).max(), np.abs(clip.audio).max())
        snr_db = 10 * np.log10(active_power(sound, RATE) / np.square(clip.audio - sound).mean())
        assert clip.labels["snr_db"] == pytest.approx(snr_db, abs=0.2)
        if not variety.keys() & {"sensor_snr_db", "clipping_db"}:
            assert clip.labels["snr_db"] == 10


def test_an_interferers_ratio_holds_after_the_low_pass():
    keys = {"source": {"amplitude": 1}, "variety": {"low_pass_hz": 600}, "clip_s": 0.5}
    other = {"sounds": [{"kind": "noise"}]}
    mixed, alone = (
        clips_for("speech", 1, interferers=other | {"sir_db": sir_db}, **keys)[0].audio
        for sir_db in (6, 60)
    )
    ratio = active_power(alone, RATE) / active_power(mixed - alone, RATE)
    assert 10 * np.log10(ratio) == pytest.approx(6, abs=0.2)


SQUARE = [[0.05, 0.05, 0], [-0.05, 0.05, 0], [-0.05, -0.05, 0], [0.05, -0.05, 0]]


@pytest.mark.parametrize(
    ("mics_m", "sides"),
    [(SQUARE, [0.5, 0.5, -0.5, -0.5]), ([[0, -0.1, 0], [0, 0.1, 0], [0.1, 0, 0]], [-0.5, 0.5, 0])],
)
def test_ear_gain_and_delay_follow_each_microphones_side(clips, mics_m, sides):
    array = f"receiver.mics_m={mics_m}"
    plain = clips(array)[0]
    changed = clips(array, "variety.ear_gain_db=6", "variety.ear_delay_s=250e-6")[0]
    np.testing.assert_allclose(gain_db(changed, plain, 1000), np.multiply(sides, 6), atol=0.05)
    np.testing.assert_equal(plain.argmax(axis=1) - changed.argmax(axis=1), np.multiply(sides, 4))


def test_ear_gain_follows_the_sides_of_a_head_with_four_channels(clips, tmp_path):
    azimuths, sides = np.arange(0, 360, 10), np.array([-1, 1, -1, 1])
    taps = 20 - np.rint(5 * angles.direction(azimuths)[:, 1:2] * sides).astype(int)
    positions = [[azimuth, 0, 1.5] for azimuth in azimuths]
    path = write_sofa(tmp_path / "aids.sofa", np.eye(64)[taps], positions, RATE)
    head = f"receiver.head={path}"
    gains = gain_db(clips(head, "variety.ear_gain_db=6"), clips(head), 1000)[0]
    np.testing.assert_allclose(gains, 3 * sides, atol=0.05)


@pytest.mark.parametrize(
    ("overrides", "revised"),
    [
        ({}, []),
        ({"variety": {"colour_db": 3, "head_db": 2}}, []),
        ({"variety.low_pass_hz": 1000, "noise": None}, []),
        ({"variety.low_pass_hz": 1000}, ["variety.ratios"]),
        ({"variety.ear_delay_s": 1e-5, "receiver.mics_m": PAIR, "noise": None}, []),
        (
            {"variety.ear_delay_s": 1e-5, "receiver.mics_m": SQUARE, "noise": None},
            ["variety.sides"],
        ),
    ],
)
def test_only_recipes_whose_audio_was_revised_have_revisions(overrides, revised):
    assert list(audio_revisions(load_recipe("front10", overrides))) == revised


RIGHT_FIRST = [
    {"head": "sphere", "channels": [1, 0]},
    {"mics_m": [[0, -0.05, 0], [0, 0.05, 0]], "baffle_radius_m": 0.05},
]


@pytest.mark.parametrize("receiver", RIGHT_FIRST)
def test_the_left_microphone_is_the_louder_whichever_channel_it_is(receiver):
    keys = {"receiver": receiver, "source": {"azimuth_deg": 0}, "variety": {"ear_gain_db": 6}}
    right, left = np.square(clips_for(clips=1, clip_s=0.05, **keys)[0].audio).sum(axis=1)
    assert 10 * np.log10(left / right) == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize(
    "receiver",
    [{"channels": [0]}, {"mics_m": [[0.05, 0, 0], [-0.05, 0, 0]], "baffle_radius_m": 0.05}],
)
def test_a_body_without_a_left_and_a_right_channel_has_no_sides_to_vary(receiver):
    with pytest.raises(UserError, match="no microphone lies to the left"):
        clips_for(receiver=receiver, variety={"ear_gain_db": 6})
