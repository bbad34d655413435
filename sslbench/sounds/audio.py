"""Reading sound files: with libsndfile those that it reads whole, and the rest with PyAV."""

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import soundfile
import soxr

from sslbench.core.errors import UserError

_PYAV_SUFFIXES = frozenset((
    ".mp3", ".mp2", ".m4a", ".m4b", ".mp4", ".aac", ".wma", ".webm", ".mka", ".amr", ".3gp",
    ".ac3", ".ape", ".wv",
))  # fmt: skip
SUFFIXES = _PYAV_SUFFIXES | frozenset((
    ".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au",
    ".snd", ".sph", ".nist", ".voc", ".ogg", ".oga", ".opus",
))  # fmt: skip
"""Endings of the sound files that are read."""

FOREIGN_SUFFIXES = frozenset((".shn", ".raw", ".pcm"))
"""Endings of sound files that are not: these are named to the user, never passed over."""

BLOCK = 65_536

_SEEKABLE = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW", "ALAC")  # FLAC reports PCM
_UNKNOWN_FRAMES = 2**62  # a FLAC file that was written to a pipe declares no length
_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}  # bytes
_SIZE_FIELDS = {
    b"RIFF": "<4xI",
    b"FORM": ">4xI",
    b".snd": ">8xI",
    b"riff": "<16xQ",
    b"RF64": "<20xQ",
}  # where a file that begins so states its size in bytes
_CUT_ADVICE = "Copy or download it again, or remove it."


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
    if (file := _open(path)) is None:
        with _pyav(path) as compressed:
            rate, channels, frames = compressed.probe(path)
        if not frames:
            raise _empty(path)
        return Info(rate, channels, frames, lossy=True)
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


def _open(path: Path) -> _File | None:
    """The file in libsndfile; None if it is for PyAV."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise UserError(f"{path}: {_why_unreadable(path)}")
    _refuse_cut(path)
    if path.suffix.lower() in _PYAV_SUFFIXES:
        return None
    try:
        # As bytes, because soundfile cannot encode a name that is not valid UTF-8.
        file = _File(path if os.name == "nt" else os.fsencode(path))
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a headerless .raw file
        return None
    # A recorder that is switched off leaves a size of zero in the header, and all the sound.
    if file.frames == 0 or file.format == "MP3" or (file.format == "OGG" and _is_chained(path)):
        file.close()
        return None
    if _outgrew_header(file, path):
        file.close()
        raise UserError(
            f"{path}: the file holds more sound than its header declares, as when a recorder is "
            "cut off. Mend it (ffmpeg -ignore_length 1 -i FILE NEW.flac) and move it away."
        )
    return file


@contextmanager
def _pyav(path: Path) -> Iterator[ModuleType]:
    from sslbench.sounds import compressed

    try:
        yield compressed
    except compressed.UnreadableError as error:
        raise UserError(f"{path}: {_why_unreadable(path)}") from error
    except compressed.DamagedError as error:
        raise _damaged(path) from error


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


def _refuse_cut(path: Path) -> None:
    """Refuse a file that ends before it says. Both libraries would read a part of it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(28).ljust(28)
        if head.startswith(b"OggS"):
            file.seek(max(0, size - 2**16))  # no page is longer
            page = file.read().rpartition(b"OggS")[2]
            body = 23 + sum(page[22:23])  # after the header and its table of lengths
            cut = len(page) < min(body + sum(page[23:body]), 2**16)
        elif head[:4] in _SIZE_FIELDS:
            (declared,) = struct.unpack_from(_SIZE_FIELDS[head[:4]], head)
            # Programs that write to a pipe declare a largest size, and some miscount their header.
            piped = any(abs(declared - 2**bits) < 2**25 for bits in (31, 32, 63, 64))
            cut = declared > size + 56 and not piped
        else:
            cut = False
    if cut:
        raise UserError(
            f"{path}: the file is cut short: it ends after {size:,} bytes, before the end that it "
            f"declares. {_CUT_ADVICE}"
        )


def _why_unreadable(path: Path) -> str:
    if path.is_dir():
        return "it is a folder; expected a sound file."
    if not path.is_file():
        return "there is no such file. Check the name, or the link if it is one."
    if not os.access(path, os.R_OK):
        return "the file may not be read. Check its permissions."
    if path.stat().st_size == 0:
        return "the file is empty (0 bytes). Replace or remove it."
    if path.suffix.lower() in SUFFIXES:
        return (
            f"the file is damaged, or is not what its ending {path.suffix} says. Copy or download "
            "it again, convert it (ffmpeg -i FILE NEW.flac), or remove it."
        )
    return (
        f"{path.suffix or 'such'} files cannot be read; expected WAV, FLAC, Ogg, Opus, MP3, "
        "M4A or AIFF. Convert it (ffmpeg -i FILE NEW.flac) and move the original away."
    )


def _decode(path: Path, start: int, stop: int | None, size: int) -> Iterator[np.ndarray]:
    """Checked (channel, sample) pieces from `start` to `stop`."""
    file = _open(path)
    pieces = _pyav_pieces(path, size) if file is None else _pieces(file, path, start, stop, size)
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
        raise _damaged(path) from error
    if position < stop and (position == 0 or file.frames < _UNKNOWN_FRAMES):
        raise _damaged(path)


def _pyav_pieces(path: Path, size: int) -> Iterator[tuple[int, np.ndarray]]:
    position = 0
    with _pyav(path) as compressed:
        for piece in compressed.decode(path, size):
            yield position, piece
            position += len(piece)
    if not position:
        raise _empty(path)


def _empty(path: Path) -> UserError:
    return UserError(f"{path}: the file is empty: it holds no samples. Replace or remove it.")


def _damaged(path: Path) -> UserError:
    return UserError(
        f"{path}: the file is damaged or cut short: some of its sound is missing. {_CUT_ADVICE}"
    )


def _check_finite(piece: np.ndarray, path: Path, position: int) -> None:
    finite = np.isfinite(piece)
    if not finite.all():
        sample = position + int(finite.all(axis=1).argmin())
        raise UserError(
            f"{path}: sample {sample:,} (at {sample / probe(path).sample_rate:.3f} s) is NaN or "
            "infinite; expected a finite number. Export the file again, or remove it."
        )
