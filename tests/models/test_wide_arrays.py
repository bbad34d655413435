"""The steered baselines where a source is near a wide array, or at a height that nobody noted."""

from itertools import product

import numpy as np
import pytest
import soundfile

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core import angles
from sslbench.cues.search import Region
from sslbench.models import steered
from sslbench.models.loading import load_model
from sslbench.models.setup import Setup

RATE = 16_000
CUBE = np.array(list(product((-0.5, 0.5), repeat=3)))  # of 1 m
WIDE = 0.5 * CUBE[[0, 3, 5, 6]]
AZIMUTHS_DEG = np.array([13, -101, 171, 64])


def spherical_waves(mics_m, sources_m):
    """Noise at 20 dB, worked out here so that the renderer is no part of the test."""
    random = np.random.default_rng(0)
    dry = np.fft.rfft(random.normal(size=(len(sources_m), 1, 4000)))
    paths_m = np.linalg.norm(sources_m[:, None] - mics_m, axis=2, keepdims=True)
    cycles = paths_m / 343 * np.fft.rfftfreq(4000, 1 / RATE)
    audio = np.fft.irfft(dry * np.exp(-2j * np.pi * cycles) / paths_m)
    return audio + 0.1 * audio.std(axis=(1, 2), keepdims=True) * random.normal(size=audio.shape)


def setup_of(mics_m, **others):
    return Setup.for_stream(make_receiver(mics_m=mics_m.tolist()), RATE, **others)


@pytest.mark.parametrize("name", ["srp-phat", "music", "gcc-phat", "xcorr-peak"])
@pytest.mark.parametrize("up_deg", [[0, 0, 0, 0], [-56, -7, 22, 41]], ids=["horizon", "sphere"])
def test_a_wide_array_finds_near_and_far_sources(name, up_deg):
    truth = angles.direction(AZIMUTHS_DEG, up_deg)
    mics_m = 0.5 * CUBE[[0, 1, 3, 5, 6]] if any(up_deg) else WIDE  # a delay more than unknowns
    audio = spherical_waves(mics_m, truth * np.array([[0.8], [1.3], [2], [30]]))
    setup = setup_of(mics_m, elevations_deg=(-90, 90) if any(up_deg) else (0, 0))
    answers = load_model(name, setup)(audio)
    found = angles.direction(answers["sources_deg"], answers.get("sources_elevation_deg", 0))
    assert angles.great_circle_deg(found[:, 0], truth).max() < 2


@pytest.mark.parametrize("name", ["srp-phat", "gcc-phat"])
def test_a_distant_source_is_not_traded_for_a_near_one_that_sounds_alike(name):
    truth = angles.direction([13, 25], [-56, -50])  # where four microphones cannot tell distance
    answers = load_model(name, setup_of(WIDE, elevations_deg=(-90, 90)))(
        spherical_waves(WIDE, 30 * truth)
    )
    found = angles.direction(answers["azimuth_deg"], answers["elevation_deg"])
    assert angles.great_circle_deg(found, truth).max() < 1


def test_a_near_source_and_a_far_one_are_both_found():
    near, far = spherical_waves(WIDE, angles.direction([20, -110]) * np.array([[1], [8]]))
    audio = near / near.std() + far / far.std()
    found = load_model("srp-phat", setup_of(WIDE, max_sources=3))(audio[None])["sources_deg"][0]
    assert np.sort(found) == pytest.approx([-110, 20, np.nan], abs=2, nan_ok=True)


@pytest.mark.parametrize("mics_m", [0.1 * CUBE, WIDE[:2], WIDE[:3]], ids=["small", "two", "three"])
def test_plane_waves_stay_where_distance_cannot_be_told(mics_m):
    assert not steered.nearer_steerings(setup_of(mics_m), Region())


@pytest.mark.parametrize(
    "mics_m", [0.2 * WIDE, 0.2 * CUBE[::2] * [1, 1, 0]], ids=["tetrahedron", "flat"]
)
def test_an_import_without_elevations_is_searched_off_the_horizon(mics_m, tmp_path):
    folder, device = tmp_path / "takes", tmp_path / "device.toml"
    folder.mkdir()
    device.write_text(f"[receiver]\nmics_m = {mics_m.tolist()}\n")
    sounds = spherical_waves(mics_m, 3 * angles.direction(AZIMUTHS_DEG, [40, -30, 55, 0]))
    for azimuth, sound in zip(AZIMUTHS_DEG, sounds, strict=True):
        soundfile.write(folder / f"a{azimuth}.wav", 0.3 * sound.T, RATE)
    settings = {"pattern": "a{azimuth}.wav", "receiver": device, "test_only": True, "workers": 1}
    data = sslbench.import_recordings(folder, tmp_path / "data", **settings)
    assert sslbench.evaluate("srp-phat", data).metrics["mae_deg"] < 1
