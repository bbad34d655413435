"""Heads and open arrays in the one form that the renderer uses."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslbench.acoustics.filters import delay_table
from sslbench.acoustics.receivers.directions import EVERYWHERE, Grid
from sslbench.acoustics.receivers.heads import Head


@dataclass(frozen=True, eq=False)
class ReceiverTables:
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
        """A point's filters are neighbouring channels."""
        return len(self.points_m) * self.table.shape[1]

    @property
    def taps(self) -> int:
        """The length of a filter."""
        return self.table.shape[-1]

    @property
    def is_open(self) -> bool:
        """Whether the filters are the same for every direction."""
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


@lru_cache(maxsize=48)
def prepare_head(head: Head, sample_rate: int, scale: float) -> ReceiverTables:
    """Resample a head. One that is `scale` times as large has responses that much longer."""
    table = delay_table(head.responses, scale * sample_rate / head.sample_rate)
    onsets = np.ascontiguousarray(head.onsets_s * scale * sample_rate)
    latency = max(0, round(onsets.mean()))
    return ReceiverTables(sample_rate, np.zeros((1, 3)), table, onsets, head.grid, latency)
