"""Recordings whose labels are the rows of a sheet."""

import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sslbench.core.errors import suggest
from sslbench.core.positions import COORDINATES
from sslbench.core.sheets import Row, Sheet, read_sheet
from sslbench.core.tables import unescape
from sslbench.corpora.recording import (
    TEXT_FIELDS,
    UNPLACED,
    Problem,
    Recording,
    still_source,
    text_fields,
)
from sslbench.sounds.finding import composed

log = logging.getLogger(__name__)

_PLACE = tuple(COORDINATES.values())
_OPTIONAL = (*TEXT_FIELDS, "start_s", "end_s", "file_right")
_ALIASES = {"azimuth": "azimuth_deg", "filename": "file", "file_left": "file", "path": "file"}
_ALIASES |= {"start": "start_s", "end": "end_s", "stop_s": "end_s", "groups": "group"}
# Passed over, these columns would let one speaker into two splits, or undo the user's own splits.
_ALIASES |= dict.fromkeys(["speakers", "speaker_id", "talker", "talker_id"], "speaker")
_ALIASES |= dict.fromkeys(["subset", "partition"], "split")
_ALIASES |= dict.fromkeys(["elevation", "elev"], "elevation_deg")  # "distance" may be in cm
_UNITS = ("_db", "_deg", "_hz", "_m", "_s", "_scale")  # of conditions that are numbers
_UNKNOWN = ("", "nan")
_MOST_HINTS = 10  # each scans all names


class _Columns(NamedTuple):
    placed: bool
    place: Sequence[str]
    texts: Sequence[str]
    conditions: Sequence[str]


def read_labels(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    aliases: Mapping[str, str],
    placed: bool = True,
) -> Sheet:
    """Read a sheet of labels, and say which of its columns are passed over.

    It may also have the columns that place a source, and must have the azimuth if `placed`.
    """
    if placed:
        required = [*required, "azimuth_deg"]
    optional = [column for column in (*_PLACE, *optional) if column not in required]
    sheet = read_sheet(path, required, optional, {**_ALIASES, **aliases})
    if sheet.ignored:
        note = "%s: columns not used: %s. Those that are: %s."
        log.info(note, path.name, ", ".join(sheet.ignored), ", ".join([*required, *optional]))
    return sheet


def filled(sheet: Sheet, columns: Sequence[str]) -> list[str]:
    """Those of `columns` that hold something in some row."""
    return [column for column in columns if any(row.cells.get(column) for row in sheet.rows)]


def place_columns(sheet: Sheet) -> list[str]:
    """The columns that place a source. One that holds only NaN, as an export's may, is none."""
    return [
        column
        for column in _PLACE
        if column in sheet.columns
        if column == _PLACE[0]
        or any(row.cells[column].lower() not in _UNKNOWN for row in sheet.rows)
    ]


def says_no_source(row: Row) -> bool:
    """Whether the azimuth is NaN, as in a frame without sources. An empty cell does not say so."""
    return row.cells["azimuth_deg"].lower() == "nan"


def has_azimuth(row: Row) -> bool:
    """Whether a row places a source. Beside labels by frame, it may say that there is none."""
    return row.cells.get("azimuth_deg", "").lower() not in _UNKNOWN


def read(
    files: Mapping[str, Path],
    folder: Path,
    path: Path,
    *,
    placed: bool = True,
    conditions: Sequence[str] = (),
) -> Iterator[Recording | Problem]:
    """A recording for each row of the sheet at `path`, which labels the `files` of `folder`.

    The rows need no azimuth unless `placed`. `conditions` are further columns to keep.
    """
    sheet = read_labels(path, ["file", *conditions], _OPTIONAL, {}, placed)
    finder, unlabelled, hints = Finder(files, folder, path.parent), dict(files), 0
    columns = _Columns(placed, place_columns(sheet), filled(sheet, TEXT_FIELDS), conditions)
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
            yield _recording(sheet, row, names[0], tuple(files[name] for name in names), columns)
        except ValueError as error:
            yield Problem(f"{path.name}, {error}")
    for name in unlabelled:
        yield Problem(f"{name}: no label in {path.name}.", unpaired=True)


def _recording(
    sheet: Sheet, row: Row, name: str, paths: tuple[Path, ...], columns: _Columns
) -> Recording:
    is_placed = columns.placed or has_azimuth(row)
    place = {column: number_or_unknown(sheet, row, column) for column in columns.place if is_placed}
    conditions = tuple((column, _condition(sheet, row, column)) for column in columns.conditions)
    start = sheet.number(row, "start_s") if row.cells.get("start_s") else 0.0
    end = sheet.number(row, "end_s") if row.cells.get("end_s") else math.inf
    texts = {column: unescape(row.cells[column]) for column in columns.texts}
    try:
        if not 0 <= start < end:
            raise ValueError(f"found {start:g} s to {end:g} s; expected 0 ≤ start_s < end_s.")
        positions = still_source(**place) if "azimuth_deg" in place else UNPLACED
        fields = text_fields(texts)
        return Recording(name, paths, positions, start, end, conditions=conditions, **fields)
    except ValueError as error:
        raise ValueError(f"line {row.line}: {error}") from None


def number_or_unknown(sheet: Sheet, row: Row, column: str) -> float:
    """A cell's number. A distance may be unknown, and a condition infinite as well."""
    text = row.cells[column].lower()
    if column not in ("azimuth_deg", "elevation_deg") and text in (*_UNKNOWN, "inf", "-inf"):
        return float(text or "nan")
    return sheet.number(row, column)


def _condition(sheet: Sheet, row: Row, column: str) -> str | float:
    if column.endswith(_UNITS):
        return number_or_unknown(sheet, row, column)
    return unescape(row.cells[column])


class Finder:
    """Finds the file that a cell names, as it may be written on any system."""

    def __init__(self, files: Mapping[str, Path], folder: Path, beside: Path) -> None:
        self._files, self._folder, self._beside = files, folder.resolve(), beside
        self._any_case = defaultdict(list)
        for name in files:
            self._any_case[name.casefold()].append(name)

    def find(self, text: str) -> str | None:
        """The file's name within the folder, or None if no one file fits."""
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
