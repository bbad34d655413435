"""What a dataset asks of a model: an answer a clip, or any number of directions a frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sslbench.acoustics.receivers.info import ElevationFold
from sslbench.core import angles
from sslbench.core.angles import FieldOfView
from sslbench.core.errors import refuse
from sslbench.core.positions import COORDINATES, Columns, Positions
from sslbench.dataset.manifest import Description
from sslbench.metrics import direction, sphere
from sslbench.metrics.following import follow_times_s
from sslbench.metrics.tracking import Pairing
from sslbench.models.answers import EXTRA_COLUMNS
from sslbench.scoring.labels import list_clips, scored_frames
from sslbench.scoring.tallies import Tally

_PAIRS_AT_ONCE = 100_000  # of a source and an answer

_Ratio = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Task(ABC):
    """The rules of scoring. Results can be ranked together only if their tasks are equal."""

    field_of_view: FieldOfView
    lateral_axis_deg: float  # the line through the ears, or through an array's microphones
    azimuths_deg: tuple[float, ...]  # the positions, where they are discrete
    frame_s: float | None
    coordinates: tuple[str, ...]  # the fields of `Positions` that are scored, the azimuth first
    fold_elevation: ElevationFold | None = None  # where elevation is scored
    like_listeners: bool = False  # elevation is scored, and the receiver is a head

    by_frame: ClassVar[bool]
    index_columns: ClassVar[tuple[str, ...]]  # in a CSV of predictions, before the azimuth
    extra_columns: ClassVar[tuple[str, ...]]  # and those that may follow it

    @property
    @abstractmethod
    def headline(self) -> str:
        """The metric that models are ranked by."""

    @property
    def on_sphere(self) -> bool:
        """Whether elevation is scored, so that errors are great-circle angles."""
        return "elevation_deg" in self.coordinates

    @property
    def fold_axis_deg(self) -> float | None:
        """The line that scoring folds directions about; None unless the dataset is `lateral`."""
        return self.lateral_axis_deg if self.field_of_view == "lateral" else None

    @property
    def required_columns(self) -> tuple[str, ...]:
        """What a CSV of predictions must have."""
        return *self.index_columns, self.coordinates[0]

    def worth_showing(self, metrics: Iterable[str]) -> list[str]:
        """Those of `metrics` that earn a column in a narrow table."""
        spare = {"angle_mae_deg"} if self.by_frame else set()  # it is the localisation error
        if "distance_m" not in self.coordinates:
            spare.add("distance_mae_m")
        return [name for name in metrics if name not in spare]

    def positions(self, columns: Columns) -> Positions:
        """Labels or predictions as they are scored, before any folding.

        Elevations are 0 where they are not scored, or if there are none at all. Distances are None
        unless every source has one, as a mean over only some would flatter.
        """
        given = Positions.of(columns)
        present = np.isfinite(given.active_azimuth_deg)
        elevation_deg, distance_m = given.elevation_deg, given.distance_m
        if elevation_deg is None or not self.on_sphere or np.isnan(elevation_deg).all():
            elevation_deg = np.zeros(present.shape)
        lacking = (present & ~np.isfinite(elevation_deg)).any(axis=(1, 2))
        if lacking.any():
            clips = list_clips("have an azimuth without one", columns["clip_id"][lacking].tolist())
            refuse("Elevation is scored, so every direction needs one", clips)
        if distance_m is not None and not np.isfinite(distance_m[present]).all():
            distance_m = None
        return replace(given, elevation_deg=elevation_deg, distance_m=distance_m)

    def scored_values(self, columns: Columns) -> np.ndarray:
        """All that is scored of labels or predictions, shaped (coordinate, clip, frame, source)."""
        positions = self.positions(columns)
        tables = [getattr(positions, name) for name in self.coordinates]
        values = np.stack([table for table in tables if table is not None])
        return np.where(np.isnan(positions.azimuth_deg), np.nan, values)

    def scored_frames(self, labels: Columns) -> np.ndarray:
        """Which frames count (clip, frame): all but the padding after a recording's end."""
        if self.frame_s is None:
            return np.ones((len(labels["clip_id"]), 1), bool)
        return scored_frames(labels, self.frame_s)

    def gaps_deg(self, one: Columns, other: Columns) -> np.ndarray:
        """How far apart two runs' answers lie (clip, frame): their OSPA, with nothing folded."""
        first, second = self.positions(one), self.positions(other)
        if self.on_sphere:
            return Pairing.on_sphere(first.vectors, second.vectors).ospa_deg()
        return Pairing.on_circle(first.azimuth_deg, second.azimuth_deg).ospa_deg()

    def folded_vectors(self, positions: Positions) -> np.ndarray:
        """Unit vectors (clip, frame, source, 3), folded where the receiver is ambiguous."""
        vectors = positions.vectors
        if self.fold_elevation == "cone":
            return angles.direction(angles.fold_cone(vectors, self.lateral_axis_deg))
        if self.fold_axis_deg is not None:
            azimuth_deg = angles.fold(angles.azimuth_of(vectors), self.fold_axis_deg)
            vectors = angles.direction(azimuth_deg, angles.elevation_of(vectors))
        if self.fold_elevation == "mirror":
            vectors[..., 2] = np.abs(vectors[..., 2])
        return vectors

    @abstractmethod
    def tallies(self, labels: Columns, predictions: Columns) -> dict[str, Tally]:
        """Each metric that applies, for labels and predictions that are in the same order.

        The headline metric's ``top / bottom`` is each clip's own error.
        """

    def _that_apply(self, tallies: list[Tally]) -> dict[str, Tally]:
        if self.fold_elevation == "cone":  # which leaves no elevation to get wrong
            tallies = [tally for tally in tallies if "elevation" not in tally.name]
        return {tally.name: tally for tally in tallies if tally.bottom.any()}


