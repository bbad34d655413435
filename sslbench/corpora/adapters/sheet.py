"""Recordings whose labels are the rows of a sheet."""

import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from sslbench.core.errors import suggest
from sslbench.core.sheets import Row, Sheet, read_sheet
from sslbench.core.tables import unescape
from sslbench.corpora.recording import TEXT_FIELDS, Problem, Recording, still_source, text_fields
from sslbench.sounds.finding import composed

log = logging.getLogger(__name__)

_REQUIRED = ("file", "azimuth_deg")
_OPTIONAL = (*TEXT_FIELDS, "start_s", "end_s", "file_right")
_ALIASES = {"azimuth": "azimuth_deg", "filename": "file", "file_left": "file", "path": "file"}
_ALIASES |= {"start": "start_s", "end": "end_s", "stop_s": "end_s", "groups": "group"}
# Passed over, these columns would let one speaker into two splits, or undo the user's own splits.
_ALIASES |= dict.fromkeys(["speakers", "speaker_id", "talker", "talker_id"], "speaker")
_ALIASES |= dict.fromkeys(["subset", "partition"], "split")
_MOST_HINTS = 10  # each scans all names


def read(files: Mapping[str, Path], folder: Path, path: Path) -> Iterator[Recording | Problem]:
    """A recording for each row of the sheet at `path`, which labels the `files` of `folder`."""
    sheet = read_sheet(path, _REQUIRED, _OPTIONAL, _ALIASES)
    if sheet.ignored:
        note = "%s: columns not used: %s. Those that are: %s."
        log.info(note, path.name, ", ".join(sheet.ignored), ", ".join(_REQUIRED + _OPTIONAL))
    finder, unlabelled, hints = _Finder(files, folder, path.parent), dict(files), 0
    filled = [column for column in TEXT_FIELDS if any(row.cells.get(column) for row in sheet.rows)]
    for row in sheet.rows:
        where = f"{path.name}, line {row.line}"
        if not row.cells["file"]:
            yield Problem(f"{where}: it names no file.")
            continue
        typed = [row.cells[column] for column in ("file", "file_right") if row.cells.get(column)]
        names = [name for name in map(finder.find, typed) if name]
        for name in names:
            unlabelled.pop(name, None)
        if len(names) < len(typed):
            text = next(text for text in typed if not finder.find(text))
            hint = suggest(text, files) if hints < _MOST_HINTS else ""
            hints += 1
            yield Problem(f"{where}: the folder has no sound file {text!r}.{hint}", unpaired=True)
            continue
        try:
            yield _recording(sheet, row, names[0], tuple(files[name] for name in names), filled)
        except ValueError as error:
            yield Problem(f"{path.name}, {error}")
    for name in unlabelled:
        yield Problem(f"{name}: no label in {path.name}.", unpaired=True)


def _recording(
    sheet: Sheet, row: Row, name: str, paths: tuple[Path, ...], filled: list[str]
) -> Recording:
    azimuth = sheet.number(row, "azimuth_deg")
    start = sheet.number(row, "start_s") if row.cells.get("start_s") else 0.0
    end = sheet.number(row, "end_s") if row.cells.get("end_s") else math.inf
    texts = {column: unescape(row.cells[column]) for column in filled}
    try:
        if not 0 <= start < end:
            raise ValueError(f"found {start:g} s to {end:g} s; expected 0 ≤ start_s < end_s.")
        return Recording(name, paths, still_source(azimuth), start, end, **text_fields(texts))
    except ValueError as error:
        raise ValueError(f"line {row.line}: {error}") from None


class _Finder:
    """Finds the file that a cell names, as it may be written on any system."""

    def __init__(self, files: Mapping[str, Path], folder: Path, beside: Path) -> None:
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
        if name in self._files:
            return name
        alike = self._any_case.get(name.casefold(), [])
        return alike[0] if len(alike) == 1 else None
