"""Reading sound files. No other module opens one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sslbench.errors import UserError

SUFFIXES = frozenset(
    ".wav .wave .bwf .w64 .rf64 .flac .ogg .oga .opus .mp3 .mp2 .aif .aiff .aifc .caf .au .snd "
    ".sph .nist .voc".split()
)
"""Endings of the sound files that libsndfile reads."""

FOREIGN_SUFFIXES = frozenset(
    ".m4a .m4b .mp4 .aac .wma .webm .mka .amr .3gp .ac3 .ape .wv .shn .raw .pcm".split()
)
"""Endings of sound files that it does not: these are named to the user, never passed over."""

BLOCK = 65_536

_SEEKABLE = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW", "ALAC")  # FLAC reports PCM
_UNKNOWN_SIZE = 0x7FFF_0000  # programs that write to a pipe declare about 2 or 4 GiB
_CUT_CHUNK = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_CUT_ADVICE = "Copy or download it again, or remove it."


@dataclass(frozen=True)
class Info:
    """What a file's header says. `frames` counts one channel's samples; in MP3 it is a guess."""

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
    """Read a file's header, and refuse a file that is unreadable, empty or plainly cut short."""
    with _open(Path(path)) as file:
        return Info(file.samplerate, file.channels, file.frames, file.lossy)


def read(path: str | Path, start: int = 0, stop: int | None = None) -> np.ndarray:
    """The samples `start` to `stop`, or as many of them as the file holds.

    Returns
    -------
    float32, (channel, sample); full scale is 1.
    """
    with _open(Path(path)) as file:
        parts = list(_decode(file, Path(path), start, stop, 16 * BLOCK))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.empty((file.channels, 0), np.float32), *parts], axis=1)


def blocks(path: str | Path, size: int = BLOCK) -> Iterator[np.ndarray]:
    """The whole file as float32 (channel, `size`) pieces, of which the last may be shorter."""
    with _open(Path(path)) as file:
        yield from _decode(file, Path(path), 0, None, size)


def resample(audio: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """Change the rate along the last axis, with no delay and no change of level. Gives float32."""
    audio = np.asarray(audio, np.float32)
    if from_rate == to_rate:
        return audio
    rows = [
        soxr.resample(audio[index], from_rate, to_rate) for index in np.ndindex(audio.shape[:-1])
    ]
    return np.reshape(rows, (*audio.shape[:-1], len(rows[0]) if rows else 0)).astype(np.float32)


@contextmanager
def _open(path: Path) -> Iterator[_File]:
    try:
        # As bytes, because soundfile cannot encode a name that is not valid UTF-8.
        file = _File(path if os.name == "nt" else os.fsencode(path))
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a headerless .raw file
        raise UserError(f"{path}: {_why_unreadable(path)}") from error
    with file:
        for declared, held in _CUT_CHUNK.findall(file.extra_info):
            if int(held) + 1 < int(declared) < _UNKNOWN_SIZE:  # a missing pad byte does no harm
                raise UserError(
                    f"{path}: the file is cut short: it declares {int(declared):,} bytes of sound "
                    f"and holds {int(held):,}. {_CUT_ADVICE}"
                )
        if file.frames == 0:
            raise UserError(
                f"{path}: the file is empty: it holds no samples. Replace or remove it."
            )
        yield file


def _why_unreadable(path: Path) -> str:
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
        f"{path.suffix or 'such'} files cannot be read; expected WAV, FLAC, Ogg, Opus, MP3 or AIFF. "
        "Convert it (ffmpeg -i FILE NEW.flac) and move the original away."
    )


def _decode(
    file: _File, path: Path, start: int, stop: int | None, size: int
) -> Iterator[np.ndarray]:
    """Checked pieces from `start` to `stop`. A lossy file is decoded from its beginning."""
    stop = file.frames if stop is None else min(stop, file.frames)
    position = 0
    try:
        if 0 < start < stop and not file.lossy:
            position = file.seek(start)
        while max(position, start) < stop:
            wanted = min(size, (start if position < start else stop) - position)
            piece = file.read(wanted, dtype="float32", always_2d=True)
            if position >= start and len(piece):
                _check_finite(piece, path, position, file.samplerate)
                yield np.ascontiguousarray(piece.T)
            position += len(piece)
            if len(piece) < wanted:
                break
        else:
            return
    except soundfile.LibsndfileError:
        pass
    else:
        if file.format == "MP3" and position > 0:
            return  # its length was only a guess
    raise UserError(
        f"{path}: the file is damaged or cut short: it cannot be read as far as "
        f"{stop / file.samplerate:.2f} s, though it declares that much. {_CUT_ADVICE}"
    )


def _check_finite(piece: np.ndarray, path: Path, position: int, sample_rate: int) -> None:
    finite = np.isfinite(piece)
    if not finite.all():
        sample = position + int(finite.all(axis=1).argmin())
        raise UserError(
            f"{path}: sample {sample:,} (at {sample / sample_rate:.3f} s) is NaN or infinite; "
            "expected a finite number. Export the file again, or remove it."
        )
