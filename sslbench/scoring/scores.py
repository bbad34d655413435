"""From labels and predictions to scores. No audio is needed, and no model."""

import math

from sslbench.core.positions import Columns, Positions
from sslbench.dataset.manifest import Description, Record
from sslbench.metrics import intervals
from sslbench.scoring.breakdowns import Subset, divide
from sslbench.scoring.hints import hints
from sslbench.scoring.labels import align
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
        `labels.SCORED_LABELS`.
    predictions : ``clip_id`` with ``azimuth_deg`` (clip,) or, where the dataset has frame labels,
        ``frame_azimuth_deg`` (clip, frame, direction) with NaN for none.
    """
    labels, predictions = align(labels, predictions)
    task = task_of(description)
    counted = task.tallies(labels, predictions)
    draws = intervals.resampling(labels["group"], labels.get("room"))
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
            method=draws.method, units=draws.units, groups=draws.groups, rooms=draws.rooms
        ),
        breakdowns={
            condition: [_row(part, counted, task.headline, draws) for part in parts]
            for condition, parts in divide(labels, task).items()
        },
        notes=_notes(task, draws, labels),
        hints=hints(Positions.of(labels), Positions.of(predictions), task.fold_axis_deg),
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


def _notes(task: Task, draws: intervals.Resampling, labels: Columns) -> list[str]:
    notes = []
    if task.fold_axis_deg is not None:
        notes.append(
            "The dataset is lateral: front and back were folded together, about the line through "
            f"{task.fold_axis_deg:g}°, before scoring."
        )
    if draws.units < intervals.FEWEST_UNITS:
        return notes
    if draws.units < intervals.ENOUGH_UNITS:
        if draws.method == "blocks":
            what = "blocks"
        else:
            what = "sound groups" if draws.units == draws.groups else "rooms"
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
