"""Frame labels and predictions as the DCASE challenge keeps them: a CSV file for each clip.

A file has a row for each active source in each frame. Azimuth is counted as it is here, x points
ahead and y to the left. The columns have changed from year to year, and few files name them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import COORDINATES, Columns, Positions
from sslbench.core.sheets import parse_number
from sslbench.models.answers import MAX_DIRECTIONS
from sslbench.scoring.predictions import MOST_PROBLEMS, gather_frames
from sslbench.scoring.task import Task

FRAME_S = 0.1
FOLDER = "dcase"  # within a result
CLASS_NOTE = "Classes are not scored: a direction counts for any source, whatever its class."

_UNIT_VECTOR, _METRES = 1.5, 10.0  # the most that x, y and z can be, in either form
_PLACE = ("frame", *COORDINATES.values())


class _Row(NamedTuple):
    clip_id: str
    where: str
    header: str  # of its file; "" if that has none
    values: list[float]


def dcase_files(labels: Columns, elevation_deg: np.ndarray, predictions: Columns) -> dict[str, str]:
    """The files that the challenge's evaluator of 2023 reads, by their path within a result.

    It takes polar labels in a folder for each split, and Cartesian predictions that end with a
    distance in metres. `elevation_deg` is the truth (clip, frame, source). The one class is 0.
    """
    truth = np.stack([Positions.of(labels).active_azimuth_deg, elevation_deg], axis=-1)
    given = Positions.of(predictions)
    unknown = np.zeros(given.azimuth_deg.shape)
    raised_deg, distance_m = (
        unknown if values is None else np.nan_to_num(values)
        for values in (given.elevation_deg, given.distance_m)
    )
    vectors = angles.direction(given.azimuth_deg, raised_deg)
    answers = np.concatenate([vectors, distance_m[..., None]], axis=-1)
    files = {}
    for part, tables in {"labels/test": truth, "predictions": answers}.items():
        for clip_id, table in zip(labels["clip_id"].tolist(), tables, strict=True):
            files[f"{FOLDER}/{part}/{quote(clip_id, safe='')}.csv"] = "".join(
                f"{frame},0,{source},{','.join(map(str, table[frame, source].tolist()))}\n"
                for frame, source in np.argwhere(np.isfinite(table[..., 0]))
            )
    return files


def files_in(folder: Path) -> list[Path]:
    """The CSV files in `folder`, without the hidden ones that macOS leaves."""
    return sorted(folder.glob("[!.]*.csv"))


def read_dcase(folder: Path, task: Task, labels: Columns, columns: str = "") -> tuple[Columns, str]:
    """Read a file for each clip of `labels` as predictions, and say how its columns were taken.

    A file without rows means no source. `columns`, such as "frame,class,x,y,z", stands in for the
    header of files that have none; without it, only one layout may fit the values.
    """
    paths = files_in(folder)
    problems: list[str] = []
    rows = [row for path in paths for row in _rows(path, problems)]
    refuse(f"{folder} cannot be read as DCASE files", problems, MOST_PROBLEMS)
    try:
        bare = [row for row in rows if not row.header]
        if bare and not columns:
            columns = _only_layout(bare)
        places = [(0.0, np.nan, np.nan, np.nan)] * len(paths)  # each file answers for its clip
        places += [_place(row, row.header or columns, task) for row in rows]
        ids = [unquote(path.stem) for path in paths] + [row.clip_id for row in rows]
        where = [path.name for path in paths] + [row.where for row in rows]
        found = dict(zip(_PLACE, np.array(places).T, strict=True))
        numbers = {name: found[name] for name in ("frame", *task.coordinates)}
        predictions = gather_frames(labels, ids, numbers, where)
    except UserError as error:
        raise UserError(f"{folder}: {error}") from None
    layouts = sorted({row.header or columns for row in rows})
    return predictions, f"The DCASE rows were read as {' and '.join(layouts) or 'empty'}."


def _rows(path: Path, problems: list[str]) -> list[_Row]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    rows: list[_Row] = []
    header = ""
    delimiter = next((mark for mark in ";\t" if mark in text), ",")
    for line, record in enumerate(text.splitlines(), 1):
        cells = [cell.strip(' "') for cell in record.rstrip(f"{delimiter} ").split(delimiter)]
        where = f"{path.name}, line {line}"
        if "frame" in map(str.lower, cells):
            header = ",".join(cells)
        elif any(cells):
            try:
                values = [parse_number(cell) for cell in cells]
                rows.append(_Row(unquote(path.stem), where, header, values))
            except ValueError as error:
                problems.append(f"{where}: {error}")
    return rows


def _only_layout(rows: Sequence[_Row]) -> str:
    """The columns of rows without a header, if the values leave no doubt about them."""
    width = len(rows[0].values)
    for row in rows:
        if len(row.values) != width:
            raise UserError(
                f"{row.where} has {len(row.values)} values, but {rows[0].where} has {width}. "
                "Give all rows the same columns."
            )
    layouts = _layouts(np.array([row.values for row in rows]))
    if len(layouts) == 1:
        return layouts[0]
    if layouts:
        doubt, example = f"are ambiguous: they fit {' and '.join(layouts)}", layouts[0]
    else:
        doubt = "fit none of the challenge's layouts"
        example = "frame,class,source,azimuth,elevation"
    raise UserError(
        f"the rows' {width} values {doubt}. Name the columns, as in:  --option columns={example}"
    )


def _layouts(table: np.ndarray) -> list[str]:
    """Those of the challenge's layouts that every row of `table` (row, value) could have."""
    width = table.shape[1]
    if width == 4:
        return ["frame,class,azimuth,elevation"]
    if width == 7:
        return ["frame,class,source,x,y,z,distance"]
    if width not in (5, 6):
        return []
    last_three = table[:, -3:]
    cartesian = "frame,class,x,y,z" if width == 5 else "frame,class,source,x,y,z"
    largest = np.abs(last_three).max()
    if largest <= _UNIT_VECTOR and (last_three % 1).any():
        return [cartesian]
    third, fourth, fifth = table[:, 2:5].T
    numbered = np.isin(third, np.arange(MAX_DIRECTIONS)).all()
    distant = (np.abs(fourth) <= 90).all() and (fifth > 0).all()
    fits = {
        "frame,class,source,azimuth,elevation": width == 5 and numbered,
        "frame,class,azimuth,elevation,distance": width == 5 and distant,
        "frame,class,source,azimuth,elevation,distance": width == 6,
        cartesian: largest <= _METRES and last_three.any(axis=1).all(),
    }
    return [layout for layout, fitting in fits.items() if fitting]


