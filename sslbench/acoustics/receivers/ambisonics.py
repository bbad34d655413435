"""An ideal ambisonic microphone: spherical harmonics at one point, in ACN order, SN3D."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslbench.acoustics.receivers import patterns
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.info import ElevationFold, ReceiverInfo
from sslbench.acoustics.receivers.open_array import open_tables
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import angles

# Directions that no symmetry relates, at which two sets of gains are compared.
_AZIMUTHS_DEG, _ELEVATIONS_DEG = np.array([13.0, 71.0, -137.0]), np.array([21.0, -47.0, 58.0])
_PROBES = angles.direction(_AZIMUTHS_DEG, _ELEVATIONS_DEG)


@dataclass(frozen=True)
class Ambisonics(Receiver):
    """All channels up to `order`, or those with the ACN numbers `chosen`."""

    order: int
    chosen: tuple[int, ...] | None = None
    is_open = True

    @property
    def info(self) -> ReceiverInfo:
        return ReceiverInfo(
            kind="array",
            name=f"ambisonics of order {self.order}",
            ambisonics=self.order,
            channels=self.chosen,
        )

    @property
    def weights(self) -> np.ndarray:
        """The channels' patterns; see `patterns`."""
        every = np.eye((self.order + 1) ** 2, 4 if self.order == 1 else 16)
        return every if self.chosen is None else every[list(self.chosen)]

    @property
    def channels(self) -> int:
        return len(self.weights)

    @property
    def points_m(self) -> np.ndarray:
        return np.zeros((self.channels, 3))

    @property
    def mirror_axis_deg(self) -> float | None:
        for axis_deg in (90.0, 180.0):
            if self._hears_alike(angles.direction(2 * axis_deg - _AZIMUTHS_DEG, _ELEVATIONS_DEG)):
                return axis_deg
        return None

    @property
    def elevation_fold(self) -> ElevationFold | None:
        if not self._hears_alike(angles.direction(_AZIMUTHS_DEG, -_ELEVATIONS_DEG)):
            return None
        if (axis_deg := self.mirror_axis_deg) is None:
            return "mirror"
        on_horizon = angles.direction(angles.fold_cone(_PROBES, axis_deg))
        return "cone" if self._hears_alike(on_horizon) else "mirror"

    def _hears_alike(self, others: np.ndarray) -> bool:
        heard = patterns.far_gains(self.weights, _PROBES)
        return np.allclose(heard, patterns.far_gains(self.weights, others))

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return _tables(self, sample_rate)


@lru_cache(maxsize=8)
def _tables(microphone: Ambisonics, sample_rate: int) -> ReceiverTables:
    return open_tables(microphone.points_m, microphone.weights, sample_rate)
