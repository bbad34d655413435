"""Directional microphones, rigid spheres and ambisonics, against theory."""

import numpy as np
import pytest
from scipy import special

from sslbench.acoustics import diffuse
from sslbench.acoustics.receivers.choosing import described_by, make_receiver
from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.core import angles

RATE = 16_000
CORNERS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)
SQUARE = [[0.03, 0, 0], [0, 0.03, 0], [-0.03, 0, 0], [0, -0.03, 0]]
RANDOM = np.random.default_rng(1).normal(size=(200, 3))
RANDOM /= np.linalg.norm(RANDOM, axis=1, keepdims=True)


def spectra(responses, hz):
    return responses @ np.exp(-2j * np.pi * np.arange(responses.shape[-1])[:, None] * hz / RATE)


def sphere_series(radius_m, cosine, hz):
    """Incident and scattered waves, summed apart (Williams, Fourier Acoustics, 6.10)."""
    ka, total = 2 * np.pi * hz * radius_m / 343, 0
    for n in range(40):
        j, dj = special.spherical_jn(n, ka), special.spherical_jn(n, ka, True)
        h, dh = j - 1j * special.spherical_yn(n, ka), dj - 1j * special.spherical_yn(n, ka, True)
        mode = (2 * n + 1) * 1j**n * (j - dj / dh * h)
        total = total + special.eval_legendre(n, cosine)[..., None] * mode
    return total


@pytest.mark.parametrize("radius_m", [0.042, 0.1])
def test_a_rigid_sphere_agrees_with_the_series_between_its_tabled_directions(radius_m):
    array = make_receiver(mics_m=radius_m * CORNERS, baffle_radius_m=radius_m)
    hz = np.arange(100.0, 7001, 100)
    found, true = (
        spectra(array.steering(RANDOM, RATE), hz),
        sphere_series(radius_m, RANDOM @ CORNERS.T, hz),
    )
    # One delay is common to all directions and channels.
    delay = np.polyfit(hz, np.unwrap(np.angle((found * true.conj()).sum(axis=(0, 1)))), 1)[0]
    error = np.abs(found * np.exp(-1j * delay * hz) - true) ** 2
    worst_db = 10 * np.log10((error.sum(axis=(1, 2)) / (np.abs(true) ** 2).sum(axis=(1, 2))).max())
    assert worst_db < -40


def test_first_order_ambisonics_gives_the_intensity_vector():
    w, y, z, x = make_receiver(ambisonics=1).steering(RANDOM, RATE).transpose(1, 0, 2)
    intensity = np.stack([(w * each).sum(axis=1) for each in (x, y, z)], axis=1)
    assert intensity / (w * w).sum(axis=1)[:, None] == pytest.approx(RANDOM, abs=1e-4)  # 0.01°


def test_third_order_ambisonics_is_acn_and_sn3d():
    found = make_receiver(ambisonics=3).steering(RANDOM, RATE).sum(axis=2)
    azimuth = np.arctan2(RANDOM[:, 1], RANDOM[:, 0])
    for n in range(4):
        for m in range(-n, n + 1):
            k = abs(m)
            norm = np.sqrt((2 - (m == 0)) * special.factorial(n - k) / special.factorial(n + k))
            legendre = (-1) ** k * special.lpmv(k, n, RANDOM[:, 2])  # no Condon–Shortley phase
            round_it = np.sin(k * azimuth) if m < 0 else np.cos(k * azimuth)
            assert found[:, n * n + n + m] == pytest.approx(norm * legendre * round_it, abs=2e-3)


