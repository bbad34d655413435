"""Where sources are, or where a model says they are, in one form for clips and for frames.

Labels and predictions are kept as named columns. A column such as ``azimuth_deg`` has one value a
clip, and one such as ``frame_azimuth_deg`` is shaped (clip, frame, source).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sslbench.core import angles

Columns = Mapping[str, np.ndarray]

# The field of each coordinate, by its name in `scored` and in a pattern.
COORDINATES = {"azimuth": "azimuth_deg", "elevation": "elevation_deg", "distance": "distance_m"}
_FIELDS = (*COORDINATES.values(), "active")


@dataclass(frozen=True, eq=False)
class Positions:
    """Arrays shaped (clip, frame, source), with NaN in unused places; None for what is unknown.

    A clip's one label is one frame of one source. The positions of a single clip have no clip axis.
    """

    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray | None = None
    distance_m: np.ndarray | None = None
    active: np.ndarray | None = None  # whether the source sounds; if unknown, all do
    by_frame: bool = False

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> Self:
        """Read labels or predictions: those by frame if there are any, else those by clip."""
        if "frame_azimuth_deg" not in columns:
            return cls.of_clips(columns)
        known = [name for name in _FIELDS if f"frame_{name}" in columns]
        return cls(**{name: np.asarray(columns[f"frame_{name}"]) for name in known}, by_frame=True)

    @classmethod
    def of_clips(cls, columns: Mapping[str, Any]) -> Self:
        """Read each clip's one label or answer, also where there are others by frame."""
        known = [name for name in _FIELDS if name in columns]
        arrays = {name: np.asarray(columns[name])[..., None, None] for name in known}
        return cls(**arrays, by_frame=False)

    def columns(self) -> dict[str, np.ndarray]:
        """The columns that `of` reads these positions from."""
        arrays = {name: getattr(self, name) for name in _FIELDS if getattr(self, name) is not None}
        if self.by_frame:
            return {f"frame_{name}": array for name, array in arrays.items()}
        return {name: array[..., 0, 0] for name, array in arrays.items()}

    def of_some(self, clips: slice, frames: slice = slice(None)) -> Self:
        """The positions in some of the clips, and in some of their frames."""
        known = [name for name in _FIELDS if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[clips, frames] for name in known})

    @property
    def first_azimuth_deg(self) -> np.ndarray:
        """The first source's azimuth in the first frame, shaped (clip,)."""
        return self.azimuth_deg[..., 0, 0]

    @property
    def active_azimuth_deg(self) -> np.ndarray:
        """The azimuths (clip, frame, source), with NaN where a source is absent or silent."""
        if self.active is None:
            return self.azimuth_deg
        return np.where(self.active, self.azimuth_deg, np.nan)

    @property
    def vectors(self) -> np.ndarray:
        """Unit vectors (clip, frame, source, 3), with NaN where a source is absent or silent.

        They are horizontal if the elevations are unknown.
        """
        azimuth_deg = self.active_azimuth_deg
        elevation_deg = 0.0 if self.elevation_deg is None else self.elevation_deg
        return angles.direction(azimuth_deg, np.where(np.isnan(azimuth_deg), np.nan, elevation_deg))


def clip_azimuths_deg(columns: Mapping[str, Any]) -> np.ndarray:
    """Each clip's one azimuth, shaped (clip,). With several sources it is the first one's."""
    return Positions.of_clips(columns).first_azimuth_deg


def map_azimuths(
    columns: Columns, change: Callable[[np.ndarray], np.ndarray]
) -> dict[str, np.ndarray]:
    """The columns, with `change` applied to the azimuths by clip and by frame, in degrees."""
    azimuths = columns.keys() & {"azimuth_deg", "frame_azimuth_deg"}
    return {**columns, **{name: change(columns[name]) for name in azimuths}}
