"""What microphones cannot tell apart. Each function takes (n, 3) offsets, in metres.

Two directions sound alike if they make the same angle with every offset.
"""

import math

import numpy as np

from sslbench.acoustics.receivers.info import ElevationFold
from sslbench.core import angles

_OFF_LINE_M = 1e-4  # microphones that stray no farther from a line or a plane are on it


def mirror_axis_deg(offsets: np.ndarray) -> float | None:
    """The azimuth, in (0°, 180°], of the upright plane that holds all offsets, if one does."""
    x, y = max(offsets[:, :2].tolist(), key=lambda offset: math.hypot(*offset))
    if np.abs(offsets[:, :2] @ (y, -x)).max() > _OFF_LINE_M * math.hypot(x, y):
        return None
    if x == y == 0:  # one microphone, to which every line is a mirror
        return 90.0
    axis_deg = round(float(angles.azimuth_of((x, y))), 6) % 180
    return 180.0 if axis_deg == 0 else axis_deg


def elevation_fold(offsets: np.ndarray) -> ElevationFold | None:
    """How level offsets confuse elevations: by a mirror if they span a plane, else by a cone."""
    if np.abs(offsets[:, 2]).max() > _OFF_LINE_M:
        return None
    return "mirror" if mirror_axis_deg(offsets) is None else "cone"


def is_tilted(offsets: np.ndarray) -> bool:
    """Whether they lie on a line that is not level, or in a plane neither level nor upright."""
    if elevation_fold(offsets):
        return False
    _, _, axes = np.linalg.svd(offsets)
    spanned = (np.abs(offsets @ axes.T).max(axis=0) > _OFF_LINE_M).sum()
    return bool(spanned == 1 or (spanned == 2 and mirror_axis_deg(offsets) is None))
