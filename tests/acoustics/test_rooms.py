import numpy as np
import pyroomacoustics as pra
import pytest
from scenes import PAIR, ROOM, clips_for, schroeder_t30
from scipy import signal, special

from sslbench.acoustics import diffuse
from sslbench.acoustics.decay import t30
from sslbench.acoustics.filters import convolve
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.acoustics.rooms import shoebox
from sslbench.acoustics.rooms.room import DECAY_60_DB
from sslbench.acoustics.sofa import read_sofa

RANDOM_ROOMS = {
    "length_m": {"min": 3.5, "max": 14},
    "width_m": {"min": 3, "max": 9},
    "height_m": {"min": 2.4, "max": 5},
    "rt60_s": {"min": 0.2, "max": 1.2},
    "count": 200,
}
RECEIVERS = pytest.mark.parametrize("receiver", [{"head": "kemar"}, {"mics_m": PAIR}])


@RECEIVERS
@pytest.mark.parametrize("dimensions", [2, 3])
def test_hybrid_rooms_have_the_asked_rt60(receiver, dimensions):
    room = RANDOM_ROOMS | {"dimensions": dimensions}
    clips = clips_for(clips=200, clip_s=1.4, receiver=receiver, room=room)
    measured = np.array([schroeder_t30(clip.audio, 16_000) for clip in clips])
    asked, stored = ([c.labels[key] for c in clips] for key in ("rt60_asked_s", "rt60_s"))
    assert len(set(asked)) == 200
    assert np.mean(np.abs(measured / asked - 1) <= 0.1) >= 0.99
    np.testing.assert_allclose(measured, stored, rtol=0.07)


@RECEIVERS
@pytest.mark.parametrize(("size", "rt60_s"), [((12, 3, 2.7), 0.3), ((4, 7, 2.8), 0.1)])
def test_a_corridor_and_a_dead_room_reach_their_rt60(receiver, size, rt60_s):
    room = dict(zip(("length_m", "width_m", "height_m"), size, strict=True), rt60_s=rt60_s)
    for clip in clips_for(clips=20, receiver=receiver, room=room):
        assert schroeder_t30(clip.audio, 16_000) == pytest.approx(rt60_s, rel=0.1)
        assert clip.labels["rt60_s"] == rt60_s


def test_exact_rooms_store_the_measured_rt60_beside_the_asked_one():
    room = {"length_m": 12, "width_m": 3, "height_m": 2.7, "rt60_s": 0.3, "reflections": "exact"}
    for clip in clips_for(clip_s=1.2, room=room):
        assert clip.labels["rt60_asked_s"] == 0.3
        assert clip.labels["rt60_s"] == pytest.approx(schroeder_t30(clip.audio, 16_000), rel=0.02)
        assert clip.labels["rt60_s"] > 0.4  # image sources ring along the corridor


@pytest.mark.parametrize("air", [False, True])
def test_each_octave_decays_as_asked(air):
    asked = {"bands_hz": [250, 500, 1000, 2000, 4000], "values": [0.9, 0.8, 0.7, 0.6, 0.5]}
    room = ROOM | {"rt60_s": asked, "air_absorption": air}
    clips = clips_for(clips=12, clip_s=1.2, receiver={"mics_m": PAIR}, room=room)
    responses = np.concatenate([clip.audio for clip in clips])
    for centre, rt60_s in zip(*asked.values(), strict=True):
        octave = signal.butter(
            4, centre * 2 ** np.array([-0.5, 0.5]), "band", fs=16e3, output="sos"
        )
        in_band = signal.sosfilt(octave, responses)
        assert schroeder_t30(in_band, 16_000) == pytest.approx(rt60_s, rel=0.08)
    assert clips[0].labels["rt60_s"] == pytest.approx(schroeder_t30(clips[0].audio, 16e3), rel=0.02)


@RECEIVERS
@pytest.mark.parametrize(
    "room",
    [
        ROOM,
        ROOM | {"rt60_s": 0.6},
        {"length_m": 9, "width_m": 6, "height_m": 3.5, "rt60_s": 0.8},
        {"length_m": 4, "width_m": 4, "height_m": 2.6, "rt60_s": 0.2},
        ROOM | {"dimensions": 2},
    ],
)
def test_hybrid_has_exacts_direct_to_reverberant_ratio(receiver, room):
    def ratios_db(reflections):
        for clip in clips_for(receiver=receiver, room=room | {"reflections": reflections}):
            energy, end = (
                (clip.audio**2).sum(axis=0),
                int(clip.labels["distance_m"] / 343 * 16e3) + 56,
            )
            yield 10 * np.log10(energy[:end].sum() / energy[end:].sum())

    np.testing.assert_allclose([*ratios_db("hybrid")], [*ratios_db("exact")], atol=2)


