import numpy as np
import pytest
import soundfile

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.sounds import audio, excerpts
from sslbench.sounds.activity import frame_powers
from sslbench.sounds.corpus import find_sounds

RATE = 8000


def cut(path, key=0, rate=RATE, before=800, after=2000):
    return excerpts.excerpt(path, seeds.Draws(key), rate, before, after)


def save(path, samples, rate=RATE):
    soundfile.write(path, samples.T, rate)
    return path


def claps(length_s, times_s):
    """Claps with a reverberant tail, in room tone."""
    sound = 0.002 * seeds.white(0, length_s * RATE)
    time = np.arange(RATE) / RATE
    for place, start in enumerate((np.array(times_s) * RATE).astype(int)):
        envelope = 0.4 * np.exp(-time / 0.008) + 0.08 * np.exp(-time / 0.2)
        sound[start : start + RATE] += envelope * seeds.white(place + 1, RATE)
    return sound


def assert_onset(sound, before, rate):
    power, span = sound**2, rate // 200
    assert power[before : before + span].mean() > 0.3 * frame_powers(sound, rate).max()
    assert (
        power[before - 2 * span : before - span // 2].mean() < 0.05 * power[before:][:span].mean()
    )


@pytest.mark.parametrize("rate", [RATE, 11_025, 48_000])
def test_the_anchor_is_a_claps_onset_never_its_decay_or_room_tone(tmp_path, rate):
    path = save(tmp_path / "a.wav", claps(9, [0.5, 2.5093, 4.0049, 7.777]))
    sounds = [cut(path, key, rate, rate // 10, rate // 4) for key in range(30)]
    for sound in sounds:
        assert_onset(sound, rate // 10, rate)
    assert len({sound.tobytes() for sound in sounds}) >= 4


def test_one_clap_in_minutes_of_room_tone_is_found(tmp_path):
    path = save(tmp_path / "a.wav", claps(200, [77.7]))
    for key in range(5):
        assert_onset(cut(path, key), 800, RATE)


def test_a_long_lossless_file_is_seeked_not_decoded(tmp_path, monkeypatch):
    path = save(tmp_path / "a.wav", claps(600, np.arange(0.3, 598, 1.7)))
    read, counts = audio.read, []
    monkeypatch.setattr(audio, "blocks", None)
    monkeypatch.setattr(audio, "read", lambda p, a, b: counts.append(b - a) or read(p, a, b))
    sounds = [cut(path, key) for key in range(20)]
    assert sum(counts) < 120 * RATE
    for sound in sounds:
        assert_onset(sound, 800, RATE)
    assert len({sound.tobytes() for sound in sounds}) > 15


def test_a_long_lossy_file_gives_the_same_from_disk_as_from_memory(tmp_path, monkeypatch):
    stereo = claps(8, [1, 3.3, 6]) * np.array([[1], [0.5]])
    first, second = (save(tmp_path / name, stereo) for name in ("a.ogg", "b.ogg"))
    expected = [cut(first, key) for key in range(4)]
    monkeypatch.setattr(excerpts, "_LONG_BYTES", 1000)
    np.testing.assert_allclose([cut(second, key) for key in range(4)], expected, atol=1e-6)


def test_the_cache_is_bounded_and_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "MEMORY_BYTES", 300_000)
    paths = [save(tmp_path / f"{n}.wav", claps(3, [0.1 * n + 0.2])) for n in range(8)]
    first = [cut(path) for path in paths]
    assert [source.path for source in excerpts._sources.values()] == paths[-3:]
    np.testing.assert_array_equal([cut(path) for path in paths], first)


def test_a_short_file_is_padded_with_zeros(tmp_path):
    burst = 0.3 * np.tile([1, -1], 50)
    sound = cut(save(tmp_path / "a.wav", burst))
    np.testing.assert_allclose(sound, np.pad(burst, (800, 1900)), atol=1e-4)
    assert sound.dtype == np.float32


def test_a_file_that_is_long_enough_fills_the_clip(tmp_path):
    path = save(tmp_path / "a.wav", 0.1 * seeds.white(0, RATE))
    for key in range(20):
        assert frame_powers(cut(path, key, after=6000)[800:], RATE).min() > 0.005


@pytest.mark.parametrize(
    ("gains", "expected"), [((1, 0.5), 0.75), ((1, -1), 1), ((0.7, -1), 1), ((0, 0, 0, 0, 1, 0), 1)]
)
def test_channels_are_averaged_unless_they_cancel(tmp_path, gains, expected):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100)
    sound = cut(save(tmp_path / "a.wav", 0.1 + np.outer(gains, tone), 44_100))[800:]
    assert np.abs(np.fft.rfft(sound))[[0, 110]] / 1000 == pytest.approx([0, expected / 2], abs=0.01)


def test_sound_that_the_rate_cannot_hold_is_no_anchor(tmp_path):
    time = np.arange(48_000) / 48_000
    low, high = (np.sin(2 * np.pi * hz * time) * np.hanning(48_000) / 2 for hz in (500, 10_000))
    both = save(tmp_path / "a.wav", np.concatenate([low, high, low]), 48_000)
    assert all(cut(both, key)[800:960].std() > 0.02 for key in range(20))
    with pytest.raises(UserError, match=r"b\.wav: the sound lies above 4000 Hz"):
        cut(save(tmp_path / "b.wav", high, 48_000))


@pytest.mark.parametrize("folder", ["speech", "claps", "music"])
def test_real_sounds_are_loud_at_the_anchor(real_data, folder):
    corpus = find_sounds(real_data / "sounds" / folder, "file")
    for group in corpus.groups:
        for key in range(10):
            sound = corpus.excerpt(group, key, 16_000, 1600, 4000)
            assert np.mean(sound[1600:1920] ** 2) > frame_powers(sound, 16_000).max() / 1000
            if folder == "claps":
                assert np.sum(sound[:1570] ** 2) < 0.05 * np.sum(sound[1600:1920] ** 2)
