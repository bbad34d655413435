import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scenes import PAIR, ROOM, clips_for, itd_us, plan_for

from sslbench import load_recipe, make_dataset
from sslbench.build.planning import make_plan
from sslbench.core import angles
from sslbench.simulation.render import render
from sslbench.sounds.activity import active_power

KINDS = ["speech", "clap", "music", "sine", "noise"]


def db(ratio):
    return 10 * np.log10(ratio)


@pytest.mark.parametrize("kind", KINDS)
def test_the_snr_is_true_of_the_audio(kind):
    keys = {"room": ROOM, "source": {"amplitude": 1}}
    pairs = (
        clips_for(kind, **keys),
        clips_for(kind, noise={"snr_db": {"min": -5, "max": 30}}, **keys),
    )
    for clean, noisy in zip(*pairs, strict=True):
        noise = np.mean((noisy.audio - clean.audio) ** 2)
        assert db(active_power(clean.audio, 16_000) / noise) == pytest.approx(
            noisy.labels["snr_db"], abs=0.01
        )


def test_a_loud_near_source_neither_clips_nor_loses_its_level_difference():
    def clip(level_db):
        return clips_for(
            "clap", 1, source={"azimuth_deg": 60, "distance_m": 0.3, "level_db": level_db}
        )[0]

    loud, soft = clip(0).audio, clip(-60).audio
    assert np.abs(loud).max() == pytest.approx(0.99)
    assert db(active_power(soft, 16_000)) == pytest.approx(-60, abs=0.01)
    np.testing.assert_allclose(loud / np.abs(loud).max(), soft / np.abs(soft).max(), atol=1e-6)


def test_level_and_onset_do_not_give_the_place_away():
    source = {"azimuth_deg": {"min": 0, "max": 90}, "distance_m": {"min": 1, "max": 30}}
    clips = clips_for("noise", 300, clip_s=0.25, source=source)
    level = [db(active_power(clip.audio, 16_000)) for clip in clips]
    onset = [np.argmax(np.abs(c.audio).max(axis=0) > 0.05 * np.abs(c.audio).max()) for c in clips]
    assert np.ptp(level) > 18 and np.ptp(onset) > 1400
    for cue in (level, onset):
        for label in source:
            assert abs(np.corrcoef(cue, [clip.labels[label] for clip in clips])[0, 1]) < 0.15


@pytest.mark.parametrize("kind", ["speech", "clap", "music"])
def test_every_short_clip_holds_direct_sound(kind):
    keys = {"clip_s": 0.25, "receiver": {"mics_m": PAIR}, "source": {"amplitude": 1}}
    long = clips_for(kind, 100, **keys | {"clip_s": 1.0})
    typical = np.median([active_power(clip.audio, 16_000) for clip in long])
    for clip in clips_for(kind, 100, **keys):
        assert db(active_power(clip.audio, 16_000) / typical) > -25


@pytest.mark.parametrize("azimuth_deg", [0, 37, 90, 180, -90])
def test_the_circle_is_the_sum_of_five_tones(azimuth_deg):
    overrides = {
        "source.azimuth_deg": azimuth_deg,
        "source.amplitude": 7,
        "sounds.0.frequency_hz": 1234,
    }
    clip = next(make_plan(load_recipe("circle", overrides)).clips("test", 0, 1))
    assert clip.audio.shape == (2, 48_000)
    x, y = 0.5 + 0.5 * angles.direction(azimuth_deg)[:2]
    images = np.array([(x, y), (-x, y), (2 - x, y), (x, -y), (x, 2 - y)])
    time_s = np.arange(500, 43_000)[:, None] / 44_000
    for channel, mic in enumerate([(0.6, 0.61), (0.6, 0.39)]):
        path_m = np.linalg.norm(images - mic, axis=1)
        expected = (7 / path_m * np.sin(2 * np.pi * 1234 * (time_s - path_m / 343))).sum(axis=1)
        np.testing.assert_allclose(clip.audio[channel, 500:43_000], expected, atol=0.02)
    assert np.abs(clip.audio[:, 44_400:]).max() < 1e-3


