"""How far one answer a clip lies from the truth. Angles are in degrees, reference first."""

import numpy as np
from numpy.typing import ArrayLike

from sslbench.core import angles

CONFUSION_DEG = 20.0
_ROUNDING_DEG = 3e-5  # two float32 angles can be this much further apart than they were meant to be


def error_deg(
    reference_deg: ArrayLike, estimate_deg: ArrayLike, fold_axis_deg: float | None = None
) -> np.ndarray:
    """The shorter way round the circle between the two, from 0 to 180.

    With `fold_axis_deg`, both are first mirrored onto one side of that line: the lateral error.
    """
    if fold_axis_deg is not None:
        reference_deg = angles.fold(reference_deg, fold_axis_deg)
        estimate_deg = angles.fold(estimate_deg, fold_axis_deg)
    return np.abs(angles.difference(reference_deg, estimate_deg))


def within(errors_deg: ArrayLike, tolerance_deg: ArrayLike) -> np.ndarray:
    """Whether each error is at most the tolerance. An error of exactly that much counts."""
    return np.subtract(errors_deg, tolerance_deg) <= _ROUNDING_DEG


def front_back_confused(
    reference_deg: ArrayLike, estimate_deg: ArrayLike, axis_deg: float = 90.0
) -> np.ndarray:
    """Whether an answer is over 20° off, but within 20° once mirrored about the ears' line."""
    mirrored = 2 * axis_deg - np.asarray(estimate_deg, np.float64)
    right = within(error_deg(reference_deg, estimate_deg), CONFUSION_DEG)
    return ~right & within(error_deg(reference_deg, mirrored), CONFUSION_DEG)


def nearest_position_credit(
    reference_deg: ArrayLike,
    estimate_deg: ArrayLike,
    positions_deg: ArrayLike,
    fold_axis_deg: float | None = None,
) -> np.ndarray:
    """1 where the true position is the one nearest to the answer, and otherwise 0.

    An answer midway between the true position and its neighbour gets ½, so that neither side is
    favoured and hedging gains nothing.
    """
    if fold_axis_deg is not None:
        reference_deg, estimate_deg, positions_deg = (
            angles.fold(given, fold_axis_deg)
            for given in (reference_deg, estimate_deg, positions_deg)
        )
    positions = np.unique(angles.wrap(positions_deg))
    positions = positions[np.diff(positions, prepend=-np.inf) > _ROUNDING_DEG]
    after = np.searchsorted(positions, angles.wrap(estimate_deg))
    sides = error_deg(positions[np.stack([after - 1, after % len(positions)])], estimate_deg)
    nearest = sides.min(axis=0)
    tied = within(sides, nearest).all(axis=0) & (len(positions) > 1)
    return within(error_deg(reference_deg, estimate_deg), nearest) / (1.0 + tied)
