import shutil

import h5py
import numpy as np
import pytest
from scenes import schroeder_t30

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core.errors import UserError
from sslbench.corpora.measured_rooms import read_room
from sslbench.recipe.recordings import MeasuredRoom


def response(azimuth, rate=48000, rt60_s=0.4):
    """A unit impulse at 10 ms, later in the far ear, and a weak tail."""
    time = np.arange(round(0.6 * rate)) / rate
    tail = np.random.default_rng(0).normal(0, 0.005, (2, len(time))) * 10 ** (-3 * time / rt60_s)
    lag = round(0.7e-3 * rate * np.sin(np.radians(azimuth)))
    tail *= time > 0.02
    tail[0, rate // 100 + max(0, -lag)] = tail[1, rate // 100 + max(0, lag)] = 1
    return tail


def write_sofa(path, positions, responses):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file["Data.IR"], file["Data.SamplingRate"] = responses, [48000.0]
        file["SourcePosition"] = np.array(positions, float)
        file["SourcePosition"].attrs["Type"] = "spherical"


def test_a_folder_keeps_its_gain_arrival_and_decay(put, folder, tmp_path):
    for azimuth in 330, 0, 60:
        put(f"{azimuth}.wav", response(azimuth), 48000, subtype="FLOAT")
    table = MeasuredRoom(name="hall", folder=str(folder), pattern="{azimuth}.wav")
    room = read_room(table, 16000)
    assert room.azimuth_deg.tolist() == [-30, 0, 60]
    assert np.isnan(room.distance_m).all()
    assert room.rt60_s == pytest.approx(0.4, rel=0.1)
    assert room.responses.dtype == np.float32
    arrival = room.arrival[1]
    assert abs(room.responses[1, 0].argmax() - arrival) <= 1
    assert room.responses[1, 0, arrival - 60 : arrival + 60].sum() == pytest.approx(1, abs=0.02)

    moved = shutil.copytree(folder, tmp_path / "moved")
    assert (
        read_room(table.model_copy(update={"folder": str(moved)}), 8000).identity == room.identity
    )
    twice = table.model_copy(update={"swap_channels": True, "azimuth_positive": "right"})
    assert read_room(twice, 16000).identity != room.identity


def test_many_sofa_files_give_their_horizontal_plane(tmp_path):
    for az in -40, 70:
        positions = [(az, 0, 2), (az, 30, 2)]
        write_sofa(tmp_path / "[a]" / f"{az}.sofa", positions, [response(az)[:, :900]] * 2)
    room = read_room(MeasuredRoom(name="r", sofa=str(tmp_path / "[a]" / "*.sofa")), 48000)
    assert (room.azimuth_deg.tolist(), room.distance_m.tolist()) == ([-40, 70], [2, 2])
    assert room.arrival.tolist() == [480, 480]
    assert np.isnan(room.rt60_s)


def test_one_mirrored_file_and_a_dead_channel_are_named(tmp_path):
    for name, label, heard in ("a", 30, 30), ("b", 60, 60), ("c", -50, 50):
        write_sofa(tmp_path / f"{name}.sofa", [(label, 0, 1)], [response(heard)])
    write_sofa(tmp_path / "d.sofa", [(0, 0, 1)], [response(0) * [[1], [0]]])
    with pytest.raises(UserError, match=r"(?s)d.sofa\[0\]: channel 1.*c.sofa\[0\].*1 of the 3"):
        read_room(MeasuredRoom(name="r", sofa=str(tmp_path / "*.sofa")), 16000)


def test_an_array_keeps_all_channels_or_the_chosen_ones(tmp_path):
    write_sofa(tmp_path / "a.sofa", [(40, 0, 1)], [np.vstack([response(-40), response(40)])])
    table = {"name": "r", "sofa": str(tmp_path / "a.sofa")}
    whole = read_room(MeasuredRoom(**table), 48000).responses
    pair = read_room(MeasuredRoom(**table, channels=[2, 3]), 48000).responses
    assert np.array_equal(pair, whole[:, 2:])


def test_sofa_may_name_a_folder(tmp_path):
    for az in -40, 70:
        write_sofa(tmp_path / "hall" / f"{az}.sofa", [(az, 0, 2)], [response(az)[:, :900]])
    (tmp_path / "hall" / "sweep.wav").touch()
    room = read_room(MeasuredRoom(name="r", sofa=str(tmp_path / "hall")), 48000)
    assert room.azimuth_deg.tolist() == [-40, 70]


@pytest.mark.parametrize(
    ("rt60_s", "noise_db", "fade"), [(0.4, -80, 0), (0.4, -66, 0), (0.25, -75, 0.5)]
)
def test_a_noise_floor_does_not_lengthen_the_rt60(put, folder, rt60_s, noise_db, fade):
    table = MeasuredRoom(name="hall", folder=str(folder), pattern="{azimuth}.wav")
    clean = np.pad(response(30, 16000, rt60_s), [(0, 0), (0, 2 * 16000)])
    noise = np.random.default_rng(1).normal(0, 10 ** (noise_db / 20), clean.shape)
    if fade:
        noise[:, -round(fade * 16000) :] *= np.linspace(1, 0, round(fade * 16000))
    put("30.wav", clean + noise, 16000, subtype="FLOAT")
    assert read_room(table, 16000).rt60_s == pytest.approx(schroeder_t30(clean, 16000), rel=0.05)


def test_a_decay_that_noise_hides_has_no_rt60(put, folder):
    noisy = response(30, 16000) + np.random.default_rng(1).normal(0, 0.004, (2, 9600))
    put("30.wav", noisy, 16000, subtype="FLOAT")
    table = MeasuredRoom(name="hall", folder=str(folder), pattern="{azimuth}.wav")
    assert np.isnan(read_room(table, 16000).rt60_s)


def test_a_response_centred_on_time_zero_is_unwrapped(put, folder):
    put("60.wav", np.roll(response(60, 16000), -165, axis=1), 16000, subtype="FLOAT")
    room = read_room(MeasuredRoom(name="r", folder=str(folder), pattern="{azimuth}.wav"), 16000)
    left, right = room.responses[0].argmax(axis=1)
    assert (left, right - left) == (room.arrival[0], 10)
    assert room.rt60_s == pytest.approx(0.4, rel=0.1)


@pytest.mark.parametrize("kind", ["sofa", "folder"])
def test_reversed_polarity_is_refused_and_can_be_mended(put, folder, kind):
    for az in -60, 0, 30:
        put(f"{az}.wav", response(az) * [[1], [-1]], 48000, subtype="FLOAT")
        write_sofa(folder / f"{az}.sofa", [(az, 0, 2)], [response(az) * [[1], [-1]]])
    table = {"name": "r", kind: str(folder)}
    if kind == "folder":
        table["pattern"] = "{azimuth}.wav"
    with pytest.raises(UserError, match=r"opposite polarity.*invert_channel = 1"):
        read_room(MeasuredRoom(**table), 48000)
    mended = read_room(MeasuredRoom(**table, invert_channel=1), 48000)
    np.testing.assert_allclose(mended.responses[2], response(30), atol=1e-6)
    assert read_room(MeasuredRoom(**table, invert_channel=0), 48000).identity != mended.identity


SQUARE_M = [(0.12, -0.12, 0), (0.12, 0.12, 0), (-0.12, 0.12, 0), (-0.12, -0.12, 0)]


def write_square(path, side=1, signs=(1, 1, 1, 1)):
    azimuths = np.array([-70, -30, 20, 50, 130])
    towards = np.stack([np.cos(np.radians(azimuths)), np.sin(np.radians(azimuths))], axis=1)
    taps = 200 - np.rint(towards @ np.array(SQUARE_M)[:, :2].T * 48000 / 343).astype(int)
    responses = np.eye(900)[taps] * np.array(signs)[:, None]
    write_sofa(path, [(side * az, 0, 2) for az in azimuths], responses)
    return {"name": "r", "sofa": str(path)}


@pytest.mark.parametrize("channel", [0, 2])
def test_an_arrays_reversed_channel_is_named(tmp_path, channel):
    table = write_square(tmp_path / "a.sofa", signs=np.where(np.arange(4) == channel, -1, 1))
    with pytest.raises(UserError, match=f"Use invert_channel = {channel}"):
        read_room(MeasuredRoom(**table), 48000, make_receiver(mics_m=SQUARE_M))
    mended = read_room(
        MeasuredRoom(**table, invert_channel=channel), 48000, make_receiver(mics_m=SQUARE_M)
    )
    assert mended.responses.min() == 0


def test_an_arrays_mirrored_labels_are_refused(tmp_path):
    table = write_square(tmp_path / "a.sofa", side=-1)
    with pytest.raises(UserError, match='azimuth_positive = "right"'):
        read_room(MeasuredRoom(**table), 48000, make_receiver(mics_m=SQUARE_M))
    room = read_room(
        MeasuredRoom(**table, azimuth_positive="right"), 48000, make_receiver(mics_m=SQUARE_M)
    )
    assert room.azimuth_deg.tolist() == [-70, -30, 20, 50, 130]


def test_elevations_are_carried_and_chosen(put, folder, sheet):
    for name, heard in ("a", 60), ("b", 41.5), ("c", -30):
        put(f"{name}.wav", response(heard), 48000, subtype="FLOAT")
    header = "file,azimuth_deg,elevation_deg,distance_m"
    labels = sheet(header, "a.wav,60,0,2", "b.wav,60,40,3", "c.wav,-30,0,4")
    table = MeasuredRoom(name="r", folder=str(folder), labels=str(labels))
    level = read_room(table, 16000)
    assert (level.elevation_deg.tolist(), level.distance_m.tolist()) == ([0, 0], [4, 2])
    assert read_room(table, 16000, None, None).elevation_deg.tolist() == [0, 0, 40]
    assert read_room(table, 16000, None, [40.0]).distance_m.tolist() == [3]
    with pytest.raises(UserError, match="choose among 0, 40"):
        read_room(table, 16000, None, 20.0)
    sheet("file,azimuth_deg", "a.wav,60", "b.wav,40", "c.wav,-30")
    with pytest.raises(UserError, match="give no elevations"):
        read_room(table, 16000, None, None)
