"""Searching a part of the sphere for the best direction, coarse to fine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sslbench.core import angles

Steering = Callable[[np.ndarray], np.ndarray]  # (n, 3) unit vectors to responses (n, channel, tap)
Score = Callable[[np.ndarray, float], np.ndarray]  # of (n, 3) unit vectors that lie so many ° apart

FINEST_DEG = 0.5
FINEST_IN_DEPTH_DEG = 0.15  # where peaks at several distances are compared by their heights

_PATCH = np.array([(0, 0), *((x, y) for x in range(-2, 3) for y in range(-2, 3) if x or y)])
_MOST_PATCHES = 12
_MOST_SUMMITS, _MOST_RIVALS = 12, 200
_NEARLY = 0.05  # of the best score


@dataclass(frozen=True)
class Region:
    """The directions between two elevations, on the side of any axis that `angles.fold` keeps."""

    low_deg: float = -90.0
    high_deg: float = 90.0
    fold_axis_deg: float | None = None
    finest_deg: float = FINEST_DEG  # the step at which a climb ends

    @property
    def is_level(self) -> bool:
        """Whether it lies on the horizon."""
        return self.low_deg == self.high_deg == 0

    def grid(self, step_deg: float) -> np.ndarray:
        """Unit vectors (n, 3) about `step_deg` apart, on rings that include the edges."""
        steps = np.arange(math.floor(-90 / step_deg), math.ceil(90 / step_deg) + 1)
        rings = []
        for elevation in np.unique(np.clip(steps * step_deg, self.low_deg, self.high_deg)):
            half = math.ceil(180 * math.cos(math.radians(elevation)) / step_deg)
            if self.fold_axis_deg is None:
                azimuths = np.linspace(0, 360, 2 * half, endpoint=False)
            else:
                azimuths = self.fold_axis_deg - np.linspace(0, 180, half + 1)
            rings.append(angles.direction(azimuths, elevation))
        return np.concatenate(rings)

    def patch(self, centre: np.ndarray, step_deg: float) -> np.ndarray:
        """Five by five unit vectors round `centre`, which is the first, moved into the region."""
        azimuth, elevation = angles.azimuth_of(centre), angles.elevation_of(centre)
        left_and_up = angles.direction([azimuth + 90, azimuth], [0, elevation + 90])
        vectors = centre + math.radians(step_deg) * _PATCH @ left_and_up
        azimuths = angles.azimuth_of(vectors)
        if self.fold_axis_deg is not None:
            azimuths = angles.fold(azimuths, self.fold_axis_deg)
        elevations = np.clip(angles.elevation_of(vectors), self.low_deg, self.high_deg)
        return angles.direction(azimuths, elevations)

    def climb(self, score: Score, start: np.ndarray, step_deg: float) -> tuple[np.ndarray, float]:
        """The peak near `start`, a point of `grid(step_deg)`, and its height."""
        best, height = start, -math.inf
        step_deg /= 2.5
        for _ in range(_MOST_PATCHES):
            patch = self.patch(best, step_deg)
            scores = score(patch, step_deg)
            top = scores.argmax()
            best, height = patch[top], float(scores[top])
            if step_deg <= self.finest_deg:
                break
            # A best point on the patch's rim may lie on a ridge that goes on rising.
            if angles.great_circle_deg(patch[0], best) < 1.9 * step_deg:
                step_deg /= 3
        return best, height

    def middle(self) -> Self:
        """The ring that halves its area."""
        height = np.sin(np.radians([self.low_deg, self.high_deg])).mean()
        elevation = round(math.degrees(math.asin(height)), 6)
        return replace(self, low_deg=elevation, high_deg=elevation)

    def one_side(self) -> Self:
        """Its part above the horizon, or that below if it is the larger."""
        if self.high_deg >= -self.low_deg:
            return replace(self, low_deg=max(self.low_deg, 0.0))
        return replace(self, high_deg=min(self.high_deg, 0.0))


def summits(grid: np.ndarray, scores: np.ndarray, step_deg: float) -> np.ndarray:
    """The points (n, 3) of a grid that top their neighbours and nearly reach the best.

    A head's cone of confusion is a narrow, almost level ridge. The grid's best point is then merely
    the one nearest its crest, and says little of where along it the source is.
    """
    ranked = np.argsort(-scores, kind="stable")[:_MOST_RIVALS]
    best = scores[ranked[0]]
    rivals = grid[ranked[scores[ranked] >= best - _NEARLY * abs(best)]]
    neighbours = rivals @ rivals.T > math.cos(math.radians(1.5 * step_deg))
    topped = np.tril(neighbours, -1).any(axis=1)
    return rivals[~topped][:_MOST_SUMMITS]


def is_coincident(responses: np.ndarray) -> bool:
    """Whether the channels of responses (direction, channel, tap) differ in gain, and only so.

    Ambisonics does, and so do directional microphones at one point.
    """
    products = responses @ responses.mT
    powers = np.diagonal(products, axis1=1, axis2=2)
    in_step = np.square(products).sum() > 0.999 * np.square(powers.sum(axis=1)).sum()
    return bool(in_step and np.ptp(powers, axis=1).max() > 0.1 * powers.max())
