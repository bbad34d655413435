"""The one guard of output folders and files.

A command asks before it starts to work, so that nothing is computed for a place that it cannot or
may not write. It never touches someone else's files, goes on with its own earlier run, and replaces
another run only when told to.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sslbench.core.errors import UserError
from sslbench.core.files import PARTIAL_SUFFIX, force_to_disk, replacing, try_writing, write_text

Files = Mapping[str, str | bytes]  # contents, by their path within a folder

_CLUTTER = {".DS_Store", ".directory", "Thumbs.db", "desktop.ini", "lost+found"}
_MAX_SHOWN = 60  # characters of a setting; a longer one holds hashes, which tell a reader nothing


def is_clutter(path: Path) -> bool:
    """Whether file managers, file systems or our own killed runs leave such a thing anywhere."""
    half_written = path.name.startswith(".") and path.suffix == PARTIAL_SUFFIX
    return path.name in _CLUTTER or path.name.startswith("._") or half_written


def contents(folder: Path) -> list[str]:
    """The sorted names in `folder`, without clutter. A folder that is not there has none."""
    return sorted(path.name for path in folder.glob("*") if not is_clutter(path))


def existing(*paths: Path) -> list[str]:
    """The names of those of `paths` that are there, as `check_folder` takes them for `owned`."""
    return [path.name for path in paths if path.exists()]


def check_writable(folder: Path) -> None:
    """Refuse a folder, which may be new, in which no file could be made."""
    try:
        if folder.is_file():
            raise UserError(f"{folder} is a file; expected a folder. Choose another.")
        try_writing(folder)
    except OSError as error:
        raise UserError(
            f"Nothing can be written in {folder} ({error.strerror}). Choose another folder."
        ) from error


def check_folder(
    folder: Path, kind: str, names: Iterable[str] = (), *, owned: Collection[str] = ()
) -> set[str]:
    """Refuse `folder` unless it is writable, and is new, empty or holds an earlier `kind`.

    Parameters
    ----------
    kind
        What is to be written, in a word: "report", "result".
    names
        The files to be written. Other things may lie beside an earlier `kind`, but not these.
    owned
        The files that the caller knows for an earlier `kind`'s, by a record of its own. Those that
        `write_folder` wrote are known without.

    Returns
    -------
    The files of the earlier `kind`, which may be replaced.
    """
    check_writable(folder)
    ours = _listed(folder, kind) | set(owned)
    if ours:
        others = sorted(name for name in names if name not in ours and (folder / name).exists())
    else:
        others = contents(folder)
    refuse_others(folder, kind, others)
    return ours


def refuse_others(folder: Path, kind: str, others: Sequence[str]) -> None:
    """Refuse `folder` for holding `others`, the names of someone else's files, if there are any."""
    if others:
        raise UserError(
            f"{folder} already holds other files ({', '.join(others[:3])}), which are no part of "
            f"an earlier {kind}, and was left as it is. Give -o a new or empty folder."
        )


def check_file(path: Path, *, replace: bool | None = None) -> None:
    """Refuse a file that cannot be written, or that is there already, unless `replace`.

    `replace` is None where the command has no ``--replace``.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder; expected the name of a file.")
    if not replace and (path.exists() or path.is_symlink()):
        otherwise = "" if replace is None else ", or add --replace"
        raise UserError(
            f"{path} exists, and what is already there is kept. Choose another name{otherwise}."
        )
    check_writable(path.parent)


def check_same(
    folder: Path,
    held: str,
    before: Mapping[str, Any],
    now: Mapping[str, Any],
    *,
    replace: bool | None = None,
) -> None:
    """Refuse to write over another run, unless `replace`, and say how the two differ.

    `held` names what `folder` holds: "a result". `before` and `now` are the settings that tell one
    run from another, fit for JSON. `replace` is None where the command has no ``--replace``.
    """
    differences = []
    for key, value in json.loads(json.dumps(now)).items():
        earlier = json.loads(json.dumps(before.get(key)))
        if earlier != value:
            old, new = (json.dumps(each, ensure_ascii=False) for each in (earlier, value))
            short = max(len(old), len(new)) <= _MAX_SHOWN
            change = f"{old} then, {new} now" if short else "other than then"
            differences.append(f"{key}: {change}")
    if differences and not replace:
        otherwise = "delete this one" if replace is None else "add --replace"
        raise UserError(
            "\n  - ".join([f"{folder} holds {held} that differs from this one:", *differences])
            + f"\nNothing is overwritten: give -o another folder, or {otherwise}."
        )


def claim(record: Path, kind: str, asked: Mapping[str, Any]) -> None:
    """Take the folder of `record` for the run that `asked` describes, or go on with that run.

    The run's settings are kept in `record`, as JSON.
    """
    check_folder(record.parent, kind, owned=existing(record))
    if not record.exists():
        write_text(record, json.dumps(asked, indent=1) + "\n")
    try:
        before = dict(json.loads(record.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{record} is damaged ({error}). Give -o another folder.") from error
    check_same(record.parent, f"an earlier {kind}", before, asked)


def write_files(folder: Path, files: Files) -> None:
    """Write all of `files` or none: each takes its place, in order, once all are on the disk."""
    with ExitStack() as stack:
        for name, content in reversed(list(files.items())):  # the stack unwinds backwards
            partial = stack.enter_context(replacing(folder / name))
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            force_to_disk(partial)  # some file systems say only now that they are full


def write_folder(folder: Path, kind: str, files: Files, *, owned: Collection[str] = ()) -> None:
    """`check_folder`, then `write_files`, then remove what is left over of the earlier `kind`."""
    earlier, listing = check_folder(folder, kind, files, owned=owned), _listing(folder, kind)
    # The listing takes its place first, so that a killed run leaves nothing unclaimed.
    write_files(folder, {listing.name: _lines({*earlier, *files}), **files})
    if left_over := earlier - set(files):
        for name in left_over:
            (folder / name).unlink(missing_ok=True)
        write_text(listing, _lines(files))


def clear_folder(folder: Path, kind: str) -> None:
    """Remove the files that `write_folder` wrote for an earlier `kind`, if `folder` holds one."""
    for name in _listed(folder, kind):
        (folder / name).unlink(missing_ok=True)


def _lines(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in sorted(names))


def _listing(folder: Path, kind: str) -> Path:
    return folder / f".sslbench-{kind}"


def _listed(folder: Path, kind: str) -> set[str]:
    listing, root = _listing(folder, kind), folder.resolve()
    lines = listing.read_text(encoding="utf-8").splitlines() if listing.is_file() else []
    return {line for line in lines if line and (root / line).resolve().is_relative_to(root)}
