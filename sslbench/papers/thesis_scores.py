"""The thesis's losses and statistics, from what a network answered clip by clip."""

from typing import Any

import numpy as np
import torch

from sslbench.core import angles
from sslbench.metrics.direction import error_deg
from sslbench.papers.measurements import Arrays
from sslbench.training.networks import penalised_cosine, squared_distance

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
    return squared_distance(torch.from_numpy(truth), torch.from_numpy(answer)).numpy()


def cosine_loss(arrays: Arrays) -> np.ndarray:
    """Each clip's cosine loss. Answers are brought into [0, 2π) first, so none is penalised."""
    truth, answer = (
        torch.from_numpy(np.radians(arrays[name] % 360))
        for name in ("true_azimuth_deg", "azimuth_deg")
    )
    return penalised_cosine(truth, answer).numpy()


def angle_error_deg(arrays: Arrays) -> np.ndarray:
    """Each clip's error in direction."""
    return error_deg(arrays["true_azimuth_deg"], arrays["azimuth_deg"])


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
