"""Each key of [variety] does to the audio what its name and unit say."""

import numpy as np
import pytest

from sslbench.cues.correlation import itd_s
from sslbench.errors import UserError
from sslbench.making.build import plan_of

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
