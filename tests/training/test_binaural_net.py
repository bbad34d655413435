"""binaural-net: what its build guarantees, what its shipped weights do, and that it trains."""

import numpy as np
import pytest
import torch

from sslbench import train
from sslbench.baselines import binaural_net
from sslbench.build.planning import plan_of
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.models.loading import load_model, model_file
from sslbench.models.windows import SlidingWindow
from sslbench.sounds.audio import resample
from sslbench.training.binaural import AZIMUTHS_DEG, Belief, BinauralNet
from sslbench.training.data import open_sources
from sslbench.training.weights import read_tensors

RATE = 16_000
EASY = {"noise.snr_db": 25, "room.rt60_s": 0.3, "receiver.scale": 1, "source.distance_m": 1.2}
SPEECH = {"sounds": [{"kind": "speech"}]}


def render(count, **overrides):
    clips = list(plan_of("rooms360", EASY | overrides).clips("val", 0, count))
    labels = {name: np.array([clip.labels[name] for clip in clips]) for name in clips[0].labels}
    return np.stack([clip.audio for clip in clips]), labels


def errors(truth_deg, answer):
    return np.abs(angles.difference(truth_deg, answer["azimuth_deg"]))


@pytest.fixture(scope="module")
def clips():
    audio, labels = render(48)
    return audio, labels["azimuth_deg"]


@pytest.fixture
def model(setup):
    def make(name="binaural-net", **changes):
        fields = {"field_of_view": "full", "samples": None, "azimuths_deg": None} | changes
        return load_model(name, setup(**fields))

    return make


def test_it_is_small_and_finds_sources_all_round(model, clips):
    net = model()
    assert net.parameters <= 1_000_000
    missed = errors(clips[1], net(clips[0]))
    assert np.median(missed) < 3
    assert np.mean(missed < 15) > 0.85


def test_swapping_the_ears_mirrors_the_answer(model, clips):
    net = model()
    assert errors(-net(clips[0])["azimuth_deg"], net(clips[0][:, ::-1])).max() < 0.01


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e5, 0), (1, 0.2)])
def test_level_and_offset_do_not_matter(model, clips, gain, offset):
    net, audio = model(), clips[0][:8]
    assert errors(net(audio)["azimuth_deg"], net(gain * audio + offset)).max() < 0.05


def test_a_clip_is_not_swayed_by_its_batch(model, clips):
    net = model()
    assert errors(net(clips[0])["azimuth_deg"][20], net(clips[0][20:21]))[0] < 0.01


def test_no_cell_depends_on_later_audio():
    network, audio = BinauralNet(), torch.randn(1, 2, 4096)
    for whole, start in zip(network._cells(audio), network._cells(audio[..., :2048]), strict=True):
        torch.testing.assert_close(whole[:, :, : start.shape[2]], start, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("view", "axis_deg"), [("front", 90), ("lateral", 90), ("lateral", 180)])
def test_it_keeps_to_the_field_of_view(model, clips, view, axis_deg):
    audio, truth = clips
    answer = model(field_of_view=view, fold_axis_deg=axis_deg)(audio)
    np.testing.assert_allclose(angles.fold(answer["azimuth_deg"], axis_deg), answer["azimuth_deg"])
    assert np.median(errors(angles.fold(truth, axis_deg), answer)) < 6


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_any_sample_rate(model, clips, rate):
    found = model(sample_rate=rate)(resample(clips[0], RATE, rate))["azimuth_deg"]
    assert np.median(np.abs(angles.fold(found) - angles.fold(clips[1]))) < 4


@pytest.mark.parametrize("samples", [1, 200, 7936, 8064, 8200])
def test_any_length_and_silence_give_an_answer(model, clips, samples):
    audio = np.stack([np.tile(clips[0][0], 2)[:, :samples], np.zeros((2, samples), "f4")])
    answer = model()(audio)
    assert np.isfinite(answer["azimuth_deg"]).all()
    assert answer["confidence"][1] < 0.3


def test_a_short_sound_is_found_anywhere_in_a_long_clip(model, clips):
    audio, truth = clips
    long = np.random.default_rng(0).normal(0, 1e-5, (6, 2, 5 * RATE)).astype("f4")
    for n in range(len(long)):
        long[n, :, 13_001 * n :][:, :8000] += audio[n]
    assert np.median(errors(truth[:6], model()(long))) < 4


