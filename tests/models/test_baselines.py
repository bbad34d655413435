from dataclasses import replace
from importlib import resources

import numpy as np
import pytest

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core import angles, seeds
from sslbench.core.errors import UserError
from sslbench.metrics.direction import error_deg
from sslbench.metrics.tracking import Pairing
from sslbench.models.loading import baseline_names, load_model
from sslbench.models.setup import Setup, SetupReceiver

STEERED = ["xcorr-peak", "gcc-phat", "srp-phat"]
SQUARE = [(0.05, 0.05, 0), (-0.05, 0.05, 0), (-0.05, -0.05, 0), (0.05, -0.05, 0.02)]
PAIR = [(0, 0.05, 0), (0, -0.05, 0)]
RATE = 16_000


def head_setup(name="kemar", rate=RATE, **others):
    responses = make_receiver(name).horizontal_responses(rate)
    return Setup(rate, 2, SetupReceiver(kind="head", name="head", responses=responses), **others)


def array_setup(mics_m, **others):
    """Plane waves, worked out here so that the renderer is no part of the test."""
    lead = angles.direction(np.arange(-179, 181)) @ np.transpose(mics_m) / 343 * RATE
    taps = np.arange(-128, 128) + lead[..., None]
    responses = np.sinc(taps) * np.exp(-((taps / 16) ** 2))
    return Setup(
        RATE,
        len(mics_m),
        SetupReceiver(kind="array", name="open", responses=responses, mics_m=mics_m),
        **others,
    )


