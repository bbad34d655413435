import numpy as np
import pyroomacoustics as pra
import pytest
from pyroomacoustics.directivities import Cardioid
from scenes import PAIR, ROOM, clips_for, error_db, plan_for, planned, schroeder_t30

from sslbench import UserError
from sslbench.acoustics.directivity import (
    BANDS_HZ,
    COSINES,
    Aim,
    cap_on_sphere,
    prepare_directivity,
)
from sslbench.acoustics.motion import turned
from sslbench.acoustics.response import impulse_response
from sslbench.acoustics.rooms.reflections import reflections
from sslbench.simulation.render import render

# Monson, Hunter and Story (2012), and the index of Chu and Warnock (2002), from 125 Hz to 8 kHz.
PUBLISHED_DB = {
    30: [-0.1, -0.2, 0.1, -0.7, -0.1, -0.7, -1.7],
    60: [-0.6, -0.8, -0.1, -1.5, -2.5, -3.9, -5.8],
    90: [-1.6, -2.3, -1.6, -1.6, -7.0, -6.3, -8.7],
}
INDEX_DB = [1.5, 2.6, 1.5, 1.4, 3.9, 4.0, 4.1]
ONE_MIC = {"mics_m": [[0, 0, 0], [0, 0.001, 0]]}
EXACT = {"absorption": 0.25, "reflections": "exact", "max_order": 4, "high_pass_hz": 0}
BOX = {"length_m": 6.1, "width_m": 4.7, "height_m": 2.9}
CORNERS = [[0, 0], [7, 0], [7, 3], [4, 3], [4, 6], [0, 6]]


def scene_for(**keys):
    return next(plan_for(**keys).scenes("test", 0, 1))


def octave_powers(response, rate, bands_hz=BANDS_HZ[:7]):
    power = (np.abs(np.fft.rfft(response, 2**14)) ** 2).sum(axis=0)
    octave = np.log2(np.maximum(np.fft.rfftfreq(2**14, 1 / rate), 1))
    return np.array([power[abs(octave - np.log2(hz)) < 0.5].mean() for hz in bands_hz])


def voice_powers(facings_deg, rate):
    """The octaves' powers in the audio of an impulse, against those of an even source."""

    def heard(**source):
        source |= {"distance_m": 2, "azimuth_deg": 0}
        keys = {"sample_rate": rate, "clip_s": 0.05, "receiver": ONE_MIC, "source": source}
        return clips_for(clips=len(facings_deg), **keys)

    clips = heard(directivity="voice", facing_deg=list(facings_deg))
    clips.sort(key=lambda clip: clip.labels["facing_deg"])
    even = octave_powers(heard()[0].audio, rate)
    return np.array([octave_powers(clip.audio, rate) for clip in clips]) / even


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_voice_is_as_published(rate):
    ahead, *aside = 10 * np.log10(voice_powers([0, 30, 60, 90], rate))
    np.testing.assert_allclose(ahead, 0, atol=0.01)
    np.testing.assert_allclose(aside, list(PUBLISHED_DB.values()), atol=2)
    cosines, weights = np.polynomial.legendre.leggauss(24)
    powers = voice_powers(np.degrees(np.arccos(cosines)).tolist(), rate)
    np.testing.assert_allclose(-10 * np.log10(weights @ powers / 2), INDEX_DB, atol=1.5)


def test_a_small_cap_on_a_huge_sphere_is_a_piston_in_a_wall():
    from scipy.special import j1

    off_axis = np.radians([10, 20, 30])
    ka = 2 * np.pi * 8000 / 343 * 0.02 * 2 ** np.linspace(-0.4, 0.4, 5)[:, None] * np.sin(off_axis)
    piston = np.sqrt(np.mean((2 * j1(ka) / ka) ** 2, axis=0))
    np.testing.assert_allclose(cap_on_sphere(0.6, 0.02, 8000, np.cos(off_axis)), piston, rtol=0.02)


def test_a_loudspeaker_is_even_in_the_bass_and_beams_in_the_treble():
    behind_db = 20 * np.log10(prepare_directivity("loudspeaker", 48_000).gains[COSINES == -0.5][0])
    assert behind_db[0] > -1 and max(behind_db[4:]) < -6
    assert behind_db[5] > behind_db[4]  # the tweeter takes over, and is wider than the woofer


@pytest.mark.parametrize("walls", [BOX, {"corners_m": CORNERS, "height_m": 3}])
def test_a_cardioid_matches_pyroomacoustics(walls):
    mics_m = np.array([*PAIR, [0.3, 0, 0]])
    source = {"azimuth_deg": 35, "elevation_deg": 15, "directivity": "cardioid", "facing_deg": 70}
    scene, labels = scene_for(
        receiver={"mics_m": mics_m.tolist()}, room=walls | EXACT, source=source
    )
    ours = render(scene).sources[0].response

    ahead = labels["head_position_m"] - labels["source_position_m"]
    left = np.cross([0, 0, 1], ahead)
    ahead, left = ahead / np.linalg.norm(ahead), left / np.linalg.norm(left)
    facing = np.cos(np.radians(70)) * ahead + np.sin(np.radians(70)) * left
    options = {"fs": 16_000, "max_order": 4, "materials": pra.Material(0.25)}
    if "corners_m" in walls:
        peer = pra.Room.from_corners(np.array(CORNERS).T, **options)
        peer.extrude(3, materials=pra.Material(0.25))
    else:
        peer = pra.ShoeBox(list(BOX.values()), **options)
    peer.add_source(labels["source_position_m"], directivity=Cardioid(facing))
    peer.add_microphone_array((scene.pose.position_m + turned(mics_m, scene.pose.yaw_deg)).T)
    pra.constants.set("rir_hpf_enable", False)
    try:
        peer.compute_rir()
    finally:
        pra.constants.set("rir_hpf_enable", True)
    for own, (theirs,) in zip(ours, peer.rir, strict=True):
        assert error_db(theirs[None], own[None]) < -40


