"""From labels and predictions to scores. No audio is needed, and no model."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from sslbench.core.errors import refuse
from sslbench.dataset.manifest import Description, Record
from sslbench.metrics import intervals
from sslbench.scoring.breakdowns import Subset, divide
from sslbench.scoring.hints import hints
from sslbench.scoring.tallies import (
    METRICS,
    Columns,
    Tally,
    active_azimuths,
    fold_axis,
    headline,
    tallies,
)

TEXT_LABELS = ("clip_id", "kind", "group", "room")
NUMBER_LABELS = ("azimuth_deg", "rt60_s", "snr_db", "distance_m", "frame_azimuth_deg")
SCORED_LABELS = (*TEXT_LABELS, *NUMBER_LABELS, "frame_active")

Interval = tuple[float, float]


class BreakdownRow(Record):
    """The scores of the clips that are alike in one condition."""

    label: str
    value: float | None  # the number that they share, or the middle of their range
    clips: int
    units: int | None = None  # independent rooms or sound groups; results of 0.1.0 lack it
    metrics: dict[str, float]
    interval: Interval | None  # of the headline metric; None where the units are too few


class Uncertainty(Record):
    """What was resampled to give the intervals."""

    method: intervals.Method
    units: int
    groups: int
    rooms: int
    level: float = intervals.LEVEL
    draws: int = intervals.DRAWS

    def sentence(self) -> str:
        """The method, in words."""
        what = {
            "groups": f"{self.groups:,} sound groups",
            "rooms": f"{self.rooms:,} rooms",
            "blocks": f"{self.units:,} independent blocks of rooms and their sounds",
            "crossed": f"both {self.groups:,} sound groups and {self.rooms:,} rooms",
        }[self.method]
        if self.units < 2:
            return "There are no intervals, as all clips come from one sound group."
        if self.units < intervals.FEWEST_UNITS:
            return f"There are no intervals, as {what} are too few to give one."
        return f"Intervals are {100 * self.level:g} %, from resampling {what}."


class Scores(Record):
    """All that follows from the labels and the predictions."""

    headline: str  # the metric to rank by
    metrics: dict[str, float]  # fractions, not percent
    intervals: dict[str, Interval | None]
    uncertainty: Uncertainty
    breakdowns: dict[str, list[BreakdownRow]]
    notes: list[str]  # what a reader of the scores should know
    hints: list[str]  # likely mistakes of the model


def score(labels: Columns, description: Description, predictions: Columns) -> Scores:
    """Score predictions. The outcome is the same in any order of clips, and on every run.

    Parameters
    ----------
    labels : columns of one value a clip: ``clip_id``, ``azimuth_deg``, ``group`` and any other of
        `SCORED_LABELS`.
    predictions : ``clip_id`` with ``azimuth_deg`` (clip,) or, where the dataset has frame labels,
        ``frame_azimuth_deg`` (clip, frame, direction) with NaN for none.
    """
    labels, predictions = align(labels, predictions)
    counted = tallies(labels, description, predictions)
    draws = intervals.resampling(labels["group"], labels.get("room"))
    estimates = {name: tally.estimates(draws) for name, tally in counted.items()}
    units, main = draws.count(), headline(description)
    if description.frame_s is None:
        truth, answer = labels["azimuth_deg"][:, None], predictions["azimuth_deg"]
    else:
        truth = np.concatenate(active_azimuths(labels))
        answer = predictions["frame_azimuth_deg"][..., 0].ravel()
    return Scores(
        headline=main,
        metrics={name: values[0] for name, values in estimates.items()},
        intervals={
            name: intervals.interval(values, units, high=METRICS[name].ceiling)
            for name, values in estimates.items()
        },
        uncertainty=Uncertainty(
            method=draws.method, units=draws.units, groups=draws.groups, rooms=draws.rooms
        ),
        breakdowns={
            condition: [_row(part, counted, main, draws) for part in parts]
            for condition, parts in divide(labels, description).items()
        },
        notes=_notes(description, draws, labels),
        hints=hints(truth, answer, fold_axis(description), len(labels["clip_id"])),
    )


def scored_labels(labels: Columns) -> dict[str, np.ndarray]:
    """The columns that scoring reads, as plain arrays of text, float64 and bool."""
    kept = {name: np.asarray(labels[name]) for name in SCORED_LABELS if name in labels}
    for name, column in kept.items():
        if name in TEXT_LABELS:
            kept[name] = _text(column)
        else:
            kept[name] = column.astype(float if name in NUMBER_LABELS else bool, copy=False)
    return kept


def align(labels: Columns, predictions: Columns) -> tuple[Columns, Columns]:
    """Both in the order of their clip ids. Refuses unless each clip has just one answer."""
    labels = scored_labels(labels)
    predictions = {name: np.asarray(column) for name, column in predictions.items()}
    predictions["clip_id"] = _text(predictions["clip_id"])
    labels, predictions = _sorted(labels), _sorted(predictions)
    wanted, given = labels["clip_id"], predictions["clip_id"]
    problems = []
    if not np.array_equal(wanted, given):
        counts, known = Counter(given.tolist()), set(wanted.tolist())
        problems += list_clips("have no answer", known - set(counts))
        problems += list_clips("are not in the split", set(counts) - known)
        problems += list_clips("are answered twice", (k for k, n in counts.items() if n > 1))
    if "azimuth_deg" in predictions:
        unanswered = given[~np.isfinite(predictions["azimuth_deg"])]
        problems += list_clips("have NaN or infinity as their answer", unanswered.tolist())
    refuse("The predictions do not fit the data; each clip needs one answer", problems)
    return labels, predictions


def list_clips(fault: str, clip_ids: Iterable[str]) -> list[str]:
    """One line that counts the clips with a fault and names the first few; none if none has it."""
    ids = sorted(clip_ids)
    named = ", ".join(repr(clip_id[:80]) for clip_id in ids[:5]) + ", …" * (len(ids) > 5)
    return [f"clips that {fault} ({len(ids):,}): {named}"] if ids else []


def _text(column: np.ndarray) -> np.ndarray:
    return column if column.dtype.kind == "U" else np.array(column.tolist(), dtype=str)


def _sorted(columns: Columns) -> Columns:
    ids = columns["clip_id"]
    if np.all(ids[:-1] <= ids[1:]):
        return columns
    order = np.argsort(ids, kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _row(
    part: Subset, counted: dict[str, Tally], main: str, draws: intervals.Resampling
) -> BreakdownRow:
    values = {name: tally.value(part.clips) for name, tally in counted.items()}
    estimates = counted[main].estimates(draws, part.clips)
    return BreakdownRow(
        label=part.label,
        value=part.value,
        clips=len(part.clips),
        units=draws.units_among(part.clips),
        metrics={name: value for name, value in values.items() if math.isfinite(value)},
        interval=intervals.interval(estimates, draws.count(part.clips), high=METRICS[main].ceiling),
    )


def _notes(description: Description, draws: intervals.Resampling, labels: Columns) -> list[str]:
    notes = []
    if description.field_of_view == "lateral":
        notes.append(
            "The dataset is lateral: front and back were folded together, about the line through "
            f"{description.fold_axis_deg:g}°, before scoring."
        )
    if draws.units < intervals.FEWEST_UNITS:
        return notes
    if draws.units < intervals.ENOUGH_UNITS:
        what = "blocks" if draws.method == "blocks" else "sound groups"
        if draws.method != "blocks" and draws.units != draws.groups:
            what = "rooms"
        notes.append(
            f"Only {draws.units} independent {what}: with fewer than about "
            f"{intervals.ENOUGH_UNITS}, intervals are rough."
        )
    if draws.method == "groups" and any(labels.get("room", [""])):
        rooms = "this one room" if draws.rooms == 1 else f"these {draws.rooms} rooms"
        notes.append(f"The intervals hold for {rooms} only, not for rooms in general.")
    if draws.method == "rooms":
        sounds = "this one sound group" if draws.groups == 1 else f"these {draws.groups} groups"
        notes.append(f"The intervals hold for {sounds} only, not for sounds in general.")
    return notes
