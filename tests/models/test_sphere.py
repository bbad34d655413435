"""The steered baselines where sources leave the horizon."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import fftconvolve

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.cues.search import Region
from sslbench.models.loading import load_model
from sslbench.models.setup import Setup
from sslbench.models.windows import SlidingWindow

RATE = 16_000
CUBE = list(product((-0.05, 0.05), repeat=3))
SQUARE = [(x, y, 0) for x, y in product((-0.05, 0.05), repeat=2)]
STEERED = ["srp-phat", "gcc-phat", "xcorr-peak", "music"]
ALL_ROUND = angles.direction([13, -101, 171, 64, -37, 140], [-90, -56, -7, 22, 41, 86])


def setup_of(elevations_deg=(-90, 90), max_sources=1, field_of_view="full", **receiver):
    others = {"max_sources": max_sources, "field_of_view": field_of_view}
    return Setup.for_stream(
        make_receiver(**receiver), RATE, elevations_deg=elevations_deg, **others
    )


def with_hiss(audio):
    """At 20 dB."""
    return audio + 0.1 * audio.std() * np.random.default_rng(1).normal(size=audio.shape)


def plane_waves(mics_m, directions):
    """Worked out here, so that the renderer is no part of the test."""
    dry = np.fft.rfft(np.random.default_rng(0).normal(size=(len(directions), 1, 4000)))
    lead_s = (directions @ np.transpose(mics_m) / 343)[..., None]
    return np.fft.irfft(dry * np.exp(2j * np.pi * lead_s * np.fft.rfftfreq(4000, 1 / RATE)))


def found(name, setup, audio):
    answers = load_model(name, setup)(with_hiss(audio))
    return angles.direction(answers["sources_deg"], answers.get("sources_elevation_deg", 0))


def misses_deg(name, setup, audio, truth):
    return angles.great_circle_deg(found(name, setup, audio)[:, 0], truth)


@pytest.mark.parametrize("name", STEERED)
def test_a_cube_is_within_two_degrees_at_any_elevation(name):
    audio = plane_waves(CUBE, ALL_ROUND)
    assert misses_deg(name, setup_of(mics_m=CUBE), audio, ALL_ROUND).max() < 2


def test_the_narrow_peak_of_a_wide_array_is_not_stepped_over():
    mics_m = np.random.default_rng(0).uniform(-0.7, 0.7, (5, 3)).tolist()
    audio = plane_waves(mics_m, ALL_ROUND)
    assert misses_deg("srp-phat", setup_of(mics_m=mics_m), audio, ALL_ROUND).max() < 1


@pytest.mark.parametrize("name", ["srp-phat", "music"])
@pytest.mark.parametrize(
    "receiver",
    [
        {"mics_m": CUBE, "pattern": "cardioid"},
        {"mics_m": [CUBE[n] for n in (0, 3, 5, 6)], "baffle_radius_m": 0.05 * 3**0.5},
        {"ambisonics": 1},
        {"ambisonics": 2},
        {"head": "kemar"},
    ],
    ids=["cardioid", "baffle", "first order", "second order", "head"],
)
def test_any_receiver(name, receiver):
    setup, truth = setup_of((-30, 90), **receiver), ALL_ROUND[2:5]
    dry = np.random.default_rng(0).normal(size=(1, 1, 4000))
    audio = fftconvolve(dry, setup.steering(truth), axes=2)
    assert misses_deg(name, setup, audio, truth).max() < 3


@pytest.mark.parametrize("name", ["srp-phat", "music"])
def test_a_head_s_source_is_found_along_its_cone_of_confusion(name):
    setup, random = setup_of((-30, 60), head="kemar"), np.random.default_rng(0)
    truth = angles.direction(random.uniform(-180, 180, 10), random.uniform(-30, 60, 10))
    audio = fftconvolve(random.normal(size=(1, 1, 4000)), setup.steering(truth), axes=2)
    assert misses_deg(name, setup, audio, truth).max() < 5


def test_close_cardioids_are_read_by_their_levels_in_diffuse_noise():
    capsules = 0.17 * np.array(CUBE)[[0, 3, 5, 6]]
    setup, random = setup_of(mics_m=capsules.tolist(), pattern="cardioid"), np.random.default_rng(0)

    def heard(directions):
        dry = random.normal(size=(len(directions), 1, 4000))
        return fftconvolve(dry, setup.steering(directions), axes=2)[..., :4000]

    noise = heard(Region().grid(20)).sum(axis=0)
    audio = heard(ALL_ROUND)
    assert (
        misses_deg("srp-phat", setup, audio / audio.std() + noise / noise.std(), ALL_ROUND).max()
        < 3
    )


def test_ambisonics_on_the_horizon_needs_levels_and_not_delays():
    setup, azimuths = setup_of((0, 0), ambisonics=1), np.radians([25, -160])
    gains = np.stack([[1, 1], np.sin(azimuths), [0, 0], np.cos(azimuths)], axis=1)
    audio = gains[..., None] * np.random.default_rng(0).normal(size=4000)
    assert misses_deg("srp-phat", setup, audio, angles.direction([25, -160])).max() < 1
    with pytest.raises(UserError, match="Use srp-phat"):
        load_model("gcc-phat", setup)


@pytest.mark.parametrize(("elevations_deg", "answer_deg"), [((-50, 60), 40), ((-60, 10), -40)])
def test_a_flat_array_answers_on_the_side_with_more_sources(elevations_deg, answer_deg):
    audio = plane_waves(SQUARE, angles.direction([70], -40))
    setup = setup_of(elevations_deg, mics_m=SQUARE)
    assert misses_deg("srp-phat", setup, audio, angles.direction(70, answer_deg)) < 2


@pytest.mark.parametrize("name", STEERED)
def test_a_pair_takes_the_sources_elevation_into_account(name):
    pair, truth = [(0, 0.1, 0), (0, -0.1, 0)], angles.direction([60], 40)
    setup = setup_of((40, 40), field_of_view="lateral", mics_m=pair)
    assert misses_deg(name, setup, plane_waves(pair, truth), truth) < 2


def test_two_sources_one_above_the_other_and_none_in_noise():
    setup, truth = setup_of(max_sources=3, mics_m=CUBE), angles.direction(30, [-20, 50])
    hiss = np.random.default_rng(2).normal(size=(8, 4000))
    both, none = found("srp-phat", setup, np.stack([plane_waves(CUBE, truth).sum(axis=0), hiss]))
    assert angles.great_circle_deg(both[:2, None], truth).min(axis=0).max() < 3
    assert np.isnan(both[2]).all() and np.isnan(none[:, 0]).all()


@pytest.mark.parametrize("name", STEERED)
def test_silence_gets_some_answer(name):
    answers = load_model(name, setup_of(mics_m=SQUARE))(np.zeros((1, 4, 2000)))
    assert np.isfinite([answers["azimuth_deg"], answers["elevation_deg"]]).all()


def test_a_source_40_degrees_up_keeps_its_azimuth_where_elevation_is_not_scored(tmp_path):
    tetrahedron = [list(CUBE[n]) for n in (0, 3, 5, 6)]
    (tmp_path / "up.toml").write_text(
        f"clip_s = 0.25\n[splits]\ntest = 12\n[[sounds]]\nkind = 'noise'\n"
        f"[receiver]\nmics_m = {tetrahedron}\n[noise]\nsnr_db = 20\n"
        "[source]\nelevation_deg = 40\nazimuth_deg = { min = -180, max = 180 }\n"
    )
    assert sslbench.evaluate("srp-phat", tmp_path / "up.toml").metrics["mae_deg"] < 1


def test_chance_is_even_over_the_area():
    guesses = load_model("chance", setup_of((0, 90), mics_m=CUBE))(np.zeros((4000, 8, 1)))
    # Half of a hemisphere lies below 30°.
    assert np.percentile(guesses["elevation_deg"], [0, 50]) == pytest.approx([0, 30], abs=1.5)
    assert abs(np.corrcoef(guesses["elevation_deg"], guesses["azimuth_deg"])[0, 1]) < 0.05


def test_a_grid_leaves_no_gap_in_its_region_and_stays_inside():
    grid = Region(-25, 90, fold_axis_deg=90).grid(10)
    random = np.random.default_rng(0)
    points = angles.direction(random.uniform(-90, 90, 500), random.uniform(-25, 90, 500))
    assert angles.great_circle_deg(points[:, None], grid).min(axis=1).max() < 7.5
    assert grid[:, 0].min() > -1e-9 and angles.elevation_of(grid).min() == pytest.approx(-25)


def test_a_sliding_window_keeps_each_source_with_its_elevation_and_distance():
    def predict(audio):
        return {
            "azimuth_deg": [[10, np.nan, 30]],
            "elevation_deg": [[1, 2, 3]],
            "distance_m": [[4, 5, 6]],
        }

    stream = SlidingWindow(load_model(predict, setup_of(max_sources=3, mics_m=SQUARE)))
    [hop] = stream.feed(np.random.default_rng(0).normal(size=(4, 1600)))
    assert (hop.sources_deg, hop.elevations_deg, hop.distances_m) == ((10, 30), (1, 3), (4, 6))


def test_an_elevation_that_changes_from_call_to_call_is_stopped():
    random = np.random.default_rng(0)

    def predict(audio):
        return {"azimuth_deg": np.zeros(8), "elevation_deg": random.uniform(-90, 90, 8)}

    model = load_model(predict, setup_of(mics_m=SQUARE))
    model.put_on_trial()
    with pytest.raises(UserError, match="on a second call"):
        model(random.normal(size=(8, 4, 100)))
