"""A steady source that is fainter than the noise round it."""

import numpy as np
import pytest

import sslbench


def under_noise(rate, spacing_m, azimuth_deg, band_hz, snr_db):
    """3 s of unrelated hiss in two open microphones, with a plane wave in the first 2 s."""
    random, hz = np.random.default_rng(0), np.fft.rfftfreq(3 * rate, 1 / rate)
    left = np.fft.rfft(random.normal(size=3 * rate)) * (hz > band_hz[0]) * (hz < band_hz[1])
    delay_s = spacing_m * np.sin(np.radians(azimuth_deg)) / 343
    source = np.fft.irfft([left, left * np.exp(-2j * np.pi * hz * delay_s)])
    source *= 10 ** (snr_db / 20) / source.std()
    source[:, 2 * rate :] = 0
    return 0.05 * (source + random.normal(size=source.shape))


@pytest.mark.parametrize(
    ("rate", "spacing_m", "azimuth_deg", "band_hz", "snr_db"),
    [(20_000, 0.1, -60, (200, 2000), -10), (48_000, 0.2, 35, (500, 3000), -13)],
)
def test_it_is_one_sound_that_ends_when_it_does(
    save, rate, spacing_m, azimuth_deg, band_hz, snr_db
):
    audio = under_noise(rate, spacing_m, azimuth_deg, band_hz, snr_db)
    [sound] = sslbench.locate(save(audio, rate), mic_spacing_m=spacing_m).events
    assert sound.azimuth_deg == pytest.approx(azimuth_deg, abs=5)
    assert (sound.start_s, sound.end_s) == pytest.approx((0.1, 2.1), abs=0.21)

    file = save(audio[:, : 2 * rate], rate)
    [ungated] = sslbench.locate(file, mic_spacing_m=spacing_m, gate=False).events
    assert ungated.azimuth_deg == pytest.approx(azimuth_deg, abs=5)