@pytest.mark.parametrize(
    ("pattern", "side", "rear"),
    [("cardioid", 0.5, 0), ("hypercardioid", 0.25, -0.5), ("figure-eight", 0, -1), ("omni", 1, 1)],
)
def test_microphones_point_outwards(pattern, side, rear):
    ahead = make_receiver(mics_m=SQUARE, pattern=pattern).steering(np.eye(3)[:1], RATE)[0]
    assert ahead.sum(axis=1) == pytest.approx([1, side, rear, side], abs=2e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(
    "how",
    [
        {"mics_m": 0.05 * CORNERS, "pattern": "cardioid"},
        {"mics_m": 0.042 * CORNERS, "baffle_radius_m": 0.042},
        {"ambisonics": 3},
    ],
    ids=["cardioids", "sphere", "ambisonics"],
)
def test_the_diffuse_field_is_the_mean_of_plane_waves(how, dimensions):
    receiver = make_receiver(**how)
    heights, shares = special.roots_legendre(14 if dimensions == 3 else 1)
    around = angles.direction(np.arange(28)[:, None] * 360 / 28, np.degrees(np.arcsin(heights)))
    bins = np.array([10, 40, 100, 200])
    waves = spectra(receiver.steering(around.reshape(-1, 3), RATE), bins * RATE / 512)
    mean = np.einsum("n,naf,nbf->fab", np.tile(shares, 28) / 56, waves, waves.conj())
    assert diffuse.covariance(receiver.tables(RATE), dimensions)[bins] == pytest.approx(
        mean, abs=0.02
    )


def test_diffuse_noise_has_the_textbook_powers_and_coherence():
    noise = diffuse.background(make_receiver(ambisonics=2).tables(RATE), 1, 4 * RATE, 0)
    assert np.cov(noise) == pytest.approx(np.diag([1] + [1 / 3] * 3 + [1 / 5] * 5), abs=0.02)
    # Coincident cardioids have a third of the power, and back to back a coherence of a half.
    pair = make_receiver(mics_m=[[1e-4, 0, 0], [-1e-4, 0, 0]], pattern="cardioid")
    noise = diffuse.background(pair.tables(RATE), 1, 4 * RATE, 0)
    assert np.cov(noise) == pytest.approx(np.array([[2, 1], [1, 2]]) / 6, abs=0.01)


@pytest.mark.parametrize(
    ("how", "axis_deg", "fold", "tilted"),
    [
        ({"mics_m": SQUARE}, None, "mirror", False),
        ({"mics_m": SQUARE, "channels": [1, 3]}, 90, "cone", False),
        ({"mics_m": SQUARE, "channels": [0, 1]}, 135, "cone", False),
        ({"mics_m": SQUARE, "channels": [0, 1], "pattern": "cardioid"}, None, "mirror", False),
        ({"mics_m": SQUARE, "channels": [0, 2], "baffle_radius_m": 0.03}, 180, "cone", False),
        ({"mics_m": np.add(SQUARE, [0, 0, 0.04]), "baffle_radius_m": 0.05}, None, None, False),
        ({"mics_m": [[0, 0.1, 0], [0, -0.1, 0], [0, 0, 0.1]]}, 90, None, False),
        ({"mics_m": 0.1 * CORNERS}, None, None, False),
        ({"mics_m": 0.1 * CORNERS[:3]}, None, None, True),
        ({"mics_m": [[0, 0.1, 0.1], [0, -0.1, -0.1]]}, 90, None, True),
        ({"ambisonics": 2}, None, None, False),
        ({"ambisonics": 1, "channels": [0, 1, 3]}, None, "mirror", False),
        ({"ambisonics": 1, "channels": [0, 1]}, 90, "cone", False),
        ({"ambisonics": 2, "channels": [0, 1, 6]}, 90, "mirror", False),
        ({"head": "sphere", "channels": [1, 0]}, 90, "cone", False),
    ],
)
def test_each_knows_what_it_cannot_tell_apart(how, axis_deg, fold, tilted):
    receiver = make_receiver(**how)
    assert (receiver.mirror_axis_deg, receiver.elevation_fold) == (axis_deg, fold)
    assert receiver.is_tilted == tilted
    assert described_by(receiver.info) == (None if "head" in how else receiver)


@pytest.mark.parametrize(
    "how", [{"head": "sphere"}, {"ambisonics": 1}, {"mics_m": SQUARE, "pattern": "cardioid"}]
)
def test_chosen_channels_are_those_of_the_whole_even_near_by(how):
    source_m, hz = np.array([[0.2, 0.25, 0.1]]), np.array([500.0, 3000.0])
    heard = []
    for channels in (None, [1, 0]):
        tables = make_receiver(**how, channels=channels).tables(RATE)
        (start,), (response,) = direct_paths(tables, source_m)
        heard.append(spectra(np.pad(response, [(0, 0), (start, 0)]), hz))
    assert heard[1] == pytest.approx(heard[0][[1, 0]], abs=1e-3)
