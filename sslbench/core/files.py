"""Writing files so that none is ever seen half written, and where the cache lives."""

import hashlib
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

PARTIAL_SUFFIX = ".partial"
_LIBRARY_CACHES = {
    "NUMBA_CACHE_DIR": "numba",
    "MPLCONFIGDIR": "matplotlib",
    "TORCHINDUCTOR_CACHE_DIR": "torch",  # its default needs the user to have a name
}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if the block succeeds.

    The file reaches the disk before it gets its name, so a power cut leaves the old or the new one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        with naming(path):
            yield partial
            force_to_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` into the message of an error that names no file, as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


def force_to_disk(path: Path) -> None:
    """Return only when the file's bytes are on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text whole or not at all."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def sha256(path: Path) -> str:
    """A file's hash, as ``sha256sum`` prints it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def expand_home(path: str | Path) -> Path:
    """Expand ``~``. Unlike pathlib, this takes ``~old`` as a plain name if no user has it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def nearest_existing(folder: Path) -> Path:
    """`folder` itself or, if it is new, the folder in which it would be made."""
    return next(path for path in [folder, *folder.absolute().parents] if path.exists())


def try_writing(folder: Path) -> None:
    """Raise OSError if no file could be made in `folder`, which may be new. Nothing is left."""
    tempfile.TemporaryFile(dir=nearest_existing(folder), prefix=".", suffix=PARTIAL_SUFFIX).close()


def cache_dir() -> Path:
    """The user's cache: ``$SSLBENCH_CACHE``, the platform's usual place, or a temporary folder."""
    if chosen := os.environ.get("SSLBENCH_CACHE"):
        return Path(chosen)
    return _home_cache() or _temporary_cache()


def place_library_caches() -> None:
    """For a user with no writable home, as in a container, tell libraries where to keep theirs."""
    if _home_cache():
        return
    with suppress(OSError):  # with nowhere to write, what needs no cache still works
        for variable, name in _LIBRARY_CACHES.items():
            os.environ.setdefault(variable, str(cache_dir() / name))
        if "numba" in sys.modules:  # it has read its settings already
            sys.modules["numba"].config.reload_config()


def _home_cache() -> Path | None:
    """The platform's usual place, if it can be written."""
    with suppress(OSError, RuntimeError):
        folder = platformdirs.user_cache_path("sslbench")
        if folder.is_absolute():  # without a home it starts with a literal "~"
            try_writing(folder)
            return folder
    return None


def _temporary_cache() -> Path:
    """A folder that only this user can write to, since numba runs the code that it finds there."""
    if sys.platform == "win32":  # each user has a temporary folder of their own
        return Path(tempfile.gettempdir(), "sslbench")
    folder = Path(tempfile.gettempdir(), f"sslbench-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise PermissionError(f"{folder} is open to others. Set $SSLBENCH_CACHE to another folder.")
    return folder
