import shutil
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile

import sslbench
from sslbench.core.errors import UserError
from sslbench.core.tables import escape
from sslbench.cues.correlation import itd_s
from sslbench.sounds import audio

PATTERN = "{azimuth}/{group}.wav"


@pytest.fixture
def session(put, hear):
    for azimuth in -60, 0, 30:
        for number in range(3):
            put(f"{azimuth}/s{number}.wav", hear(azimuth, number), subtype="FLOAT")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_clips_are_the_files_own_samples(session, folder, imported):
    before = contents(folder)
    data = imported(pattern=PATTERN)
    assert len(data) == 9
    for clip in (data[n] for n in range(9)):
        start = round(clip["start_s"] * 16000)
        assert np.array_equal(
            clip["audio"], audio.read(folder / clip["file"], start, start + 16000)
        )
        assert clip["file"] == f"{clip['azimuth_deg']:g}/{clip['group']}.wav"
    assert (data.manifest.field_of_view, data.manifest.azimuths_deg) == ("front", [-60, 0, 30])
    assert data.manifest.receiver.assumed
    assert contents(folder) == before


def test_the_recipe_makes_the_same_dataset_and_can_be_edited(session, folder, tmp_path, cli):
    first = folder / "out"  # inside the recordings' folder
    command = "import", folder, "--pattern", PATTERN, "-o", first, "--workers", 1
    assert "9 clips (train 3, val 3, test 3)" in cli(*command).stdout
    made = contents(first)
    (first / "val" / "00000.h5").unlink()
    cli(*command)
    assert contents(first).keys() == made.keys()

    made = contents(first)
    assert "clip_s: 1.0 then, 0.5 now" in cli(*command, "--clip-s", 0.5, ok=False).stderr
    assert contents(first) == made

    cli("make-dataset", first / "recipe.toml", "-o", tmp_path / "same", "--workers", 1)
    assert (tmp_path / "same/manifest.json").read_bytes() == made[first / "manifest.json"]
    recipe = first / "recipe.toml"
    recipe.write_text(recipe.read_text().replace("clip_s = 1.0", "clip_s = 0.25"))
    cli("make-dataset", recipe, "-o", tmp_path / "short", "--workers", 1)
    assert sslbench.open_dataset(tmp_path / "short", "val")[0]["audio"].shape == (2, 4000)


def test_a_refusal_leaves_nothing_in_the_way(put, hear, folder, tmp_path, cli):
    for azimuth in -60, 30:
        put(f"{azimuth}/a.wav", hear(-azimuth))
    command = "import", folder, "--pattern", PATTERN, "-o", tmp_path / "new/out", "--test-only"
    assert "--azimuth-positive right" in cli(*command, ok=False).stderr
    with pytest.raises(UserError, match="workers"):
        sslbench.import_recordings(
            folder,
            tmp_path / "new/out",
            pattern=PATTERN,
            test_only=True,
            keep_labels=True,
            workers=0,
        )
    assert not (tmp_path / "new").exists()
    cli(*command, "--azimuth-positive", "right")
    assert sslbench.open_dataset(tmp_path / "new/out", "test").labels["azimuth_deg"][0] == 60


def test_a_messy_sheet_gives_the_clean_ones_dataset(put, hear, sheet, imported):
    put("Zoë/a.wav", hear(-30))
    put("b.WAV", hear(22, 1))
    clean = imported(labels=sheet("file,azimuth_deg", "Zoë/a.wav,-30", "b.WAV,22.5"))
    messy = sheet("\ufeffDay 1;", " File ;Azimuth Deg\r", "b.wav;+22,5°\r", ";", "Zoë\\a.wav;330")
    assert imported(labels=messy).manifest.fingerprint == clean.manifest.fingerprint


