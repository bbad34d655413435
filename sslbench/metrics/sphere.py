"""Errors between directions on the sphere: unit vectors (..., 3), reference first, in degrees."""

from typing import NamedTuple

import numpy as np

from sslbench.core import angles
from sslbench.metrics.direction import CONFUSION_DEG, error_deg, within

_LATERAL_DEG, _CENTRAL_DEG, _QUADRANT_DEG = 60.0, 30.0, 90.0


class ListenerErrors(NamedTuple):
    """Each answer's errors as listeners are scored, with NaN where it does not count."""

    lateral_deg: np.ndarray
    polar_deg: np.ndarray
    quadrant: np.ndarray  # 1 or 0


def lateral_angle_deg(vectors: np.ndarray, axis_deg: float = 90.0) -> np.ndarray:
    """The angle out of the median plane, from −90 to 90. `axis_deg` points to the left ear."""
    return 90.0 - angles.great_circle_deg(vectors, angles.direction(axis_deg))


def polar_angle_deg(vectors: np.ndarray) -> np.ndarray:
    """The angle round the line through the ears: 0 in front, 90 above and 180 behind."""
    return np.degrees(np.arctan2(vectors[..., 2], vectors[..., 0]))


def front_back_confused(
    reference: np.ndarray, estimate: np.ndarray, axis_deg: float = 90.0
) -> np.ndarray:
    """Whether an answer is over 20° off, but within 20° once mirrored front to back."""
    ahead = angles.direction(axis_deg - 90.0)
    mirrored = estimate - 2 * (estimate @ ahead)[..., None] * ahead
    right = within(angles.great_circle_deg(reference, estimate), CONFUSION_DEG)
    return ~right & within(angles.great_circle_deg(reference, mirrored), CONFUSION_DEG)


def listener_errors(reference: np.ndarray, estimate: np.ndarray) -> ListenerErrors:
    """The errors of Middlebrooks (1999), as the Auditory Modeling Toolbox counts them.

    Lateral errors count for answers within 60° of the median plane. Of the answers within 30° of
    it, one whose polar angle is over 90° off is a quadrant error; the others have a polar error.
    """
    lateral = lateral_angle_deg(estimate)
    lateral_error = np.abs(lateral - lateral_angle_deg(reference))
    polar_error = error_deg(polar_angle_deg(reference), polar_angle_deg(estimate))
    central = within(np.abs(lateral), _CENTRAL_DEG)
    local = ~within(_QUADRANT_DEG, polar_error)  # exactly 90° off is neither
    return ListenerErrors(
        np.where(within(np.abs(lateral), _LATERAL_DEG), lateral_error, np.nan),
        np.where(central & local, polar_error, np.nan),
        np.where(central, ~within(polar_error, _QUADRANT_DEG), np.nan),
    )
