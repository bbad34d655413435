"""From labels and predictions to scores. No audio is needed, and no model."""

import math

import numpy as np

from sslbench.core.errors import UserError
from sslbench.core.positions import Columns, Positions
from sslbench.dataset.manifest import Description, Record
from sslbench.metrics import intervals
from sslbench.scoring.breakdowns import Subset, divide
from sslbench.scoring.hints import hints
from sslbench.scoring.labels import align, resampling_of
from sslbench.scoring.tallies import METRICS, Tally
from sslbench.scoring.task import Task, task_of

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
    heads: int = 0  # that were redrawn
    level: float = intervals.LEVEL
    draws: int = intervals.DRAWS

    def sentence(self) -> str:
        """The method, in words."""
        blocks = "independent blocks of rooms and their sounds"
        what = {
            "groups": f"{self.groups:,} sound groups",
            "rooms": f"{self.rooms:,} rooms",
            "blocks": blocks if self.heads else f"{self.units:,} {blocks}",
            "crossed": f"both {self.groups:,} sound groups and {self.rooms:,} rooms",
            "heads": f"{self.heads:,} heads",
        }[self.method]
        if self.heads and self.method != "heads":
            what = f"{self.heads:,} heads as well as {what}"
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
        `labels.SCORED_LABELS`.
    predictions : ``clip_id`` with ``azimuth_deg`` (clip,) or, where the dataset has frame labels,
        ``frame_azimuth_deg`` (clip, frame, direction) with NaN for none. Elevations and
        distances go beside them, in the same shape.
    """
    labels, predictions = align(labels, predictions)
    task = task_of(description)
    _check_labels(task, labels)
    counted = task.tallies(labels, predictions)
    draws = resampling_of(labels)
    estimates = {name: tally.estimates(draws) for name, tally in counted.items()}
    units = draws.count()
    return Scores(
        headline=task.headline,
        metrics={name: values[0] for name, values in estimates.items()},
        intervals={
            name: intervals.interval(values, units, high=METRICS[name].ceiling)
            for name, values in estimates.items()
        },
        uncertainty=Uncertainty(
            method=draws.method,
            units=draws.units,
            groups=draws.groups,
            rooms=draws.rooms,
            heads=draws.heads,
        ),
        breakdowns={
            condition: [_row(part, counted, task.headline, draws) for part in parts]
            for condition, parts in divide(labels, task).items()
        },
        notes=_task_notes(task, labels, predictions) + _interval_notes(draws, labels),
        hints=hints(Positions.of(labels), Positions.of(predictions), task),
    )


def _check_labels(task: Task, labels: Columns) -> None:
    truth = Positions.of(labels)
    active = np.isfinite(truth.active_azimuth_deg)
    for name in task.coordinates:
        values = getattr(truth, name)
        if values is None or not np.isfinite(values[active]).all():
            raise UserError(
                f"The dataset scores {name}, but not every source is labelled with it. Make it "
                "again with those labels, or leave it out of `scored`."
            )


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


def _task_notes(task: Task, labels: Columns, predictions: Columns) -> list[str]:
    notes = []
    if np.isnan(Positions.of(labels).active_azimuth_deg).all():
        notes.append("No source sounds in this split, so the scores count false alarms alone.")
    if task.fold_axis_deg is not None:
        notes.append(
            "The dataset is lateral: front and back were folded together, about the line through "
            f"{task.fold_axis_deg:g}°, before scoring."
        )
    if task.fold_elevation == "cone":
        notes.append(
            "The receiver hears only a direction's angle from the line through its microphones, so "
            "that alone was scored, and there is no elevation error."
        )
    if task.fold_elevation == "mirror":
        notes.append("The array is flat: up and down were folded together before scoring.")
    if task.on_sphere and not task.by_frame:
        notes.append("MAE is of azimuth alone. RMSE, median and accuracies are great-circle.")
    return notes + missing_coordinates(task, predictions)


def missing_coordinates(task: Task, predictions: Columns) -> list[str]:
    """A note for each coordinate that is scored, but that the answers lack."""
    notes: list[str] = []
    given = Positions.of(predictions)
    if np.isnan(given.azimuth_deg).all():
        return notes
    level = given.elevation_deg is None or np.isnan(given.elevation_deg).all()
    if task.on_sphere and task.fold_elevation != "cone" and level:
        notes.append(
            "Elevation is scored, but the answers have none, so all were scored at 0°, on the "
            "horizon. Give elevation_deg beside azimuth_deg."
        )
    if "distance_m" in task.coordinates and task.positions(predictions).distance_m is None:
        notes.append(
            "Distance is scored, but not every answer has one, so there is no distance error. Give "
            "distance_m beside azimuth_deg."
        )
    return notes


def _interval_notes(draws: intervals.Resampling, labels: Columns) -> list[str]:
    if draws.units < intervals.FEWEST_UNITS:
        return []
    notes = []
    if draws.units < intervals.ENOUGH_UNITS:
        if draws.units == draws.heads:
            what = "heads"
        elif draws.method == "blocks":
            what = "blocks"
        else:
            what = "sound groups" if draws.units == draws.groups else "rooms"
        notes.append(
            f"Only {draws.units} independent {what}: with fewer than about "
            f"{intervals.ENOUGH_UNITS}, intervals are rough."
        )
    if draws.method in ("groups", "heads") and any(labels.get("room", [""])):
        rooms = _these(labels["room"], "room", "rooms")
        notes.append(f"The intervals hold for {rooms} only, not for rooms in general.")
    if draws.method in ("rooms", "heads"):
        sounds = _these(labels["group"], "sound group", "groups")
        notes.append(f"The intervals hold for {sounds} only, not for sounds in general.")
    heads = len(np.unique(labels.get("head", [])))
    if heads > 1 and not draws.heads:
        notes.append(f"The intervals hold for these {heads} heads only, not for heads in general.")
    if "scene" in labels:
        notes.append("The clips that play one scene of the sweep were resampled together.")
    return notes


def _these(names: np.ndarray, one: str, many: str) -> str:
    count = len(np.unique(names))
    return f"this one {one}" if count == 1 else f"these {count} {many}"
