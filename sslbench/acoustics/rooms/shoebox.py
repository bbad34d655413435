"""Shoebox rooms: their walls, their air and how fast sound decays in them."""

import math
from dataclasses import dataclass

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND

OCTAVES_HZ = (125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0)
WALLS = ("west", "east", "south", "north", "floor", "ceiling")  # at x = 0, x = length, y = 0, …
DECAY_60_DB = 6 * math.log(10)
FAINTEST = 1e-3  # the amplitude, after all walls, of the faintest image that is heard
_EARLY_S = 0.06  # `hybrid` follows images for this long after the direct sound


@dataclass(frozen=True)
class Room:
    """A shoebox with a corner at the origin.

    Attributes
    ----------
    size_m
        Length, width and, unless the room is 2-D, height.
    reflection : (axis, 2, band)
        The amplitude that the near and the far wall on each axis give back.
    air : (band,)
        Energy lost to the air, in nepers a metre.
    decay : (band,)
        Eyring's decay of energy, air included, in nepers a second.
    rt60_s
        The broadband T30 that a `hybrid` tail is fitted to, or None.
    """

    size_m: tuple[float, ...]
    bands_hz: tuple[float, ...]
    reflection: np.ndarray
    air: np.ndarray
    decay: np.ndarray
    rt60_s: float | None = None
    exact: bool = False
    max_order: int | None = None
    high_pass_hz: float = 20.0

    @property
    def longest_rt60_s(self) -> float:
        """By Eyring's formula, in the band that rings longest."""
        slowest = self.decay.min()
        return DECAY_60_DB / slowest if slowest > 0 else math.inf


def wall_areas(size_m: tuple[float, ...]) -> np.ndarray:
    """The area of one wall on each axis; in 2-D, its length."""
    return math.prod(size_m) / np.array(size_m)


def reflections_per_s(size_m: tuple[float, ...]) -> float:
    """How often a ray meets a wall, on average: c over the mean free path."""
    factor = 4 if len(size_m) == 3 else math.pi
    return SPEED_OF_SOUND * 2 * sum(1 / side for side in size_m) / factor


def eyring_absorption(size_m: tuple[float, ...], wall_decay: np.ndarray) -> np.ndarray:
    """The absorption, the same on all walls, that makes energy decay at `wall_decay` a second."""
    return -np.expm1(-wall_decay / reflections_per_s(size_m))


def eyring_decay(size_m: tuple[float, ...], absorption: np.ndarray) -> np.ndarray:
    """The decay in nepers a second that walls of (axis, 2, band) absorption cause."""
    areas = wall_areas(size_m)
    mean = areas @ absorption.mean(axis=1) / areas.sum()
    return -np.log1p(-np.minimum(mean, 1 - 1e-9)) * reflections_per_s(size_m)


def early_s(rt60_s: float) -> float:
    """For how long after the direct sound reflections count as early.

    In a dead room it is cut short, as T30 would otherwise be over before the tail begins.
    """
    return min(_EARLY_S, rt60_s / 4)


def diffuse_power(size_m: tuple[float, ...], time_s: float) -> float:
    """The energy a second that images bring at `time_s` if walls absorb nothing; 1 is at 1 m."""
    # Images arrive at a rate that makes up for their distance in 3-D, and half does so in 2-D.
    rate = 4 * math.pi * SPEED_OF_SOUND if len(size_m) == 3 else 2 * math.pi / time_s
    return rate / math.prod(size_m)


def late_level_db(size_m: tuple[float, ...], rt60_s: float, distance_m: float) -> float:
    """The energy that comes after the early reflections, against the direct sound's."""
    start_s = distance_m / SPEED_OF_SOUND + early_s(rt60_s)
    undecayed = diffuse_power(size_m, start_s) * rt60_s / DECAY_60_DB * distance_m**2
    return 10 * math.log10(undecayed) - 60 * start_s / rt60_s


def material_absorptions() -> dict[str, np.ndarray]:
    """pyroomacoustics's materials, in `OCTAVES_HZ`."""
    from pyroomacoustics.parameters import materials_absorption_table

    return {
        name: np.interp(
            np.log(OCTAVES_HZ), np.log(entry.get("center_freqs", [1000])), entry["coeffs"]
        )
        for name, entry in materials_absorption_table.items()
    }


def air_absorption(bands_hz: tuple[float, ...]) -> np.ndarray:
    """pyroomacoustics's default air (20 °C, 30 to 50 % humidity), in nepers of energy a metre."""
    from pyroomacoustics.parameters import Physics

    air = Physics().get_air_absorption()
    return np.interp(np.log(bands_hz), np.log(air["center_freqs"]), air["coeffs"])
