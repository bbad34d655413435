"""What a room model is: the paths that sound takes in it, and how its energy decays."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND

DECAY_60_DB = 6 * math.log(10)  # in nepers of energy
FAINTEST = 1e-3  # the amplitude, after all walls, of the faintest reflection that is heard
_EARLY_S = 0.06  # `hybrid` follows paths for this long after the direct sound
Axes = tuple[np.ndarray, np.ndarray, np.ndarray]  # of images: see `images.lattice`


class Pose(NamedTuple):
    """Where a receiver stands, and the azimuth in the room that it faces."""

    position_m: np.ndarray
    yaw_deg: float

    @property
    def rotation(self) -> np.ndarray:
        """The (3, 3) matrix that turns columns from the room's frame into the receiver's."""
        cos, sin = math.cos(math.radians(self.yaw_deg)), math.sin(math.radians(self.yaw_deg))
        return np.array([[cos, sin, 0.0], [-sin, cos, 0.0], [0.0, 0.0, 1.0]])

    def local(self, point_m: np.ndarray) -> np.ndarray:
        """A (3,) point of the room in the receiver's frame."""
        return self.rotation @ (point_m - self.position_m)


class Paths(NamedTuple):
    """The reflected paths from a source to a receiver's centre, in the room's frame.

    Attributes
    ----------
    delays_s : (path,)
    gains : (path, band)
        The amplitude that the walls leave. The renderer adds the loss to distance and air.
    arrivals : (path, 3)
        Unit vectors from the receiver towards where each path comes from.
    departures : (path, 3)
        Unit vectors along which each path leaves the source.
    """

    delays_s: np.ndarray
    gains: np.ndarray
    arrivals: np.ndarray
    departures: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Room(ABC):
    """A simulated room. A new model gives its `volume`, `exact_reach_m` and `paths`.

    Attributes
    ----------
    size_m
        Length, width and, unless the room is 2-D, height of the box that holds it.
    air : (band,)
        Energy lost to the air, in nepers a metre.
    decay : (band,)
        Eyring's decay of energy, air included, in nepers a second.
    rt60_s
        The broadband T30 that a `hybrid` tail is fitted to, or None.
    scattering
        The share of each reflection's energy that leaves its mirror path.
    exact
        Whether paths make the whole response, with no tail of noise.
    """

    size_m: tuple[float, ...]
    bands_hz: tuple[float, ...]
    air: np.ndarray
    decay: np.ndarray
    rt60_s: float | None = None
    scattering: float = 0.0
    exact: bool = False
    max_order: int | None = None
    high_pass_hz: float = 20.0

    @property
    @abstractmethod
    def volume(self) -> float:
        """In m³; in 2-D, the floor's area in m²."""

    @property
    @abstractmethod
    def exact_reach_m(self) -> float:
        """The longest path that the `exact` renderer follows."""

    @abstractmethod
    def paths(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Paths:
        """The reflections of a (3,) source that are shorter than `reach_m` and can be heard."""

    def unscattered(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Axes:
        """The images as they would be with no `scattering`. A model that scatters gives them."""
        raise NotImplementedError

    @property
    def dimensions(self) -> int:
        """2 or 3."""
        return len(self.size_m)

    @property
    def longest_rt60_s(self) -> float:
        """By Eyring's formula, in the band that rings longest."""
        slowest = self.decay.min()
        return DECAY_60_DB / slowest if slowest > 0 else math.inf

    def early_reach_m(self, distance_m: float) -> float:
        """The longest path that counts as early, for a source at this distance."""
        return distance_m + SPEED_OF_SOUND * early_s(self.longest_rt60_s)


def early_s(rt60_s: float) -> float:
    """For how long after the direct sound reflections count as early.

    In a dead room it is cut short, as T30 would otherwise be over before the tail begins.
    """
    return min(_EARLY_S, rt60_s / 4)


def diffuse_power(volume: float, dimensions: int, time_s: float) -> float:
    """The energy a second that paths bring at `time_s` if walls absorb nothing; 1 is at 1 m."""
    # Paths arrive at a rate that makes up for their distance in 3-D, and half does so in 2-D.
    rate = 4 * math.pi * SPEED_OF_SOUND if dimensions == 3 else 2 * math.pi / time_s
    return rate / volume
