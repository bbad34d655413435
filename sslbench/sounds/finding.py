"""Which files a user means by a file, a folder or a pattern."""

import logging
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from fnmatch import translate
from pathlib import Path

from sslbench.core.errors import UserError
from sslbench.sounds.faults import FOREIGN_SUFFIXES, SUFFIXES

log = logging.getLogger(__name__)

_ENDING = re.compile(r"\.\w+$")
_SOUND_SUFFIXES = SUFFIXES | FOREIGN_SUFFIXES


def find_files(
    named: str | Path | Sequence[str | Path], suffixes: Collection[str], what: str
) -> list[Path]:
    """The absolute paths that a file, a folder, a pattern or a list of them means, each once.

    Parameters
    ----------
    suffixes
        The endings that a folder or a bare wildcard takes, such as ``{".sofa"}``.
    what
        The kind of file, such as "SOFA", for the refusal where a pattern matches none.
    """
    patterns = [named] if isinstance(named, str | Path) else named
    matches = [match(pattern, suffixes, what) for pattern in patterns]
    return list(dict.fromkeys(root / name for root, names in matches for name in names))


def match(
    pattern: str | Path, suffixes: Collection[str] = _SOUND_SUFFIXES, what: str = "sound"
) -> tuple[Path, list[str]]:
    """The pattern's fixed root, and the files below it as sorted, relative posix paths.

    The root is the longest leading folder that exists, taken literally. A folder alone means all
    the files with `suffixes` in and below it. Hidden files match no wildcard, and endings match in
    either case.
    """
    whole = Path(pattern).absolute()
    if whole.is_file():
        return whole.parent, [whole.name]
    root = next(folder for folder in (whole, *whole.parents) if folder.is_dir())
    parts = whole.relative_to(root).parts or ("**",)
    if parts[-1] == "**":
        parts += ("*",)
    try:
        matched = sorted(set(_walk(root, "", parts, (root.resolve(),))))
    except OSError as error:
        raise UserError(
            f"{error.filename}: this folder cannot be searched ({error.strerror}). "
            "Check its permissions, or narrow the pattern."
        ) from error
    # A pattern that spells out an ending means those files, whatever the ending is.
    taken = matched if _ENDING.search(parts[-1]) else [m for m in matched if suffix(m) in suffixes]
    others = ", ".join(sorted({suffix(m) or "no ending" for m in set(matched) - set(taken)}))
    if not taken:
        found = f"only other files ({others})" if others else f"nothing like {'/'.join(parts)!r}"
        raise UserError(
            f"No {what} file matches {whole}: in {root} there is {found}. Check the path; "
            "'folder/**/*' also searches the folders below."
        )
    if others:
        log.info(
            "%s: took %d of %d files, not those with %s", whole, len(taken), len(matched), others
        )
    return root, taken


def suffix(name: str) -> str:
    """A name's ending in lower case, with its dot; "" if it has none."""
    ending = _ENDING.search(name, max(0, len(name) - 12))
    return ending[0].lower() if ending else ""


def composed(name: str) -> str:
    """A name as the same characters on every system: macOS stores accents apart from letters."""
    return unicodedata.normalize("NFC", name)


def _walk(
    root: Path, folder: str, parts: tuple[str, ...], above: tuple[Path, ...]
) -> Iterator[str]:
    """Unlike `glob`, this stops at links that lead in a circle and reports unreadable folders."""
    part, rest = parts[0], parts[1:]
    if part == "**":
        yield from _walk(root, folder, rest, above)
        part, rest = "*", parts
    if not rest:
        part = _ENDING.sub(lambda m: re.sub("[a-zA-Z]", _either_case, m[0]), part)
    fits = re.compile(translate(composed(part))).match
    with os.scandir(root / folder) as listing:
        entries = [e for e in listing if e.name[0] != "." or part[0] == "."]
    for entry in entries:
        if entry.is_dir() != bool(rest) or not fits(composed(entry.name)):
            continue
        if not rest:
            yield folder + entry.name
            continue
        real = Path(entry).resolve() if entry.is_symlink() else above[-1] / entry.name
        if real not in above:
            yield from _walk(root, f"{folder}{entry.name}/", rest, (*above, real))


def _either_case(letter: re.Match[str]) -> str:
    return f"[{letter[0].lower()}{letter[0].upper()}]"
