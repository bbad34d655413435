import numpy as np
import pytest
import soundfile
from scenes import PAIR, ROOM, clips_for, error_db, plan_for
from scipy.signal import fftconvolve

from sslbench import UserError
from sslbench.simulation.render import render
from sslbench.sounds.activity import active_power

ALL = ["direct", "clean", "sources", "response"]
MICS = {"colour_db": 3, "head_db": 2, "ear_gain_db": 3, "ear_colour_db": 2, "ear_delay_s": 5e-5}
CROWD = {"source": {"count": [1, 2]}, "interferers": {"count": 1, "sir_db": 6}}
SCENES = {
    "crowd": CROWD,
    "variety": CROWD | {"variety": MICS},
    "motion": {"source": {"path": "arc", "directivity": "voice"}, "interferers": {"count": 1}},
}


@pytest.mark.parametrize("keys", SCENES.values(), ids=SCENES)
def test_the_parts_add_up_and_the_rest_is_the_noise(keys):
    keys = keys | {"clip_s": 0.3, "room": ROOM, "noise": {"snr_db": 5}}
    plain = clips_for("noise", 2, **keys)
    quiet = clips_for("noise", 2, **keys | {"noise": {"snr_db": float("inf")}})
    kept = clips_for("noise", 2, keep=["clean", "sources"], **keys)
    for clip, as_before, noiseless in zip(kept, plain, quiet, strict=True):
        np.testing.assert_array_equal(clip.audio, as_before.audio)
        clean, sources = clip.kept["clean"], clip.kept["sources"]
        assert error_db(noiseless.audio, clean) < -100
        assert error_db(clean, sources.sum(axis=0)) < -100
        signal = active_power(sources[:-1].sum(axis=0), 16_000)
        snr_db = 10 * np.log10(signal / np.mean((clip.audio - clean) ** 2))
        assert snr_db == pytest.approx(5, abs=0.01)


def test_sources_have_the_frame_labels_rows_and_the_interferers_come_last():
    clips = clips_for("noise", 2, clip_s=0.3, keep="sources", **CROWD)
    for clip in clips:
        first, second, interferer = clip.kept["sources"]
        assert second.any() == np.isfinite(clip.labels["frame_azimuth_deg"][0, 1])
        sir_db = 10 * np.log10(active_power(first, 16_000) / active_power(interferer, 16_000))
        assert sir_db == pytest.approx(6, abs=0.01)
    assert {clip.kept["sources"][1].any() for clip in clips} == {False, True}


@pytest.mark.parametrize("variety", [None, MICS])
def test_the_dry_sound_through_the_response_is_the_source(variety):
    keys = {"clip_s": 0.3, "room": ROOM | {"rt60_s": 1.6}, "noise": {"snr_db": 0}, "keep": ALL}
    keys |= {"source": {"directivity": "voice", "facing_deg": 60}}
    plan = plan_for("noise", **keys | ({"variety": variety} if variety else {}))
    (clip,), ((scene, _),) = plan.clips("test", 0, 1), plan.scenes("test", 0, 1)
    heard = render(scene).sources[0]
    again = fftconvolve(heard.sound[None], clip.kept["response"])[:, heard.start - heard.emission :]
    inner = slice(128, 4800 - 128)  # the microphones' filters start and end with the clip
    assert error_db(clip.kept["sources"][0][:, inner], again[:, inner]) < -60


def test_an_impulse_is_its_own_response():
    (clip,) = clips_for(clips=1, clip_s=0.2, room=ROOM, keep="response")
    assert clip.kept["response"].shape == (2, 3200 + 16_000)
    assert error_db(clip.audio, clip.kept["response"][:, :3200]) < -100


@pytest.mark.parametrize("more", [{}, {"path": "line", "speed_m_s": 0.5}, {"count": 2}])
@pytest.mark.parametrize("receiver", [{"head": "kemar"}, {"mics_m": PAIR}])
def test_the_direct_path_is_all_that_walls_without_reflections_leave(receiver, more):
    room = {"length_m": 9, "width_m": 8, "height_m": 3, "materials": "brickwork"}
    source = {"directivity": "voice", "facing_deg": 100} | more
    room |= {"reflections": "exact", "max_order": 0}
    keys = {"clip_s": 0.2, "receiver": receiver, "source": source, "variety": {"ear_gain_db": 2}}
    (clip,) = clips_for("noise", 1, keep="direct", room=room, **keys)
    assert error_db(clip.audio, clip.kept["direct"]) < -50


def test_the_direct_path_is_the_start_of_an_impulse_in_a_room():
    room = {"length_m": 12, "width_m": 12, "height_m": 8, "rt60_s": 0.8}
    (clip,) = clips_for(clips=1, room=room, receiver={"mics_m": PAIR}, keep="direct")
    direct = clip.kept["direct"]
    end = abs(direct[0]).argmax() + 10
    assert error_db(clip.audio[:, :end], direct[:, :end]) < -30
    assert abs(direct[:, end + 100 :]).max() < 1e-6 < abs(clip.audio[:, end + 100 :]).max()


@pytest.fixture
def measured(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, (2000, 2))
    taps = noise * np.exp(-np.arange(2000) / 300)[:, None]
    taps[:30], taps[30] = 0, 0.9
    soundfile.write(tmp_path / "ahead.wav", taps, 16_000, "FLOAT")
    (tmp_path / "labels.csv").write_text("file,azimuth_deg\nahead.wav,0\n")
    return [{"name": "hall", "folder": str(tmp_path), "labels": str(tmp_path / "labels.csv")}]


def test_a_measured_room_keeps_its_response(measured):
    keys = {"clip_s": 0.1, "keep": ["clean", "response"], "measured_rooms": measured}
    (clip,) = clips_for(clips=1, **keys)
    assert error_db(clip.audio, clip.kept["clean"]) < -100
    assert error_db(clip.audio, clip.kept["response"][:, :1600]) < -100
    with pytest.raises(UserError, match='which part of it is "direct'):
        plan_for(**keys | {"keep": "direct"})
    with pytest.raises(UserError, match="has its own loudspeaker's"):
        plan_for(**keys, source={"directivity": "voice"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"keep": "response", "source": {"path": "arc"}}, "has no one .response"),
        ({"keep": "response", "receiver": {"turn_deg_s": 20}}, "has no one .response"),
        ({"keep": "response", "source": {"distance_m": 300}}, "at most 200"),
        ({"keep": "clean", "variety": {"clipping_db": [0, 3]}}, "a clipped mix"),
    ],
)
def test_what_cannot_be_kept_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        plan_for("noise", **keys)


def test_frames_have_the_elevations_and_distances_that_are_scored():
    source = {
        "path": "line",
        "speed_m_s": 2,
        "heading_deg": 0,
        "distance_m": 2,
        "elevation_deg": 30,
    }
    keys = {"clip_s": 0.4, "frame_s": 0.2, "source": source}
    (clip,) = clips_for("noise", 1, scored=["azimuth", "elevation", "distance"], **keys)
    level_m = np.sqrt(3) + np.array([[-0.2], [0.2]])  # and 1 m up
    np.testing.assert_allclose(clip.labels["frame_distance_m"], np.hypot(level_m, 1))
    np.testing.assert_allclose(
        clip.labels["frame_elevation_deg"], np.degrees(np.arctan(1 / level_m))
    )
    assert "frame_distance_m" not in clips_for("noise", 1, **keys)[0].labels
