"""Writing a folder of pages and figures again, without touching anyone else's files in it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from sslbench.dataset.space import is_clutter
from sslbench.errors import UserError
from sslbench.files import replacing, write_text


def check_folder(folder: Path, kind: str, names: Iterable[str] = ()) -> set[str]:
    """The files of an earlier `kind` ("report" or "site") in `folder`, which may be replaced.

    Refuses a folder that holds only other things, or another's file under one of `names`.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; expected a folder for the {kind}. Choose another -o.")
    ours = _listed(folder, kind)
    if _listing(folder, kind).is_file():
        others = sorted(name for name in names if name not in ours and (folder / name).exists())
    else:
        others = sorted(p.name for p in folder.glob("*") if not is_clutter(p))
    if others:
        raise UserError(
            f"{folder} holds what is no part of an earlier {kind} ({', '.join(others[:3])}), "
            "so nothing is written there. Give -o a new or empty folder."
        )
    return ours


def write_folder(folder: Path, kind: str, files: Mapping[str, str | bytes]) -> None:
    """Write `files`, by relative path, and remove what is left over of the earlier `kind`."""
    earlier, listing = check_folder(folder, kind, files), _listing(folder, kind)
    # Listed before they are written, so that an interrupted run leaves nothing unclaimed.
    write_text(listing, "\n".join(sorted({*earlier, *files})) + "\n")
    for name, content in files.items():
        with replacing(folder / name) as partial:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
    for name in earlier - set(files):
        (folder / name).unlink(missing_ok=True)
    write_text(listing, "\n".join(sorted(files)) + "\n")


def clear_folder(folder: Path, kind: str) -> None:
    """Remove the files of an earlier `kind`, if `folder` holds one."""
    for name in _listed(folder, kind):
        (folder / name).unlink(missing_ok=True)


def _listing(folder: Path, kind: str) -> Path:
    return folder / f".sslbench-{kind}"


def _listed(folder: Path, kind: str) -> set[str]:
    listing, root = _listing(folder, kind), folder.resolve()
    lines = listing.read_text(encoding="utf-8").splitlines() if listing.is_file() else []
    return {line for line in lines if line and (root / line).resolve().is_relative_to(root)}
