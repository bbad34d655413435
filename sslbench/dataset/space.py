"""Whether a folder has room, and what in it does not count."""

import re
import shutil
from pathlib import Path

from tqdm import tqdm

from sslbench.errors import UserError

_CLUTTER = {".DS_Store", ".directory", "Thumbs.db", "desktop.ini", "lost+found"}


def is_clutter(path: Path) -> bool:
    """Whether file managers and file systems leave such a thing in any folder."""
    return path.name in _CLUTTER or path.name.startswith("._")


def size_text(size: float) -> str:
    """A number of bytes, such as "768 MB"."""
    return re.sub(r"(?<=[0-9])(?=[a-zA-Z])", " ", tqdm.format_sizeof(size, "B"))


def check_space(folder: Path, size: int, advice: str) -> None:
    """Refuse to write `size` more bytes under `folder`, which may be new, if they would not fit."""
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if size > (free := shutil.disk_usage(existing).free):
        raise UserError(
            f"{folder} needs {size_text(size)} of disk space, but only {size_text(free)} is free. "
            + advice
        )
