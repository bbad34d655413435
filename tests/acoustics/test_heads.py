import hashlib

import numpy as np
import pytest
from scenes import ROOM, clips_for, itd_us, plan_for, write_sofa

from sslbench import UserError
from sslbench.acoustics.filters import LEAD
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.acoustics.receivers.directions import nearest
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.acoustics.sofa import read_sofa
from sslbench.build.claims import identity
from sslbench.core import angles

SOFA = read_sofa(KEMAR)
AZIMUTHS = angles.azimuth_of(SOFA.directions).round(3)
HORIZON = np.flatnonzero(np.abs(SOFA.directions[:, 2]) < 1e-6)


def rendered(receiver, azimuth_deg, distance_m=1.37):
    return direct_paths(receiver, distance_m * angles.direction([azimuth_deg]))[1][0] * distance_m


def kemar_file(path, kept=slice(None), responses=SOFA.responses, side=1, **variables):
    positions = SOFA.directions[kept] * (1.4, 1.4 * side, 1.4)
    return str(write_sofa(path, responses[kept], positions, 44_100, kind="cartesian", **variables))


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_itd_is_the_heads_own_at_every_measured_azimuth(rate):
    kemar = make_receiver("kemar").tables(rate)
    for n in HORIZON:
        assert (
            abs(itd_us(rendered(kemar, AZIMUTHS[n]), rate) - itd_us(SOFA.responses[n], 44_100))
            <= 10
        )


@pytest.mark.parametrize("parity", [0, 1])
def test_itd_at_azimuths_left_out(tmp_path, parity):
    left_out = HORIZON[parity::2]
    kept = np.setdiff1d(np.arange(len(AZIMUTHS)), left_out)
    head = make_receiver(kemar_file(tmp_path / "holes.sofa", kept)).tables(44_100)
    for n in left_out:
        error = itd_us(rendered(head, AZIMUTHS[n]), 44_100) - itd_us(SOFA.responses[n], 44_100)
        assert abs(error) <= (20 if abs(AZIMUTHS[n]) <= 60 else 40), AZIMUTHS[n]


@pytest.mark.parametrize(("azimuth", "itd"), [(2, 19), (5, 47), (30, 276), (60, 607), (90, 700)])
def test_the_left_ear_is_earlier_and_louder_for_a_source_on_the_left(azimuth, itd):
    for sign in (1, -1):
        (clip,) = clips_for(clips=1, clip_s=0.05, source={"azimuth_deg": sign * azimuth})
        assert itd_us(clip.audio, 16_000) == pytest.approx(sign * itd, abs=3, rel=0.04)
        assert sign * np.diff((clip.audio**2).sum(axis=1)) < 0


def test_interpolation_leaves_no_comb_filter():
    kemar = make_receiver("kemar").tables(44_100)
    power = [(rendered(kemar, azimuth)[0] ** 2).sum() for azimuth in (20, 22.5, 25)]
    assert 10 * np.log10(power[1] / np.mean(power[::2])) == pytest.approx(0, abs=0.3)


def test_a_turned_head_hears_a_source_ahead_of_it_at_zero():
    receiver = {"yaw_deg": 90, "position_m": [2.0, 2.0, 1.5]}
    source = {"azimuth_deg": 0, "distance_m": 1}
    (clip,) = clips_for(clips=1, room=ROOM, receiver=receiver, source=source)
    assert clip.labels["source_position_m"] == pytest.approx([2, 3, 1.5])
    assert clip.labels["azimuth_deg"] == 0
    assert abs(itd_us(clip.audio[:, :130], 16_000)) <= 5


def test_a_unit_impulse_head_is_an_open_microphone(tmp_path):
    impulses = np.zeros((len(AZIMUTHS), 2, 32))
    impulses[..., 0] = 1
    path = write_sofa(tmp_path / "unit.sofa", impulses, SOFA.directions, 16_000, kind="cartesian")
    keys = {"clips": 1, "clip_s": 0.05, "source": {"azimuth_deg": 33, "distance_m": 3.43}}
    (head,) = clips_for(receiver={"head": str(path)}, **keys)
    (mic,) = clips_for(receiver={"mics_m": [[0, 0, 0]]}, **keys)
    assert mic.audio.argmax() == 160
    assert mic.audio.max() == pytest.approx(1 / 3.43, rel=1e-3)
    np.testing.assert_allclose(head.audio, mic.audio.repeat(2, axis=0), atol=1e-5)


@pytest.mark.parametrize("rate", [8_000, 16_000, 96_000])
def test_resampling_keeps_the_gain(rate):
    hz = np.arange(200, 3400, 100)
    own = np.fft.rfft(SOFA.responses[HORIZON[6]], 44_100)[:, hz]
    ours = np.fft.rfft(rendered(make_receiver("kemar").tables(rate), AZIMUTHS[HORIZON[6]]), rate)[
        :, hz
    ]
    np.testing.assert_allclose(np.abs(ours), np.abs(own), rtol=0.01)


def test_a_larger_head_has_a_longer_itd():
    itds = [
        itd_us(rendered(make_receiver("kemar").tables(16_000, scale), 30), 16_000)
        for scale in (1.0, 1.1)
    ]
    assert itds[1] / itds[0] == pytest.approx(1.1, abs=0.04)


