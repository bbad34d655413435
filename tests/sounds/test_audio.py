import os
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile

from sslbench.core import seeds
from sslbench.core.errors import UserError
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
    np.testing.assert_allclose(np.hstack(list(audio.blocks(path, 777))), whole, atol=1e-5)
    for start in (1, 5000, 31_234, 47_000):
        part = audio.read(path, start, start + 900)
        np.testing.assert_allclose(part, whole[:, start : start + 900], atol=1e-5)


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


def encode(path, codec, sound=STEREO, container_format=None, **options):
    """Write 16-bit samples with FFmpeg, as phones and converters do."""
    with av.open(str(path), "w", container_format, options) as container:
        stream = container.add_stream(codec, RATE)
        samples = np.round(sound.T * 32768).astype(np.int16).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(samples, "s16", "stereo")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "alac"), ("a.oga", "flac")])
def test_alac_and_ogg_flac_give_back_their_samples(tmp_path, name, codec):
    path = encode(tmp_path / name, codec)
    assert audio.probe(path) == audio.Info(RATE, 2, 3 * RATE, lossy=True)
    np.testing.assert_allclose(audio.read(path), STEREO, atol=2e-5)
    assert audio.read(path, 4 * RATE).shape == (2, 0)
    assert [block.shape[1] for block in audio.blocks(path, 20_000)] == [20_000, 20_000, 8000]


@pytest.mark.parametrize("name", ["phone.m4a", "misnamed.wav"])
def test_aac_keeps_its_time_and_channels(tmp_path, name):
    tones = 0.3 * np.sin(2 * np.pi * np.array([[440], [700]]) * np.arange(RATE) / RATE)
    sound = audio.read(encode(tmp_path / name, "aac", tones, "mp4"))
    np.testing.assert_allclose(sound[:, 2000:14_000], tones[:, 2000:14_000], atol=0.05)


def test_a_cut_m4a_is_named(tmp_path):
    path = encode(tmp_path / "a.m4a", "aac", movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match="cut short"):
        audio.probe(path)


@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_of_varying_bit_rate_that_states_no_length_is_read_whole(tmp_path, loud_first):
    sound = STEREO * ((np.arange(3 * RATE) < RATE // 2) == loud_first)
    path = tmp_path / "a.mp3"
    soundfile.write(path, sound.T, RATE, bitrate_mode="VARIABLE", compression_level=0.1)
    path.write_bytes(path.read_bytes().replace(b"Xing", bytes(4), 1))
    assert audio.read(path).shape[1] == pytest.approx(3.1 * RATE, abs=0.1 * RATE)
    assert audio.probe(path).frames == audio.read(path).shape[1]


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_a_chained_ogg_file_is_read_whole(tmp_path, subtype):
    links = []
    for number in range(3):
        soundfile.write(tmp_path / "link.ogg", STEREO.T / (1 + number), 48_000, subtype)
        links.append((tmp_path / "link.ogg").read_bytes())
    (tmp_path / "a.ogg").write_bytes(b"".join(links))
    sound = audio.read(tmp_path / "a.ogg")
    assert sound.shape[1] == pytest.approx(3 * 48_000, abs=2400)
    assert audio.probe(tmp_path / "a.ogg").frames == pytest.approx(3 * 48_000, abs=2400)
    assert sound[:, :40_000].std() / sound[:, -40_000:].std() == pytest.approx(3, rel=0.1)


def test_a_chain_whose_rate_changes_is_refused(tmp_path):
    soundfile.write(tmp_path / "b.ogg", STEREO.T, 44_100)
    path = save(tmp_path / "a.ogg")
    path.write_bytes(path.read_bytes() + (tmp_path / "b.ogg").read_bytes())
    with pytest.raises(UserError, match=r"a\.ogg: "):
        audio.read(path)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_wav_file_whose_recorder_never_wrote_its_size_is_read_whole(tmp_path, subtype):
    path = save(tmp_path / "a.wav", subtype=subtype)
    whole, data = audio.read(path), bytearray(path.read_bytes())
    at = data.index(b"data") + 4
    data[4:8], data[at : at + 4] = (at - 4).to_bytes(4, "little"), bytes(4)
    path.write_bytes(data)
    assert np.array_equal(audio.read(path), whole)


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("count", [1, 3, 4, 6, 7, 8])
def test_an_arrays_channels_keep_their_order_in_chained_ogg(tmp_path, subtype, count):
    gains = np.arange(1, count + 1)[:, None] / 10
    soundfile.write(tmp_path / "a.ogg", (gains * np.sin(np.arange(4800) / 90)).T, 48_000, subtype)
    stored = soundfile.read(tmp_path / "a.ogg", always_2d=True)[0].T
    (tmp_path / "b.ogg").write_bytes(2 * (tmp_path / "a.ogg").read_bytes())
    np.testing.assert_allclose(audio.read(tmp_path / "b.ogg", 0, 4000), stored[:, :4000], atol=0.01)


def test_ffmpeg_is_not_loaded_for_a_wav_file(tmp_path):
    code = "import sys, sslbench.sounds.audio as a; a.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, save(tmp_path / "a.wav")])
    assert b"av" not in loaded.split()


def test_a_wav_file_that_outgrew_its_header_is_named_but_a_tagged_one_is_read(tmp_path):
    path = save(tmp_path / "a.wav")
    data = path.read_bytes()
    path.write_bytes(data + b"ID3" + bytes(range(256)) * 99)
    assert audio.read(path).shape == STEREO.shape
    path.write_bytes(data + data[44:])
    with pytest.raises(UserError, match=r"more sound than its header.*-ignore_length"):
        audio.read(path)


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
        ("a.mp3", b"ffconcat version 1.0\nfile b.wav\n", "not what its ending"),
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
    paths = list((real_data / "formats").iterdir())
    assert len(paths) > 10
    for path in paths:
        info = audio.probe(path)
        padding = 0.1 * info.sample_rate if info.lossy else 0
        assert audio.read(path).shape == (info.channels, pytest.approx(info.frames, abs=padding))
