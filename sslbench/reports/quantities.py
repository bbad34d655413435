"""The numeric labels that reports tabulate, plot and compare, and how each is put in words."""

from collections.abc import Callable, Collection, Iterator, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sslbench.core import words
from sslbench.core.positions import Columns, Positions, clip_azimuths_deg


class Quantity(NamedTuple):
    """A label with one number a clip, or one for each source that sounds in each frame."""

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


def _of_sources(name: str) -> Callable[[Columns], np.ndarray]:
    """Read a coordinate of every source that sounds, by frame where it is labelled so."""

    def read(labels: Columns) -> np.ndarray:
        if f"frame_{name}" not in labels:
            return labels[name]
        return labels[f"frame_{name}"][np.isfinite(Positions.of(labels).active_azimuth_deg)]

    return read


AZIMUTH = Quantity(clip_azimuths_deg, "Azimuth (°)", "the azimuth", "directions", "°", 1.0)
ELEVATION = Quantity(
    _of_sources("elevation_deg"), "Elevation (°)", "the elevation", "elevations", "°", 1.0
)
DISTANCE = Quantity(
    _of_sources("distance_m"), "Distance (m)", "the distance", "distances", " m", 0.1
)
HEAD_SCALE = Quantity(itemgetter("head_scale"), "Head's scale", "the head's scale", "scales", "")
RT60 = Quantity(itemgetter("rt60_s"), "RT60 (s)", "RT60", "RT60s", " s", 0.05)
SNR = Quantity(itemgetter("snr_db"), "SNR (dB)", "the SNR", "SNRs", " dB", 1.0)
FACING = Quantity(itemgetter("facing_deg"), "Source's facing (°)", "the facing", "facings", "°")
SCATTERING = Quantity(itemgetter("scattering"), "Scattering", "the scattering", "scatterings", "")
CONDITIONS = (RT60, SNR, DISTANCE, ELEVATION, FACING, SCATTERING)


def spread(values: np.ndarray, unit: str = "") -> str:
    """Such as "0 to 10 dB, and 30 clean clips". A clean clip has an SNR of infinity."""
    parts = [words.span(values, unit)]
    if clean := np.count_nonzero(values == np.inf):
        parts.append(words.counted(clean, "clean clip"))
    return ", and ".join(filter(None, parts))


def place(positions: Positions, coordinates: Collection[str]) -> str:
    """One direction, such as "30°" or "30°, elevation 15°, 1.2 m", as far as it is known."""
    forms = {"azimuth_deg": "{:zg}°", "elevation_deg": "elevation {:zg}°", "distance_m": "{:g} m"}
    said = []
    for name in coordinates:
        value = getattr(positions, name)
        if value is not None and np.isfinite(value.item()):
            said.append(forms[name].format(round(value.item(), 2 if name == "distance_m" else 1)))
    return ", ".join(said)


def clip_conditions(clip: Mapping[str, Any]) -> Iterator[str]:
    """One clip's room and noise for a caption, such as "RT60 0.3 s" and "clean"."""
    rt60_s, snr_db = clip.get("rt60_s", np.nan), clip.get("snr_db", np.nan)
    if np.isfinite(rt60_s):
        yield f"RT60 {rt60_s:.3g} s"
    if np.isfinite(snr_db):
        yield f"SNR {snr_db:z.3g} dB"
    elif snr_db == np.inf:
        yield "clean"
