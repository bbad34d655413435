"""The thesis's losses and statistics, from what a network answered clip by clip."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sslbench.core import angles
from sslbench.core.positions import clip_azimuths_deg
from sslbench.metrics.direction import error_deg
from sslbench.papers.measurements import Arrays

ALPHA = 0.001  # the thesis's level of significance
TEST_BATCH = 25  # its deviations are over batches of this size, and its cosine loss is their sum


def position_cm(arrays: Arrays, prefix: str = "") -> np.ndarray:
    """The answers' x and y about the room's centre, (..., 2); the truth's with prefix "true_"."""
    unit = angles.direction(arrays[f"{prefix}azimuth_deg"])[..., :2]
    return 100 * unit * arrays[f"{prefix}distance_m"][..., None]


def corner_cm(radius_cm: Any) -> np.ndarray:
    """The thesis's origin, (..., 2): the corner of the room that lies behind and to the left."""
    return np.multiply.outer(radius_cm, [-1.0, 1.0])


def squared_error_cm2(arrays: Arrays, trained_radius_cm: float | None = None) -> np.ndarray:
    """Each clip's squared error of x plus that of y.

    With `trained_radius_cm` the answer counts from the corner of the room that the network was
    trained in, and the truth from the corner of its own, as in the thesis.
    """
    truth, answer = position_cm(arrays, "true_"), position_cm(arrays)
    if trained_radius_cm is not None:
        truth = truth - corner_cm(100 * arrays["true_distance_m"])
        answer = answer - corner_cm(trained_radius_cm)
    return np.square(answer - truth).sum(axis=-1)


def cosine_loss(arrays: Arrays) -> np.ndarray:
    """Each clip's 1 − cos(error). Answers are wrapped, so none is penalised for its range."""
    return 2 * np.sin(np.radians(angle_error_deg(arrays)) / 2) ** 2


def angle_error_deg(arrays: Arrays) -> np.ndarray:
    """Each clip's error in direction, in degrees."""
    return error_deg(arrays["true_azimuth_deg"], clip_azimuths_deg(arrays))


def batch_deviation(values: np.ndarray) -> float:
    """The standard deviation of the means of whole batches of `values` (clip,)."""
    whole = len(values) // TEST_BATCH * TEST_BATCH
    return float(values[:whole].reshape(-1, TEST_BATCH).mean(axis=1).std())


def shown(value: float) -> str:
    """Three or four figures, with an exponent only for large numbers."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}".replace("e+0", "e")


def shown_p(p: float) -> str:
    """A p-value as the thesis reports it."""
    return f"p < {ALPHA}" if p < ALPHA else f"p = {p:.2g}"


def listed(values: Iterable[float], decimals: int) -> str:
    """Numbers with commas between them."""
    return ", ".join(f"{value:.{decimals}f}" for value in values)
