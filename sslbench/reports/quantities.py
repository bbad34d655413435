"""The numeric labels that reports tabulate, plot and compare, and how each is put in words."""

from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sslbench.core.positions import Columns, clip_azimuths_deg
from sslbench.reports import words


class Quantity(NamedTuple):
    """A label with one number a clip."""

    read: Callable[[Columns], np.ndarray]
    heading: str
    singular: str
    plural: str
    unit: str  # as it follows a number
    least_gap: float = 0.0  # two values that lie closer are always alike

    def known(self, labels: Columns) -> np.ndarray:
        """Its values but for NaN; none if the labels lack it."""
        try:
            column = self.read(labels)
        except KeyError:
            return np.empty(0)
        return column[~np.isnan(column)] if column.dtype.kind in "iuf" else np.empty(0)


AZIMUTH = Quantity(clip_azimuths_deg, "Azimuth (°)", "the azimuth", "directions", "°", 1.0)
ELEVATION = Quantity(
    itemgetter("elevation_deg"), "Elevation (°)", "the elevation", "elevations", "°", 1.0
)
DISTANCE = Quantity(
    itemgetter("distance_m"), "Distance (m)", "the distance", "distances", " m", 0.1
)
HEAD_SCALE = Quantity(itemgetter("head_scale"), "Head's scale", "the head's scale", "scales", "")
RT60 = Quantity(itemgetter("rt60_s"), "RT60 (s)", "RT60", "RT60s", " s", 0.05)
SNR = Quantity(itemgetter("snr_db"), "SNR (dB)", "the SNR", "SNRs", " dB", 1.0)
CONDITIONS = (RT60, SNR, DISTANCE, ELEVATION)


def spread(values: np.ndarray, unit: str = "") -> str:
    """Such as "0 to 10 dB, and 30 clean clips". A clean clip has an SNR of infinity."""
    parts = [words.span(values, unit)]
    if clean := np.count_nonzero(values == np.inf):
        parts.append(words.counted(clean, "clean clip"))
    return ", and ".join(filter(None, parts))


def clip_conditions(clip: Mapping[str, Any]) -> Iterator[str]:
    """One clip's room and noise for a caption, such as "RT60 0.3 s" and "clean"."""
    rt60_s, snr_db = clip.get("rt60_s", np.nan), clip.get("snr_db", np.nan)
    if np.isfinite(rt60_s):
        yield f"RT60 {rt60_s:.3g} s"
    if np.isfinite(snr_db):
        yield f"SNR {snr_db:z.3g} dB"
    elif snr_db == np.inf:
        yield "clean"
