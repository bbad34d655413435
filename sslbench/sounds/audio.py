"""Reading sound files: with libsndfile those that it reads whole, and the rest with PyAV."""

import mmap
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sslbench.core.errors import UserError
from sslbench.sounds import faults

BLOCK = 65_536

_SEEKABLE = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW", "ALAC")  # FLAC reports PCM
_UNKNOWN_FRAMES = 2**62  # a FLAC file that was written to a pipe declares no length
_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}  # bytes


@dataclass(frozen=True)
class Info:
    """A `lossy` file is decoded from its start, and its `frames` may count the encoder's padding.

    `frames` are one channel's samples. ALAC in M4A and FLAC in Ogg count as lossy.
    """

    sample_rate: int
    channels: int
    frames: int
    lossy: bool


class _File(soundfile.SoundFile):
    @property
    def lossy(self) -> bool:
        return not self.subtype.startswith(_SEEKABLE)

    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, which upsets the lossy decoders.
        return False


def probe(path: str | Path) -> Info:
    """Describe a file, and refuse one that is unreadable, empty or plainly cut short."""
    path = Path(path)
    file = _open(path)
    if file is None:
        from sslbench.sounds import compressed

        return Info(*compressed.probe(path), lossy=True)
    with file:
        frames = file.frames
        if frames > _UNKNOWN_FRAMES:
            frames = sum(len(piece) for _, piece in _pieces(file, path, 0, None, BLOCK))
        return Info(file.samplerate, file.channels, frames, file.lossy)


def read(path: str | Path, start: int = 0, stop: int | None = None) -> np.ndarray:
    """The samples `start` to `stop`, or as many of them as the file holds.

    Returns
    -------
    float32, (channel, sample); full scale is 1.
    """
    parts = list(_decode(Path(path), start, stop, 16 * BLOCK))
    if not parts:
        return np.empty((probe(path).channels, 0), np.float32)
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def blocks(path: str | Path, size: int = BLOCK) -> Iterator[np.ndarray]:
    """The whole file as float32 (channel, `size`) pieces, of which the last may be shorter."""
    return _decode(Path(path), 0, None, size)


def resample(audio: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """Change the rate along the last axis, with no delay and no change of level. Gives float32."""
    audio = np.asarray(audio, np.float32)
    if from_rate == to_rate:
        return audio
    rows = [
        soxr.resample(audio[index], from_rate, to_rate) for index in np.ndindex(audio.shape[:-1])
    ]
    return np.reshape(rows, (*audio.shape[:-1], len(rows[0]) if rows else 0)).astype(np.float32)


def was_read_short(path: str) -> bool:
    """Whether release 0.1.0, which had libsndfile alone, took less from this file than it holds.

    That is so of chained Ogg, of a WAV file of size zero, and of an MP3 whose length it guessed
    too low. A corpus with such a file gives other audio now, and so has another identity.
    """
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 (pathlib is slower)
        head = stream.read(4096)
    if head.startswith(b"OggS"):
        return _is_chained(Path(path))
    if head.startswith((b"fLaC", b"RIFF")) and b"data\0\0\0\0" not in head:
        return False
    file = _libsndfile(Path(path))
    if file is None:
        return False
    with file:
        if file.format != "MP3":
            return file.frames == 0
        from sslbench.sounds import compressed

        try:
            return compressed.mp3_outlasts(Path(path), file.frames)
        except UserError:  # it gives no audio now, and is named when a clip meets it
            return False


def _libsndfile(path: Path) -> _File | None:
    try:
        # As bytes, because soundfile cannot encode a name that is not valid UTF-8.
        return _File(path if os.name == "nt" else os.fsencode(path))
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a headerless .raw file
        return None


def _open(path: Path) -> _File | None:
    """The file in libsndfile; None if it is for PyAV, which is imported only then."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise faults.unreadable(path)
    faults.refuse_cut(path)
    if path.suffix.lower() in faults.PYAV_SUFFIXES:
        return None
    file = _libsndfile(path)
    if file is None:
        return None
    # A recorder that is switched off leaves a size of zero in the header, and all the sound.
    if file.frames == 0 or file.format == "MP3" or (file.format == "OGG" and _is_chained(path)):
        file.close()
        return None
    if _outgrew_header(file, path):
        file.close()
        raise UserError(
            f"{path}: the file holds more sound than its header declares, as when a recorder is "
            "cut off. Repair it (ffmpeg -ignore_length 1 -i FILE NEW.flac) and move it away."
        )
    return file


def _is_chained(path: Path) -> bool:
    """Whether a second Ogg stream begins in the file. libsndfile would read only the first.

    It keeps the others, as FFmpeg clips the end of short Vorbis files and resamples Opus.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"OggS\x00\x02", 1) > 0


def _outgrew_header(file: _File, path: Path) -> bool:
    """Whether much follows the declared end of a WAV file, unread, and is no tag."""
    if file.format not in ("WAV", "WAVEX") or file.subtype not in _WIDTHS:
        return False
    with path.open("rb") as stream:
        declared = 8 + int.from_bytes(stream.read(8)[4:], "little")
        stream.seek(declared)
        rest = stream.read(4096)
    within = file.frames * file.channels * _WIDTHS[file.subtype] < declared
    return within and len(rest) == 4096 and any(rest) and b"ID3" not in rest[:16]


def _decode(path: Path, start: int, stop: int | None, size: int) -> Iterator[np.ndarray]:
    """Checked (channel, sample) pieces from `start` to `stop`."""
    file = _open(path)
    if file is None:
        from sslbench.sounds import compressed

        pieces = compressed.decode(path, size)
    else:
        pieces = _pieces(file, path, start, stop, size)
    with nullcontext() if file is None else file:
        for position, piece in pieces:
            first = max(start, position)
            wanted = piece[first - position : None if stop is None else max(0, stop - position)]
            if len(wanted):
                _check_finite(wanted, path, first)
                yield np.ascontiguousarray(wanted.T)
            if stop is not None and position + len(piece) >= stop:
                return


def _pieces(
    file: _File, path: Path, start: int, stop: int | None, size: int
) -> Iterator[tuple[int, np.ndarray]]:
    """(sample, channel) pieces with their places: from `start`, or from 0 if the file is lossy."""
    stop = file.frames if stop is None else min(stop, file.frames)
    if start >= stop:
        return
    try:
        position = file.seek(start) if start and not file.lossy else 0
        while position < stop:
            piece = file.read(min(size, stop - position), dtype="float32", always_2d=True)
            if not len(piece):
                break
            yield position, piece
            position += len(piece)
    except soundfile.LibsndfileError as error:
        raise faults.damaged(path) from error
    if position < stop and (position == 0 or file.frames < _UNKNOWN_FRAMES):
        raise faults.damaged(path)


def _check_finite(piece: np.ndarray, path: Path, position: int) -> None:
    finite = np.isfinite(piece)
    if not finite.all():
        sample = position + int(finite.all(axis=1).argmin())
        raise UserError(
            f"{path}: sample {sample:,} (at {sample / probe(path).sample_rate:.3f} s) is NaN or "
            "infinite; expected a finite number. Export the file again, or remove it."
        )
