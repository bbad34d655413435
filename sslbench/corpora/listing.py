"""Pairing the sound files of a folder with their labels, from a pattern or a sheet."""

import logging
import math
import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from sslbench.core.errors import UserError, suggest
from sslbench.core.sheets import Row, Sheet, read_sheet
from sslbench.core.tables import unescape
from sslbench.corpora.patterns import Pattern
from sslbench.recipe.recordings import LabelledFiles
from sslbench.sounds.finding import composed, match

log = logging.getLogger(__name__)

_TEXTS = ("kind", "group", "speaker", "split")
_OPTIONAL = (*_TEXTS, "start_s", "end_s", "file_right")
_ALIASES = {"azimuth": "azimuth_deg", "filename": "file", "file_left": "file", "path": "file"}
_ALIASES |= {"start": "start_s", "end": "end_s", "stop_s": "end_s", "groups": "group"}
# Passed over, these columns would let one speaker into two splits, or undo the user's own splits.
_ALIASES |= dict.fromkeys(["speakers", "speaker_id", "talker", "talker_id"], "speaker")
_ALIASES |= dict.fromkeys(["subset", "partition"], "split")
_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")


@dataclass(frozen=True)
class Entry:
    """A file, or a span of one, with its labels as the user gave them.

    Attributes
    ----------
    name
        The first of `paths`, relative to the folder.
    paths
        One file, or the left ear's and the right ear's.
    """

    name: str
    paths: tuple[Path, ...]
    azimuth_deg: float
    kind: str = ""
    group: str = ""
    speaker: str = ""
    split: str = ""
    start_s: float = 0.0
    end_s: float = math.inf

    @property
    def group_name(self) -> str:
        """Its label ``group``: the group as given, or else the speaker, or else the file."""
        return self.group or self.speaker or self.name

    @property
    def spanned(self) -> bool:
        return self.start_s > 0 or self.end_s < math.inf

    def __str__(self) -> str:
        return f"{self.name} from {self.start_s:g} s" if self.spanned else self.name


@dataclass(frozen=True)
class Listing:
    """What a folder holds: `unpaired` files and labels, and `mistakes` in the labels themselves."""

    entries: list[Entry]
    unpaired: list[str]
    mistakes: list[str]


def list_entries(folder: Path, table: LabelledFiles) -> Listing:
    """Every labelled recording under `folder`, in an order that owes nothing to the sheet's."""
    files = sound_files(folder)
    if table.labels is None:
        found = _from_pattern(files, Pattern(table.pattern or ""))
    else:
        sheet = read_sheet(table.labels, ("file", "azimuth_deg"), _OPTIONAL, _ALIASES)
        found = _from_sheet(files, folder, sheet)
    entries = sorted(found.entries, key=lambda entry: (entry.name, entry.start_s))
    overlaps = [
        f"{first}: labelled twice, as {first.azimuth_deg:g}° and, from {second.start_s:g} s, as "
        f"{second.azimuth_deg:g}°. Keep one row, or give start_s and end_s that do not overlap."
        for first, second in pairwise(entries)
        if first.name == second.name and second.start_s < first.end_s
    ]
    return Listing(_one_spelling(entries), found.unpaired, found.mistakes + overlaps)