class ClipTask(Task):
    """One direction a clip."""

    by_frame = False
    index_columns = ("clip_id",)
    extra_columns = EXTRA_COLUMNS

    @property
    def headline(self) -> str:
        return "angle_mae_deg" if self.on_sphere else "mae_deg"

    def tallies(self, labels: Columns, predictions: Columns) -> dict[str, Tally]:
        truth, answer = self.positions(labels), self.positions(predictions)
        if self.on_sphere:
            values = self._on_sphere(self.folded_vectors(truth), self.folded_vectors(answer))
        else:
            values = self._on_circle(truth.first_azimuth_deg, answer.first_azimuth_deg)
        if truth.distance_m is not None and answer.distance_m is not None:
            values["distance_mae_m"] = np.abs(answer.distance_m - truth.distance_m)
        tallies = [Tally.mean(name, each.ravel()) for name, each in values.items()]
        return self._that_apply(tallies)

    def _on_circle(self, truth: np.ndarray, answer: np.ndarray) -> dict[str, np.ndarray]:
        error = direction.error_deg(truth, answer, self.fold_axis_deg)
        values = {"mae_deg": error, **_spread(error)}
        if self.azimuths_deg:
            values["accuracy_nearest"] = direction.nearest_position_credit(
                truth, answer, self.azimuths_deg, self.fold_axis_deg
            )
        ears = self.lateral_axis_deg
        values["lateral_mae_deg"] = direction.error_deg(truth, answer, ears)
        if self.fold_axis_deg is None:
            values["front_back_rate"] = direction.front_back_confused(truth, answer, ears)
        return values

    def _on_sphere(self, truth: np.ndarray, answer: np.ndarray) -> dict[str, np.ndarray]:
        error, ears = angles.great_circle_deg(truth, answer), self.lateral_axis_deg
        lateral = sphere.lateral_angle_deg(answer, ears) - sphere.lateral_angle_deg(truth, ears)
        values = {
            "angle_mae_deg": error,
            "mae_deg": direction.error_deg(angles.azimuth_of(truth), angles.azimuth_of(answer)),
            "elevation_mae_deg": np.abs(angles.elevation_of(answer) - angles.elevation_of(truth)),
            **_spread(error),
            "lateral_mae_deg": np.abs(lateral),
        }
        if self.fold_axis_deg is None:
            values["front_back_rate"] = sphere.front_back_confused(truth, answer, ears)
        if self.fold_axis_deg is None and self.like_listeners:
            errors = sphere.listener_errors(truth, answer)
            values["lateral_rmse_deg"] = errors.lateral_deg**2
            values["polar_rmse_deg"] = errors.polar_deg**2
            values["quadrant_error_rate"] = errors.quadrant
        return values


