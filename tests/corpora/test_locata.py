"""A rendered scene, written out in LOCATA's layout with an array that moves, turns and tilts."""

import shutil

import numpy as np
import pytest
import soundfile
from scipy.spatial.transform import Rotation

import sslbench
from sslbench.core import angles
from sslbench.core.errors import UserError

RATE, SECONDS, TRACKER_HZ = 16_000, 2, 120
MICS_M = 0.05 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1], [1, 0, 0]])
TAKE = "eval/task6/recording2/benchmark2"
TIME = ["year", "month", "day", "hour", "minute", "second"]
POSE = [*"xyz", *(f"ref_vec_{axis}" for axis in "xyz")]
POSE += [f"rotation_{row}{column}" for row in "123" for column in "123"]
RECIPE = f"""
clip_s = {SECONDS}
sample_rate = {RATE}
scored = ["azimuth", "elevation", "distance"]
[splits]
test = 1
[[sounds]]
kind = "speech"
[receiver]
mics_m = {MICS_M.tolist()}
[source]
count = 2
azimuth_deg = {{ min = -180, max = 180 }}
elevation_deg = [-15, 25]
min_separation_deg = 60
distance_m = 2
speed_m_s = 0.5
path = "arc"
[noise]
snr_db = 30
"""


def save(path, header, *columns, form="%.10g"):
    np.savetxt(path, np.column_stack(columns), form, "\t", header="\t".join(header), comments="")


def clock(time_s):
    """It passes a whole minute during the recording."""
    minute, second = np.divmod(59.068 + time_s, 60)
    return np.column_stack([np.tile([2017, 1, 26, 15], (len(time_s), 1)), 40 + minute, second])


