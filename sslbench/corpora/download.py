"""Getting the public files that a recipe lists, from the user's folder or from their addresses."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import click
import pooch
from tqdm import tqdm

from sslbench.core import files
from sslbench.core.credit import Credit
from sslbench.core.errors import UserError, refuse
from sslbench.core.sheets import read_sheet
from sslbench.recipe.recordings import Download

_OWN_FOLDER = "name a folder that holds them with --set download.folder=DIR or $SSLBENCH_DATA"
_NAME_PART = r"(?!\.\.?(?:/|$))[^/\\:\0]+"


def fetch(download: Download, credits: Sequence[Credit] = ()) -> Path:
    """A folder in the cache that holds the listed files, checked, and no others.

    The files are copied from the user's folder if one is named. Otherwise those that the cache
    lacks are downloaded, once the user has seen their size and `credits`, and has agreed.
    """
    cache, sizes = _read_list(Path(download.files))
    missing = {name: sizes[name] for name in _lacking(cache.abspath, cache.registry)}
    if own := download.folder or os.environ.get("SSLBENCH_DATA"):
        folder = files.expand_home(own)
        _check_own(folder, cache.registry, download.files)
        for name in missing:
            with files.replacing(cache.abspath / name) as partial:
                shutil.copyfile(folder / name, partial)
    elif missing:
        _ask(missing, credits, cache.abspath, download.agree)
        _download(missing, cache)
    return cache.abspath


def _read_list(path: Path) -> tuple[pooch.Pooch, dict[str, int]]:
    """The files' cache and their sizes in bytes. Pooch's own registry files give no sizes."""
    registry, urls, sizes, problems = {}, {}, {}, []
    for row in read_sheet(path, ("file", "bytes", "sha256", "url")).rows:
        name, size, sha256 = row.cells["file"], row.cells["bytes"], row.cells["sha256"].lower()
        if not re.fullmatch(f"{_NAME_PART}(?:/{_NAME_PART})*", name):
            problems.append(f"line {row.line}: found {name!r}; expected a path inside the folder.")
        elif not re.fullmatch(r"[0-9]{1,15} [0-9a-f]{64}", f"{size} {sha256}"):
            problems.append(
                f"line {row.line}: expected a size in bytes and a SHA-256 of 64 digits."
            )
        else:
            registry[name], urls[name], sizes[name] = sha256, row.cells["url"], int(size)
    refuse(f"{path} is not a list of files to download", problems)
    key = hashlib.sha256(repr(sorted(registry.items())).encode()).hexdigest()[:16]
    return pooch.Pooch(files.cache_dir() / "downloads" / key, "", registry, urls), sizes


def _lacking(folder: Path, registry: dict[str, str]) -> list[str]:
    """The files that `folder` does not hold, or holds changed."""
    return [
        name
        for name, sha256 in registry.items()
        if not (folder / name).is_file() or pooch.file_hash(folder / name) != sha256
    ]


def _check_own(own: Path, registry: dict[str, str], sheet: str) -> None:
    if not any((own / name).exists() for name in registry):
        raise UserError(
            f"{own} holds none of the recipe's files, such as {next(iter(registry))}. Name the "
            f"folder that is laid out as {sheet} lists, or name none to have them downloaded."
        )
    refuse(
        f"{own} does not hold the files that {sheet} lists. Get these again, or name no folder to "
        "have them downloaded",
        [
            f"{name}: {'its checksum differs' if (own / name).exists() else 'missing'}."
            for name in _lacking(own, registry)
        ],
    )


def _ask(missing: dict[str, int], credits: Sequence[Credit], cache: Path, agree: bool) -> None:
    megabytes = sum(missing.values()) / 1e6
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


def _download(missing: dict[str, int], cache: pooch.Pooch) -> None:
    pooch.get_logger().setLevel("WARNING")
    total = sum(missing.values())
    with tqdm(total=total, desc="download", unit="B", unit_scale=True, disable=None) as bar:
        for name, size in missing.items():
            try:
                cache.fetch(name)
            except (OSError, ValueError) as error:
                raise UserError(
                    f"{name} could not be downloaded from {cache.get_url(name)!r}: {error}\nRun "
                    f"the command again to go on from this file, or {_OWN_FOLDER}."
                ) from error
            bar.update(size)