def _place(row: _Row, layout: str, task: Task) -> tuple[float, float, float, float]:
    """The row's `_PLACE`, with NaN for what it does not give."""
    names = [name.strip().lower() for name in layout.split(",")]
    if len(names) != len(row.values):
        raise UserError(f"{row.where}: found {len(row.values)} values; expected {layout}.")
    named = dict(zip(names, row.values, strict=True))
    if "distance" in named and "distance_m" in task.coordinates:
        raise UserError(
            "distance is scored, and the challenge has kept it in both metres and centimetres. "
            "Name that column distance_m or distance_cm in the header or, without one, as in:  "
            f"--option columns={','.join(names).replace('distance', 'distance_cm')}"
        )
    distance_m = named.get("distance_m", named.get("distance_cm", np.nan) / 100)
    if {"frame", "azimuth"} <= set(named):
        return named["frame"], named["azimuth"], named.get("elevation", np.nan), distance_m
    if not {"frame", "x", "y"} <= set(named):
        raise UserError(f"found the columns {layout}; expected frame, with azimuth or x and y.")
    vector = named["x"], named["y"], named.get("z", np.nan)
    is_pole = task.on_sphere and abs(vector[2]) > 0
    if named["x"] == named["y"] == 0 and not is_pole:
        raise UserError(f"{row.where}: x and y are both 0, which is no azimuth. Remove the row.")
    azimuth_deg, elevation_deg = angles.azimuth_of(vector), angles.elevation_of(vector)
    return named["frame"], float(azimuth_deg), float(elevation_deg), distance_m