def noise_from(setup, azimuths, seed=1):
    noise = seeds.white(seed, setup.sample_rate // 4)
    chosen = setup.receiver.responses[np.add(azimuths, 179)]
    audio = np.array([[np.convolve(noise, ear) for ear in ears] for ears in chosen])
    return audio + 0.01 * seeds.white(seed + 100, audio.size).reshape(audio.shape)


def errors(name, setup, azimuths):
    return error_deg(azimuths, load_model(name, setup)(noise_from(setup, azimuths))["azimuth_deg"])


def test_all_are_listed():
    assert {"chance", "music", *STEERED} <= set(baseline_names())


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("name", STEERED)
def test_a_source_before_a_head_is_found_and_not_snapped_to_the_positions(name, rate):
    setup = head_setup(rate=rate, field_of_view="front", azimuths_deg=[-90, 0, 90])
    assert errors(name, setup, [-63, -17, 0, 4, 41]).max() <= 1


@pytest.mark.parametrize("name", [*STEERED, "music"])
def test_four_microphones_hear_the_whole_circle(name):
    assert errors(name, array_setup(SQUARE), [-135, -20, 77, 180]).max() <= 2


@pytest.mark.parametrize("name", [*STEERED, "music"])
@pytest.mark.parametrize("half_m", [0.05, 1.0])
def test_a_pair_that_points_forwards_answers_on_one_side(name, half_m):
    setup = array_setup([(half_m, 0, 0), (-half_m, 0, 0)], field_of_view="lateral", fold_axis_deg=0)
    answers = load_model(name, setup)(noise_from(setup, [-120, 50]))["azimuth_deg"]
    np.testing.assert_allclose(answers, [-120, -50], atol=2)


def test_srp_phat_tells_front_from_back_by_the_head_and_keeps_to_the_view():
    assert errors("srp-phat", head_setup(), [30, 150, -110, 165]).max() <= 1
    assert errors("srp-phat", head_setup(field_of_view="front"), [150]) >= 60


def test_srp_phat_finds_two_sources_one_source_or_none():
    setup = head_setup(max_sources=3)
    one, other = noise_from(setup, [40]), noise_from(setup, [-70], seed=2)
    band = np.arange(one.shape[2] // 2 + 1) // 40 % 2  # talkers, too, fill different bins
    two = np.fft.irfft(np.where(band, np.fft.rfft(one), np.fft.rfft(other)), one.shape[2])
    none = seeds.white(5, one.size).reshape(one.shape)
    found = load_model("srp-phat", setup)(np.concatenate([two, one, none]))["sources_deg"]
    assert Pairing.on_circle([[40, -70], [40, np.nan], [np.nan] * 2], found).ospa_deg().max() <= 3


@pytest.mark.parametrize("name", [*STEERED, "music"])
@pytest.mark.parametrize("samples", [1, 2000])
def test_silence_of_any_length_gets_a_finite_answer(name, samples):
    answers = load_model(name, array_setup(SQUARE))(np.zeros((2, 4, samples)))
    assert np.isfinite(answers["azimuth_deg"]).all()


def band_from(setup, azimuths, band_hz, seed=1):
    """Clips cut out of an endless noise that holds nothing beyond `band_hz`, in 16 bits."""
    hz = np.fft.rfftfreq(RATE, 1 / RATE)
    spectrum = np.fft.rfft(seeds.white(seed, RATE)) * (hz >= band_hz[0]) * (hz <= band_hz[1])
    responses = np.fft.rfft(setup.receiver.responses[np.add(azimuths, 179)], RATE)
    audio = np.fft.irfft(spectrum * responses)[..., : RATE // 2]
    return np.round(audio / np.abs(audio).max() * 2**14) / 2**15


@pytest.mark.parametrize("band_hz", [(0, 1000), (300, 3400), (2000, 3000)])
@pytest.mark.parametrize("name", ["gcc-phat", "srp-phat", "music"])
def test_bands_that_hold_only_leakage_have_no_vote(name, band_hz):
    setup, azimuths = array_setup(PAIR, field_of_view="front"), [-50, 50, 20]
    answers = load_model(name, setup)(band_from(setup, azimuths, band_hz))
    np.testing.assert_allclose(answers["azimuth_deg"], azimuths, atol=2)


@pytest.mark.parametrize("padding", [(3000, 0), (0, 3000)])
@pytest.mark.parametrize("name", ["gcc-phat", "srp-phat"])
def test_nor_has_the_leakage_where_a_window_is_padded_with_zeros(name, padding):
    setup = array_setup(PAIR, field_of_view="front")
    audio = np.pad(band_from(setup, [-50, 50], (0, 1000)), [(0, 0), (0, 0), padding])
    np.testing.assert_allclose(load_model(name, setup)(audio)["azimuth_deg"], [-50, 50], atol=2)


@pytest.mark.parametrize("top_hz", [500, 1000])
def test_a_low_sound_is_one_source_found_with_confidence(top_hz):
    setup = array_setup(PAIR, field_of_view="front", max_sources=2)
    answers = load_model("srp-phat", setup)(band_from(setup, [-50], (0, top_hz)))
    assert Pairing.on_circle([[-50, np.nan]], answers["sources_deg"]).ospa_deg() <= 2
    assert answers["confidence"] > 0.9


@pytest.mark.parametrize("name", ["gcc-phat", "srp-phat"])
def test_a_loud_hum_does_not_hide_a_broad_sound(name):
    setup = array_setup(PAIR, field_of_view="front")
    hum = 20 * np.sin(2 * np.pi * 150 * np.arange(RATE // 2) / RATE)
    audio = band_from(setup, [40], (0, 8000))
    assert load_model(name, setup)(audio / audio.std() + hum)["azimuth_deg"] == pytest.approx(
        40, abs=2
    )


@pytest.mark.parametrize("name", ["gcc-phat", "srp-phat"])
def test_a_click_at_the_very_start_outvotes_its_echo(name):
    setup = array_setup(PAIR, field_of_view="front")
    direct, echo = setup.receiver.responses[[179 + 30, 179 - 60], :, 118:]
    audio = 0.02 * seeds.white(1, 8000).reshape(2, -1)
    audio[:, :138] += 4 * direct
    audio[:, 400:538] += 2 * echo
    assert load_model(name, setup)(audio[None])["azimuth_deg"] == pytest.approx(30, abs=3)


@pytest.mark.parametrize(
    "name", [*STEERED, "music", "itd-mlp", "iad-mlp", "itd-iad-mlp", "atr-device", "binaural-net"]
)
def test_no_answer_depends_on_the_gain(name):
    setup = array_setup(PAIR) if name == "music" else head_setup(field_of_view="front")
    clips = noise_from(setup, [-50, 30])
    gains = 10 ** (np.arange(0, -101, -25) / 20)
    audio = np.concatenate([gain * clips / np.abs(clips).max() for gain in gains])
    loud, *quiet = load_model(name, setup)(audio)["azimuth_deg"].reshape(len(gains), -1)
    assert error_deg(np.array(quiet), loud).max() < 0.01


@pytest.mark.parametrize("max_sources", [1, 2])
def test_rounding_does_not_choose_between_ahead_and_behind(max_sources):
    setup = head_setup(max_sources=max_sources)  # KEMAR's two ears are alike at 0° and at 180°
    clips = noise_from(setup, [0] * 40)
    clips += np.random.default_rng(0).normal(0, 0.3 * clips.std(), clips.shape).astype(np.float32)
    found = load_model("srp-phat", setup)(clips)["azimuth_deg"].reshape(40, -1)[:, 0]
    assert 0 in found and 180 not in found


def test_music_follows_a_head():
    assert errors("music", head_setup(field_of_view="front"), [-63, 0, 41]).max() <= 1


def test_all_refuse_one_channel():
    for name in [*STEERED, "music"]:
        with pytest.raises(UserError, match="two or more"):
            load_model(name, array_setup([(0, 0, 0)]))


@pytest.mark.parametrize("name", STEERED)
def test_an_assumed_head_is_noted(name):
    setup = head_setup()
    assert load_model(name, setup).notes == []
    responses = setup.receiver.responses
    guessed = replace(
        setup, receiver=SetupReceiver(kind="head", name="kemar", responses=responses, assumed=True)
    )
    assert "steered by kemar" in load_model(name, guessed).notes[0]


def test_chance_is_uniform_over_the_positions_or_the_view():
    def guesses(**others):
        return load_model("chance", head_setup(**others))(np.zeros((6000, 2, 1)))["azimuth_deg"]

    values, counts = np.unique(guesses(azimuths_deg=[-30, 0, 50]), return_counts=True)
    assert values.tolist() == [-30, 0, 50]
    np.testing.assert_allclose(counts, 2000, rtol=0.07)
    assert np.abs(guesses(field_of_view="front")).mean() == pytest.approx(45, abs=1.5)
    assert np.abs(guesses()).mean() == pytest.approx(90, abs=3)


def test_the_starter_model_and_srp_phat_work_in_the_default_rooms(tmp_path):
    starter = tmp_path / "my_model.py"
    template = resources.files("sslbench.models") / "templates/model.py.txt"
    starter.write_bytes(template.read_bytes())
    for model, least in [(starter, 0.5), ("srp-phat", 0.7)]:
        result = sslbench.evaluate(model, split="val", overrides=["splits.val=90"])
        assert result.metrics["accuracy_nearest"] > least
        assert result.hints == []


@pytest.mark.parametrize("name", STEERED)
def test_a_measured_head_is_steered_by_its_own_responses(real_data, name):
    setup = head_setup(real_data / "heads/LISTEN_1002_IRC_1002_C_HRIR.sofa", field_of_view="front")
    assert errors(name, setup, [-60, -15, 30]).max() <= 2
