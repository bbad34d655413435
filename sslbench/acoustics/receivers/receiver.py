"""Heads and open arrays in the one form that the renderer uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from sslbench.acoustics.filters import delay_table
from sslbench.acoustics.receivers import heads
from sslbench.acoustics.receivers.directions import EVERYWHERE, Grid

KEMAR_CREDIT = {
    "what": "Head-related impulse responses of a KEMAR dummy head",
    "who": "Bill Gardner and Keith Martin, MIT Media Laboratory (1994)",
    "licence": "Free for any use, provided that the authors are cited",
}


@dataclass(frozen=True, eq=False)
class Receiver:
    """Points in space, each heard through a filter that depends on the direction.

    A head is one point with a filter for each ear. An open array has a point for each
    microphone, and its one filter is a plain delay.

    Attributes
    ----------
    points_m : (point, 3)
        In the receiver's frame.
    table : (direction, filter, term, tap)
        See `filters.delay_table`.
    onsets : (direction, filter)
        When each filter starts to answer, in samples.
    """

    sample_rate: int
    points_m: np.ndarray
    table: np.ndarray
    onsets: np.ndarray
    grid: Grid
    latency: int  # the mean onset

    @property
    def channels(self) -> int:
        return len(self.points_m) * self.table.shape[1]

    @property
    def taps(self) -> int:
        return self.table.shape[-1]

    @property
    def is_open(self) -> bool:
        return self.grid is EVERYWHERE

    @property
    def sides(self) -> np.ndarray:
        """How far to the left each channel lies: (channel,), from ½ to −½, or 0 if none does.

        A head's channels are placed by how much sooner they hear sources on the left.
        """
        if self.is_open:
            leftward = self.points_m[:, 1]
        elif self.channels == 2:
            return np.array([0.5, -0.5])
        else:
            leftward = -self.grid.vectors[:, 1] @ self.onsets
        middle, width = (leftward.max() + leftward.min()) / 2, np.ptp(leftward)
        return (leftward - middle) / width if width else np.zeros(self.channels)

    def hears(self, vectors: np.ndarray) -> np.ndarray:
        """For (n, 3) unit vectors, whether a source in that direction can be rendered."""
        return np.ones(len(vectors), bool) if self.is_open else self.grid.covers(vectors)


def find_head(
    name: str | Path,
    sample_rate: int,
    *,
    radius_m: float = heads.SPHERE_RADIUS_M,
    mirrored: bool = False,
    swapped: bool = False,
) -> heads.Head:
    """The head called "kemar" or "sphere", or the one in a SOFA file."""
    if name == "sphere":
        return heads.sphere_head(radius_m, sample_rate)
    if name == "kemar":
        return heads.measured_head(heads.KEMAR)
    return heads.measured_head(Path(name), mirrored, swapped)


def load_head(name: str | Path, sample_rate: int) -> Receiver:
    """The receiver for "kemar", "sphere" or a SOFA file, at its own size."""
    return prepare_head(find_head(name, sample_rate), sample_rate, 1.0)


@lru_cache(maxsize=48)
def prepare_head(head: heads.Head, sample_rate: int, scale: float) -> Receiver:
    """Resample a head. One that is `scale` times as large has responses that much longer."""
    table = delay_table(head.responses, scale * sample_rate / head.sample_rate)
    onsets = np.ascontiguousarray(head.onsets_s * scale * sample_rate)
    latency = max(0, round(onsets.mean()))
    return Receiver(sample_rate, np.zeros((1, 3)), table, onsets, head.grid, latency)


def open_array(mics_m: Sequence[Sequence[float]] | np.ndarray, sample_rate: int) -> Receiver:
    """Omnidirectional microphones at the given (x, y, z) positions."""
    return _open_array(tuple(map(tuple, mics_m)), sample_rate)


@lru_cache(maxsize=16)
def _open_array(mics_m: tuple[tuple[float, ...], ...], sample_rate: int) -> Receiver:
    table = delay_table(np.ones((1, 1, 1)))
    points_m = np.array(mics_m, dtype=np.float64)
    return Receiver(sample_rate, points_m, table, np.zeros((1, 1)), EVERYWHERE, 0)
