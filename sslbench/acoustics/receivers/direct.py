"""The direct sound at a receiver. Amplitudes fall as 1/r; tap `filters.LEAD` is time zero."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numba
import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers import patterns
from sslbench.acoustics.receivers.near_field import FAR_M, moved
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import angles

HORIZON = angles.direction(np.arange(-179, 181))  # the directions of a dataset's receiver.npy
_DISTANT_M = 1000.0
_TRUE_WITHIN_M = 0.5  # from here inwards, the sphere takes a head from its own measured distance
_NEAR_M = FAR_M - 1e-6  # a source at FAR_M is far, however its place was rounded
_PARALLAX = 0.5  # of the geometric one; the sphere's own change holds the rest


def direct_paths(receiver: ReceiverTables, sources_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Free-field responses to (n, 3) sources in the receiver's frame, without leading zeros.

    Between a head's measured directions the neighbours are shifted to a common onset and then
    mixed, so the interaural delay is that of the true direction. Within `FAR_M` a head's own
    nearer measurements are mixed in alike, and a rigid sphere fills in what they lack.

    Returns
    -------
    starts, responses : (n,), (n, channel, tap)
    """
    distance = np.linalg.norm(sources_m[:, None] - receiver.points_m, axis=-1, keepdims=True)
    if receiver.is_open:
        delays = distance * (receiver.sample_rate / SPEED_OF_SOUND)
        entries, gains = np.zeros(delays.shape, np.int64), 1 / distance
        if len(receiver.patterns):
            arrivals = (sources_m[:, None] - receiver.points_m) / distance
            gains *= patterns.gains(receiver.patterns, arrivals)[..., None]
        return _mixed(receiver.channels, [_Part(receiver, entries, delays, gains)])
    if receiver.ears_m is None or distance.min() >= _NEAR_M:
        return _mixed(receiver.channels, _parts([receiver], np.ones((1, 1)), sources_m))
    return _near_paths(receiver, receiver.ears_m, sources_m)


def _near_paths(
    receiver: ReceiverTables, ears_m: np.ndarray, sources_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`direct_paths` where some sources are near."""
    distance_m = np.linalg.norm(sources_m, axis=-1)
    near = distance_m < _NEAR_M
    # Each measured distance has a share, which runs evenly with 1/r as the level differences do.
    shells = [receiver, *receiver.nearer]
    nearness = [1 / FAR_M, *(1 / shell.distance_m for shell in receiver.nearer)]
    shares = np.array([np.interp(1 / distance_m, nearness, own) for own in np.eye(len(shells))])

    # The distance that their mix is true of. A lone shell stands for FAR_M there, so nothing jumps.
    if receiver.nearer:
        from_m = np.maximum(distance_m, receiver.nearer[-1].distance_m)
    else:
        ends = [1 / min(receiver.distance_m, _DISTANT_M), 1 / FAR_M]
        from_m = 1 / np.interp(distance_m, [_TRUE_WITHIN_M, FAR_M], ends)
    seen_m = None
    if receiver.has_pinnae:  # each sees a near source from its own side of the head
        aside = np.where(near, _PARALLAX * (1 - distance_m / from_m), 0)
        seen_m = sources_m - aside[:, None] * ears_m[:, None]
    starts, out = _mixed(receiver.channels, _parts(shells, shares, sources_m, seen_m))
    out[near] = moved(out[near], receiver.sample_rate, ears_m, sources_m[near], from_m[near])
    return starts, out


class _Part(NamedTuple):
    """Filters of one table, with their delays in samples. The arrays are (source, channel, n)."""

    tables: ReceiverTables
    entries: np.ndarray
    delays: np.ndarray
    gains: np.ndarray


def _parts(
    shells: list[ReceiverTables],
    shares: np.ndarray,
    sources_m: np.ndarray,
    seen_m: np.ndarray | None = None,
) -> list[_Part]:
    """The filters round each source in each shell, which has `shares` (shell, source) of it.

    With `seen_m` (channel, source, 3), channels take their filters from there, but not their delay.
    """
    channels = shells[0].channels

    def around(places_m: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        vectors = places_m / np.linalg.norm(places_m, axis=-1, keepdims=True)
        for shell, share in zip(shells, shares, strict=True):
            found = shell.grid.surround(vectors.reshape(-1, 3))
            corners, weights = (each.reshape(vectors.shape).swapaxes(0, 1) for each in found)
            entries = np.ascontiguousarray(corners * channels + np.arange(channels)[:, None])
            yield entries, shell.onsets.ravel()[entries], share[:, None, None] * weights

    filters = list(around(sources_m[None]))
    common = sum(np.vecdot(onsets, weights)[..., None] for _, onsets, weights in filters)
    if seen_m is not None:
        filters = list(around(seen_m))
    distance = np.linalg.norm(sources_m, axis=-1)[:, None, None]
    travel = distance * (shells[0].sample_rate / SPEED_OF_SOUND)
    parts = []
    for shell, (entries, onsets, weights) in zip(shells, filters, strict=True):
        delays = np.maximum(travel + (common - onsets) * (weights > 0), 0)
        gains = np.empty(entries.shape)
        gains[:] = weights / distance
        parts.append(_Part(shell, entries, delays, gains))
    return parts


def _mixed(channels: int, parts: list[_Part]) -> tuple[np.ndarray, np.ndarray]:
    starts = reduce(np.minimum, (part.delays.min(axis=(1, 2)) for part in parts)).astype(np.int64)
    for part in parts:
        part.delays[:] -= starts[:, None, None]
    taps = max(int(part.delays.max()) + part.tables.taps + 1 for part in parts)
    out = np.zeros((len(starts), channels, taps), np.float32)
    for tables, *arrays in parts:
        filters = tables.table.reshape(-1, *tables.table.shape[2:])
        _add_filters(filters, *(a.reshape(-1, a.shape[-1]) for a in (out, *arrays)))
    return starts, out


def steering(receiver: ReceiverTables, directions: np.ndarray) -> np.ndarray:
    """Responses to distant sources at (n, 3) unit vectors: (n, channel, tap), gain near one.

    A head is silent in directions round which it was not measured.
    """
    heard = np.flatnonzero(receiver.hears(directions))
    starts, paths = direct_paths(receiver, _DISTANT_M * directions[heard])
    starts -= starts.min()
    taps = paths.shape[2]
    out = np.zeros((len(directions), receiver.channels, starts.max() + taps), np.float32)
    for row, start, path in zip(heard, starts, paths, strict=True):
        out[row, :, start : start + taps] = _DISTANT_M * path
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
            if gains[row, n] != 0:
                add_filter(out, row, delays[row, n], gains[row, n], table, entries[row, n])