def sound_files(folder: Path) -> dict[str, Path]:
    """The sound files under `folder` by relative name, less what systems hide there."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder. Expected a folder of recordings.")
    root, names = match(folder)
    # A name that is not UTF-8 has to become a label all the same.
    found = {composed(os.fsencode(n).decode(errors="backslashreplace")): root / n for n in names}
    if len(found) < len(names):
        raise UserError(f"{folder}: two names differ only in how an accent is stored. Rename one.")
    return found


def _entry(name: str, paths: tuple[Path, ...], azimuth: float, fields: dict[str, str]) -> Entry:
    if abs(azimuth) > 360:
        raise ValueError(f"found the azimuth {azimuth:g}; expected degrees from −360 to 360.")
    texts = {field: composed(" ".join(fields.get(field, "").split())) for field in _TEXTS}
    for field, text in texts.items():
        if field in fields and not re.fullmatch(r"[^\x00-\x1f]+", text):
            found = f"holds a control character: {text!r}" if text else "is empty"
            raise ValueError(f"its {field} {found}. Give a plain name in every row, or in none.")
    kind, group, speaker, split = texts.values()
    if split and split.casefold() not in _SPLIT_NAMES:
        raise ValueError(f"found the split {split!r}; expected train, val or test.")
    split = _SPLIT_NAMES.get(split.casefold(), "")
    return Entry(name, paths, azimuth + 0.0, kind, group, speaker, split)


def _from_pattern(files: dict[str, Path], pattern: Pattern) -> Listing:
    found = Listing([], [], [])
    pairs: dict[str, list[tuple[str, Entry]]] = defaultdict(list)
    for name, path in files.items():
        try:
            if (fields := pattern.match(name)) is None:
                found.unpaired.append(f"{name}: no label, as it does not fit {pattern.text!r}.")
                continue
            entry = _entry(name, (path,), float(fields["azimuth"]), fields)
        except ValueError as error:
            found.mistakes.append(f"{name}: {error}")
        else:
            if "ear" in fields:
                pairs[fields["pair"].casefold()].append((fields["ear"][0].lower(), entry))
            else:
                found.entries.append(entry)
    for pair in pairs.values():
        ears = dict(pair)
        if len(pair) == len(ears) == 2:
            found.entries.append(replace(ears["l"], paths=ears["l"].paths + ears["r"].paths))
        else:
            names = ", ".join(entry.name for _, entry in pair)
            found.unpaired.append(f"{names}: expected one left and one right file of this name.")
    return found


def _from_sheet(files: dict[str, Path], folder: Path, sheet: Sheet) -> Listing:
    found = Listing([], [], [])
    if sheet.ignored:
        note = "%s: columns not used: %s. Those that are: file, azimuth_deg, %s."
        log.info(note, sheet.path.name, ", ".join(sheet.ignored), ", ".join(_OPTIONAL))
    finder = _Finder(files, folder, sheet.path.parent)
    unlabelled = dict(files)
    filled = [column for column in _TEXTS if any(row.cells.get(column) for row in sheet.rows)]
    for row in sheet.rows:
        if not row.cells["file"]:
            found.mistakes.append(f"{sheet.path.name}, line {row.line}: it names no file.")
            continue
        typed = [row.cells["file"], *filter(None, [row.cells.get("file_right")])]
        names = [name for text in typed if (name := finder.find(text))]
        for name in names:
            unlabelled.pop(name, None)
        if len(names) < len(typed):
            text = next(text for text in typed if not finder.find(text))
            hint = suggest(text, files) if len(found.unpaired) < 10 else ""  # each scans all names
            found.unpaired.append(
                f"{sheet.path.name}, line {row.line}: the folder has no sound file {text!r}.{hint}"
            )
            continue
        try:
            paths = tuple(files[name] for name in names)
            found.entries.append(_from_row(sheet, row, names[0], paths, filled))
        except ValueError as error:
            found.mistakes.append(f"{sheet.path.name}, {error}")
    found.unpaired.extend(f"{name}: no label in {sheet.path.name}." for name in unlabelled)
    return found


def _from_row(
    sheet: Sheet, row: Row, name: str, paths: tuple[Path, ...], filled: list[str]
) -> Entry:
    azimuth = sheet.number(row, "azimuth_deg")
    start = sheet.number(row, "start_s") if row.cells.get("start_s") else 0.0
    end = sheet.number(row, "end_s") if row.cells.get("end_s") else math.inf
    try:
        if not 0 <= start < end:
            raise ValueError(f"found {start:g} s to {end:g} s; expected 0 ≤ start_s < end_s.")
        texts = {column: unescape(row.cells[column]) for column in filled}
        entry = _entry(name, paths, azimuth, texts)
        return replace(entry, start_s=start, end_s=end)
    except ValueError as error:
        raise ValueError(f"line {row.line}: {error}") from None


class _Finder:
    """Finds the file that a cell names, as it may be written on any system."""

    def __init__(self, files: dict[str, Path], folder: Path, beside: Path) -> None:
        self._files, self._folder, self._beside = files, folder.resolve(), beside
        self._any_case = defaultdict(list)
        for name in files:
            self._any_case[name.casefold()].append(name)

    def find(self, text: str) -> str | None:
        parts = [part for part in re.split(r"[\\/]", composed(text)) if part not in ("", ".")]
        if name := self._named("/".join(parts)):
            return name
        path = Path(os.path.realpath(self._beside / text.replace("\\", "/").replace("\0", "")))
        if path.is_relative_to(self._folder):
            return self._named(composed(path.relative_to(self._folder).as_posix()))
        if self._folder.name in parts:  # a full path, written before the folder was moved
            return self._named("/".join(parts[parts.index(self._folder.name) + 1 :]))
        return None

    def _named(self, name: str) -> str | None:
        alike = self._any_case.get(name.casefold(), [])
        return name if name in self._files else alike[0] if len(alike) == 1 else None


def spelling(name: str) -> str:
    """The same text for "Anna" and "anna", or for "take1" and "take01"."""
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", unicodedata.normalize("NFKC", name).casefold())


def _one_spelling(entries: list[Entry]) -> list[Entry]:
    """Give each name its first spelling throughout: as two groups, two spellings would leak."""
    first: dict[tuple[str, str], str] = {}

    def spell(field: str, name: str) -> str:
        return first.setdefault((field, spelling(name)), name)

    return [
        replace(
            entry,
            kind=spell("kind", entry.kind),
            group=spell("group", entry.group),
            speaker=spell("speaker", entry.speaker),
        )
        for entry in entries
    ]
