"""Hashes of every byte of sound files, remembered so that a large corpus is read once."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress

import xxhash

from sslbench.core import files

# File times are coarse (2 s on FAT), so a file this fresh could change again and not show it.
SETTLED_NS = 3 * 10**9


def digest(path: str) -> bytes:
    """Eight bytes that stand for all of a file."""
    hashed = xxhash.xxh3_64()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slower)
        while chunk := file.read(2**20):
            hashed.update(chunk)
    return hashed.digest()


def remembered_digests(paths: Sequence[str]) -> dict[str, bytes]:
    """Each file's `digest`. It is read again if its size, inode or either of its times differs."""
    name = xxhash.xxh3_64_hexdigest(os.fsencode(f"{paths[0]} {paths[-1]}"))
    record = files.cache_dir() / "digests" / f"{name}.json"
    known: dict[str, str] = {}
    with suppress(OSError, ValueError):
        known = json.loads(record.read_bytes())
    digests, settled = {}, {}
    for path in paths:
        status = os.stat(path)  # noqa: PTH116
        times = status.st_mtime_ns, status.st_ctime_ns
        facts = path, status.st_size, status.st_ino, times
        state = xxhash.xxh3_64_hexdigest(ascii(facts).encode())
        is_settled = time.time_ns() - max(times) > SETTLED_NS
        digests[path] = bytes.fromhex(known[state]) if state in known else digest(path)
        if is_settled:
            settled[state] = digests[path].hex()
    if settled.keys() - known.keys():
        with suppress(OSError):  # a cache that cannot be written costs only time
            files.write_text(record, json.dumps(settled))
    return digests
