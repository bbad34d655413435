"""Choosing a folder's adapter, and the checks that the recordings of every adapter get."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sslbench.core.errors import UserError
from sslbench.corpora.adapters import frame_sheet, pattern, public, sheet
from sslbench.corpora.patterns import Pattern
from sslbench.corpora.recording import Problem, Recording
from sslbench.recipe.recordings import LabelledFiles, Recordings
from sslbench.sounds.finding import composed, match


class Listing(NamedTuple):
    """What a folder holds: `unpaired` files and labels, and `mistakes` in the labels themselves."""

    recordings: list[Recording]
    unpaired: list[str]
    mistakes: list[str]


def list_recordings(folder: Path, table: LabelledFiles) -> Listing:
    """Every labelled recording under `folder`, in an order that owes nothing to the adapter's."""
    recordings, unpaired, mistakes = [], [], []
    for found in _adapter(folder, table):
        if isinstance(found, Recording):
            recordings.append(found)
        elif found.unpaired:
            unpaired.append(found.text)
        else:
            mistakes.append(found.text)
    recordings.sort(key=lambda recording: (recording.name, recording.start_s))
    mistakes += [
        f"{first}: labelled twice, as {_label(first)} and, from {second.start_s:g} s, as "
        f"{_label(second)}. Keep one row, or give start_s and end_s that do not overlap. Labels "
        "by frame go in --frames."
        for first, second in pairwise(recordings)
        if first.name == second.name and second.start_s < first.end_s
    ]
    return Listing(_one_spelling(recordings), unpaired, mistakes)


def _label(recording: Recording) -> str:
    if recording.positions.by_frame:
        return "frames"
    return f"{recording.positions.first_azimuth_deg:g}°"


def _adapter(folder: Path, table: LabelledFiles) -> Iterator[Recording | Problem]:
    files = _sound_files(folder)
    frames, frame_s, conditions = None, None, None
    if isinstance(table, Recordings):
        if table.corpus:
            return public.read(files, table)
        frames, frame_s, conditions = table.frames, table.frame_s, table.conditions
    listed, placed = None, frames is None
    if table.labels is not None:
        path = Path(table.labels)
        listed = sheet.read(files, folder, path, placed=placed, conditions=conditions or ())
    elif table.pattern is not None:
        listed = pattern.read(files, Pattern(table.pattern, placed=placed))
    if frames is None:
        return iter(listed or ())
    return frame_sheet.read(files, folder, Path(frames), frame_s, listed)


def _sound_files(folder: Path) -> dict[str, Path]:
    """The sound files under `folder` by relative name, less what systems hide there."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder. Expected a folder of recordings.")
    root, names = match(folder)
    # A name that is not UTF-8 has to become a label all the same.
    found = {composed(os.fsencode(n).decode(errors="backslashreplace")): root / n for n in names}
    if len(found) < len(names):
        raise UserError(f"{folder}: two names differ only in how an accent is stored. Rename one.")
    return found


def spelling(name: str) -> str:
    """The same text for "Anna" and "anna", or for "take1" and "take01"."""
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", unicodedata.normalize("NFKC", name).casefold())


def _one_spelling(recordings: list[Recording]) -> list[Recording]:
    """Give each name its first spelling throughout: as two groups, two spellings would leak."""
    first: dict[tuple[str, str], str] = {}

    def spell(field: str, name: str) -> str:
        return first.setdefault((field, spelling(name)), name)

    return [
        replace(
            recording,
            kind=spell("kind", recording.kind),
            group=spell("group", recording.group),
            speaker=spell("speaker", recording.speaker),
        )
        for recording in recordings
    ]