def test_all_faults_are_reported_together(put, hear, folder, sheet, imported, caplog):
    sound = hear(40)
    faulty = {
        "same.wav": (sound[[0, 0]], "identical"),
        "dead.wav": (sound * [[1], [0]], "right channel is dead"),
        "silent.wav": (sound * 0, "silent"),
        "mono.wav": (sound[0], "mono"),
        "nan.wav": (np.where(np.arange(sound.shape[1]) == 99, np.nan, sound), "NaN"),
        "empty.wav": (sound[:, :0], "empty"),
        "loud.wav": (np.clip(hear(40, 1) * 30, -1, 1), "clipped"),
    }
    for name, (content, _) in {**faulty, "good.wav": (sound, ""), "stray.wav": (sound, "")}.items():
        put(name, content, subtype="FLOAT")
    (folder / "phone.m4a").write_bytes(b"\0\0\0 ftypM4A ")
    names = [*faulty, "good.wav", "phone.m4a", "gone.wav"]
    labels = sheet("file,azimuth_deg", *(f"{name},40" for name in names))
    with pytest.raises(UserError, match="--skip-unusable") as refusal:
        imported(labels=labels)
    assert set(imported(labels=labels, skip_unusable=True).labels["file"]) == {
        "good.wav",
        "loud.wav",
    }
    reasons = {name: reason for name, (_, reason) in faulty.items()}
    reasons |= {"stray.wav": "no label", "gone.wav": "no sound file", "phone.m4a": "ffmpeg"}
    for text in str(refusal.value), caplog.text:
        for name, reason in reasons.items():
            assert any(name in line and reason in line for line in text.splitlines()), name


def test_mixed_rates_and_depths_keep_time_and_level(put, imported):
    def tones(rate, start_s=0.0, seconds=1.5):
        time = start_s + np.arange(round(seconds * rate)) / rate - np.array([[0], [276e-6]])
        return sum(0.1 * np.sin(2 * np.pi * hz * time) for hz in (310, 1130, 2970))

    for rate, subtype in (16000, "PCM_16"), (44100, "PCM_24"), (96000, "FLOAT"):
        put(f"30/{rate}.wav", tones(rate), rate, subtype=subtype)
    data = imported(pattern=PATTERN, clip_s=0.5)
    assert (data.manifest.sample_rate, len(data)) == (16000, 9)
    for middle in data[1], data[4], data[7]:
        np.testing.assert_allclose(middle["audio"], tones(16000, 0.5, 0.5), atol=2e-4)


def test_lossy_files_are_cut_from_their_whole_decoding(put, hear, folder, imported, caplog):
    put("30/a.ogg", hear(30, seconds=10))
    data, whole = imported(pattern="{azimuth}/*"), audio.read(folder / "30/a.ogg")
    assert len(data) >= 7
    assert "such as 30/a.ogg (kept). A lossy codec" in caplog.text
    for clip in (data[n] for n in range(len(data))):
        expected = whole[:, round(clip["start_s"] * 16000) :][:, :16000]
        assert np.array_equal(clip["audio"][:, : expected.shape[1]], expected)


def test_a_pair_of_many_channels_or_of_two_files(put, hear, sheet, folder, imported):
    sound = hear(60)
    put("many/60.wav", [sound[0] * 0, sound[1], sound[0] * 0, sound[0]])
    put("two/l_60_R.wav", sound[1])
    put("two/l_60_L.wav", sound[0])
    with pytest.raises(UserError, match=r"4 channels.*--channels"):
        imported(folder / "many", pattern="{azimuth}.wav")
    chosen = imported(folder / "many", pattern="{azimuth}.wav", channels=(3, 1))
    assert itd_s(chosen[0]["audio"], 16000) == pytest.approx(607e-6, abs=60e-6)
    for other in (
        imported(folder / "many", pattern="{azimuth}.wav", channels=(1, 3), swap_channels=True),
        imported(folder / "two", pattern="l_{azimuth}_{ear}.wav"),
        imported(
            folder / "two", labels=sheet("file,file_right,azimuth", "l_60_L.wav,l_60_R.wav,60")
        ),
    ):
        assert np.array_equal(other[0]["audio"], chosen[0]["audio"])


def test_open_microphones_fold_front_and_back(put, imported):
    noise = np.random.default_rng(0).normal(0, 0.1, 17000)
    for azimuth, lag in (30, 14), (150, 14), (-90, -28):  # 0.6 m is 28 samples
        put(f"{azimuth}/a.wav", [noise[100:16100], noise[100 - lag : 16100 - lag]])
    data = imported(pattern=PATTERN, mic_spacing_m=0.6)
    assert data.manifest.field_of_view == "lateral"
    assert data.manifest.receiver.mics_m == [(0, 0.3, 0), (0, -0.3, 0)]
    with pytest.raises(UserError, match="mirrored"):
        imported(pattern=PATTERN, mic_spacing_m=0.6, swap_channels=True)


def test_a_named_head_and_labels_behind(put, hear, imported):
    put("150/a.wav", hear(150))
    manifest = imported(pattern=PATTERN, head="sphere").manifest
    assert manifest.field_of_view == "full"
    assert (manifest.receiver.name, manifest.receiver.assumed) == ("sphere", False)


