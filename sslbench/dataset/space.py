"""Whether a folder has room."""

import re
import shutil
from pathlib import Path

from tqdm import tqdm

from sslbench.core.errors import UserError
from sslbench.core.files import nearest_existing


def size_text(size: float) -> str:
    """A number of bytes, such as "768 MB"."""
    return re.sub(r"(?<=[0-9])(?=[a-zA-Z])", " ", tqdm.format_sizeof(size, "B"))


def check_space(folder: Path, size: int, advice: str) -> None:
    """Refuse to write `size` more bytes under `folder`, which may be new, if they would not fit."""
    free = shutil.disk_usage(nearest_existing(folder)).free
    if size > free:
        raise UserError(
            f"{folder} needs {size_text(size)} of disk space, but only {size_text(free)} is free. "
            + advice
        )