def in_their_axes(points_m):
    """x is to the right, and y ahead."""
    return np.stack([-points_m[..., 1], points_m[..., 0], points_m[..., 2]], axis=-1)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The corpus, and the labels of the scene in it."""
    root = tmp_path_factory.mktemp("locata")
    (root / "scene.toml").write_text(RECIPE)
    made = sslbench.make_dataset(root / "scene.toml", root / "rendered", workers=1)
    data, folder = sslbench.open_dataset(made, "test"), root / "corpus" / TAKE
    truth = {name: column[0] for name, column in data.labels.items() if name.startswith("frame_")}
    folder.mkdir(parents=True)
    soundfile.write(folder / "audio_array_benchmark2.wav", data.read([0])[0].T, RATE, "DOUBLE")
    save(
        folder / "audio_array_timestamps_benchmark2.txt",
        TIME,
        clock(np.arange(SECONDS * RATE) / RATE),
    )
    time_s = np.arange(-24, SECONDS * TRACKER_HZ) / TRACKER_HZ  # the tracker starts first
    save(folder / "required_time.txt", [*TIME, "valid_flag"], clock(time_s), np.ones(len(time_s)))
    turn = Rotation.from_euler("zx", np.column_stack([50 + 20 * time_s, 10 - 5 * time_s]), True)
    origin_m = [1, 2, 1.2] + time_s[:, None] * [0.3, -0.1, 0]
    facing = turn.apply([0, 1, 0]), turn.as_matrix().reshape(-1, 9)
    mics = [origin_m + turn.apply(mic) for mic in in_their_axes(MICS_M)]
    names = [f"mic{n + 1}_{axis}" for n in range(len(mics)) for axis in "xyz"]
    header = TIME + POSE + names
    save(folder / "position_array_benchmark2.txt", header, clock(time_s), origin_m, *facing, *mics)
    towards = angles.direction(truth["frame_azimuth_deg"], truth["frame_elevation_deg"])
    offsets_m = in_their_axes(towards * truth["frame_distance_m"][..., None])
    middles_s = (np.arange(len(towards)) + 0.5) / 10
    for slot in range(2):
        path_m = np.transpose([np.interp(time_s, middles_s, x) for x in offsets_m[:, slot].T])
        place = clock(time_s), origin_m + turn.apply(path_m), *facing
        save(folder / f"position_source_talker{slot + 1}.txt", TIME + POSE, *place)
        sounding = truth["frame_active"][:, slot].repeat(RATE // 10)
        save(folder / f"VAD_benchmark2_talker{slot + 1}.txt", ["VAD"], sounding, form="%d")
    return root / "corpus", truth


def imported(folder, output, **settings):
    settings = {"corpus": "locata", "clip_s": SECONDS, "workers": 1, **settings}
    return sslbench.open_dataset(sslbench.import_recordings(folder, output, **settings), "test")


@pytest.fixture(scope="module")
def data(scene):
    return imported(scene[0], scene[0].parent / "imported")


@pytest.fixture
def copy(scene, tmp_path):
    return shutil.copytree(scene[0], tmp_path / "copy")


def test_the_scene_comes_back_with_its_array(scene, data):
    for name, column in scene[1].items():
        np.testing.assert_allclose(data.labels[name][0], column, atol=1e-4, err_msg=name)
    np.testing.assert_allclose(data.manifest.receiver.mics_m, MICS_M)
    assert (data.labels["kind"][0], data.labels["group"][0]) == ("task6", "eval/task6/recording2")
    assert [credit.what for credit in data.manifest.credits] == ["LOCATA"]


def test_locata_torch_reads_the_same(scene, data):
    peer = pytest.importorskip("locata_torch")
    sample = peer.LocataDataset(scene[0], split="eval")[0]
    np.testing.assert_array_equal(sample["waveform"], data.read([0])[0])
    middles_s = (np.arange(10 * SECONDS) + 0.5) / 10
    for slot, source in enumerate(sample["sources"].values()):
        theirs = peer.locata_doa(sample["array_pose"], source["pose"])
        rows = np.abs(source["pose"]["time"].numpy() - middles_s[:, None]).argmin(axis=1)
        expected = {
            "frame_azimuth_deg": np.degrees(theirs["azimuth"].numpy()[rows]),
            "frame_elevation_deg": 90 - np.degrees(theirs["inclination"].numpy()[rows]),
            "frame_distance_m": theirs["range"].numpy()[rows],
            "frame_active": source["vad"]["array"]["values"].numpy()[RATE // 20 :: RATE // 10],
        }
        for name, column in expected.items():
            np.testing.assert_allclose(data.labels[name][0, :, slot], column, atol=1e-4)


def test_srp_phat_finds_the_sources(data, tmp_path):
    metrics = sslbench.evaluate("srp-phat", data.folder, output=tmp_path / "result").metrics
    assert metrics["localisation_error_deg"] < 5
    assert metrics["localisation_recall"] > 0.7


def test_a_short_loss_of_tracking_is_bridged_and_a_long_one_left_out(scene, copy, tmp_path):
    path = copy / TAKE / "required_time.txt"
    table = np.loadtxt(path, skiprows=1)
    table[24 + 12 : 24 + 24, -1] = table[24 + 78 : 24 + 174, -1] = 0  # from 0.1 s and from 0.65 s
    save(path, [*TIME, "valid_flag"], table)
    data = imported(copy, tmp_path / "out")
    (first_s, second_s), lengths_s = data.labels["start_s"], data.labels["length_s"]
    assert (first_s, *lengths_s) == pytest.approx((0, 0.9, 2 - second_s))
    assert second_s == pytest.approx(1.25, abs=0.051)
    azimuths, first = data.labels["frame_azimuth_deg"], round(10 * second_s)
    np.testing.assert_allclose(azimuths[0, :9], scene[1]["frame_azimuth_deg"][:9], atol=0.2)
    expected = scene[1]["frame_azimuth_deg"][first:]
    np.testing.assert_allclose(azimuths[1, : len(expected)], expected, atol=0.2)


def test_some_microphones_may_be_chosen(scene, data, tmp_path):
    some = imported(scene[0] / "eval", tmp_path / "out", channels=[0, 1, 2, 4])
    np.testing.assert_array_equal(some.read([0])[0], data.read([0])[0][[0, 1, 2, 4]])
    np.testing.assert_allclose(some.manifest.receiver.mics_m, MICS_M[[0, 1, 2, 4]])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("VAD_benchmark2_talker1.txt", None, "talker1.txt is missing"),
        ("VAD_benchmark2_talker1.txt", "VAD\n0\n1\n", "found 2 rows; expected 32,000"),
        ("position_source_talker2.txt", None, "position_source_talker2.txt is missing"),
        ("position_source_talker2.txt", "x\ty\n1\t2\n", "it has no column z"),
    ],
)
def test_a_missing_or_damaged_file_is_named(name, text, message, copy, tmp_path):
    (copy / TAKE / name).unlink()
    if text:
        (copy / TAKE / name).write_text(text)
    with pytest.raises(UserError, match=message):
        imported(copy, tmp_path / "out")