def test_a_short_file_is_padded_and_spans_stay_apart(put, hear, sheet, imported):
    short = hear(30, kind="noise", seconds=0.3)
    put("short.wav", short, subtype="FLOAT")
    put("spans.wav", np.hstack([hear(az, 1, "noise", seconds=0.5) for az in (60, -60)]))
    rows = "short.wav,30", "spans.wav,60,0,0.5", "spans.wav,-60,0.5,1"
    data = imported(labels=sheet("file,azimuth_deg,start_s,end_s", *rows))
    assert np.array_equal(data[0]["audio"], np.pad(short, [(0, 0), (0, 11200)]))
    assert not data[1]["audio"][:, 8000:].any()
    assert np.sign(itd_s(data.read([1, 2]), 16000)).tolist() == [1, -1]
    with pytest.raises(UserError, match=r"past the end of the file, at 1\.00 s"):
        imported(labels=sheet("file,azimuth_deg,start_s,end_s", rows[0], "spans.wav,60,0,500"))


def test_a_long_file_is_never_held_whole(hear, folder):
    from sslbench.build.planning import make_plan
    from sslbench.recipe.recordings import ImportRecipe

    folder.mkdir()
    with soundfile.SoundFile(folder / "30.wav", "w", 16000, 2) as file:
        for block in [hear(30, seconds=2).T] * 300:
            file.write(block)
    table = {"folder": str(folder), "pattern": "{azimuth}.wav", "test_only": True}
    make_plan(ImportRecipe(recordings=table))  # loads the kernels
    tracemalloc.start()
    plan = make_plan(ImportRecipe(recordings=table))
    last = next(plan.clips("test", plan.sizes["test"] - 1, plan.sizes["test"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.labels["start_s"] > 597
    assert peak < 600 * 16000 * 2 * 4 / 5


def test_an_export_comes_back_as_it_was(session, imported, tmp_path):
    first = imported(pattern=PATTERN)
    labels = sslbench.export(tmp_path / "out-0", tmp_path / "wav")
    again = imported(tmp_path / "wav", labels=labels)
    assert np.array_equal(again.read(range(9)), first.read(range(9)))
    assert again.labels["group"].tolist() == first.labels["group"].tolist()


@pytest.mark.parametrize("text", ["-30", "=1+1", "'@home", "'tis"])
def test_text_that_looks_like_a_formula_comes_back_from_an_export(
    put, hear, sheet, imported, tmp_path, text
):
    put("a.wav", hear(30))
    typed = escape(text, "csv")
    first = imported(labels=sheet("file,azimuth_deg,kind,group", f"a.wav,30,{typed},{typed}"))
    labels = sslbench.export(tmp_path / "out-0", tmp_path / "wav")
    cells = labels.read_text().splitlines()[1].split(",")
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    for data in first, imported(tmp_path / "wav", labels=labels):
        assert (data[0]["kind"], data[0]["group"]) == (text, text)


def test_a_head_or_a_recording_that_changes_in_place_is_noticed(put, hear, folder, imported):
    put("30/a.wav", hear(30), subtype="PCM_16")
    head = shutil.copy(next(Path(sslbench.__file__).parent.rglob("*.sofa")), folder / "lab.sofa")
    found = [imported(pattern=PATTERN, head=head) for _ in range(2)]
    with h5py.File(head, "r+") as file:
        file["Data.IR"][...] *= 0.5
    found.append(imported(pattern=PATTERN, head=head))
    data = (folder / "30/a.wav").read_bytes()
    (folder / "30/a.wav").write_bytes(data[:-2] + bytes([data[-2] ^ 1, data[-1]]))
    found.append(imported(pattern=PATTERN, head=head))
    first, same, *changed = (each.manifest.fingerprint for each in found)
    assert first == same
    assert len({first, *changed}) == 3


def test_only_clutter_may_lie_in_the_output_folder(session, folder, tmp_path):
    (output := tmp_path / "out").mkdir()
    (output / ".DS_Store").touch()
    (output / "notes.txt").touch()
    with pytest.raises(UserError, match=r"other files \(notes.txt\)"):
        sslbench.import_recordings(folder, output, pattern=PATTERN, workers=1)
    (output / "notes.txt").unlink()
    assert sslbench.import_recordings(folder, output, pattern=PATTERN, workers=1) == output
