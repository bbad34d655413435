"""Getting the public files that a recipe lists, from the user's folder or from their addresses."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from sslbench.core import files
from sslbench.core.errors import UserError, refuse
from sslbench.core.sheets import read_sheet
from sslbench.recipe.recordings import Download

_OWN_FOLDER = "name a folder that holds them with --set download.folder=DIR or $SSLBENCH_DATA"
_NAME_PART = r"(?!\.\.?(?:/|$))[^/\\:\0]+"


@dataclass(frozen=True)
class _Listed:
    name: str
    size: int
    sha256: str
    url: str

    def is_in(self, folder: Path) -> bool:
        path = folder / self.name
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def fetch(download: Download, credits: Sequence[Any] = ()) -> Path:
    """A folder in the cache that holds the listed files, checked, and no others.

    The files are copied from the user's folder if one is named. Otherwise those that the cache
    lacks are downloaded, once the user has seen their size and `credits`, and has agreed.
    """
    listed = _read_list(Path(download.files))
    contents = repr(sorted((one.name, one.sha256) for one in listed))
    cache = files.cache_dir() / "downloads" / hashlib.sha256(contents.encode()).hexdigest()[:16]
    missing = [one for one in listed if not one.is_in(cache)]
    if own := download.folder or os.environ.get("SSLBENCH_DATA"):
        _copy(listed, missing, files.expand_home(own), cache, download.files)
    elif missing:
        _ask(missing, credits, cache, download.agree)
        _download(missing, cache)
    return cache.absolute()


def _read_list(path: Path) -> list[_Listed]:
    listed, problems = [], []
    for row in read_sheet(path, ("file", "bytes", "sha256", "url")).rows:
        name, size, sha256 = row.cells["file"], row.cells["bytes"], row.cells["sha256"].lower()
        if not re.fullmatch(f"{_NAME_PART}(?:/{_NAME_PART})*", name):
            problems.append(f"line {row.line}: found {name!r}; expected a path inside the folder.")
        elif not re.fullmatch(r"[0-9]{1,15} [0-9a-f]{64}", f"{size} {sha256}"):
            problems.append(
                f"line {row.line}: expected a size in bytes and a SHA-256 of 64 digits."
            )
        else:
            listed.append(_Listed(name, int(size), sha256, row.cells["url"]))
    refuse(f"{path} is not a list of files to download", problems)
    return listed


def _copy(
    listed: list[_Listed], missing: list[_Listed], own: Path, cache: Path, sheet: str
) -> None:
    if not any((own / one.name).exists() for one in listed):
        raise UserError(
            f"{own} holds none of the recipe's files, such as {listed[0].name}. Name the folder "
            f"that is laid out as {sheet} lists, or name none to have them downloaded."
        )
    refuse(
        f"{own} does not hold the files that {sheet} lists. Get these again, or name no folder to "
        "have them downloaded",
        [
            f"{one.name}: {'its checksum differs' if (own / one.name).exists() else 'missing'}."
            for one in listed
            if not one.is_in(own)
        ],
    )
    for one in missing:
        with files.replacing(cache / one.name) as partial:
            shutil.copyfile(own / one.name, partial)


def _ask(missing: list[_Listed], credits: Sequence[Any], cache: Path, agree: bool) -> None:
    megabytes = sum(one.size for one in missing) / 1e6
    lines = [f"This recipe needs {len(missing)} files ({megabytes:.1f} MB), to be kept in {cache}."]
    lines += [f"  - {credit.what}: {credit.who} ({credit.licence})" for credit in credits]
    click.echo("\n".join(lines), err=True)
    if agree:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError(
            "Nothing was downloaded, as there is no terminal to ask at. Agree with "
            f"--set download.agree=true, or {_OWN_FOLDER}."
        )
    if not click.confirm("Download them?", err=True):
        raise UserError(f"Nothing was downloaded. If you have the files, {_OWN_FOLDER}.")


def _download(missing: list[_Listed], cache: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    total = sum(one.size for one in missing)
    with tqdm(total=total, desc="download", unit="B", unit_scale=True, disable=None) as bar:
        for one in missing:
            path = cache / one.name
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                pooch.retrieve(one.url, f"sha256:{one.sha256}", path.name, path.parent)
            except (OSError, ValueError) as error:
                raise UserError(
                    f"{one.name} could not be downloaded from {one.url!r}: {error}\nRun the "
                    f"command again to go on from this file, or {_OWN_FOLDER}."
                ) from error
            bar.update(one.size)