def coherence(pairs, rate):
    options = {"fs": rate, "nperseg": 256}
    hz, cross = signal.csd(pairs[:, 0], pairs[:, 1], **options)
    power = signal.welch(pairs, **options)[1].mean(axis=0)
    return hz[2:-8], (cross.mean(axis=0) / np.sqrt(power.prod(axis=0)))[2:-8]


def tails(receiver, dimensions=3):
    room = ROOM | {"rt60_s": 1.0, "dimensions": dimensions}
    audio = np.array([c.audio for c in clips_for(clips=40, receiver=receiver, room=room)])
    return (audio * 1e3 ** (np.arange(16_000) / 16_000))[..., 2000:]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_tail_between_microphones_is_coherent_as_theory_says(dimensions):
    hz, found = coherence(tails({"mics_m": PAIR}, dimensions), 16_000)
    kd = 2 * np.pi * hz * 0.18 / 343
    assert np.abs(found - (np.sin(kd) / kd if dimensions == 3 else special.j0(kd))).max() < 0.1


def test_the_tail_at_kemar_has_its_diffuse_field_coherence():
    hz, found = coherence(tails({"head": "kemar"}), 16_000)
    sofa = read_sofa(KEMAR)
    field = np.random.default_rng(0).normal(size=(3, 20_000))
    shares = np.bincount((sofa.directions @ field).argmax(axis=0), minlength=710)
    spectra = sofa.responses @ np.exp(-2j * np.pi * np.outer(np.arange(512) / 44_100, hz))
    cross = shares @ (spectra[:, 0].conj() * spectra[:, 1])
    powers = np.tensordot(shares, np.abs(spectra) ** 2, 1)
    assert np.abs(found - cross / np.sqrt(powers.prod(axis=0))).max() < 0.1


def test_background_noise_is_steady_and_has_its_tilt():
    noise = diffuse.background(make_receiver("sphere").tables(16_000), 1, 512 * 600, 0.0)
    by_phase = (noise**2).reshape(2, -1, 8, 32).mean(axis=(0, 1, 3))
    np.testing.assert_allclose(by_phase, by_phase.mean(), rtol=0.03)
    tilted = diffuse.background(make_receiver("sphere").tables(16_000), 1, 512 * 600, -3.0)
    hz, (flat, pink) = signal.welch(np.array([noise[0], tilted[0]]), 16_000)
    assert 10 * np.log10((pink / flat)[hz == 1000] / (pink / flat)[hz == 4000]) == pytest.approx(
        6, abs=0.1
    )


def test_eyrings_formula_by_hand():
    # 0.161 V / (−S ln(1 − α)) with V = 90 m³, S = 126 m² and α = 0.3
    decay = shoebox.eyring_decay((6, 5, 3), np.full((3, 2, 1), 0.3))
    assert DECAY_60_DB / decay == pytest.approx(0.3226, abs=2e-4)
    assert shoebox.eyring_absorption((6, 5, 3), decay) == pytest.approx(0.3)


def test_t30_of_a_known_decay_agrees_with_pyroomacoustics():
    response = np.random.default_rng(1).normal(size=16_000) * 1e-3 ** (np.arange(16_000) / 8000)
    peer = pra.experimental.measure_rt60(response, 16_000, decay_db=30)
    assert t30(response, 16_000) == pytest.approx(0.5, rel=0.03)
    assert t30(response, 16_000) == pytest.approx(peer, rel=0.03)
    assert np.isnan(t30(np.eye(1, 1000), 16_000))


@pytest.mark.parametrize("most_taps", [400, 12], ids=["whole", "in blocks"])
def test_convolution_agrees_with_numpy_on_any_window(most_taps):
    rng = np.random.default_rng(2)
    for _ in range(100):
        samples, taps, length = rng.integers(1, [400, most_taps, 400])
        start, channels = rng.integers(0, samples), rng.integers(1, 4)
        sound, response = rng.normal(size=samples), rng.normal(size=(channels, taps))
        whole = np.array([np.pad(np.convolve(sound, row), (0, 400)) for row in response])
        found = convolve(sound, response, int(start), int(length))
        np.testing.assert_allclose(found, whole[:, start : start + length], atol=1e-4)
