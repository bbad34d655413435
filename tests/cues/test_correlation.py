import numpy as np
import pytest

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core import seeds
from sslbench.cues.correlation import cross_correlation, itd_s, peak_lag


def delayed_noise(delay, size=8000):
    """The right channel comes `delay` samples after the left."""
    left = seeds.white(1, size).astype(float)
    shift = np.exp(-2j * np.pi * np.fft.rfftfreq(size) * delay)
    return np.stack([left, np.fft.irfft(np.fft.rfft(left) * shift, size)])


def test_agrees_with_numpy_and_does_not_wrap_round():
    audio = seeds.white(2, 200).reshape(2, 100).astype(float)
    expected = np.correlate(audio[1], audio[0], "full")
    np.testing.assert_allclose(cross_correlation(audio, 99), expected, atol=1e-9)
    np.testing.assert_allclose(cross_correlation(audio, 7, upsample=4)[::4], expected[92:107])


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 192_000])
@pytest.mark.parametrize("delay_s", [-700e-6, -33e-6, 0, 271e-6])
def test_itd_is_found_between_samples_and_is_positive_when_the_left_leads(rate, delay_s):
    audio = delayed_noise(delay_s * rate, rate)
    assert itd_s(audio, rate) == pytest.approx(delay_s, abs=1e-6)


def test_itd_ignores_what_lies_outside_its_band():
    time = np.arange(8000) / 16_000
    hum = 30 * np.hanning(8000) * (np.sin(2 * np.pi * 50 * time) + np.sin(2 * np.pi * 4000 * time))
    assert itd_s(delayed_noise(5) + hum, 16_000) == pytest.approx(5 / 16_000, abs=1e-6)


def test_kemar_has_its_known_delays():
    responses = make_receiver("kemar").horizontal_responses(48_000)[
        179 + np.array([5, 30, 60, -60])
    ]
    np.testing.assert_allclose(1e6 * itd_s(responses, 48_000), [47, 276, 607, -607], atol=12)


def test_whitening_lets_a_weak_broad_sound_outvote_a_loud_tone():
    audio = delayed_noise(-6) + 20 * np.hanning(8000) * np.sin(0.05 * np.arange(8000))
    assert abs(peak_lag(cross_correlation(audio, 16))) < 1
    assert peak_lag(cross_correlation(audio, 16, whiten=True)) == pytest.approx(-6, abs=0.05)


def test_batches_keep_their_shape_and_silence_has_no_delay():
    audio = np.stack([delayed_noise(3), np.zeros((2, 8000))])[None]
    np.testing.assert_allclose(16_000 * itd_s(audio, 16_000), [[3, 0]], atol=0.01)
    assert not cross_correlation(audio[0, 1], 4, whiten=True).any()
