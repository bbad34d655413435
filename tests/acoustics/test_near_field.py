"""Sources within 1 m, against the sphere's series and a measured head; and devices with nulls."""

import hashlib

import numpy as np
import pytest
from scenes import clips_for, itd_us, plan_for, write_sofa
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from sslbench import UserError
from sslbench.acoustics.filters import LEAD
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.acoustics.sofa import read_sofa
from sslbench.core import angles

SOFA = read_sofa(KEMAR)
RING = np.abs(SOFA.directions[:, 2]) < 1e-6
DIRECTIONS, RESPONSES = SOFA.directions[RING], SOFA.responses[RING]
LEFT = np.array([[0.0, 1.0, 0.0]])


def ild_db(pairs):
    energy = (pairs**2).sum(axis=-1)
    return 10 * np.log10(energy[..., 0] / energy[..., 1])


def heard(tables, sources_m):
    """Responses from time zero, without the gain of the distance: (n, channel, 1600)."""
    starts, paths = direct_paths(tables, sources_m)
    out = np.zeros((*paths.shape[:2], 1600))
    for row, start, path in zip(out, starts, paths, strict=True):
        row[:, start : start + path.shape[1]] = path
    return out * np.linalg.norm(sources_m, axis=1)[:, None, None]


def sofa_head(path, responses, positions_m, rate=44_100):
    return make_receiver(write_sofa(path, responses, positions_m, rate, kind="cartesian"))


def point_source_on_sphere(hz, cosine, distance_m, radius_m=0.0875):
    """Equation 7 of Duda and Martens (1998), conjugated for NumPy's sign of time."""
    order, k = np.arange(45)[:, None], 2 * np.pi * hz / 343
    far = spherical_jn(order, k * distance_m) + 1j * spherical_yn(order, k * distance_m)
    slope = spherical_jn(order, k * radius_m, True) + 1j * spherical_yn(order, k * radius_m, True)
    series = ((2 * order + 1) * eval_legendre(order, cosine) * far / slope).sum(axis=0)
    return np.conj(-distance_m / (k * radius_m**2) * np.exp(-1j * k * distance_m) * series)


@pytest.mark.parametrize("distance_m", [0.16, 0.3, 0.5])
@pytest.mark.parametrize("azimuth_deg", [0, 40, 90, -125])
def test_the_sphere_hears_a_near_source_as_its_series_says(distance_m, azimuth_deg):
    hz, direction = np.arange(100, 7000, 100), angles.direction([azimuth_deg])
    (pair,) = heard(make_receiver("sphere").tables(16_000), distance_m * direction)
    left, right = np.fft.rfft(pair, 16_000)[:, hz]
    true = [point_source_on_sphere(hz, side * direction[0, 1], distance_m) for side in (1, -1)]
    np.testing.assert_allclose(np.abs([left, right]), np.abs(true), rtol=0.02)
    np.testing.assert_allclose(left / right, true[0] / true[1], rtol=0.03)


@pytest.mark.parametrize("cm", [25, 50, 75])
def test_the_ku100s_near_ilds_follow_from_its_far_responses(real_data, cm):
    folder = real_data / "heads" / "near-field"
    far = make_receiver(folder / "HRIR_CIRC360_NF150.sofa").tables(48_000)
    near = read_sofa(folder / f"HRIR_CIRC360_NF{cm:03d}.sofa")
    ours = ild_db(direct_paths(far, near.directions * cm / 100)[1])
    np.testing.assert_allclose(ours, ild_db(near.responses), atol=2)


def test_the_ku100_measured_only_near_has_nearly_its_far_ilds(real_data):
    folder = real_data / "heads" / "near-field"
    near = make_receiver(folder / "HRIR_CIRC360_NF050.sofa").tables(48_000)
    far = read_sofa(folder / "HRIR_CIRC360_NF100.sofa")
    ours = ild_db(direct_paths(near, far.directions)[1])
    np.testing.assert_allclose(ours, ild_db(far.responses), atol=1.5)


def test_nothing_jumps_at_one_metre_and_nothing_changes_beyond():
    kemar, directions = make_receiver("kemar").tables(16_000), angles.direction([20, 90, -150], 10)
    np.testing.assert_allclose(
        heard(kemar, 0.99999 * directions), heard(kemar, directions), atol=3e-3
    )
    sources_m = np.vstack([directions, 2 * directions, 0.3 * LEFT])
    near, far = heard(kemar, sources_m), heard(kemar.without_near_field, sources_m)
    np.testing.assert_array_equal(near[:-1], far[:-1])
    assert 3 < ild_db(near[-1]) - ild_db(far[-1]) < 8


def test_a_near_source_keeps_the_itd_of_its_direction():
    kemar, directions = make_receiver("kemar").tables(16_000), angles.direction([0, 30, -60])
    for near, far in zip(heard(kemar, 0.3 * directions), heard(kemar, directions), strict=True):
        assert itd_us(near, 16_000) == pytest.approx(itd_us(far, 16_000), abs=3, rel=0.1)


