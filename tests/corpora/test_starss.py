"""DCASE's corpora in their makers' layouts, and long recordings by frame."""

import shutil

import numpy as np
import pytest
import soundfile

import sslbench
from sslbench.core import angles
from sslbench.core.errors import UserError

RATE = 8000
TRAIN, TEST = "dev-train-sony/fold3_room21_mix001", "dev-test-tau/fold4_room2_mix001"


def write(root, name, rows, seconds):
    """Ambisonics that sound as the rows say, over a little noise, and the rows themselves."""
    random = np.random.default_rng(len(rows))
    sound = 1e-4 * random.standard_normal((round(seconds * RATE), 4))
    for frame, _, _, azimuth, elevation, *_ in rows:
        x, y, z = angles.direction(azimuth, elevation)
        burst = 0.1 * random.standard_normal((RATE // 10, 1))
        sound[frame * RATE // 10 : (frame + 1) * RATE // 10] += burst * [1, y, z, x]
    wav, sheet = root / f"foa_dev/{name}.wav", root / f"metadata_dev/{name}.csv"
    for path in wav, sheet:
        path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(wav, sound, RATE)
    sheet.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return sheet


def imported(folder, output, split="test", **settings):
    made = sslbench.import_recordings(folder, output, corpus="starss", workers=1, **settings)
    return sslbench.open_dataset(made, split)


@pytest.fixture
def corpus(tmp_path):
    """To test on: 3.55 s, with a talker at first, then nothing, and a bell at the end."""
    write(tmp_path / "in", TRAIN, [(n, 1, 1, -98, -16, 180) for n in range(6)], 1)
    talker = [(n, 0, 2, 30 + n, 10, 250) for n in range(2, 8)]
    write(tmp_path / "in", TEST, talker + [(n, 11, 0, 150, -20, 75) for n in range(31, 35)], 3.55)
    return tmp_path / "in"


def test_the_command_reads_splits_places_receiver_and_credit(corpus, tmp_path, cli):
    cli("import", corpus, "--corpus", "starss", "-o", tmp_path / "out", "--workers", 1)
    train, test = (sslbench.open_dataset(tmp_path / "out", name) for name in ("train", "test"))
    labels, manifest = test.labels, test.manifest
    assert train.labels["frame_azimuth_deg"][0, :6, 0].tolist() == [-98] * 6
    assert np.flatnonzero(labels["frame_active"]).tolist() == [*range(2, 8), *range(31, 35)]
    place = [labels[f"frame_{name}"][0, 31, 0] for name in ("azimuth_deg", "elevation_deg")]
    assert (*place, labels["frame_distance_m"][0, 31, 0]) == (150, -20, 0.75)
    assert (labels["room"][0], labels["length_s"][0]) == ("fold4_room2", 3.55)
    assert (manifest.receiver.ambisonics, manifest.field_of_view) == (1, "full")
    assert list(manifest.scored) == ["azimuth", "elevation"]
    assert [(credit.what, credit.licence) for credit in manifest.credits] == [("STARSS", "MIT")]
    cli("make-dataset", tmp_path / "out/recipe.toml", "-o", tmp_path / "again", "--workers", 1)
    assert (
        sslbench.open_dataset(tmp_path / "again", "test").manifest.fingerprint
        == manifest.fingerprint
    )


ALWAYS_150 = """
import numpy as np
FRAME_WISE = True
def load(setup):
    def answer(audio):
        ones = np.ones((len(audio), setup.frames, 1))
        return {"frame_azimuth_deg": 150 * ones, "frame_elevation_deg": -20 * ones}
    return answer
"""


@pytest.mark.parametrize("clip_s", [1, 1.25, 10])
def test_each_frame_is_scored_once_and_padding_never(clip_s, corpus, tmp_path):
    data = imported(corpus, tmp_path / "out", clip_s=clip_s)
    (tmp_path / "model.py").write_text(ALWAYS_150)
    result = sslbench.evaluate(tmp_path / "model.py", data.folder, output=tmp_path / "result")
    assert data.labels["frame_active"].sum() == 10
    assert result.metrics["ospa_deg"] == pytest.approx(30 * 31 / 35)  # right in 4 frames of 35


def test_export_and_import_keep_empty_clips_and_true_lengths(corpus, tmp_path):
    one = imported(corpus, tmp_path / "out", clip_s=1)
    sslbench.export(one.folder, tmp_path / "wav")
    again = sslbench.import_recordings(tmp_path / "wav", tmp_path / "again", workers=1)
    other = sslbench.open_dataset(again, "test")
    assert np.isnan(one.labels["azimuth_deg"]).tolist() == [False, True, True, False]
    np.testing.assert_array_equal(other.read(range(4)), one.read(range(4)))
    for name in one.labels.keys() - {"file", "start_s"}:
        np.testing.assert_array_equal(other.labels[name], one.labels[name], err_msg=name)


def test_a_network_trains_on_clips_with_no_source(put, hear, tmp_path):
    put("a.wav", np.hstack([hear(40), 0.01 * hear(0, 1)]))
    sheet = tmp_path / "frames.csv"
    sheet.write_text(
        "file,frame,azimuth_deg,split\n" + "".join(f"a.wav,{n},40,train\n" for n in range(4))
    )
    folder = next(tmp_path.rglob("a.wav")).parent
    data = sslbench.import_recordings(
        folder, tmp_path / "out", frames=sheet, frame_s=0.1, clip_s=0.4, workers=1
    )
    assert np.isnan(sslbench.open_dataset(data, "train").labels["azimuth_deg"][1:]).all()
    sslbench.train("binaural-net", data, output=tmp_path / "net", steps=1, batch_size=4, workers=0)
    assert list((tmp_path / "net").glob("*.safetensors"))


def test_sources_that_share_a_number_stay_apart_and_slots_are_used_again(tmp_path):
    two_loudspeakers = [(0, 8, 0, 40, 0), (0, 8, 0, -40, 0)]
    laughs_and_claps = [(2, 2, 1, 90, 5), (2, 4, 1, 90, 5)]
    write(tmp_path / "in", TEST, [*two_loudspeakers, *laughs_and_claps, (3, 1, 2, 0, 0)], 0.4)
    labels = imported(tmp_path / "in", tmp_path / "out", clip_s=0.4).labels
    expected = [[40, -40], [np.nan, np.nan], [90, np.nan], [np.nan, 0]]
    np.testing.assert_array_equal(labels["frame_azimuth_deg"][0], expected)
    assert not {"frame_distance_m", "length_s"} & labels.keys()


def test_a_sheet_saved_again_and_one_with_no_events_or_distances_are_read(corpus, tmp_path):
    sheet = corpus / f"metadata_dev/{TEST}.csv"
    clean = imported(corpus, tmp_path / "clean", clip_s=1).manifest.fingerprint
    sheet.write_bytes(
        b"\xef\xbb\xbf" + sheet.read_bytes().replace(b"\n", b".0,\r\n") + b",,,,,\r\n"
    )
    assert imported(corpus, tmp_path / "saved", clip_s=1).manifest.fingerprint == clean
    write(corpus, TEST.replace("001", "002"), [], 1)
    labels = imported(corpus, tmp_path / "out", clip_s=1).labels
    assert labels["frame_active"].any(axis=(1, 2)).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"array": "mic"}, "holds the recordings of foa. Choose one with --array"),
        ({"frame_s": 0.02}, "frames of 0.1 s"),
        ({"pattern": "{azimuth}.wav"}, "has its own labels"),
        ({"channels": [0, 7]}, "Check --channels"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message, corpus, tmp_path):
    with pytest.raises(UserError, match=message):
        imported(corpus, tmp_path / "out", **settings)


def test_a_faulty_corpus_is_refused_by_name(corpus, tmp_path):
    (corpus / f"foa_dev/{TRAIN}.wav").rename(corpus / f"foa_dev/{TRAIN[:-1]}2.wav")
    (corpus / f"metadata_dev/{TEST}.csv").write_text("0,1,0,10,2\n1,1,0,10\n")
    with pytest.raises(UserError) as refusal:
        imported(corpus, tmp_path / "out")
    for words in "line 2: found '1,1,0,10'", "mix002.csv, are missing", "its sound file is missing":
        assert words in str(refusal.value)
    shutil.copytree(corpus / "foa_dev", corpus / "mic_dev")
    with pytest.raises(UserError, match="holds the recordings of foa, mic"):
        imported(corpus, tmp_path / "out")
    with pytest.raises(UserError, match="not laid out as locata is"):
        sslbench.import_recordings(corpus, tmp_path / "out", corpus="locata")


@pytest.mark.parametrize("array", ["foa", "mic"])
@pytest.mark.parametrize(
    ("name", "split", "first_second"),
    [
        ("starss2022", "train", {}),
        ("tau2019sse", "test", {frame: [-10] for frame in range(4, 10)}),
        ("tau2021sse_nigens", "train", {0: [10], 3: [5], 4: [5], 5: [5], 8: [6, 10]}),
    ],
)
def test_the_real_excerpts_import(name, split, first_second, array, real_data, tmp_path):
    data = imported(real_data / "corpora" / name, tmp_path / "out", split, array=array, clip_s=1)
    frames = [sorted(row[~np.isnan(row)]) for row in data.labels["frame_azimuth_deg"][0, :9]]
    assert frames == [first_second.get(frame, []) for frame in range(9)]


def test_all_rows_of_the_real_starss_sheet_become_labels(real_data, tmp_path):
    """Its events begin after the excerpt's one second, so that second is repeated."""
    source = real_data / "corpora/starss2022"
    sheet = write(tmp_path / "in", TRAIN, [], 1)
    sheet.write_bytes((source / f"metadata_dev/{TRAIN}.csv").read_bytes())
    sound, rate = soundfile.read(source / f"foa_dev/{TRAIN}.wav")
    soundfile.write(tmp_path / f"in/foa_dev/{TRAIN}.wav", np.tile(sound, (7, 1)), rate)
    labels = imported(tmp_path / "in", tmp_path / "out", "train", keep_labels=True).labels
    active = labels["frame_active"][0]
    found = [labels[f"frame_{name}_deg"][0][active] for name in ("azimuth", "elevation")]
    rows = np.loadtxt(sheet, delimiter=",")[:, [0, 3, 4]]
    assert sorted(zip(active.nonzero()[0], *found, strict=True)) == sorted(map(tuple, rows))


@pytest.mark.parametrize("array", ["foa", "mic"])
def test_the_real_cough_of_tau_2019_is_found_where_it_is_labelled(array, real_data, tmp_path):
    data = imported(real_data / "corpora/tau2019sse", tmp_path / "out", array=array, clip_s=1)
    result = sslbench.evaluate("srp-phat", data.folder, output=tmp_path / "result")
    assert result.metrics["localisation_error_deg"] < 5
    if array == "foa":  # in SN3D, the three figures of eight together have the power of W
        power = np.square(data.read([0])[0]).sum(axis=1)
        assert power[1:].sum() / power[0] == pytest.approx(1, abs=0.3)
