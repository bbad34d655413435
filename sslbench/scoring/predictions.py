"""Predictions as CSV: a row a clip or, with frame labels, a row for each direction in a frame."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core import angles, tables
from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Columns, Positions, clip_azimuths_deg, map_azimuths
from sslbench.core.sheets import Sheet, read_sheet
from sslbench.models.answers import MAX_AZIMUTH_DEG, MAX_DIRECTIONS
from sslbench.scoring.labels import align, list_clips
from sslbench.scoring.task import Task

MOST_PROBLEMS = 20  # that a refusal names


def predictions_csv(task: Task, predictions: Columns) -> str:
    """A sheet with every digit, so that it gives the very same scores."""
    prefix = "frame_" if task.by_frame else ""
    extra = [name for name in task.extra_columns if prefix + name in predictions]
    names = [*task.required_columns, *extra]
    rows = _frame_rows(names, predictions) if task.by_frame else _clip_rows(names, predictions)
    return tables.render(names, rows, "csv") + "\n"


def read_predictions(path: str | Path, task: Task, labels: Columns) -> Columns:
    """Read the answers for the clips of `labels`, in the order of their ids.

    Refuses a sheet with a missing, unknown or doubled clip, or with an answer that is no number.
    """
    aliases = {"elevation": "elevation_deg"} if task.on_sphere else {}
    sheet = read_sheet(path, task.required_columns, task.extra_columns, aliases)
    known: list[str] = labels["clip_id"].tolist()
    escaped = {tables.escape(clip_id, "csv"): clip_id for clip_id in known}
    ids = [escaped.get(row.cells["clip_id"], row.cells["clip_id"]) for row in sheet.rows]
    problems: list[str] = []
    columns = {
        name: _numbers(sheet, name, task.by_frame or name in task.extra_columns, problems)
        for name in sheet.columns
        if name != "clip_id"
    }
    refuse(f"{path} cannot be scored", problems, MOST_PROBLEMS)
    try:
        if task.by_frame:
            lines = [f"line {row.line}" for row in sheet.rows]
            return gather_frames(labels, ids, columns, lines)
        return align(labels, {"clip_id": np.array(ids), **map_azimuths(columns, angles.wrap)})[1]
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def gather_frames(labels: Columns, ids: list[str], rows: Columns, where: list[str]) -> Columns:
    """Predictions by frame, from `rows`: the column ``frame`` and one for each coordinate.

    A row without an azimuth says only that its clip was answered. `where` names each row.
    """
    known, frames = sorted(labels["clip_id"].tolist()), Positions.of(labels).azimuth_deg.shape[1]
    coordinates = map_azimuths(rows, angles.wrap)
    frame = coordinates.pop("frame")
    given = np.isfinite(clip_azimuths_deg(rows))
    problems = list_clips("have no row (write one with no azimuth)", set(known) - set(ids))
    problems += list_clips("are not in the split", set(ids) - set(known))
    problems += [
        f"{where[row]}: found frame {frame[row]:g}; expected a whole number, 0 to {frames - 1}."
        for row in np.flatnonzero(given & ~np.isin(frame, np.arange(frames)))
    ]
    refuse("The predictions do not fit the data", problems, MOST_PROBLEMS)
    slot = np.searchsorted(known, ids)[given] * frames + frame[given].astype(int)
    order = np.argsort(slot, kind="stable")
    slot = slot[order]
    rank = np.arange(len(slot)) - np.searchsorted(slot, slot)
    most = int(rank.max(initial=0)) + 1
    if most > MAX_DIRECTIONS:
        raise UserError(
            f"{where[np.flatnonzero(given)[order[rank.argmax()]]]}: its frame has {most} "
            f"directions; expected one for each source, and {MAX_DIRECTIONS} at most."
        )
    arrays = {}
    for name, values in coordinates.items():
        table = np.full((len(known) * frames, most), np.nan)
        table[slot, rank] = values[given][order]
        arrays[name] = table.reshape(-1, frames, most)
    return {"clip_id": np.array(known), **Positions(**arrays, by_frame=True).columns()}


def _numbers(sheet: Sheet, column: str, may_be_empty: bool, problems: list[str]) -> np.ndarray:
    values = np.full(len(sheet.rows), np.nan)
    for place, row in enumerate(sheet.rows):
        if not (may_be_empty and row.cells[column].lower() in ("", "nan")):
            try:
                values[place] = sheet.number(row, column)
            except ValueError as error:
                problems.append(str(error))
    is_angle = column.endswith("_deg")
    problems += [
        f"line {sheet.rows[place].line}, {column}: found {values[place]:g}, which is out of range."
        for place in np.flatnonzero((np.abs(values) > MAX_AZIMUTH_DEG) & is_angle)
    ]
    return values


def _clip_rows(names: list[str], predictions: Columns) -> Iterator[tuple[Any, ...]]:
    cells = [_cells(predictions[name]) for name in names[1:]]
    return zip(predictions["clip_id"].tolist(), *cells, strict=True)


def _frame_rows(names: list[str], predictions: Columns) -> Iterator[tuple[Any, ...]]:
    clips = np.stack([predictions[f"frame_{name}"] for name in names[2:]], axis=1)
    for clip_id, table in zip(predictions["clip_id"].tolist(), clips, strict=True):
        given = np.isfinite(table[0])
        if not given.any():
            yield clip_id, 0, *(None for _ in table)
        for row in zip(given.nonzero()[0].tolist(), *map(_cells, table[:, given]), strict=True):
            yield clip_id, *row


def _cells(column: np.ndarray) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in column.tolist()]
