"""Predictions as CSV: a row a clip or, with frame labels, a row for each direction in a frame."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core import angles, tables
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import write_text
from sslbench.core.sheets import Sheet, read_sheet
from sslbench.models.answers import EXTRA_COLUMNS, MAX_AZIMUTH_DEG, MAX_DIRECTIONS
from sslbench.scoring.scores import align, list_clips
from sslbench.scoring.tallies import Columns

_MOST_PROBLEMS = 20


def write_predictions(path: Path, predictions: Columns) -> None:
    """Write `predictions_csv`."""
    write_text(path, predictions_csv(predictions))


def predictions_csv(predictions: Columns) -> str:
    """A sheet with every digit, so that it gives the very same scores."""
    if "frame_azimuth_deg" in predictions:
        names, rows = ["clip_id", "frame", "azimuth_deg"], _frame_rows(predictions)
    else:
        names = [name for name in ("clip_id", "azimuth_deg", *EXTRA_COLUMNS) if name in predictions]
        columns = [predictions[name].tolist() for name in names]
        for column in columns[2:]:
            column[:] = [value if math.isfinite(value) else None for value in column]
        rows = zip(*columns, strict=True)
    return tables.render(names, rows, "csv") + "\n"


def read_predictions(path: str | Path, labels: Columns) -> Columns:
    """Read the answers for the clips of `labels`, in the order of their ids.

    Refuses a sheet with a missing, unknown or doubled clip, or with an answer that is no number.
    """
    by_frame = "frame_azimuth_deg" in labels
    required = ["clip_id", "frame", "azimuth_deg"] if by_frame else ["clip_id", "azimuth_deg"]
    sheet = read_sheet(path, required, () if by_frame else EXTRA_COLUMNS)
    known: list[str] = labels["clip_id"].tolist()
    escaped = {tables.escape(clip_id, "csv"): clip_id for clip_id in known}
    ids = [escaped.get(row.cells["clip_id"], row.cells["clip_id"]) for row in sheet.rows]
    problems: list[str] = []
    columns = {
        name: _numbers(sheet, name, by_frame or name in EXTRA_COLUMNS, problems)
        for name in sheet.columns
        if name != "clip_id"
    }
    refuse_some(f"{path} cannot be scored", problems)
    try:
        if not by_frame:
            columns["azimuth_deg"] = angles.wrap(columns["azimuth_deg"])
            return align(labels, {"clip_id": np.array(ids), **columns})[1]
        lines = [f"line {row.line}" for row in sheet.rows]
        return gather_frames(labels, ids, columns["frame"], columns["azimuth_deg"], lines)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def gather_frames(
    labels: Columns, ids: list[str], frame: np.ndarray, azimuth_deg: np.ndarray, where: list[str]
) -> Columns:
    """Predictions by frame, from rows. A row with NaN says only that its clip was answered."""
    known, frames = sorted(labels["clip_id"].tolist()), labels["frame_azimuth_deg"].shape[1]
    given = np.isfinite(azimuth_deg)
    problems = list_clips("have no row (write one with no azimuth)", set(known) - set(ids))
    problems += list_clips("are not in the split", set(ids) - set(known))
    problems += [
        f"{where[row]}: found frame {frame[row]:g}; expected a whole number, 0 to {frames - 1}."
        for row in np.flatnonzero(given & ~np.isin(frame, np.arange(frames)))
    ]
    refuse_some("The predictions do not fit the data", problems)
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
    table = np.full((len(known) * frames, most), np.nan)
    table[slot, rank] = angles.wrap(azimuth_deg[given][order])
    return {"clip_id": np.array(known), "frame_azimuth_deg": table.reshape(-1, frames, most)}


def refuse_some(heading: str, problems: list[str]) -> None:
    """Refuse, naming the first problems and counting the rest."""
    rest = len(problems) - _MOST_PROBLEMS
    refuse(heading, problems[:_MOST_PROBLEMS] + [f"and {rest:,} more."] * (rest > 0))


def _numbers(sheet: Sheet, column: str, may_be_empty: bool, problems: list[str]) -> np.ndarray:
    values = np.full(len(sheet.rows), np.nan)
    for place, row in enumerate(sheet.rows):
        if not (may_be_empty and row.cells[column].lower() in ("", "nan")):
            try:
                values[place] = sheet.number(row, column)
            except ValueError as error:
                problems.append(str(error))
    problems += [
        f"line {sheet.rows[place].line}, {column}: found {values[place]:g}, which is out of range."
        for place in np.flatnonzero((np.abs(values) > MAX_AZIMUTH_DEG) & (column == "azimuth_deg"))
    ]
    return values


def _frame_rows(predictions: Columns) -> Iterator[tuple[Any, ...]]:
    clips = zip(predictions["clip_id"].tolist(), predictions["frame_azimuth_deg"], strict=True)
    for clip_id, table in clips:
        given = np.isfinite(table)
        if not given.any():
            yield clip_id, 0, None
        for frame, azimuth in zip(given.nonzero()[0].tolist(), table[given].tolist(), strict=True):
            yield clip_id, frame, azimuth