@pytest.mark.parametrize("radius_m", [0.04, 0.0875])
def test_the_sphere_meets_its_low_and_high_frequency_limits(radius_m):
    sphere = make_receiver("sphere", radius_m=radius_m).tables(48_000)
    left, right = np.fft.rfft(rendered(sphere, 41), 48_000)[:, 50]
    kuhn_s = 3 * radius_m / 343 * np.sin(np.radians(41))
    assert np.angle(left / right) / (2 * np.pi * 50) == pytest.approx(kuhn_s, rel=0.02)
    assert abs(left) == pytest.approx(1, abs=0.01)
    facing = np.fft.rfft(rendered(sphere, 90), 48_000)[0, 19_000]
    assert abs(facing) == pytest.approx(2, abs=0.06)  # pressure doubles on a rigid wall


def test_the_walk_finds_the_true_nearest_direction():
    grid = make_receiver("kemar").tables(16_000).grid
    for vector in np.random.default_rng(0).normal(size=(500, 3)):
        found = nearest(grid.vectors, grid.first, grid.neighbours, *vector, 0)
        assert grid.vectors[found] @ vector == pytest.approx((grid.vectors @ vector).max())


def test_steering_responses_run_from_minus_179_to_180():
    responses = make_receiver("kemar").horizontal_responses(16_000)
    assert responses.shape[:2] == (360, 2)
    assert itd_us(responses[179 + 30], 16_000) == pytest.approx(276, abs=5)
    assert np.abs(responses[179]).argmax(axis=1).min() > LEAD


def test_mirrored_or_swapped_heads_are_stopped_and_can_be_settled(tmp_path):
    mirrored = kemar_file(tmp_path / "mirrored.sofa", side=-1)
    swapped = kemar_file(tmp_path / "swapped.sofa", responses=SOFA.responses[:, ::-1])
    for head, cure in (
        (mirrored, {"azimuth_positive": "right"}),
        (swapped, {"swap_channels": True}),
    ):
        with pytest.raises(UserError, match=r'azimuth_positive = "right".*swap_channels = true'):
            plan_for(receiver={"head": head})
        keys = {"clips": 1, "clip_s": 0.05, "source": {"azimuth_deg": 30}}
        (clip,) = clips_for(receiver={"head": head} | cure, **keys)
        assert itd_us(clip.audio, 16_000) == pytest.approx(276, abs=5)


@pytest.mark.parametrize("order", [1, -1])
def test_the_audio_says_which_ear_is_first_where_the_right_is_declared_first(tmp_path, order):
    ears = ([[[0], [-0.09], [0]], [[0], [0.09], [0]]], "cartesian")
    path = kemar_file(
        tmp_path / "h.sofa", responses=SOFA.responses[:, ::order], ReceiverPosition=ears
    )
    assert itd_us(rendered(make_receiver(path).tables(16_000), 30), 16_000) == pytest.approx(
        276, abs=5
    )


def test_a_head_serves_only_where_it_was_measured(tmp_path):
    front = kemar_file(tmp_path / "front.sofa", HORIZON[np.abs(AZIMUTHS[HORIZON]) <= 90])
    (clip,) = clips_for(clips=1, clip_s=0.05, receiver={"head": front}, source={"azimuth_deg": 2})
    assert itd_us(clip.audio, 16_000) == pytest.approx(19, abs=3)
    for keys in (
        {"source": {"azimuth_deg": 110}},
        {"source": {"azimuth_deg": 0, "elevation_deg": 20}},
        {"source": {"azimuth_deg": 0}, "room": ROOM},
    ):
        with pytest.raises(UserError, match="was not measured round azimuth"):
            plan_for(receiver={"head": front}, **keys)


@pytest.mark.parametrize("upper_half", [False, True])
def test_heads_without_low_elevations_work_in_rooms(tmp_path, upper_half):
    kept = np.flatnonzero(SOFA.directions[:, 2] > -1e-6) if upper_half else HORIZON
    keys = {"clips": 1, "room": ROOM, "source": {"azimuth_deg": 62, "distance_m": 1}}
    (part,) = clips_for(receiver={"head": kemar_file(tmp_path / "part.sofa", kept)}, **keys)
    (whole,) = clips_for(**keys)
    np.testing.assert_allclose(part.audio[:, :70], whole.audio[:, :70], atol=2e-3)
    assert (part.audio**2).sum() == pytest.approx((whole.audio**2).sum(), rel=0.2)


def test_each_real_head_renders_its_own_itds(real_data):
    for path in (real_data / "heads").glob("*.sofa"):
        sofa, head = read_sofa(path), make_receiver(path).tables(16_000)
        for n in np.flatnonzero(np.abs(sofa.directions[:, 2]) < 1e-4):
            ours = itd_us(rendered(head, angles.azimuth_of(sofa.directions[n])), 16_000)
            assert abs(ours - itd_us(sofa.responses[n], sofa.sample_rate)) <= 10, path.name
        assert 550 < itd_us(rendered(head, 90), 16_000) < 850, path.name


