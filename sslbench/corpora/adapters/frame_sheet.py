"""Recordings whose sources move, or are several: a sheet with a row for each frame and source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core.errors import UserError
from sslbench.core.positions import Positions
from sslbench.core.sheets import Row, Sheet
from sslbench.core.tables import unescape
from sslbench.corpora.adapters import sheet as sheets
from sslbench.corpora.recording import (
    TEXT_FIELDS,
    UNPLACED,
    Problem,
    Recording,
    check_place,
    text_fields,
)
from sslbench.sounds.finding import composed

_REQUIRED = ("file", "frame")
_OPTIONAL = ("source", "active", "frame_s", *TEXT_FIELDS)
_ALIASES = {"source_id": "source", "track": "source", "vad": "active", "activity": "active"}
_ACTIVE = dict.fromkeys(["1", "1.0", "1,0", "true", "yes"], True)
_ACTIVE |= dict.fromkeys(["0", "0.0", "0,0", "false", "no"], False)
_MOST_LABELS = 10_000_000  # frames times sources in one file: a day of ten sources at 0.1 s


def read(
    files: Mapping[str, Path],
    folder: Path,
    path: Path,
    frame_s: float | None,
    listed: Iterable[Recording | Problem] | None,
) -> Iterator[Recording | Problem]:
    """The recordings that are `listed` elsewhere, or else those in the sheet, with its frames."""
    sheet = sheets.read_labels(path, _REQUIRED, _OPTIONAL, _ALIASES)
    frame_s = _frame_s(sheet, frame_s)
    finder, as_typed = sheets.Finder(files, folder, path.parent), defaultdict(list)
    for row in sheet.rows:
        as_typed[row.cells["file"]].append(row)
    rows: dict[str, list[Row]] = defaultdict(list)
    for text, own in as_typed.items():
        if name := finder.find(text):
            rows[name] += own
        else:
            where = f"{path.name}, line {own[0].line}"
            yield Problem(f"{where}: the folder has no sound file {text!r}.", unpaired=True)
    texts, place = sheets.filled(sheet, TEXT_FIELDS), sheets.place_columns(sheet)
    if listed is None:
        listed = [Recording(name, (file,), UNPLACED) for name, file in files.items()]
    for found in listed:
        if isinstance(found, Problem):
            yield found
        elif found.name not in rows:
            yield Problem(f"{found.name}: no label in {path.name}.", unpaired=True)
        else:
            try:
                yield replace(
                    found,
                    positions=_positions(sheet, rows[found.name], place),
                    middle=None if found.positions is UNPLACED else found.positions,
                    frame_s=frame_s,
                    **_texts(rows[found.name], texts),
                )
            except ValueError as error:
                yield Problem(f"{path.name}, {error}")


def _frame_s(sheet: Sheet, given: float | None) -> float:
    stated = set() if given is None else {given}
    try:
        if sheets.filled(sheet, ["frame_s"]):
            stated |= {sheet.number(row, "frame_s") for row in sheet.rows}
    except ValueError as error:
        raise UserError(f"{sheet.path}, {error}") from None
    if len(stated) != 1 or not 0.01 <= min(stated) <= 10:
        found = " and ".join(f"{each:g}" for each in sorted(stated)[:5]) or "none"
        raise UserError(
            f"{sheet.path}: expected one length of a frame, from 0.01 to 10 s, and found {found}. "
            "Give it with --frame-s SECONDS (in a recipe, frame_s), or in a column frame_s."
        )
    return stated.pop()


def _texts(rows: list[Row], columns: list[str]) -> dict[str, Any]:
    """A file's kind, group, speaker and split."""
    for row in rows:
        for column in columns:
            if row.cells[column] != rows[0].cells[column]:
                raise ValueError(
                    f"line {row.line}: its {column} is not that of line {rows[0].line}; "
                    "a file has one."
                )
    try:
        return text_fields({column: unescape(rows[0].cells[column]) for column in columns})
    except ValueError as error:
        raise ValueError(f"line {rows[0].line}: {error}") from None


def _positions(sheet: Sheet, rows: list[Row], columns: list[str]) -> Positions:
    """One file's (frame, source). Sources are in the order of their numbers or names."""
    sources = [composed(row.cells.get("source", "")).casefold() for row in rows]
    names = sorted({*sources}, key=lambda name: (len(name), name))
    slots = {name: slot for slot, name in enumerate(names)}
    frames = [sheet.number(row, "frame") for row in rows]
    for row, frame in zip(rows, frames, strict=True):
        if frame % 1 or not 0 <= frame < _MOST_LABELS / len(names):
            raise ValueError(
                f"line {row.line}: found the frame {frame:g}; expected its number, counted from 0."
            )
    shape = int(max(frames)) + 1, len(names)
    places = {name: np.full(shape, np.nan) for name in columns}
    labelled, active = np.zeros((2, *shape), bool)
    for row, frame, source in zip(rows, frames, sources, strict=True):
        if sheets.says_no_source(row):
            continue
        cell = int(frame), slots[source]
        place = {name: sheets.number_or_unknown(sheet, row, name) for name in places}
        sounds = row.cells.get("active", "1")
        try:
            check_place(**place)
            if labelled[cell]:
                raise ValueError(
                    f"frame {frame:g} is labelled twice. Tell its sources apart in a column source."
                )
            if sounds.casefold() not in _ACTIVE:
                raise ValueError(f"found {sounds!r} under active; expected 1 or 0.")
        except ValueError as error:
            raise ValueError(f"line {row.line}: {error}") from None
        labelled[cell], active[cell] = True, _ACTIVE[sounds.casefold()]
        for name, value in place.items():
            places[name][cell] = value
    return Positions(**places, active=active, by_frame=True)
