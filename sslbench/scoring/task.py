"""What a dataset asks of a model: an answer a clip, or any number of directions a frame."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sslbench.core.angles import FieldOfView
from sslbench.core.positions import Columns, Positions, clip_azimuths_deg
from sslbench.dataset.manifest import Description
from sslbench.metrics import direction, tracking
from sslbench.models.answers import EXTRA_COLUMNS
from sslbench.scoring.tallies import Tally

_PAIRS_AT_ONCE = 100_000  # of a source and an answer


@dataclass(frozen=True)
class Task(ABC):
    """The rules of scoring. Results can be ranked together only if their tasks are equal."""

    field_of_view: FieldOfView
    lateral_axis_deg: float  # the line through the ears, or through an array's microphones
    azimuths_deg: tuple[float, ...]  # the positions, where they are discrete
    frame_s: float | None
    coordinates: tuple[str, ...] = ("azimuth_deg",)  # the fields of `Positions` that are scored

    headline: ClassVar[str]  # the metric that models are ranked by
    by_frame: ClassVar[bool]
    index_columns: ClassVar[tuple[str, ...]]  # in a CSV of predictions, before the coordinates
    extra_columns: ClassVar[tuple[str, ...]]  # and those that may follow them

    @property
    def fold_axis_deg(self) -> float | None:
        """The line that scoring folds directions about; None unless the dataset is `lateral`."""
        return self.lateral_axis_deg if self.field_of_view == "lateral" else None

    @property
    def required_columns(self) -> tuple[str, ...]:
        """What a CSV of predictions must have."""
        return *self.index_columns, *self.coordinates

    def scored_values(self, columns: Columns) -> np.ndarray:
        """All that is scored of labels or predictions, shaped (coordinate, clip, frame, source)."""
        positions = Positions.of(columns)
        return np.stack([getattr(positions, name) for name in self.coordinates])

    def gaps_deg(self, one: Columns, other: Columns) -> np.ndarray:
        """How far apart two runs' answers lie (clip, frame): their OSPA, with nothing folded."""
        return tracking.ospa_deg(Positions.of(one).azimuth_deg, Positions.of(other).azimuth_deg)

    @abstractmethod
    def tallies(self, labels: Columns, predictions: Columns) -> dict[str, Tally]:
        """Each metric that applies, for labels and predictions that are in the same order.

        The headline metric's ``top / bottom`` is each clip's own error.
        """


class ClipTask(Task):
    """One direction a clip."""

    headline = "mae_deg"
    by_frame = False
    index_columns = ("clip_id",)
    extra_columns = EXTRA_COLUMNS

    def tallies(self, labels: Columns, predictions: Columns) -> dict[str, Tally]:
        truth, answer = clip_azimuths_deg(labels), clip_azimuths_deg(predictions)
        error = direction.error_deg(truth, answer, self.fold_axis_deg)
        tops = {"mae_deg": error, "rmse_deg": error**2, "median_deg": error}
        tops |= {f"accuracy_{limit}deg": direction.within(error, limit) for limit in (5, 10, 20)}
        if self.azimuths_deg:
            tops["accuracy_nearest"] = direction.nearest_position_credit(
                truth, answer, self.azimuths_deg, self.fold_axis_deg
            )
        ears = self.lateral_axis_deg
        tops["lateral_mae_deg"] = direction.error_deg(truth, answer, ears)
        if self.fold_axis_deg is None:
            tops["front_back_rate"] = direction.front_back_confused(truth, answer, ears)
        if "distance_m" in labels and "distance_m" in predictions:
            miss = np.abs(predictions["distance_m"] - labels["distance_m"])
            if np.isfinite(miss.sum()):  # a mean over only some clips would flatter
                tops["distance_mae_m"] = miss
        ones = np.ones(len(error))
        return {name: Tally(name, np.asarray(top, float), ones) for name, top in tops.items()}


class FrameTask(Task):
    """The directions of all sources that sound, in each frame."""

    headline = "ospa_deg"
    by_frame = True
    index_columns = ("clip_id", "frame")
    extra_columns = ()

    def tallies(self, labels: Columns, predictions: Columns) -> dict[str, Tally]:
        truth = Positions.of(labels).active_azimuth_deg
        answer = Positions.of(predictions).azimuth_deg
        clips, frames, sources = truth.shape
        pairs_a_clip = max(1, frames * sources * answer.shape[2])
        step = max(1, _PAIRS_AT_ONCE // pairs_a_clip)
        sums = []
        for start in range(0, clips, step):
            part = truth[start : start + step], answer[start : start + step], self.fold_axis_deg
            sums.append(np.sum([tracking.ospa_deg(*part), *tracking.match(*part)], axis=2))
        ospa, references, estimates, pairs, error, hits = np.concatenate(sums, axis=1)
        tallies = [
            Tally("ospa_deg", ospa, np.full(clips, float(frames))),
            Tally("localisation_error_deg", error, pairs),
            Tally("localisation_recall", pairs, references),
            Tally("f_score_20deg", 2 * hits, references + estimates),
        ]
        return {tally.name: tally for tally in tallies if tally.bottom.any()}


def task_of(data: Description) -> Task:
    """The task that a dataset, a result or a track describes."""
    kind = ClipTask if data.frame_s is None else FrameTask
    azimuths_deg = tuple(data.azimuths_deg or ())
    return kind(data.field_of_view, data.fold_axis_deg, azimuths_deg, data.frame_s)
