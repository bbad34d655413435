"""Every metric, as a ratio of two sums over clips, so that one routine resamples them all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sslbench.dataset.manifest import Description
from sslbench.metrics import direction, intervals, tracking

Columns = Mapping[str, np.ndarray]

_PAIRS_AT_ONCE = 100_000  # of a source and an answer


class Metric(NamedTuple):
    """How a metric is shown and ranked."""

    title: str
    unit: str  # "°", "m", or "%" for a fraction
    higher_is_better: bool = False

    @property
    def ceiling(self) -> float:
        """The largest value that it can take."""
        return {"°": 180.0, "%": 1.0}.get(self.unit, np.inf)

    @property
    def heading(self) -> str:
        """The title with the unit."""
        return f"{self.title} ({self.unit})"

    def show(self, value: float, sign: str = "") -> str:
        """A value in the heading's unit: fractions become percent. `sign` may be "+"."""
        digits = 1 if self.unit == "%" else 2
        return f"{value * (100 if self.unit == '%' else 1):{sign}z.{digits}f}"

    def show_interval(self, ends: tuple[float, float] | None, sign: str = "") -> str:
        """An interval in brackets, or "" if there is none."""
        return f"[{self.show(ends[0], sign)}, {self.show(ends[1], sign)}]" if ends else ""


METRICS = {
    "mae_deg": Metric("MAE", "°"),
    "rmse_deg": Metric("RMSE", "°"),
    "median_deg": Metric("Median error", "°"),
    "accuracy_5deg": Metric("Within 5°", "%", True),
    "accuracy_10deg": Metric("Within 10°", "%", True),
    "accuracy_20deg": Metric("Within 20°", "%", True),
    "accuracy_nearest": Metric("Nearest position", "%", True),
    "lateral_mae_deg": Metric("Lateral MAE", "°"),
    "front_back_rate": Metric("Front-back confusions", "%"),
    "distance_mae_m": Metric("Distance MAE", "m"),
    "ospa_deg": Metric("OSPA", "°"),
    "localisation_error_deg": Metric("Localisation error", "°"),
    "localisation_recall": Metric("Localisation recall", "%", True),
    "f_score_20deg": Metric("F-score at 20°", "%", True),
}


@dataclass(frozen=True, eq=False)
class Tally:
    """What each clip adds to one metric's numerator and denominator, both shaped (clip,)."""

    name: str
    top: np.ndarray
    bottom: np.ndarray

    def value(self, among: np.ndarray | slice = slice(None)) -> float:
        """The metric over the clips `among`; NaN if nothing among them counts towards it."""
        if self.name == "median_deg":
            return float(np.median(self.top[among]))
        return float(self._ratio(self.top[among].sum(), self.bottom[among].sum()))

    def estimates(
        self, draws: intervals.Resampling, among: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """The metric as it is, and then in each draw. The median is only for all clips."""
        if self.name == "median_deg":
            return intervals.medians(self.top, draws)
        estimates = self._ratio(draws.totals(self.top, among), draws.totals(self.bottom, among))
        estimates[0] = self.value(among)  # to the last bit, whatever matrix library is at work
        return estimates

    def _ratio(self, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            ratio = np.divide(top, bottom)
        return np.sqrt(ratio) if self.name == "rmse_deg" else ratio


def headline(description: Description) -> str:
    """The metric that models are ranked by."""
    return "mae_deg" if description.frame_s is None else "ospa_deg"


def fold_axis(description: Description) -> float | None:
    """The line that scoring folds directions about; None unless the dataset is `lateral`."""
    return description.fold_axis_deg if description.field_of_view == "lateral" else None


def active_azimuths(labels: Columns) -> np.ndarray:
    """The true directions (clip, frame, source), with NaN where a source is absent or silent."""
    return np.where(labels["frame_active"], labels["frame_azimuth_deg"], np.nan)


def tallies(labels: Columns, description: Description, predictions: Columns) -> dict[str, Tally]:
    """Each metric that applies, for labels and predictions that are in the same order.

    The headline metric's ``top / bottom`` is each clip's own error.
    """
    if description.frame_s is not None:
        return _of_frames(active_azimuths(labels), predictions["frame_azimuth_deg"], description)
    truth, answer = labels["azimuth_deg"], predictions["azimuth_deg"]
    axis, positions = fold_axis(description), description.azimuths_deg
    error = direction.error_deg(truth, answer, axis)
    tops = {"mae_deg": error, "rmse_deg": error**2, "median_deg": error}
    tops |= {f"accuracy_{limit}deg": direction.within(error, limit) for limit in (5, 10, 20)}
    if positions:
        tops["accuracy_nearest"] = direction.nearest_position_credit(truth, answer, positions, axis)
    ears = description.fold_axis_deg
    tops["lateral_mae_deg"] = direction.error_deg(truth, answer, ears)
    if axis is None:
        tops["front_back_rate"] = direction.front_back_confused(truth, answer, ears)
    if "distance_m" in labels and "distance_m" in predictions:
        miss = np.abs(predictions["distance_m"] - labels["distance_m"])
        if np.isfinite(miss.sum()):  # a mean over only some clips would flatter
            tops["distance_mae_m"] = miss
    ones = np.ones(len(error))
    return {name: Tally(name, np.asarray(top, float), ones) for name, top in tops.items()}


def _of_frames(truth: np.ndarray, answer: np.ndarray, description: Description) -> dict[str, Tally]:
    clips, frames = truth.shape[:2]
    pairs_a_clip = max(1, frames * truth.shape[2] * answer.shape[2])
    step, axis = max(1, _PAIRS_AT_ONCE // pairs_a_clip), fold_axis(description)
    parts = []
    for start in range(0, clips, step):
        both = truth[start : start + step], answer[start : start + step]
        parts.append(np.sum([tracking.ospa_deg(*both, axis), *tracking.match(*both, axis)], axis=2))
    ospa, references, estimates, pairs, error, hits = np.concatenate(parts, axis=1)
    ratios = {
        "ospa_deg": (ospa, np.full(clips, float(frames))),
        "localisation_error_deg": (error, pairs),
        "localisation_recall": (pairs, references),
        "f_score_20deg": (2 * hits, references + estimates),
    }
    return {name: Tally(name, *ratio) for name, ratio in ratios.items() if ratio[1].any()}