def test_two_sources_are_heard_where_their_labels_say_at_their_level_ratio():
    source = {
        "count": 2,
        "azimuth_deg": [-40, 40],
        "level_ratio_db": -6,
        "onset_s": 0,
        "amplitude": 1,
    }
    keys = {"receiver": {"mics_m": PAIR}, "clips": 1, "kind": "noise"}
    (both,) = clips_for(source=source, **keys)
    (first,) = clips_for(source=source | {"count": 1}, **keys)
    second = both.audio - first.audio
    assert db(np.mean(second**2) / np.mean(first.audio**2)) == pytest.approx(-6, abs=0.1)
    labels = both.labels["frame_azimuth_deg"]
    assert labels.shape == (10, 2) and np.ptp(labels, axis=0).tolist() == [0, 0]
    assert labels[0, 0] == both.labels["azimuth_deg"] == -labels[0, 1]
    for audio, label in zip((first.audio, second), labels[0], strict=True):
        assert itd_us(audio, 16_000) == pytest.approx(
            0.18e6 / 343 * np.sin(np.radians(label)), abs=3
        )


def test_interferers_are_heard_and_have_no_label():
    keys = {"kind": "speech", "clips": 1, "source": {"azimuth_deg": 0, "amplitude": 1}}
    interferers = {"sir_db": 9, "azimuth_deg": 60, "sounds": [{"kind": "noise"}]}
    (alone,), (disturbed,) = clips_for(**keys), clips_for(interferers=interferers, **keys)
    assert disturbed.labels == alone.labels
    other = disturbed.audio - alone.audio
    assert db(active_power(alone.audio, 16_000) / active_power(other, 16_000)) == pytest.approx(
        9, abs=0.05
    )
    assert itd_us(other, 16_000) > 550


def test_frames_say_who_is_active():
    sounds = [{"kind": "noise", "duration_s": 0.3}]
    source = {"count": [1, 2], "onset_s": 0.3, "distance_m": 34.3}
    assert plan_for(sounds=sounds, source=source).description.frame_s == 0.1
    for clip in clips_for(sounds=sounds, source=source):
        present = ~np.isnan(clip.labels["frame_azimuth_deg"][0])
        expected = np.isin(np.arange(10), [4, 5, 6])[:, None] & present
        np.testing.assert_array_equal(clip.labels["frame_active"], expected)


def test_real_sounds_and_heads_build_and_score(real_data, tmp_path, cli):
    sounds = [
        {"kind": kind, "files": f"{real_data}/sounds/{folder}/**/*"}
        for kind, folder in (("speech", "speech"), ("clap", "claps"), ("music", "music"))
    ]
    for head in sorted((real_data / "heads").glob("*.sofa")):
        overrides = {"sounds": sounds, "receiver.head": str(head), "splits": {"test": 60}}
        recipe = load_recipe("front10", overrides | {"noise.snr_db": 20, "room.rt60_s": 0.25})
        folder = make_dataset(recipe, tmp_path / head.stem, workers=1)
        result = json.loads(cli("evaluate", "srp-phat", "--data", folder, "--json").stdout)
        assert result["metrics"]["median_deg"] <= 3, head.name


def test_a_scene_is_plain_data_that_can_be_sent_and_changed():
    plan = plan_for("speech", 1, clip_s=0.2, noise={"snr_db": 10}, source={"amplitude": 1})
    ((scene, _),) = plan.scenes("test", 0, 1)
    noisy = render(scene).audio
    np.testing.assert_array_equal(render(pickle.loads(pickle.dumps(scene))).audio, noisy)
    clean = render(replace(scene, noise=None)).audio
    louder = render(replace(scene, noise=replace(scene.noise, snr_db=-10))).audio
    np.testing.assert_allclose(louder - clean, 10 * (noisy - clean), atol=1e-5)