def test_a_files_own_distances_serve_whatever_gain_and_delay_they_keep(tmp_path):
    near = np.pad(RESPONSES * [[8], [2]], [(0, 0), (0, 0), (0, 150)])
    far = np.pad(RESPONSES, [(0, 0), (0, 0), (150, 0)])
    positions_m = np.vstack([0.4 * DIRECTIONS, 1.5 * DIRECTIONS])
    head = sofa_head(tmp_path / "a.sofa", np.vstack([near, far]), positions_m).tables(16_000)
    ahead_m = np.array([[1.0], [0.99999], [1 / 1.75], [0.4]]) * [1, 0, 0]
    pairs = heard(head, ahead_m)
    halfway_db = 20 * np.log10(1.5 / 0.75)
    assert ild_db(pairs) == pytest.approx([0, 0, halfway_db, 12.04], abs=0.05)
    assert (pairs[3, 0] ** 2).sum() == pytest.approx(4 * (pairs[0, 0] ** 2).sum(), rel=0.01)
    travel = ahead_m[:, 0] / 343 * 16_000
    assert np.ptp(np.abs(pairs[:, 0]).argmax(axis=1) - travel) < 1.5
    assert np.diff(ild_db(heard(head, LEFT * [[0.4], [0.2]]))) > 3  # the sphere goes on from there


def test_a_head_measured_only_near_is_moved_out_for_far_sources(tmp_path):
    sphere = make_receiver("sphere").tables(16_000)
    path, measured = tmp_path / "near.sofa", heard(sphere, 0.25 * DIRECTIONS)[..., :200]
    head = sofa_head(path, measured, 0.25 * DIRECTIONS, 16_000)
    places_m = LEFT * [[0.25], [2.0]]
    true = ild_db(heard(sphere, places_m))
    assert true[0] - true[1] > 7
    near, far = ild_db(heard(head.tables(16_000), places_m))
    assert near == pytest.approx(true[0], abs=0.1)
    assert far == pytest.approx(true[1], abs=1)
    assert head.identity != hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def test_a_chosen_ear_keeps_its_near_field():
    both, right = (make_receiver("kemar", channels=c).tables(16_000) for c in (None, [1]))
    np.testing.assert_allclose(heard(right, 0.3 * LEFT), heard(both, 0.3 * LEFT)[:, 1:], atol=1e-3)


def test_a_moving_source_is_near_as_a_still_one_is():
    def ild_of(near_field=True, **source):
        source |= {"azimuth_deg": 90, "distance_m": 0.25}
        (clip,) = clips_for("noise", clips=1, clip_s=0.1, source=source, near_field=near_field)
        return ild_db(clip.audio)

    moving = ild_of(path="arc", speed_m_s=0.05)
    assert moving == pytest.approx(ild_of(), abs=0.5)
    assert moving > ild_of(near_field=False) + 5


@pytest.mark.parametrize(
    ("keys", "near"),
    [
        ({"source": {"distance_m": 1}}, False),
        ({"source": {"distance_m": {"min": 0.9, "max": 2}}}, True),
        ({"source": {"distance_m": 1, "path": "arc"}}, False),
        ({"source": {"distance_m": 1.1, "path": "line"}, "clip_s": 1}, True),
        ({"source": {"distance_m": 1}, "interferers": {"distance_m": 0.5}}, True),
        ({"source": {"distance_m": 0.5}, "receiver": {"mics_m": [[0, 0.1], [0, -0.1]]}}, False),
    ],
)
def test_only_recipes_with_near_sources_have_a_new_fingerprint(keys, near):
    today, released = (plan_for(near_field=on, **keys).fingerprint("test") for on in (True, False))
    assert (today != released) == near


def coincident(tmp_path, gains, noise):
    """A device at one point, with these (direction, channel) gains round the horizon."""
    responses = np.random.default_rng(0).normal(0, noise, (*gains.shape, 64))
    responses[..., 30] += gains.round(9)
    return sofa_head(tmp_path / "device.sofa", responses, 2 * DIRECTIONS, 16_000)


@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize("channels", [[1, 2], [3, 4], [0, 1, 2, 3, 4]])
def test_a_device_with_nulls_is_heard_rightly_beside_them(tmp_path, channels, noise):
    def patterns(directions):
        x, y, _ = directions.T
        return np.stack([x * 0 + 1, x, y, (1 + x) / 2, (1 - x) / 2], axis=1)[:, channels]

    device = coincident(tmp_path, patterns(DIRECTIONS), noise).tables(16_000)
    directions = angles.direction([0, 2, 88, 90, 178, -91])
    for distance_m, delay in (0.343, 16), (3.43, 160):
        true = np.zeros((6, len(channels), 1600))
        true[..., LEAD + 30 + delay] = patterns(directions)
        np.testing.assert_allclose(heard(device, distance_m * directions), true, atol=0.01)


def test_a_dropout_is_no_null(tmp_path):
    broken = RESPONSES.copy()
    broken[7, 1] = 0
    with pytest.raises(UserError, match="silent channel"):
        sofa_head(tmp_path / "a.sofa", broken, 2 * DIRECTIONS).tables(16_000)
    with pytest.raises(UserError, match="silent channel"):
        coincident(tmp_path, DIRECTIONS, 0).tables(16_000)  # a ring never reaches the third
