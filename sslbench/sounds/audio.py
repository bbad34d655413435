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

SUFFIXES = frozenset((
    ".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".mp2",
    ".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".sph", ".nist", ".voc",
))  # fmt: skip
"""Endings of the sound files that libsndfile reads."""

FOREIGN_SUFFIXES = frozenset((
    ".m4a", ".m4b", ".mp4", ".aac", ".wma", ".webm", ".mka", ".amr", ".3gp", ".ac3", ".ape", ".wv",
    ".shn", ".raw", ".pcm",
))  # fmt: skip
"""Endings of sound files that it does not: these are named to the user, never passed over."""

BLOCK = 65_536

_SEEKABLE = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW", "ALAC")  # FLAC reports PCM
_UNKNOWN_FRAMES = 2**62  # a FLAC file that was written to a pipe declares no length
_SIZE_NOTE = re.compile(
    r"^\s*(?:RIFF|Riff size|FORM|data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)",
    re.MULTILINE | re.IGNORECASE,
)
_CUT_ADVICE = "Copy or download it again, or remove it."


@dataclass(frozen=True)
class Info:
    """`frames` counts one channel's samples; for an MP3 that does not state it, it is a guess."""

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
        frames = file.frames
        if frames > _UNKNOWN_FRAMES:
            frames = sum(piece.shape[1] for piece in _decode(file, Path(path), 0, None, BLOCK))
        return Info(file.samplerate, file.channels, frames, file.lossy)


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
        if _is_cut(file.extra_info):
            raise UserError(
                f"{path}: the file is cut short: it ends after {path.stat().st_size:,} bytes, "
                f"before the end that it declares. {_CUT_ADVICE}"
            )
        if file.frames == 0:
            raise UserError(
                f"{path}: the file is empty: its header declares no samples. Replace or remove it."
            )
        yield file


def _is_cut(log: str) -> bool:
    """libsndfile opens a cut file as a shorter one, and says so only in its log."""
    for declared, held in (map(int, sizes) for sizes in _SIZE_NOTE.findall(log)):
        # Programs that write to a pipe declare a largest size, and some miscount their header.
        piped = any(abs(declared - 2**bits) < 2**25 for bits in (31, 32, 63, 64))
        if declared > held + 64 and not piped:
            return True
    return "lacks an end-of-stream bit" in log and "Junk after the last page" in log


def _states_length(file: _File, path: Path) -> bool:
    """An MP3 does so only if its first frame, after any ID3 tag, is a Xing or Info frame."""
    if file.format != "MP3":
        return file.frames < _UNKNOWN_FRAMES
    with path.open("rb") as stream:
        tag = stream.read(10)
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
        stream.seek(10 + size if tag.startswith(b"ID3") else 0)
        return re.search(b"Xing|Info", stream.read(64)) is not None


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
        f"{path.suffix or 'such'} files cannot be read; expected WAV, FLAC, Ogg, Opus, MP3 or "
        "AIFF. Convert it (ffmpeg -i FILE NEW.flac) and move the original away."
    )


def _decode(
    file: _File, path: Path, start: int, stop: int | None, size: int
) -> Iterator[np.ndarray]:
    """Checked pieces from `start` to `stop`. A lossy file is decoded from its beginning."""
    stop = file.frames if stop is None else min(stop, file.frames)
    if start >= stop:
        return
    position, broken = 0, False
    try:
        if start and not file.lossy:
            position = file.seek(start)
        while position < stop:
            wanted = min(size, (start if position < start else stop) - position)
            piece = file.read(wanted, dtype="float32", always_2d=True)
            if position >= start and len(piece):
                _check_finite(piece, path, position, file.samplerate)
                yield np.ascontiguousarray(piece.T)
            position += len(piece)
            if len(piece) < wanted:
                break
    except soundfile.LibsndfileError:
        broken = True
    if broken or (position < stop and (position == 0 or _states_length(file, path))):
        raise UserError(
            f"{path}: the file is damaged or cut short: decoding stopped before the end that it "
            f"declares. {_CUT_ADVICE}"
        )


def _check_finite(piece: np.ndarray, path: Path, position: int, sample_rate: int) -> None:
    finite = np.isfinite(piece)
    if not finite.all():
        sample = position + int(finite.all(axis=1).argmin())
        raise UserError(
            f"{path}: sample {sample:,} (at {sample / sample_rate:.3f} s) is NaN or infinite; "
            "expected a finite number. Export the file again, or remove it."
        )
