"""Heads and open arrays in the one form that the renderer uses."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sslbench.acoustics.filters import delay_table
from sslbench.acoustics.receivers.directions import EVERYWHERE, Grid
from sslbench.acoustics.receivers.heads import Head
from sslbench.acoustics.receivers.near_field import FAR_M
from sslbench.acoustics.receivers.patterns import OMNIDIRECTIONAL

_KEPT_BYTES = 700e6  # of tables in a process: 500 pairs of a SADIE head and a size, at 16 kHz
_ALWAYS_KEPT = 48  # tables, however large
_CLEAR_LEAD_S = 50e-6  # of one channel over the other, for a source on the left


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
    patterns : (point, harmonic)
        Of open microphones, see `patterns`; no rows if they are omnidirectional.
    ears_m, has_pinnae, distance_m, nearer
        As a `Head` has them.
    """

    sample_rate: int
    points_m: np.ndarray
    table: np.ndarray
    onsets: np.ndarray
    grid: Grid
    latency: int  # the mean onset
    patterns: np.ndarray = field(default_factory=OMNIDIRECTIONAL.copy)
    ears_m: np.ndarray | None = None
    has_pinnae: bool = False
    distance_m: float = math.inf
    nearer: tuple["ReceiverTables", ...] = ()

    @cached_property
    def bytes(self) -> int:
        """The memory that its filters take."""
        return self.table.nbytes + sum(shell.bytes for shell in self.nearer)

    @cached_property
    def diffuse_mixing(self) -> dict[int, np.ndarray]:
        """What `diffuse` has worked out for 2-D and 3-D, kept for as long as the tables are."""
        return {}

    @cached_property
    def without_near_field(self) -> "ReceiverTables":
        """The receiver with the same filters at every distance."""
        return self if self.ears_m is None else replace(self, ears_m=None, nearer=())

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
        else:
            side = self.grid.vectors[:, 1]
            leftward = -side @ self.onsets
            if self.channels == 2:  # left and right, unless the second clearly lies to the left
                lead_s = (leftward[1] - leftward[0]) / max(side @ side, 1e-9) / self.sample_rate
                return np.array([-0.5, 0.5] if lead_s > _CLEAR_LEAD_S else [0.5, -0.5])
        middle, width = (leftward.max() + leftward.min()) / 2, np.ptp(leftward)
        return (leftward - middle) / width if width else np.zeros(self.channels)

    def hears(self, vectors: np.ndarray) -> np.ndarray:
        """For (n, 3) unit vectors, whether a source in that direction can be rendered."""
        return np.ones(len(vectors), bool) if self.is_open else self.grid.covers(vectors)


_prepared: dict[tuple[Head, int, float], ReceiverTables] = {}  # the longest unused first


def prepare_head(head: Head, sample_rate: int, scale: float) -> ReceiverTables:
    """Resample a head. One that is `scale` times as large has responses that much longer."""
    key = head, sample_rate, scale
    tables = _prepared.pop(key, None)
    if tables is None:
        tables = _resampled(*key)
        held = tables.bytes + sum(other.bytes for other in _prepared.values())
        while held > _KEPT_BYTES and len(_prepared) >= _ALWAYS_KEPT:
            held -= _prepared.pop(next(iter(_prepared))).bytes
    _prepared[key] = tables
    return tables


def _resampled(head: Head, sample_rate: int, scale: float) -> ReceiverTables:
    table = delay_table(head.responses, scale * sample_rate / head.sample_rate)
    onsets = np.ascontiguousarray(head.onsets_s * scale * sample_rate)
    latency = max(0, round(onsets.mean()))
    nearer = [shell for shell in head.nearer if scale * shell.distance_m < FAR_M]
    return ReceiverTables(
        sample_rate,
        np.zeros((1, 3)),
        table,
        onsets,
        head.grid,
        latency,
        ears_m=None if head.ears_m is None else scale * head.ears_m,
        has_pinnae=head.has_pinnae,
        distance_m=scale * head.distance_m,
        nearer=tuple(_resampled(shell, sample_rate, scale) for shell in nearer),
    )
