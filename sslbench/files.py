"""Writing files so that none is ever seen half written, and where the cache lives."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if the block succeeds.

    The file reaches the disk before it gets its name, so a power cut leaves the old or the new one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        force_to_disk(partial)
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def force_to_disk(path: Path) -> None:
    """Return only when the file's bytes are on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text whole or not at all."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def expand_home(path: str | Path) -> Path:
    """Expand ``~``. Unlike pathlib, this takes ``~old`` as a plain name if no user has it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_dir() -> Path:
    """The user's cache: ``$SSLBENCH_CACHE``, or the platform's usual place."""
    return Path(os.environ.get("SSLBENCH_CACHE") or platformdirs.user_cache_dir("sslbench"))
