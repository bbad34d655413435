import os
import sys

import numpy as np
import pytest
import soundfile

from sslbench import seeds
from sslbench.errors import UserError
from sslbench.sounds import audio

RATE = 16_000
STEREO = 0.1 * seeds.white(1, 6 * RATE).reshape(2, -1)


def save(path, **options):
    soundfile.write(path, STEREO.T, RATE, **options)
    return path


@pytest.mark.parametrize("ending", ["wav", "flac", "aiff", "w64", "rf64", "caf"])
def test_a_lossless_file_gives_back_its_samples(tmp_path, ending):
    path = save(tmp_path / f"a.{ending}")
    assert audio.probe(path) == audio.Info(RATE, 2, 3 * RATE, lossy=False)
    part = audio.read(path, 20_001, 30_000)
    assert part.dtype == np.float32
    np.testing.assert_allclose(part, STEREO[:, 20_001:30_000], atol=4e-5)
    assert audio.read(path, 3 * RATE - 5, 10**9).shape == (2, 5)
    assert audio.read(path, 4 * RATE).shape == (2, 0)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.mp3", None), ("a.ogg", "VORBIS"), ("a.ogg", "OPUS"), ("a.wav", "IMA_ADPCM")],
)
def test_parts_of_a_lossy_file_are_those_of_its_whole_decoding(tmp_path, name, subtype):
    path = save(tmp_path / name, subtype=subtype)
    whole = soundfile.read(path, dtype="float32")[0].T
    assert audio.probe(path).lossy
    np.testing.assert_allclose(np.hstack(list(audio.blocks(path, 777))), whole, atol=1e-6)
    for start in (1, 5000, 31_234, 47_000):
        part = audio.read(path, start, start + 900)
        np.testing.assert_allclose(part, whole[:, start : start + 900], atol=1e-6)


@pytest.mark.parametrize("ending", ["wav", "flac", "aiff", "w64", "rf64", "au", "ogg", "mp3"])
def test_a_cut_file_is_named(tmp_path, ending):
    path = save(tmp_path / f"cut.{ending}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match=rf"cut\.{ending}: .*cut short.*again"):
        audio.read(path)


@pytest.mark.parametrize("size", [b"\xff\xff\xff\xff", b"\x00\xf0\xff\x7f"])
def test_a_wav_file_written_to_a_pipe_is_whole(tmp_path, size):
    path = save(tmp_path / "a.wav")
    data = path.read_bytes()
    path.write_bytes(data[:4] + size + data[8:40] + size + data[44:])
    assert audio.read(path).shape == STEREO.shape


def test_a_flac_file_written_to_a_pipe_is_whole(tmp_path):
    path = save(tmp_path / "a.flac")
    data = path.read_bytes()
    path.write_bytes(data[:22] + bytes(4) + data[26:])  # STREAMINFO's count of samples
    assert audio.probe(path).frames == 3 * RATE
    np.testing.assert_allclose(audio.read(path, 20_000), STEREO[:, 20_000:], atol=4e-5)


def test_an_mp3_that_states_no_length_is_not_taken_for_a_cut_one(tmp_path):
    path = save(tmp_path / "a.mp3", bitrate_mode="CONSTANT", compression_level=0.5)
    path.write_bytes(path.read_bytes().replace(b"Info", bytes(4), 1) + bytes(900))
    assert audio.read(path).shape[1] >= 3 * RATE


def test_a_nan_is_named_with_its_time(tmp_path):
    samples = STEREO.copy()
    samples[1, 24_000] = np.nan
    soundfile.write(tmp_path / "a.wav", samples.T, RATE, "FLOAT")
    with pytest.raises(UserError, match=r"a\.wav: sample 24,000 \(at 1\.500 s\) is NaN"):
        audio.read(tmp_path / "a.wav", 100)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.wav", b"", "empty"),
        ("a.wav", b"<html>Not found</html>", "not what its ending"),
        ("a.m4a", b"\0\0\0 ftypM4A " + bytes(99), "ffmpeg -i"),
        ("a.raw", bytes(99), "cannot be read"),
        ("a.wav", None, "no such file"),
        ("", None, "it is a folder"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}: .*{words}"):
        audio.probe(tmp_path / name)


def test_a_header_without_samples_is_empty(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), RATE)
    with pytest.raises(UserError, match="empty"):
        audio.probe(tmp_path / "a.wav")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_read(tmp_path):
    path = save(tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    assert audio.read(path).shape == STEREO.shape


def test_resampling_keeps_level_and_time_and_removes_what_would_alias():
    def tones(rate):
        return np.sin(2 * np.pi * np.array([[[1000]], [[11_000]]]) * np.arange(rate) / rate)

    low, high = audio.resample(tones(44_100), 44_100, RATE)[:, 0, 500:-500]
    np.testing.assert_allclose(low, tones(RATE)[0, 0, 500:-500], atol=1e-4)
    assert np.abs(high).max() < 1e-4


def test_files_as_recorders_and_editors_save_them(real_data):
    paths = [path for path in (real_data / "formats").iterdir() if path.suffix != ".m4a"]
    assert len(paths) > 10
    for path in paths:
        info = audio.probe(path)
        assert audio.read(path).shape == (info.channels, info.frames)
    with pytest.raises(UserError, match=r"lena\.m4a.*Convert"):
        audio.probe(real_data / "formats/lena.m4a")