def test_confidence_is_the_chance_of_being_near(model):
    audio, labels = render(150, **{"noise.snr_db": -5, "room.rt60_s": 1, "source.distance_m": 2})
    answer = model()(audio)
    near = errors(labels["azimuth_deg"], answer) <= binaural_net.NEAR_DEG
    sure = answer["confidence"] > np.median(answer["confidence"])
    assert answer["confidence"].mean() == pytest.approx(near.mean(), abs=0.12)
    assert near[sure].mean() > near[~sure].mean() + 0.15


def test_two_talkers_give_two_peaks_and_one_gives_one(model):
    pairs = {"source.count": [1, 2], "source.min_separation_deg": 60, "source.level_ratio_db": 0}
    audio, labels = render(60, **SPEECH, **pairs)
    found = model(max_sources=2)(audio)["sources_deg"]
    truth = labels["frame_azimuth_deg"][:, 0]
    # With two talkers at once it often takes front for back, so the two are folded together.
    gaps = np.abs(angles.difference(angles.fold(truth)[:, :, None], angles.fold(found)[:, None]))
    heard, two = (gaps < 15).any(axis=2), np.isfinite(truth[:, 1])
    assert heard[two].all(axis=1).mean() > 0.5
    assert np.isnan(found[~two, 1]).mean() > 0.85


def test_it_follows_a_jump_of_60_degrees_within_250_ms(model):
    before, after = (render(12, **SPEECH, **{"source.azimuth_deg": a})[0] for a in (-30, 30))
    net, delays_s = model(field_of_view="front"), []
    for old, new in zip(before, after, strict=True):
        new = new[:, 3200:]  # by then the talker has begun
        estimates = SlidingWindow(net, 0.05).feed(np.concatenate([old, new], axis=1))[10:]
        there = [abs((one.azimuth_deg or 0) - 30) < 10 for one in estimates]
        delays_s.append(0.05 * ([*there, True].index(True) + 1))
    assert np.mean(np.array(delays_s) < 0.251) > 0.9


def test_the_loss_is_least_at_the_source_that_sounds():
    targets = torch.tensor([[[[179.0, 1.0], [40.0, 0.0]]]])

    def loss(azimuth_deg):
        gaps = torch.tensor(angles.difference(azimuth_deg, AZIMUTHS_DEG), dtype=torch.float32)
        return binaural_net._loss(Belief(-gaps.abs()[None], torch.zeros(1, 3)), targets)

    assert min([40, 175, 179, -177], key=loss) == 179


@pytest.mark.parametrize("data", ["varied", "rooms360"])
def test_training_gives_a_model(model, clips, tmp_path, data):
    sets = {"splits.val": 4, "receiver.scale": 1}
    folder = train("binaural-net", data, tmp_path, overrides=sets, steps=3, batch_size=4, workers=0)
    answers = [model(name)(clips[0][:4])["azimuth_deg"] for name in (folder, "binaural-net")]
    assert np.abs(angles.difference(*answers)).max() > 1  # its own weights, not the shipped ones


def test_what_it_cannot_take_is_named(model, tmp_path):
    with pytest.raises(UserError, match="two ears of a head; found 4 channels"):
        model(channels=4)
    with pytest.raises(UserError, match="trained on another geometry"):
        model(kind="array")
    with pytest.raises(UserError, match="--set sample_rate=16000"):
        train("binaural-net", output=tmp_path, overrides={"sample_rate": 48_000})


def test_the_shipped_weights_come_from_the_documented_command(monkeypatch):
    """They learnt from the same scenes, as the renderer of 0.1.0 played them."""
    monkeypatch.setattr("sslbench.simulation.plan.audio_revisions", lambda recipe: {})
    asked = read_tensors(model_file("binaural-net").with_suffix(".safetensors"))[1]["asked"]
    today = open_sources(binaural_net.TRAINING_DATA, ())[0].record()["fingerprints"]
    assert asked["data"] == [{"endless": True, "fingerprints": today}]
    assert asked["options"] == binaural_net.training.__kwdefaults__
    assert (asked["seed"], asked["steps"], asked["minutes"]) == (0, None, None)
