import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.sounds import speech
from sslbench.sounds.activity import active_frames, active_power, frame_powers
from sslbench.sounds.corpus import find_sounds
from sslbench.sounds.instruments import INSTRUMENTS, VARIANTS, Player
from sslbench.sounds.music import piece
from sslbench.sounds.resonators import strike
from sslbench.sounds.signals import noise_slope
from sslbench.sounds.synthetic import KINDS, generate

RATE = 16_000
FAMILIES = ("speech", "clap", "music")
KEYS = st.integers(0, 2**63 - 1)


def octaves_db(sound, rate=RATE, edges=(177, 354, 707, 1414, 2828, 5657)):
    """Each octave's share of the energy."""
    energy = np.abs(np.fft.rfft(sound)) ** 2
    bands = np.histogram(np.fft.rfftfreq(len(sound), 1 / rate), edges, weights=energy)[0]
    return 10 * np.log10(bands / bands.sum())


@pytest.mark.parametrize("kind", KINDS)
@given(
    group=KEYS,
    clip=KEYS,
    rate=st.sampled_from([4000, 8000, 11_025, 16_000, 44_100, 192_000]),
    before_s=st.sampled_from([0, 0.001, 0.4]),
)
def test_the_20_ms_from_the_anchor_hold_clear_sound(kind, group, clip, rate, before_s):
    before = int(before_s * rate)
    sound = generate(kind, group, clip, rate, before, rate // 2)
    assert sound.dtype == np.float32
    assert sound.shape == (before + rate // 2,)
    assert np.abs(sound).max() < 5
    assert np.mean(sound[before : before + rate // 50] ** 2) > frame_powers(sound, rate).max() / 100


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 1), (3, 0), (5, 40)])
def test_the_shortest_sounds_have_their_length(kind, before, after):
    assert generate(kind, 1, 2, RATE, before, after).shape == (before + after,)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_long_sound_goes_on_to_its_end_with_no_offset(kind):
    sound = generate(kind, 4, 5, 4000, 30 * 4000, 570 * 4000)
    assert active_frames(sound, 4000).reshape(-1, 500).any(axis=1).all()
    assert abs(sound.mean()) < 1e-3 * sound.std()


@pytest.mark.parametrize("kind", [*FAMILIES, "noise", "sine"])
def test_both_keys_matter_and_nothing_else_does(kind):
    first, *others, again = (
        generate(kind, *keys, RATE, 100, 4000) for keys in [(1, 2), (1, 3), (2, 2), (1, 2)]
    )
    np.testing.assert_array_equal(first, again)
    assert all(abs(np.corrcoef(first, other)[0, 1]) < 0.9 for other in others)


def test_a_sine_starts_at_phase_zero_and_stays_true():
    sound = generate("sine", 1, 2, 44_000, 7, 10**6, frequency_hz=19_999)
    assert not sound[:8].any()
    expected = np.sin(2 * np.pi * 19_999 * np.arange(10**6) / 44_000)
    np.testing.assert_allclose(sound[7:], expected, atol=1e-6)


def test_drawn_sines_cover_the_octaves_evenly():
    sines = (generate("sine", 0, clip, RATE, 0, 1600) for clip in range(600))
    found = [10 * np.abs(np.fft.rfft(sine)).argmax() for sine in sines]
    counts = np.histogram(found, np.geomspace(95, 7210, 7))[0]
    assert counts.sum() == 600
    assert counts.min() > 70


def test_mistakes_are_refused():
    with pytest.raises(UserError, match="below 8000 Hz"):
        generate("sine", 1, 2, RATE, 0, 10, frequency_hz=8000)
    with pytest.raises(UserError, match="Did you mean 'clap'"):
        generate("claps", 1, 2, RATE, 0, 10)


def test_an_impulse_is_one_sample():
    assert generate("impulse", 1, 2, RATE, 2, 3).tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("group", range(6))
def test_noise_has_its_groups_slope(group):
    sound = generate("noise", group, 0, 48_000, 50, 96_000)
    assert not sound[:50].any()
    slope = np.polyfit(np.arange(5), octaves_db(sound, 48_000), 1)[0] - 3.01
    assert slope == pytest.approx(noise_slope(seeds.key("noise", group)), abs=0.4)


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_a_resonator_has_its_frequency_bandwidth_and_gain(rate):
    sound, click = np.zeros(rate, np.float32), np.zeros(rate, np.float32)
    click[rate // 10] = np.sqrt(16_000 / rate)
    modes = ((1000.0, 100.0, 2.0), (500.0, 50.0, 0.0), (500.0, 50.0, 0.0))
    strike(sound, 0, click, float(rate), 1.0, modes, (1e-4, 1e9, 1e9, 0.0))
    gains = np.abs(np.fft.rfft(sound))[[0, 950, 1000, 1050]]
    np.testing.assert_allclose(gains, [0, 2**0.5, 2, 2**0.5], rtol=0.05, atol=1e-6)


def test_a_speaker_keeps_a_pitch_and_speakers_span_low_to_high():
    def pitch(group, clip):
        vowel = generate("speech", group, clip, RATE, 800, 560)[800:]
        return RATE / (40 + np.correlate(vowel, vowel, "full")[559 + 40 : 559 + 280].argmax())

    found = np.array([np.median([pitch(group, clip) for clip in range(9)]) for group in range(30)])
    meant = np.array([speech.voice(seeds.key("speech", group)).pitch_hz for group in range(30)])
    assert np.abs(np.log2(found / meant)).max() < 0.35
    assert found.min() < 110 < 220 < found.max()


def test_glottal_pulses_between_samples_do_not_alias():
    sound, knots, periods = np.zeros(9000, np.float32), np.array([0, 9000]), np.full(2, 8000 / 213)
    speech._add_pulses(sound, 8000.0, knots, periods, 0.0, np.zeros(999, "f4"), speech._PULSES)
    energy = np.abs(np.fft.rfft(sound[500:8500])) ** 2
    assert np.delete(energy, np.s_[::213]).sum() < 1e-5 * energy.sum()


@pytest.mark.parametrize("name", ["harpsichord", "organ", "synthesiser"])
def test_a_bright_note_holds_its_harmonics_and_no_alias(name):
    sound = np.zeros(8000, np.float32)
    Player(sound, 8000.0, seeds.Draws(0)).note(name, VARIANTS - 1, 81, -0.1, 2.0, 1.0)
    energy = np.abs(np.fft.rfft(sound * np.blackman(8000))) ** 2
    harmonic = np.abs((np.arange(4001) + 440) % 880 - 440) < 20
    assert energy[3520] > 1e-4 * energy.max()
    assert energy[~harmonic].sum() < 1e-5 * energy.sum()


def test_pieces_vary():
    pieces = [piece(group) for group in range(300)]
    parts = [part for p in pieces for part in (p.lead, p.backing, p.bass) if part]
    assert {part.name for part in parts} == set(INSTRUMENTS)
    assert 50 < sum(p.backing is None and not any(p.drums) for p in pieces) < 100
    assert 100 < sum(any(p.drums) for p in pieces) < 170


def test_claps_and_speech_have_silences():
    for group in range(10):
        assert active_frames(generate("clap", group, 0, RATE, 0, 3 * RATE), RATE).mean() < 0.3
        assert (
            0.5 < active_frames(generate("speech", group, 0, RATE, 0, 9 * RATE), RATE).mean() < 0.95
        )


@pytest.mark.parametrize(
    ("kind", "folder", "group_by"),
    [("speech", "speech", "folder"), ("clap", "claps", "file"), ("music", "music", "file")],
)
def test_long_term_spectra_are_near_those_of_real_sounds(real_data, kind, folder, group_by):
    def mean_spectrum(sounds):
        return octaves_db(np.concatenate([s / np.linalg.norm(s) for s in sounds]))

    corpus = find_sounds(real_data / "sounds" / folder, group_by)
    groups = (corpus.groups * 20)[:112]
    real = mean_spectrum(corpus.excerpt(g, n, RATE, 160, RATE) for n, g in enumerate(groups))
    made = mean_spectrum(generate(kind, n, n, RATE, 160, RATE) for n in range(112))
    assert np.abs(made - real).max() < 5


@pytest.mark.parametrize(
    ("kind", "power", "samples"),
    [
        ("speech", 0.0168944, [-2.7752, 1.1157, 0.5491]),
        ("clap", 0.000312226, [-0.6333, -0.1529, 0.0684]),
        ("music", 0.00925623, [-1.0762, -0.2781, 0.2714]),
        ("sine", 0.499986, [3.2907, -0.0761, 4.4013]),
        ("noise", 0.0249382, [0.8204, -1.3795, 0.0173]),
    ],
)
def test_the_sounds_that_published_datasets_are_made_of_stay_the_same(kind, power, samples):
    sounds = np.array([generate(kind, group, 7, RATE, 4000, RATE) for group in range(40)])
    assert active_power(sounds, RATE) == pytest.approx(power, rel=1e-4)
    np.testing.assert_allclose(sounds.sum(axis=0)[[4050, 9000, 19_000]], samples, atol=1e-3)
