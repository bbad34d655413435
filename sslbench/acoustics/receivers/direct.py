"""The direct sound at a receiver. Amplitudes fall as 1/r; tap `filters.LEAD` is time zero."""

import numba
import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import angles

HORIZON = angles.direction(np.arange(-179, 181))  # the directions of a dataset's receiver.npy
_FAR_M = 1000.0


def direct_paths(receiver: ReceiverTables, sources_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Free-field responses to (n, 3) sources in the receiver's frame, without leading zeros.

    Between a head's measured directions the neighbours are shifted to a common onset and then
    mixed, so the interaural delay is that of the true direction.

    Returns
    -------
    starts, responses : (n,), (n, channel, tap)
    """
    distance = np.linalg.norm(sources_m[:, None] - receiver.points_m, axis=-1, keepdims=True)
    delays = distance * (receiver.sample_rate / SPEED_OF_SOUND)
    if receiver.is_open:
        entries, gains = np.zeros(delays.shape, np.int64), 1 / distance
    else:
        corners, weights = (a[:, None] for a in receiver.grid.surround(sources_m / distance[:, 0]))
        entries = corners * receiver.channels + np.arange(receiver.channels)[:, None]
        onsets = receiver.onsets.ravel()[entries]
        shifts = np.vecdot(onsets, weights)[..., None] - onsets
        delays = np.maximum(delays + shifts * (weights > 0), 0)
        gains = np.repeat(weights / distance, receiver.channels, axis=1)
    starts = delays.min(axis=(1, 2)).astype(np.int64)
    delays -= starts[:, None, None]
    out = np.zeros((len(starts), receiver.channels, int(delays.max()) + receiver.taps + 1), "f4")
    filters = receiver.table.reshape(-1, *receiver.table.shape[2:])
    _add_filters(filters, *(a.reshape(-1, a.shape[-1]) for a in (out, entries, delays, gains)))
    return starts, out


def steering(receiver: ReceiverTables, directions: np.ndarray) -> np.ndarray:
    """Responses to distant sources at (n, 3) unit vectors: (n, channel, tap), gain near one.

    A head is silent in directions round which it was not measured.
    """
    heard = np.flatnonzero(receiver.hears(directions))
    starts, paths = direct_paths(receiver, _FAR_M * directions[heard])
    starts -= starts.min()
    taps = paths.shape[2]
    out = np.zeros((len(directions), receiver.channels, starts.max() + taps), np.float32)
    for row, start, path in zip(heard, starts, paths, strict=True):
        out[row, :, start : start + taps] = _FAR_M * path
    return out


@numba.njit(cache=True, fastmath=True, inline="always")
def add_filter(
    out: np.ndarray, row: int, delay: float, gain: float, table: np.ndarray, entry: int
) -> None:
    """Add `table[entry]` (term, tap) to `out[row]`. Unsigned indices let the loop vectorise."""
    whole = int(delay + 0.5)
    x, scale, start = np.float32(delay - whole), np.float32(gain), np.uint64(whole)
    r, e = np.uint64(row), np.uint64(entry)
    for n in range(np.uint64(table.shape[2])):
        high = table[e, 2, n] + x * (table[e, 3, n] + x * table[e, 4, n])
        out[r, start + n] += scale * (table[e, 0, n] + x * (table[e, 1, n] + x * high))


@numba.njit(cache=True, fastmath=True)
def _add_filters(
    table: np.ndarray, out: np.ndarray, entries: np.ndarray, delays: np.ndarray, gains: np.ndarray
) -> None:
    """To each row of `out`, add the (row, n) `entries` of a table with their delays and gains."""
    for row in range(len(out)):
        for n in range(entries.shape[1]):
            if gains[row, n] > 0:
                add_filter(out, row, delays[row, n], gains[row, n], table, entries[row, n])
