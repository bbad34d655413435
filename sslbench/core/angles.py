"""Angles in degrees. x is front, y left, z up.

Azimuth is 0 ahead and positive to the left, in (−180, 180]. Elevation is above the horizon.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

FieldOfView = Literal["front", "full", "lateral"]


def wrap(azimuth_deg: ArrayLike) -> np.ndarray:
    """Bring angles into (−180, 180]. Those already there keep their exact value."""
    angle = np.asarray(azimuth_deg, dtype=np.float64)
    return angle - 360.0 * np.ceil((angle - 180.0) / 360.0)


def difference(reference_deg: ArrayLike, estimate_deg: ArrayLike) -> np.ndarray:
    """The signed shortest turn from the reference to the estimate."""
    return wrap(np.subtract(estimate_deg, reference_deg, dtype=np.float64))


def fold(azimuth_deg: ArrayLike, axis_deg: float = 90.0) -> np.ndarray:
    """Mirror directions onto one side of the line through `axis_deg`.

    With the default, the line through the ears, the back is folded onto the front: 150° is 30°.
    """
    from_axis = difference(axis_deg, azimuth_deg)
    return np.where(from_axis > 0, wrap(axis_deg - from_axis), wrap(azimuth_deg))


def fold_cone(vectors: ArrayLike, axis_deg: float) -> np.ndarray:
    """The azimuths (...) on the horizon that lie as far from the axis as vectors (..., 3) do.

    They are on the side that `fold` keeps, and are not wrapped.
    """
    return axis_deg - great_circle_deg(vectors, direction(axis_deg))


def is_frontal(azimuth_deg: ArrayLike) -> bool:
    """Whether every angle lies within ±90°."""
    return bool(np.all(np.abs(wrap(azimuth_deg)) <= 90.0))


def direction(azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> np.ndarray:
    """Unit vectors, shaped (..., 3)."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    flat = np.cos(elevation)
    x = flat * np.cos(azimuth)
    vectors = np.empty((*x.shape, 3), x.dtype)  # for one direction, several times np.stack's speed
    vectors[..., 0] = x
    vectors[..., 1] = flat * np.sin(azimuth)
    vectors[..., 2] = np.sin(elevation)
    return vectors


def spiral(count: int) -> np.ndarray:
    """Unit vectors (count, 3) that share the sphere evenly: a Fibonacci spiral."""
    step = np.arange(count)
    height = (2 * step + 1) / count - 1
    return direction(step * 180 * (3 - np.sqrt(5)), np.degrees(np.arcsin(height)))


def azimuth_of(vector: ArrayLike) -> np.ndarray:
    """The azimuth of vectors shaped (..., 2) or (..., 3)."""
    xyz = np.asarray(vector, dtype=np.float64)
    return wrap(np.degrees(np.arctan2(xyz[..., 1], xyz[..., 0])))


def elevation_of(vector: ArrayLike) -> np.ndarray:
    """The angle above the horizon, from −90 to 90, of vectors shaped (..., 3)."""
    x, y, z = np.moveaxis(np.asarray(vector, dtype=np.float64), -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y)))


def great_circle_deg(one: ArrayLike, other: ArrayLike) -> np.ndarray:
    """The angle, from 0 to 180, between vectors of any length, shaped (..., 3)."""
    one, other = np.asarray(one, dtype=np.float64), np.asarray(other, dtype=np.float64)
    across = np.linalg.norm(np.cross(one, other), axis=-1)
    return np.degrees(np.arctan2(across, np.sum(one * other, axis=-1)))