@pytest.mark.parametrize("name", ["voice", "loudspeaker"])
@pytest.mark.parametrize("walls", [{"absorption": 0.25}, {"materials": "carpet_cotton"}])
def test_three_parts_give_the_reflections_of_eight_bands(name, walls):
    scene, labels = scene_for(sample_rate=32_000, room=BOX | walls)
    pattern = prepare_directivity(name, 32_000)
    whole = type(pattern)(**vars(pattern) | {"weights": pattern.gains, "spectra": np.eye(8)})
    place = scene.room, scene.receiver, scene.pose, labels["source_position_m"], 15.0
    exact, quick = (reflections(*place, Aim(one, 100)) for one in (whole, pattern))
    assert error_db(exact, quick) < -27


@pytest.mark.parametrize(("dimensions", "share"), [(3, 1 / 3), (2, 3 / 8)])
def test_a_cardioids_tail_has_its_share_of_the_power(dimensions, share):
    scene, labels = scene_for(room=BOX | {"absorption": 0.2, "dimensions": dimensions})
    place = scene.room, scene.receiver, scene.pose, labels["source_position_m"], 7
    aims = None, Aim(prepare_directivity("cardioid", 16_000), 0)
    even, cardioid = (impulse_response(*place, aim)[:, 3000:] for aim in aims)
    assert (cardioid**2).sum() / (even**2).sum() == pytest.approx(share, rel=0.01)


def test_a_voices_reverberation_is_weaker_by_its_index():
    scene, labels = scene_for(sample_rate=32_000, room=BOX | {"absorption": 0.2})
    place = scene.room, scene.receiver, scene.pose, labels["source_position_m"], 7
    aims = None, Aim(prepare_directivity("voice", 32_000), 0)
    even, voice = (octave_powers(impulse_response(*place, aim)[:, 5000:], 32_000) for aim in aims)
    np.testing.assert_allclose(10 * np.log10(even / voice), INDEX_DB, atol=1.5)


def test_rt60_stays_true():
    source = {"directivity": ["voice", "cardioid", "loudspeaker"], "facing_deg": [0, 90, 180]}
    room = ROOM | {"rt60_s": {"min": 0.2, "max": 0.8}}
    plan = plan_for(clips=27, clip_s=1.2, room=room, source=source)
    for clip in plan.clips("test", 0, 27):
        t30_s = schroeder_t30(clip.audio, 16_000)
        assert t30_s == pytest.approx(clip.labels["rt60_s"], rel=0.06)
        assert t30_s == pytest.approx(clip.labels["rt60_asked_s"], rel=0.1)


@pytest.mark.parametrize("receiver", [{"head": "kemar"}, {"mics_m": PAIR}])
def test_a_source_that_barely_moves_sounds_like_a_still_one(receiver):
    def heard(**more):
        source = {"directivity": "voice", "facing_deg": 120} | more
        return clips_for("noise", 1, clip_s=0.2, receiver=receiver, room=ROOM, source=source)[
            0
        ].audio

    assert error_db(heard(), heard(path="arc", speed_m_s=1e-5)) < -50


def test_a_walking_talker_keeps_its_bearing_to_the_receiver():
    source = {"path": "line", "speed_m_s": 2, "heading_deg": 90, "distance_m": 1, "amplitude": 1}
    keys = {"receiver": ONE_MIC, "clip_s": 0.5}
    (even,) = clips_for("noise", 1, source=source, **keys)
    source |= {"directivity": "cardioid", "facing_deg": 90}
    (aside,) = clips_for("noise", 1, source=source, **keys)
    assert error_db(even.audio[:1] / 2, aside.audio[:1]) < -60


def test_interferers_take_after_the_source_unless_they_say():
    def aims(**interferers):
        source = {"directivity": "voice", "facing_deg": {"min": 10, "max": 20}}
        scene, _ = scene_for(kind="noise", source=source, interferers=interferers)
        return [emitter.aim for emitter in scene.emitters]

    target, other = aims(count=1)
    assert other.directivity is target.directivity
    assert 10 <= other.facing_deg <= 20 and other.facing_deg != target.facing_deg
    _, other = aims(directivity="loudspeaker", facing_deg=180)
    assert (other.directivity.name, other.facing_deg) == ("loudspeaker", 180)
    assert aims(directivity="omni")[1] is None


def test_lists_are_crossed_and_labelled():
    source = {"directivity": ["omni", "voice"], "facing_deg": [0, 270]}
    labels = planned(plan_for(source=source), "test")
    voices = labels["directivity"] == "voice"
    assert sorted(labels["facing_deg"][voices]) == [-90, 0]
    assert np.isnan(labels["facing_deg"][~voices]).all()


def test_an_even_source_is_as_before():
    plain, said = plan_for(), plan_for(source={"directivity": "omni"})
    assert plain.fingerprint("test") == said.fingerprint("test")
    assert "facing_deg" not in planned(said, "test")
    assert plan_for(source={"directivity": "voice"}).fingerprint("test") != said.fingerprint("test")


@pytest.mark.parametrize("table", ["source", "interferers"])
def test_an_even_source_cannot_face(table):
    with pytest.raises(UserError, match=f"{table}.facing_deg: an .omni. source"):
        plan_for("noise", **{table: {"facing_deg": 90}})
