import numpy as np
import pytest
from scipy import signal

from sslbench.live.gate import Gate
from sslbench.live.listener import HEAD_WINDOW_S
from sslbench.sounds import audio as sound_files

RATE = 16_000


def opens(audio, rate=RATE, **options):
    gate, hop = Gate(rate, window_s=HEAD_WINDOW_S, **options), rate // 10
    audio = audio.astype(np.float32)
    return np.array([gate(audio[:, at : at + hop]) for at in range(0, audio.shape[1], hop)])


def noise(seconds, channels=2, rate=RATE, seed=0):
    return np.random.default_rng(seed).normal(size=(channels, round(seconds * rate)))


def room_tone(seconds, spacing_m=0.3):
    """Red noise with the coherence of a diffuse field, sin(kd) / kd."""
    one, other = np.fft.rfft(noise(seconds))
    hz = np.fft.rfftfreq(round(seconds * RATE), 1 / RATE)
    coherence = np.sinc(2 * hz * spacing_m / 343)
    pair = [one, coherence * one + np.sqrt(1 - coherence**2) * other]
    return np.fft.irfft(pair / np.maximum(hz, 30))


@pytest.mark.parametrize("rate", [4000, 16_000, 44_100, 192_000])
def test_loud_hiss_is_silence(rate):
    assert not opens(0.2 * noise(5, rate=rate), rate).any()


def test_room_tone_with_hum_and_an_offset_is_silence():
    hum = 0.05 * np.sin(2 * np.pi * 50 * np.arange(10 * RATE) / RATE)
    assert opens(room_tone(10) + hum + 0.1).mean() < 0.02


def test_room_tone_is_silence_for_close_microphones_which_hear_it_alike():
    assert opens(room_tone(10, 0.08), spacing_m=0.08).mean() < 0.02


def test_hiss_after_digital_silence_is_no_sound():
    assert not opens(np.pad(noise(3), [(0, 0), (RATE + 77, 0)])).any()


def test_a_steady_source_keeps_it_open_from_the_start(heard):
    assert opens(heard(noise(6)[0], 50) + 0.05 * noise(6, seed=1))[1:].all()


@pytest.mark.parametrize("hz", [300, 1000, 6000])
def test_a_steady_tone_is_sound(heard, hz):
    tone = np.sin(2 * np.pi * hz * np.arange(5 * RATE) / RATE)
    assert opens(heard(tone, -20) + 0.01 * noise(5))[4:].all()


@pytest.mark.parametrize("gain", [1e-6, 1e4])
def test_the_gain_does_not_matter(scene, gain):
    usual = opens(scene())
    assert usual[3:8].all() and usual[15:20].all()
    assert not usual[:3].any() and not usual[10:15].any() and not usual[22:].any()
    assert (opens(gain * scene()) == usual).all()


def test_a_long_reverberation_is_not_taken_for_sound():
    tail = noise(2, seed=1) * 10 ** (-3 * np.arange(2 * RATE) / RATE / 1.5)  # RT60 1.5 s
    tail[:, :20] += 30 * signal.windows.hann(20) * noise(1, 1)[:, :20]
    found = opens(np.pad(tail, [(0, 0), (RATE, 0)]) + 1e-4 * noise(3))
    assert found[10] and not found[14:].any()


def test_a_sound_that_the_model_will_not_hear_does_not_open_it():
    gate, click = Gate(RATE, window_s=0.25), 1e-3 * noise(3)
    click[:, [RATE + 100, 3 * RATE - 1000]] = 1
    assert [gate(hop) for hop in np.split(click.astype(np.float32), 3, 1)] == [False, False, True]


@pytest.mark.parametrize("name", ["STE-000.wav", "A101_1.WAV"])
def test_real_recorders_hiss_is_silence_at_any_gain(real_data, name):
    hiss = sound_files.read(real_data / "formats" / name)
    assert opens(3000 * hiss, 48_000).mean() <= 0.02


def test_real_room_tone_between_claps_is_silence(real_data):
    claps = sound_files.read(real_data / "recordings/claps/impulse_te_5.wav")
    found = opens(claps, 44_100)
    assert np.flatnonzero(np.diff(found.astype(int)) > 0) / 10 == pytest.approx(
        [0.9, 3.0, 4.9, 7.2, 9.1], abs=0.21
    )
    assert found.mean() < 0.15


def test_a_source_that_fades_is_not_taken_for_reverberation():
    fading = noise(1)[0] * 10 ** (-1.5 * np.arange(RATE) / RATE)  # by 30 dB
    assert opens(np.stack([fading, np.roll(fading, 5)]) + 1e-4 * noise(1, seed=1)).all()
