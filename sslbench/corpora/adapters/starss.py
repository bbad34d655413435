"""The development sets of DCASE's localisation task: STARSS22 and 23, and TAU 2019 and 2021."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core import angles
from sslbench.core.credit import Credit
from sslbench.core.errors import UserError
from sslbench.core.positions import Positions
from sslbench.core.sheets import parse_number, read_sheet
from sslbench.corpora.recording import Problem, Recording, check_place

LAYOUT = "foa_dev/dev-train-sony/fold3_room21_mix001.wav, or the same in mic_dev"
PATH = re.compile(
    r"^(?P<root>.*)/(?P<array>foa|mic)_dev/(?P<name>"
    r"dev-(?P<split>train|val|test)(?P<site>-sony|-tau)?/(?P<room>fold\d_room\d+)_mix\d+"
    r"|split(?P<part>[1-4])_(?P<location>ir\d)_ov\d_\d+)\.wav$"
)
_FRAME_S = 0.1
_MOST_FRAMES = 864_000  # a day
_FIRST_FOLD = {"1": "test", "2": "val", "3": "train", "4": "train"}  # of TAU 2019's four
_TETRAHEDRON_DEG = [45, -45, 135, -135], [35, -35, -35, 35]
_RADIUS_M = 0.042
_FROM_N3D = (1.0, 3**-0.5, 3**-0.5, 3**-0.5)  # TAU 2019's ambisonics; the later sets are SN3D
_TAMPERE = "the Audio Research Group, Tampere University"

_Row = tuple[int, Hashable, tuple[float, ...]]  # the frame, the source and its place


def credit(path: Path) -> Credit:
    """Who made the recording."""
    (found,) = PATH.finditer(path.as_posix())
    if found["site"]:
        return Credit(what="STARSS", who=f"{_TAMPERE}, and Sony", licence="MIT")
    if found["part"]:
        licence = "for experimental and non-commercial use only"
        return Credit(what="TAU Spatial Sound Events 2019", who=_TAMPERE, licence=licence)
    return Credit(what="TAU-NIGENS Spatial Sound Events 2021", who=_TAMPERE, licence="CC BY-NC 4.0")


def receiver(path: Path) -> dict[str, Any]:
    """The ``[receiver]`` table of a recording."""
    (found,) = PATH.finditer(path.as_posix())
    if found["array"] == "foa":
        return {"ambisonics": 1}
    mics_m = _RADIUS_M * angles.direction(*_TETRAHEDRON_DEG)
    return {"mics_m": mics_m.round(6).tolist(), "baffle_radius_m": _RADIUS_M}


def read(files: Mapping[str, Path], frame_s: float) -> Iterator[Recording | Problem]:
    """The recordings of one format."""
    if frame_s != _FRAME_S:
        raise UserError(f"This corpus has frames of {_FRAME_S:g} s. Leave out --frame-s.")
    folders, sheets = set(), set()
    for name, path in files.items():
        (found,) = PATH.finditer(path.as_posix())
        folder = Path(f"{found['root']}/metadata_dev")
        sheet = folder / f"{found['name']}.csv"
        folders.add(folder)
        sheets.add(sheet)
        if not sheet.is_file():
            yield Problem(f"{name}: its labels, {sheet}, are missing.", unpaired=True)
            continue
        try:
            rows = list(_events(sheet) if found["part"] else _frames(sheet))
        except ValueError as error:
            yield Problem(f"{sheet}, {error}")
            continue
        yield Recording(
            name,
            (path,),
            _positions(rows),
            group=path.stem,
            split=found["split"] or _FIRST_FOLD[found["part"]],
            frame_s=_FRAME_S,
            conditions=(("room", found["room"] or found["location"]),),
            gains=_FROM_N3D if found["part"] and found["array"] == "foa" else (),
        )
    every = {sheet for folder in folders for sheet in folder.rglob("[fs]*.csv")}
    for sheet in sorted(every - sheets):
        yield Problem(f"{sheet}: its sound file is missing.", unpaired=True)


def _frames(path: Path) -> Iterator[_Row]:
    """Rows of frame, class, source, azimuth, elevation and, from 2023, the distance in cm."""
    seen, alike = set(), Counter[Hashable]()
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    for line, text in enumerate(lines, 1):
        cells = text.rstrip(", ").split(",")
        if cells == [""]:
            continue
        try:
            if len(cells) not in (5, 6):
                raise ValueError(f"found {text[:80]!r}; expected 5 or 6 numbers, parted by commas.")
            frame, sound, source, azimuth_deg, elevation_deg, *distance_cm = map(
                parse_number, cells
            )
            if frame % 1 or not 0 <= frame < _MOST_FRAMES:
                raise ValueError(f"found the frame {frame:g}; expected its number, counted from 0.")
            check_place(azimuth_deg, elevation_deg)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        distance_m = distance_cm[0] / 100 if distance_cm and distance_cm[0] > 0 else math.nan
        if (frame, source, azimuth_deg, elevation_deg) in seen:  # one source, of two classes
            continue
        seen.add((frame, source, azimuth_deg, elevation_deg))
        alike[frame, sound, source] += 1  # all sources that are not people have the number 0
        track = sound, source, alike[frame, sound, source]
        yield int(frame), track, (azimuth_deg, elevation_deg, distance_m)


def _events(path: Path) -> Iterator[_Row]:
    """TAU 2019's still events, in each frame whose middle they cover."""
    columns = "start_time", "end_time", "azi", "ele", "dist"
    sheet = read_sheet(path, columns)
    for row in sheet.rows:
        start_s, end_s, *place = (sheet.number(row, column) for column in columns)
        try:
            check_place(*place)
            if not 0 <= start_s <= end_s < _MOST_FRAMES * _FRAME_S:
                raise ValueError(f"found the times {start_s:g} to {end_s:g}; expected seconds.")
        except ValueError as error:
            raise ValueError(f"line {row.line}: {error}") from None
        for frame in range(round(start_s / _FRAME_S), round(end_s / _FRAME_S)):
            yield frame, tuple(place), tuple(place)


def _positions(rows: list[_Row]) -> Positions:
    """(frame, source). A source keeps its slot until it pauses; a frame later the slot is free."""
    by_frame: dict[int, dict[Hashable, tuple[float, ...]]] = defaultdict(dict)
    for frame, track, place in rows:
        by_frame[frame][track] = place
    length = max(by_frame, default=0) + 1
    slots: list[np.ndarray] = [np.full((length, 3), np.nan)]
    before: dict[Hashable, int] = {}
    for frame in range(length):
        now = {track: before[track] for track in by_frame[frame] if track in before}
        for track, place in by_frame[frame].items():
            if track not in now:
                now[track] = min({*range(len(slots) + 1)} - {*before.values(), *now.values()})
            if now[track] == len(slots):
                slots.append(np.full((length, 3), np.nan))
            slots[now[track]][frame] = place
        before = now
    azimuth_deg, elevation_deg, distance_m = np.transpose(slots, (2, 1, 0))
    distances = None if np.isnan(distance_m).all() else distance_m
    return Positions(azimuth_deg, elevation_deg, distances, ~np.isnan(azimuth_deg), by_frame=True)
