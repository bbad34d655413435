"""Every metric, as a ratio of two sums over clips, so that one routine resamples them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sslbench.metrics import intervals


class Metric(NamedTuple):
    """How a metric is shown and ranked."""

    title: str
    unit: str  # "°", "m", "s", or "%" for a fraction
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
        if self.unit == "%":
            return f"{100 * value:{sign}z.1f}"
        return f"{value:{sign}z.2f}"

    def show_interval(self, ends: tuple[float, float] | None, sign: str = "") -> str:
        """An interval in brackets, or "" if there is none."""
        return f"[{self.show(ends[0], sign)}, {self.show(ends[1], sign)}]" if ends else ""


METRICS = {
    "angle_mae_deg": Metric("Great-circle MAE", "°"),
    "mae_deg": Metric("MAE", "°"),
    "elevation_mae_deg": Metric("Elevation MAE", "°"),
    "rmse_deg": Metric("RMSE", "°"),
    "median_deg": Metric("Median error", "°"),
    "accuracy_5deg": Metric("Within 5°", "%", True),
    "accuracy_10deg": Metric("Within 10°", "%", True),
    "accuracy_20deg": Metric("Within 20°", "%", True),
    "accuracy_nearest": Metric("Nearest position", "%", True),
    "lateral_mae_deg": Metric("Lateral MAE", "°"),
    "front_back_rate": Metric("Front-back confusions", "%"),
    "lateral_rmse_deg": Metric("Lateral RMS error", "°"),
    "polar_rmse_deg": Metric("Local polar RMS error", "°"),
    "quadrant_error_rate": Metric("Quadrant errors", "%"),
    "distance_mae_m": Metric("Distance MAE", "m"),
    "ospa_deg": Metric("OSPA", "°"),
    "localisation_error_deg": Metric("Localisation error", "°"),
    "localisation_recall": Metric("Localisation recall", "%", True),
    "f_score_20deg": Metric("F-score at 20°", "%", True),
    "follow_time_s": Metric("Time to follow", "s"),
    "follow_rate": Metric("New sources followed", "%", True),
    "gated_recall": Metric("Recall within 30° of azimuth", "%", True),
    "gated_azimuth_mae_deg": Metric("Gated azimuth MAE", "°"),
    "gated_elevation_mae_deg": Metric("Gated elevation MAE", "°"),
}


def show_each(scores: Mapping[str, float], names: Sequence[str]) -> list[str | None]:
    """A table's cells for the metrics `names`; None for one that `scores` lacks."""
    return [METRICS[name].show(scores[name]) if name in scores else None for name in names]


@dataclass(frozen=True, eq=False)
class Tally:
    """What each clip adds to one metric's numerator and denominator, both shaped (clip,)."""

    name: str
    top: np.ndarray
    bottom: np.ndarray

    @classmethod
    def mean(cls, name: str, values: np.ndarray) -> Self:
        """The mean of `values` (clip,). A clip with NaN does not count towards it."""
        values = np.asarray(values, float)
        return cls(name, np.nan_to_num(values), np.isfinite(values).astype(float))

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
        return np.sqrt(ratio) if self.name.endswith("rmse_deg") else ratio