class FrameTask(Task):
    """The directions of all sources that sound, in each frame."""

    by_frame = True
    index_columns = ("clip_id", "frame")
    extra_columns = ("elevation_deg", "distance_m")

    @property
    def headline(self) -> str:
        return "ospa_deg"

    def tallies(self, labels: Columns, predictions: Columns) -> dict[str, Tally]:
        truth, answer = self.positions(labels), self.positions(predictions)
        scored = self.scored_frames(labels)
        clips, frames, sources = truth.azimuth_deg.shape
        frames_at_once = max(1, _PAIRS_AT_ONCE // max(1, sources * answer.azimuth_deg.shape[2]))
        step = max(1, frames_at_once // frames)
        parts = []
        for start in range(0, clips, step):
            some = slice(start, start + step)
            given = truth.of_some(some), answer.of_some(some), scored[some]
            parts.append(self._sums(*given, frames_at_once) | self._following(*given))
        sums = {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}
        return self._that_apply([Tally(name, *ratio) for name, ratio in sums.items()])

    def _sums(
        self, truth: Positions, answer: Positions, scored: np.ndarray, frames_at_once: int
    ) -> dict[str, np.ndarray]:
        """Each metric's `_ratios`, summed over the `scored` frames: (top or bottom, clip)."""
        sums = []
        for first in range(0, scored.shape[1], frames_at_once):
            some = slice(None), slice(first, first + frames_at_once)
            ratios = self._ratios(truth.of_some(*some), answer.of_some(*some))
            sums.append(np.where(scored[some], list(ratios.values()), 0).sum(axis=3))
        return dict(zip(ratios, np.sum(sums, axis=0), strict=True))

    def _following(
        self, truth: Positions, answer: Positions, scored: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The same for the metrics of new sources, which span frames."""
        assert self.frame_s is not None
        reference, estimate = (
            np.where(scored[..., None, None], self.folded_vectors(each), np.nan)
            for each in (truth, answer)
        )
        clip, times_s = follow_times_s(reference, estimate, self.frame_s)
        new, followed, total_s = (
            np.bincount(clip, weights, minlength=len(scored)).astype(float)
            for weights in (None, np.isfinite(times_s), np.nan_to_num(times_s))
        )
        return {
            "follow_time_s": np.stack([total_s, followed]),
            "follow_rate": np.stack([followed, new]),
        }

    def _ratios(self, truth: Positions, answer: Positions) -> dict[str, _Ratio]:
        """What each frame adds to each metric's numerator and denominator."""
        if self.on_sphere:
            vectors = self.folded_vectors(truth), self.folded_vectors(answer)
            pairing = Pairing.on_sphere(*vectors)
        else:
            azimuths_deg = truth.active_azimuth_deg, answer.azimuth_deg
            pairing = Pairing.on_circle(*azimuths_deg, self.fold_axis_deg)
        references, estimates, pairs, error, hits = pairing.match()
        ratios = {
            "ospa_deg": (pairing.ospa_deg(), np.ones(pairs.shape)),
            "localisation_error_deg": (error, pairs),
            "localisation_recall": (pairs, references),
            "f_score_20deg": (2 * hits, references + estimates),
        }
        if self.on_sphere:
            elevation_error = _every_gap(*map(angles.elevation_of, vectors))
            by_azimuth = Pairing.on_circle(
                angles.azimuth_of(vectors[0]), angles.azimuth_of(vectors[1])
            )
            gated = by_azimuth.gated_total(1.0)
            ratios |= {
                "angle_mae_deg": (error, pairs),
                "elevation_mae_deg": (pairing.total(elevation_error), pairs),
                "gated_recall": (gated, references),
                "gated_azimuth_mae_deg": (by_azimuth.gated_total(by_azimuth.errors_deg), gated),
                "gated_elevation_mae_deg": (by_azimuth.gated_total(elevation_error), gated),
            }
        if truth.distance_m is not None and answer.distance_m is not None:
            distance_error = _every_gap(truth.distance_m, answer.distance_m)
            ratios["distance_mae_m"] = (pairing.total(distance_error), pairs)
        return ratios


def task_of(data: Description) -> Task:
    """The task that a dataset, a result or a track describes."""
    kind = ClipTask if data.frame_s is None else FrameTask
    on_sphere = "elevation" in data.scored
    return kind(
        data.field_of_view,
        data.fold_axis_deg,
        tuple(data.azimuths_deg or ()),
        data.frame_s,
        coordinates=tuple(name for key, name in COORDINATES.items() if key in data.scored),
        fold_elevation=data.fold_elevation if on_sphere else None,
        like_listeners=on_sphere and data.receiver.kind == "head",
    )


def _spread(error_deg: np.ndarray) -> dict[str, np.ndarray]:
    """What each clip adds to the metrics that describe the same error as the headline."""
    within = {f"accuracy_{limit}deg": direction.within(error_deg, limit) for limit in (5, 10, 20)}
    return {"rmse_deg": error_deg**2, "median_deg": error_deg, **within}


def _every_gap(truth: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """(..., source, direction), from (..., source) and (..., direction)."""
    return np.abs(answer[..., None, :] - truth[..., :, None])
