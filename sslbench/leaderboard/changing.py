"""Changing several of a board's files as one, so that a killed command leaves the board whole.

The files are written to a hidden folder, which counts for nothing until one rename makes it
pending. They are then moved into place, by the command itself or by the next to open the board.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sslbench.core.files import PARTIAL_SUFFIX

_PREFIX, _PENDING = ".sslbench-", ".pending"
# A board may come from anyone, so a pending change gets to write nowhere else.
_CHANGED = ("board.json", "tracks/**/*", "entries/**/*")


@contextmanager
def changing(board: Path) -> Iterator[Path]:
    """Yield an empty folder, laid out as `board` is. Its files join the board all or not at all."""
    staged = board / f"{_PREFIX}{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}"
    staged.mkdir(parents=True)
    try:
        yield staged
        staged.rename(staged.with_suffix(_PENDING))
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    finish(board)


def pending(board: Path) -> list[Path]:
    """The folders of changes that were decided, and whose files are not all in place yet."""
    return sorted(board.glob(f"{_PREFIX}*{_PENDING}"))


def finish(board: Path) -> None:
    """Move the files of pending changes into place."""
    for change in pending(board):
        found = [path for pattern in _CHANGED for path in change.glob(pattern)]
        for path in filter(Path.is_file, found):
            target = board / path.relative_to(change)
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # another command may be finishing it too
                path.replace(target)
        shutil.rmtree(change, ignore_errors=True)
