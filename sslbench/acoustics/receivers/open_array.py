"""Omnidirectional microphones with nothing between them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslbench.acoustics.filters import delay_table
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.directions import EVERYWHERE
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import angles

_OFF_LINE_M = 1e-4  # microphones that stray no farther from a line are on it


@dataclass(frozen=True)
class OpenArray(Receiver):
    """A microphone at each (x, y, z) of `mics_m`."""

    mics_m: tuple[tuple[float, float, float], ...]
    is_open = True

    @property
    def info(self) -> ReceiverInfo:
        return ReceiverInfo(kind="array", name="open microphones", mics_m=list(self.mics_m))

    @property
    def channels(self) -> int:
        return len(self.mics_m)

    @property
    def points_m(self) -> np.ndarray:
        return np.array(self.mics_m, dtype=np.float64)

    @property
    def mirror_axis_deg(self) -> float | None:
        offsets = self.points_m[:, :2] - self.points_m[0, :2]
        x, y = max(offsets.tolist(), key=lambda offset: math.hypot(*offset))
        if np.abs(offsets @ (y, -x)).max() > _OFF_LINE_M * math.hypot(x, y):
            return None
        if x == y == 0:  # one microphone, to which every line is a mirror
            return 90.0
        axis_deg = round(float(angles.azimuth_of((x, y))), 6) % 180
        return 180.0 if axis_deg == 0 else axis_deg

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return _tables(self, sample_rate)


@lru_cache(maxsize=16)
def _tables(array: OpenArray, sample_rate: int) -> ReceiverTables:
    plain_delay = delay_table(np.ones((1, 1, 1)))
    return ReceiverTables(sample_rate, array.points_m, plain_delay, np.zeros((1, 1)), EVERYWHERE, 0)
