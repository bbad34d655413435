"""Which sound files can be read, and what the user is told about the others."""

import os
import struct
from pathlib import Path

from sslbench.core.errors import UserError

PYAV_SUFFIXES = frozenset((
    ".mp3", ".mp2", ".m4a", ".m4b", ".mp4", ".aac", ".wma", ".webm", ".mka", ".amr", ".3gp",
    ".ac3", ".ape", ".wv",
))  # fmt: skip
SUFFIXES = PYAV_SUFFIXES | frozenset((
    ".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au",
    ".snd", ".sph", ".nist", ".voc", ".ogg", ".oga", ".opus",
))  # fmt: skip
"""Endings of the sound files that are read."""

FOREIGN_SUFFIXES = frozenset((".shn", ".raw", ".pcm"))
"""Endings of sound files that are not: these are named to the user, never passed over."""

_SIZE_FIELDS = {
    b"RIFF": "<4xI",
    b"FORM": ">4xI",
    b".snd": ">8xI",
    b"riff": "<16xQ",
    b"RF64": "<20xQ",
}  # where a file that begins so states its size in bytes
_CUT_ADVICE = "Copy or download it again, or remove it."


def refuse_cut(path: Path) -> None:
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


def unreadable(path: Path) -> UserError:
    """The error for a file that cannot be opened as a sound, with the likeliest cause."""
    return UserError(f"{path}: {_why_unreadable(path)}")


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


def empty(path: Path) -> UserError:
    """The error for a sound file without samples."""
    return UserError(f"{path}: the file is empty: it holds no samples. Replace or remove it.")


def damaged(path: Path) -> UserError:
    """The error for a file whose decoding fails part of the way."""
    return UserError(
        f"{path}: the file is damaged or cut short: some of its sound is missing. {_CUT_ADVICE}"
    )
