import numpy as np
import pytest
from scipy.signal import fftconvolve

from sslbench.core.errors import UserError
from sslbench.corpora.polarity import is_reversed, polarity
from sslbench.sounds import audio

RATE = 16000
PATTERN = "{azimuth}.wav"
FLIP = np.array([[1], [-1]], np.float32)


@pytest.mark.parametrize("kind", ["speech", "noise"])
def test_a_reversed_channel_stops_the_import_and_the_option_mends_it(put, hear, imported, kind):
    for azimuth in -60, 0, 30:
        put(f"{azimuth}.wav", hear(azimuth, 0, kind) * FLIP, subtype="FLOAT")
    for settings in {}, {"keep_labels": True}:
        with pytest.raises(UserError, match=r"opposite polarity.*Use --invert-channel 1 "):
            imported(pattern=PATTERN, **settings)
    clip = imported(pattern=PATTERN, invert_channel=1)[0]
    start = round(clip["start_s"] * RATE)
    assert np.array_equal(clip["audio"], hear(-60, 0, kind)[:, start : start + RATE])


def test_the_option_counts_the_files_own_channels(put, hear, imported):
    left, right = hear(40)
    put("40.wav", [left * 0, right, left * 0, -left])
    with pytest.raises(UserError, match="Use --invert-channel 1 "):
        imported(pattern=PATTERN, channels=(3, 1))
    first, second = (imported(pattern=PATTERN, channels=(3, 1), invert_channel=n) for n in (1, 3))
    assert np.array_equal(first[0]["audio"], -second[0]["audio"])
    assert first.manifest.fingerprint != second.manifest.fingerprint
    with pytest.raises(UserError, match="channel 0 cannot be inverted"):
        imported(pattern=PATTERN, channels=(3, 1), invert_channel=0)


def test_a_needless_inversion_is_refused(put, hear, imported):
    put("40.wav", hear(40))
    with pytest.raises(UserError, match="Leave out --invert-channel 0"):
        imported(pattern=PATTERN, invert_channel=0)


def test_a_few_reversed_files_are_named(put, hear, imported):
    for azimuth in -60, -20, 30:
        put(f"{azimuth}.wav", hear(azimuth) * (FLIP if azimuth < 0 else 1))
    with pytest.raises(UserError, match=r"2 of the 3 .* polarity: -20.wav, -60.wav\."):
        imported(pattern=PATTERN)


@pytest.mark.parametrize("spacing_m", [0.18, 1, 5])
@pytest.mark.parametrize("harmonics", [(1,), (1, 3, 5, 7)])
def test_tones_that_arrive_in_antiphase_are_no_alarm(spacing_m, harmonics):
    delay_s = spacing_m / 343
    time = np.arange(RATE) / RATE - np.array([[0], [delay_s]])
    for half_periods in 1, 3, 9:
        hz = half_periods / (2 * delay_s)
        tone = sum(np.sin(2 * np.pi * n * hz * time) for n in harmonics if n * hz < RATE / 2)
        for sound in tone + 0 * time, tone * (np.abs(time - 0.5) < 0.3):
            assert polarity([sound], RATE, 1.2 * delay_s) > -0.1


@pytest.mark.parametrize("lag", [0, 47, 230])
def test_widely_spaced_microphones(lag):
    noise = np.random.default_rng(lag).normal(size=RATE + lag)
    pair = np.array([noise[lag:], noise[:RATE]])
    assert not is_reversed(polarity([pair], RATE, 0.018))
    assert is_reversed(polarity([pair * FLIP], RATE, 0.018))


def test_unrelated_channels_are_no_alarm():
    bursts = np.random.default_rng(0).normal(size=(100, 2, 2000)) * np.exp(-np.arange(2000) / 200)
    found = [polarity([np.pad(burst, [(0, 0), (800, 0)])], 8000) for burst in bursts]
    assert not any(map(is_reversed, found))
    assert not is_reversed(*found)


def test_real_recordings_and_rooms_are_told_from_their_reversals(real_data):
    speech = audio.read(min(real_data.glob("sounds/speech/*/*.flac")), 0, 2 * RATE)
    claps = audio.read(real_data / "recordings/claps/impulse_te_5.wav")
    rate = audio.probe(real_data / "recordings/claps/impulse_te_5.wav").sample_rate
    sweeps = sorted(real_data.glob("recordings/sweeps/*.wav"))
    room = sorted(real_data.glob("rooms/surrey/room-d/*.wav"))[::4]
    for sounds in (
        [(claps[:, round(s * rate) :][:, :rate], rate) for s in (0.7, 2.8, 4.7, 7.0, 8.9)],
        [(audio.read(path), audio.probe(path).sample_rate) for path in sweeps],
        [(fftconvolve(speech, audio.read(path), axes=1), RATE) for path in room],
    ):
        assert min(polarity([sound], rate) for sound, rate in sounds) > 0
        assert is_reversed(*(polarity([sound * FLIP], rate) for sound, rate in sounds))
