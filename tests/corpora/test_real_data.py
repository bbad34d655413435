import shutil
from collections import Counter

import numpy as np
import pytest
from scipy.signal import fftconvolve

import sslbench
from sslbench.build.planning import plan_of
from sslbench.core.errors import UserError
from sslbench.corpora.measured_rooms import read_room
from sslbench.recipe.recordings import MeasuredRoom
from sslbench.sounds import audio

AZIMUTHS = range(-90, 91, 20)


def errors_deg(tmp_path, split="test"):
    data = tmp_path / "out-0"
    sslbench.evaluate("srp-phat", data, split=split, output=tmp_path / "result")
    found = np.genfromtxt(tmp_path / "result/predictions.csv", delimiter=",", names=True)
    return np.abs(found["azimuth_deg"] - sslbench.open_dataset(data, split).labels["azimuth_deg"])


def test_claps(real_data, imported, tmp_path, caplog):
    data = imported(real_data / "recordings/claps", labels="labels.csv")
    assert data.labels["azimuth_deg"].tolist() == [-90, -45, 0, 45, 90]
    assert "clipped" in caplog.text
    assert np.median(errors_deg(tmp_path)) < 20


def test_sweeps(real_data, imported, sheet, tmp_path):
    rows = [f"brir_sweep{turn:+}.wav,{turn}" for turn in (-80, -40, 40, 80)]
    labels = sheet("file,azimuth_deg", "brir_sweep.wav,0", *rows)
    sweeps = real_data / "recordings/sweeps"
    assert len(imported(sweeps, labels=labels, azimuth_positive="right", clip_s=6.8)) == 5
    assert errors_deg(tmp_path).max() <= 15
    with pytest.raises(UserError, match=r"(?s)brir_sweep.wav: no label.*--azimuth-positive right"):
        imported(sweeps, pattern="brir_sweep{azimuth}.wav")


def record_in_room_b(real_data, put, kind, paths):
    for number, path in enumerate(paths):
        rate = audio.probe(path).sample_rate
        dry = audio.resample(audio.read(path, 0, 4 * rate).mean(axis=0), rate, 16000)
        for az in AZIMUTHS:
            room = audio.read(real_data / f"rooms/surrey/room-b/CortexBRIR_0_47s_{az}deg_16k.wav")
            wet = fftconvolve(dry[None], room, axes=1)
            put(f"{kind}/{az}deg/{kind}{number}.wav", 0.5 * wet / np.abs(wet).max())


def test_room_b_speech(real_data, put, imported, tmp_path):
    record_in_room_b(real_data, put, "speech", sorted(real_data.glob("sounds/speech/*/*.flac"))[:4])
    data = imported(pattern="{kind}/{azimuth}deg/{group}.wav", azimuth_positive="right")
    assert len(data) >= 3 * 40
    assert errors_deg(tmp_path).mean() < 3


def test_reverberant_music_is_checked(real_data, put, imported):
    record_in_room_b(real_data, put, "music", sorted(real_data.glob("sounds/music/*.ogg")))
    data = imported(pattern="{kind}/{azimuth}deg/*.wav", azimuth_positive="right")
    assert set(data.labels["azimuth_deg"]) == set(AZIMUTHS)
    with pytest.raises(UserError, match="mirrored"):
        imported(pattern="{kind}/{azimuth}deg/*.wav")


@pytest.mark.parametrize("name", ["UniS_Room_A_BRIR_16k.sofa", "UniS_Anechoic_BRIR_48k.sofa"])
def test_surreys_mirrored_files_are_caught(real_data, name):
    table = {"name": "surrey", "sofa": str(real_data / "rooms/surrey" / name)}
    with pytest.raises(UserError, match='azimuth_positive = "right"'):
        read_room(MeasuredRoom(**table), 16000)
    room = read_room(MeasuredRoom(**table, azimuth_positive="right"), 16000)
    left, right = np.square(room.responses[-1]).sum(axis=1)
    assert room.azimuth_deg[-1] == 90
    assert left > 3 * right


def test_every_format_is_read_or_refused_with_its_reason(
    real_data, imported, sheet, folder, caplog
):
    shutil.copytree(real_data / "formats", folder)
    names = sorted(path.name for path in folder.iterdir())
    labels = sheet("file,azimuth_deg", *(f"{name},30" for name in names))
    data = imported(labels=labels, skip_unusable=True, keep_labels=True)
    assert set(data.labels["file"]) == {"test1-8bit.wav"}
    for name in set(names) - {"test1-8bit.wav"}:
        line = next(line for line in caplog.text.splitlines() if f" {name}: " in line)
        assert any(why in line for why in ("mono", "silent", "6 channels", "identical"))


def test_the_measured_recipe_is_balanced(real_data):
    plan = plan_of("measured", {"download.folder": real_data, "clip_s": 0.05})
    labels = [clip.labels for clip in plan.clips("test", 0, 1332)]
    cells = Counter((c["room"], c["azimuth_deg"], c["kind"], c["snr_db"] == np.inf) for c in labels)
    assert len(cells) == 2 * 37 * 3 * 2
    assert set(cells.values()) == {3}
    groups = Counter(kind for kind, _ in {(c["kind"], c["group"]) for c in labels})
    assert groups == {"speech": 28, "clap": 2, "music": 8}


def test_the_iem_cubes_raised_loudspeakers_are_not_labelled_as_level(real_data, tmp_path):
    cube = real_data / "rooms/iem-cube"
    (tmp_path / "cube.toml").write_text(
        'clip_s = 0.1\nscored = ["azimuth", "elevation"]\n[splits]\ntest = 24\n[[sounds]]\n'
        f'kind = "speech"\n[[measured_rooms]]\nname = "cube"\nfolder = "{cube}"\n'
        f'labels = "{cube}/layout.csv"\n'
    )
    plan = plan_of(tmp_path / "cube.toml", ())
    found = Counter(clip.labels["elevation_deg"] for clip in plan.clips("test", 0, 24))
    assert (found, plan.description.elevation_range_deg) == ({0: 12, 28: 8, 56: 4}, (0, 56))