def test_surreys_mirrored_head_and_its_room_are_refused_as_heads(real_data):
    with pytest.raises(UserError, match="reach channel 1 first"):
        make_receiver(real_data / "rooms/surrey/UniS_Anechoic_BRIR_48k.sofa").tables(16_000)
    with pytest.raises(UserError, match=r"\[\[measured_rooms\]\]"):
        make_receiver(real_data / "rooms/surrey/UniS_Room_A_BRIR_16k.sofa").tables(16_000)


def ild_db(pair):
    return 10 * np.log10((pair[0] ** 2).sum() / (pair[1] ** 2).sum())


@pytest.mark.parametrize(("near_m", "far_m"), [(0.3, 1.5), (1.0, 1.2)])
def test_shells_on_different_grids_are_not_mixed(tmp_path, near_m, far_m):
    near, far = HORIZON[1::2], HORIZON[::2]
    positions = np.vstack([SOFA.directions[near] * near_m, SOFA.directions[far] * far_m])
    responses = np.vstack([SOFA.responses[near] * [[4], [0.5]], SOFA.responses[far]])
    both = write_sofa(tmp_path / "both.sofa", responses, positions, 44_100, kind="cartesian")
    alone = kemar_file(tmp_path / "far.sofa", far)
    heard = [ild_db(rendered(make_receiver(path).tables(16_000), 65)) for path in (both, alone)]
    assert heard[0] == pytest.approx(heard[1], abs=0.01)
    assert make_receiver(both).identity != hashlib.sha256(both.read_bytes()).hexdigest()[:16]


def test_uneven_distances_are_one_shell_and_a_stray_one_is_passed_over(tmp_path):
    metres = np.random.default_rng(0).uniform(1.3, 1.5, (len(HORIZON), 1))
    metres[0] = 3
    positions = SOFA.directions[HORIZON] * metres
    path = write_sofa(
        tmp_path / "a.sofa", SOFA.responses[HORIZON], positions, 44_100, kind="cartesian"
    )
    np.testing.assert_array_equal(
        make_receiver(path).measurements.responses, SOFA.responses[HORIZON[1:]]
    )


@pytest.mark.parametrize("early", [45, 60])
def test_responses_centred_on_time_zero_are_unwrapped(tmp_path, early):
    path = kemar_file(tmp_path / "a.sofa", HORIZON, np.roll(SOFA.responses, -early, axis=-1))
    for azimuth, itd in (30, 276), (-60, -607):
        pair = rendered(make_receiver(path).tables(16_000), azimuth)
        assert itd_us(pair, 16_000) == pytest.approx(itd, abs=15)


@pytest.mark.parametrize(
    "fault", [{"side": -1}, {"responses": SOFA.responses[:, ::-1]}], ids=["mirrored", "swapped"]
)
def test_swapping_the_ears_as_declared_is_said(tmp_path, caplog, fault):
    ears = ([[[0], [-0.09], [0]], [[0], [0.09], [0]]], "cartesian")
    path = kemar_file(tmp_path / "h.sofa", HORIZON, ReceiverPosition=ears, **fault)
    make_receiver(path, mirrored=True).tables(16_000)
    assert not caplog.text
    make_receiver(path).tables(16_000)
    assert "channels were swapped" in caplog.text
    assert 'azimuth_positive = "right"' in caplog.text


def test_the_manifest_names_the_heads_whose_ears_were_swapped(tmp_path):
    ears = ([[[0], [-0.09], [0]], [[0], [0.09], [0]]], "cartesian")
    path = kemar_file(tmp_path / "h.sofa", HORIZON, side=-1, ReceiverPosition=ears)
    told = plan_for(receiver={"head": [path, "sphere"]}, hold_out=["sounds"]).description
    assert told.swapped_heads == ["h.sofa"]
    assert plan_for(receiver={"head": path, "swap_channels": True}).description.swapped_heads == []
    # A dataset stored without the field is the same dataset, and keeps its shards.
    assert identity(told, "") == identity(told.model_copy(update={"swapped_heads": []}), "")


@pytest.mark.parametrize("named", ["heads", "heads/*.sofa", "**/?.SOFA"])
def test_heads_are_named_by_folder_or_pattern(tmp_path, named):
    (tmp_path / "heads").mkdir()
    (tmp_path / "heads" / "README.txt").touch()
    files = [kemar_file(tmp_path / "heads" / f"{n}.sofa", HORIZON[n::2]) for n in range(2)]
    plans = [plan_for(receiver={"head": head}) for head in (str(tmp_path / named), files)]
    assert plans[0].recipe.receiver.heads == files
    assert plans[0].fingerprint("test") == plans[1].fingerprint("test")
    with pytest.raises(UserError, match="No SOFA file matches"):
        plan_for(receiver={"head": str(tmp_path / "heads" / "x*.sofa")})


def test_ears_of_opposite_polarity_are_refused(tmp_path):
    path = kemar_file(tmp_path / "a.sofa", HORIZON, SOFA.responses * [[1], [-1]])
    with pytest.raises(UserError, match="opposite polarity"):
        make_receiver(path).tables(16_000)
