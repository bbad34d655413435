"""Arrays of microphones: with nothing between them, or on a rigid sphere."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND, delay_table
from sslbench.acoustics.receivers import patterns, symmetry
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.directions import EVERYWHERE
from sslbench.acoustics.receivers.info import ElevationFold, ReceiverInfo
from sslbench.acoustics.receivers.sphere import on_sphere
from sslbench.acoustics.receivers.tables import ReceiverTables, prepare_head

# A rigid sphere's table is fine enough to be interpolated to −40 dB, as far as memory allows.
_DIRECTIONS_PER_KA = 600
_FEWEST_DIRECTIONS, _MOST_DIRECTIONS, _MOST_FILTERS = 1000, 12_000, 100_000


@dataclass(frozen=True)
class _Array(Receiver):
    """A microphone at each (x, y, z) of `mics_m`."""

    mics_m: tuple[tuple[float, float, float], ...]

    @property
    def channels(self) -> int:
        return len(self.mics_m)

    @property
    def _offsets_m(self) -> np.ndarray:
        """See `symmetry`. Microphones that face outwards also hear where the origin lies."""
        return np.array(self.mics_m, dtype=np.float64)

    @property
    def _outwards(self) -> np.ndarray:
        return np.array(self.mics_m) / np.linalg.norm(self.mics_m, axis=1, keepdims=True)

    @property
    def mirror_axis_deg(self) -> float | None:
        return symmetry.mirror_axis_deg(self._offsets_m)

    @property
    def elevation_fold(self) -> ElevationFold | None:
        return symmetry.elevation_fold(self._offsets_m)

    @property
    def is_tilted(self) -> bool:
        return symmetry.is_tilted(self._offsets_m)


@dataclass(frozen=True)
class OpenArray(_Array):
    """Microphones with nothing between them. With a `pattern`, each points away from the origin."""

    pattern: str | None = None
    is_open = True

    @property
    def info(self) -> ReceiverInfo:
        name = f"{self.pattern or 'open'} microphones"
        return ReceiverInfo(kind="array", name=name, mics_m=list(self.mics_m), pattern=self.pattern)

    @property
    def points_m(self) -> np.ndarray:
        return np.array(self.mics_m, dtype=np.float64)

    @property
    def _offsets_m(self) -> np.ndarray:
        return self.points_m if self.pattern else self.points_m - self.points_m[0]

    @property
    def weights(self) -> np.ndarray:
        """The channels' patterns; see `patterns`."""
        if self.pattern is None:
            return patterns.OMNIDIRECTIONAL
        return patterns.first_order(self.pattern, self._outwards)

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return _tables(self, sample_rate)


@dataclass(frozen=True)
class BaffledArray(_Array):
    """Microphones in the surface of a rigid sphere, whose centre is the origin."""

    radius_m: float

    @property
    def info(self) -> ReceiverInfo:
        return ReceiverInfo(
            kind="array",
            name="microphones on a rigid sphere",
            mics_m=list(self.mics_m),
            baffle_radius_m=self.radius_m,
        )

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        microphones = tuple(map(tuple, self._outwards.tolist()))
        highest_ka = np.pi * sample_rate * self.radius_m / SPEED_OF_SOUND
        most = min(_MOST_DIRECTIONS, _MOST_FILTERS // self.channels)
        directions = int(np.clip(_DIRECTIONS_PER_KA * highest_ka, _FEWEST_DIRECTIONS, most))
        head = on_sphere(self.radius_m, microphones, sample_rate, directions)
        return prepare_head(head, sample_rate, scale)


def open_tables(points_m: np.ndarray, weights: np.ndarray, sample_rate: int) -> ReceiverTables:
    """The tables of channels at (channel, 3) points, with `weights` for their patterns."""
    delay = delay_table(np.ones((1, 1, 1)))
    return ReceiverTables(sample_rate, points_m, delay, np.zeros((1, 1)), EVERYWHERE, 0, weights)


@lru_cache(maxsize=16)
def _tables(array: OpenArray, sample_rate: int) -> ReceiverTables:
    return open_tables(array.points_m, array.weights, sample_rate)
