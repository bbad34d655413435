"""One pass over a recording: its level every 10 ms, and what is wrong with it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from sslbench.sounds.activity import frame_length

SILENT_DB = -80.0  # relative to full scale; recorders with nothing plugged in stay below it
DEAD_DB = -40.0  # no head shadows one ear so much
_HIGH_PASS_HZ = 150.0  # wind, handling noise and offsets are not activity
_NEAR_FULL = 0.99  # 8-bit files reach only 127/128


@dataclass(frozen=True)
class Levels:
    """Measures of each frame of `hop` samples.

    Attributes
    ----------
    table : (frame, 6 × pair)
        For each pair of neighbouring channels: the mean products left², right² and left × right
        above 150 Hz, the largest magnitude, its place in the frame, and the clipped samples.
    samples
        The length of the whole recording.
    """

    table: np.ndarray
    hop: int
    samples: int

    def between(self, start: int, stop: int) -> Self:
        """The frames from the first that begins at or after `start`, up to the sample `stop`."""
        first, last = math.ceil(start / self.hop), math.ceil(stop / self.hop)
        return type(self)(self.table[first:last], self.hop, self.samples)

    @property
    def _squares(self) -> np.ndarray:
        return np.column_stack([self.table[:, 0], self.table[:, 1::6]])

    @property
    def power(self) -> np.ndarray:
        """The mean square over all channels: (frame,)."""
        return self._squares.mean(axis=1)

    @property
    def peak(self) -> np.ndarray:
        """The largest magnitude: (frame,)."""
        return self.table[:, 3::6].max(axis=1)

    @property
    def peak_at(self) -> np.ndarray:
        """The sample within its frame at which `peak` lies: (frame,)."""
        pair = self.table[:, 3::6].argmax(axis=1)
        return self.table[np.arange(len(pair)), 6 * pair + 4].astype(np.int64)

    @property
    def clipped(self) -> int:
        """The number of clipped samples."""
        return int(self.table[:, 5::6].sum())

    @property
    def loudest_db(self) -> float:
        """The loudest frame's level, in dB of full scale."""
        return 10 * math.log10(max(self.power.max(initial=0.0), 1e-30))

    @property
    def dead_channel(self) -> str | None:
        """The channel that holds next to nothing: "left" or "right" of two, else such as "#3"."""
        energy = self._squares.sum(axis=0)
        if energy.min() > energy.max() * 10 ** (DEAD_DB / 10):
            return None
        if len(energy) == 2:
            return "left" if energy[0] < energy[1] else "right"
        return f"#{energy.argmin()}"

    @property
    def identical(self) -> bool:
        """Whether all channels are one but for their gain, as in a mono sound saved as stereo."""
        left, right, both = self.table.sum(axis=0).reshape(-1, 6).T[:3]
        return bool(np.all(both**2 > (1 - 1e-5) * left * right))


def measure(blocks: Iterable[np.ndarray], sample_rate: int) -> Levels:
    """Measure (channel, sample) blocks, each a whole number of frames but the last."""
    hop = frame_length(sample_rate)
    pole = math.exp(-2 * math.pi * _HIGH_PASS_HZ / sample_rate)
    tables, samples = [], 0
    for block in blocks:
        if not samples:
            states = np.zeros((len(block) - 1, 6))
            states[:, 0], states[:, 3] = block[:-1, 0], block[1:, 0]  # or an offset would click
        rows = np.ascontiguousarray(block)
        pairs = [_measure(rows[n : n + 2], hop, pole, s, n == 0) for n, s in enumerate(states)]
        tables.append(np.hstack(pairs))
        samples += block.shape[1]
    return Levels(np.concatenate(tables) if tables else np.empty((0, 6)), hop, samples)


@numba.njit(cache=True)
def _is_clipped(sample: float, previous: float) -> int:
    """1 at full scale or on a flat top near it. Floats may well go beyond full scale."""
    return int(0.9999 <= abs(sample) <= 1 or (sample == previous and abs(sample) >= _NEAR_FULL))


@numba.njit(cache=True, fastmath=True)
def _measure(
    block: np.ndarray, hop: int, pole: float, state: np.ndarray, first: bool
) -> np.ndarray:
    """Two one-pole high-passes in each of two channels, whose memory is carried in `state`.

    A loop over any number of channels takes twice as long.
    """
    table = np.zeros((-(-block.shape[1] // hop), 6))
    l0, l1, l2, r0, r1, r2 = state
    for frame in range(len(table)):
        ll = rr = lr = peak = place = clipped = 0.0
        for n in range(frame * hop, min((frame + 1) * hop, block.shape[1])):
            left, right = block[0, n], block[1, n]
            size = max(abs(left), abs(right))
            if size > peak:
                peak, place = size, n - frame * hop
            if size >= _NEAR_FULL:
                clipped += _is_clipped(right, r0)
                if first:  # or the pair before has counted this channel
                    clipped += _is_clipped(left, l0)
            # The tiny constant keeps the filters out of slow subnormal numbers in silence.
            new_l, new_r = pole * (l1 + left - l0) + 1e-25, pole * (r1 + right - r0) + 1e-25
            l2, r2 = pole * (l2 + new_l - l1) + 1e-25, pole * (r2 + new_r - r1) + 1e-25
            l0, l1, r0, r1 = left, new_l, right, new_r
            ll, rr, lr = ll + l2 * l2, rr + r2 * r2, lr + l2 * r2
        table[frame] = ll / hop, rr / hop, lr / hop, peak, place, clipped
    state[:] = l0, l1, l2, r0, r1, r2
    return table
