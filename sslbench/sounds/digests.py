"""Hashes of every byte of sound files, remembered so that a large corpus is read once."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import xxhash

from sslbench.core import files
from sslbench.sounds import audio

# File times are coarse (2 s on FAT), so a file this fresh could change again and not show it.
SETTLED_NS = 3 * 10**9


class Content(NamedTuple):
    """What decides the audio that a file gives: see `digest` and `audio.was_read_short`."""

    digest: bytes
    was_read_short: bool


def digest(path: str) -> bytes:
    """Eight bytes that stand for all of a file."""
    hashed = xxhash.xxh3_64()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slower)
        while chunk := file.read(2**20):
            hashed.update(chunk)
    return hashed.digest()


def content(path: str) -> Content:
    """Read all of a file."""
    return Content(digest(path), audio.was_read_short(path))


def remembered_contents(paths: Sequence[str]) -> dict[str, Content]:
    """Each file's `content`. It is read again if its size, inode or either of its times differs."""
    name = xxhash.xxh3_64_hexdigest(os.fsencode(f"{paths[0]} {paths[-1]}"))
    record = files.cache_dir() / "digests" / f"corpus-{name}.json"
    known: dict[str, tuple[str, bool]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(record.read_bytes())
    contents, settled = {}, {}
    for path in paths:
        status = os.stat(path)  # noqa: PTH116
        times = status.st_mtime_ns, status.st_ctime_ns
        facts = path, status.st_size, status.st_ino, times
        state = xxhash.xxh3_64_hexdigest(ascii(facts).encode())
        is_settled = time.time_ns() - max(times) > SETTLED_NS
        if state in known:
            hashed, short = known[state]
            contents[path] = Content(bytes.fromhex(hashed), short)
        else:
            contents[path] = content(path)
        if is_settled:
            settled[state] = contents[path].digest.hex(), contents[path].was_read_short
    if settled.keys() - known.keys():
        with suppress(OSError):  # a cache that cannot be written costs only time
            files.write_text(record, json.dumps(settled))
    return contents
