"""The compiled core: every path from a source adds the receiver's filter at its delay."""

import numba
import numpy as np

from sslbench.acoustics.filters import LEAD, TERMS
from sslbench.acoustics.receivers.directions import nearest
from sslbench.acoustics.rooms.shoebox import FAINTEST


@numba.njit(cache=True, fastmath=True, inline="always")
def _add_filter(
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
def add_filters(
    out: np.ndarray, table: np.ndarray, entries: np.ndarray, delays: np.ndarray, gains: np.ndarray
) -> None:
    """To each row of `out`, add the (row, n) `entries` of a table with their delays and gains."""
    for row in range(len(out)):
        for n in range(entries.shape[1]):
            if gains[row, n] > 0:
                _add_filter(out, row, delays[row, n], gains[row, n], table, entries[row, n])


@numba.njit(cache=True, inline="always")
def _heard(axis: np.ndarray, step: int, squared_m: float, gain: float, order: float) -> int:
    """The last row from the middle of an axis that is near, strong and early enough."""
    row = len(axis) // 2
    while 0 < row < len(axis) - 1:
        beyond = row + step
        if axis[beyond, 0] ** 2 >= squared_m or axis[beyond, 2] < gain or axis[beyond, 1] > order:
            break
        row = beyond
    return row


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def add_images(
    out: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    reach: float,
    max_order: int,
    air: np.ndarray,
    rotation: np.ndarray,
    points: np.ndarray,
    per_metre: float,
    table: np.ndarray,
    vectors: np.ndarray,
    first: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Add every image that is heard to `out` (band, channel, tap).

    The images are all triples of rows of `xs`, `ys` and `zs`. For open microphones the last axis
    of `out` holds the terms of each sample, for `filter_terms`.
    """
    bands, channels, is_open = out.shape[0], out.shape[1], len(vectors) == 1
    ears, taps = table.shape[1], table.shape[3]
    rows = out.reshape(bands * channels, out.shape[2])
    filters = table.reshape(len(table) * ears, table.shape[2], taps)
    delayed = np.zeros((1, taps), np.float32)
    gains = np.zeros(bands, np.float32)
    found = 0
    for i in range(len(xs)):
        for j in range(len(ys)):
            x, y = xs[i, 0], ys[j, 0]
            strongest, order = xs[i, 2] * ys[j, 2], xs[i, 1] + ys[j, 1]
            left = reach * reach - x * x - y * y
            if strongest < FAINTEST or left <= 0 or order > max_order:
                continue
            front = rotation[0, 0] * x + rotation[0, 1] * y
            side = rotation[1, 0] * x + rotation[1, 1] * y
            low = _heard(zs, -1, left, FAINTEST / strongest, max_order - order)
            high = _heard(zs, 1, left, FAINTEST / strongest, max_order - order)
            for step in range(high - low + 1):
                k = low + step if j % 2 else high - step  # to and fro keeps `found` a good guess
                z = zs[k, 0]
                if z * z >= left or order + zs[k, 1] == 0:
                    continue
                if not is_open:
                    found = nearest(vectors, first, neighbours, front, side, z, found)
                for band in range(bands):
                    gains[band] = xs[i, 3 + band] * ys[j, 3 + band] * zs[k, 3 + band]
                    if air[band] > 0:
                        gains[band] *= np.exp(-0.5 * air[band] * np.sqrt(x * x + y * y + z * z))
                for point in range(len(points)):
                    dx, dy, dz = x - points[point, 0], y - points[point, 1], z - points[point, 2]
                    distance = np.sqrt(dx * dx + dy * dy + dz * dz)
                    delay = distance * per_metre
                    if is_open:
                        whole = int(delay + 0.5)
                        part, start = np.float32(delay - whole), np.uint64(whole * TERMS)
                        for band in range(bands):
                            row = np.uint64(band * channels + point)
                            term = gains[band] / np.float32(distance)
                            for power in range(TERMS):
                                rows[row, start + np.uint64(power)] += term
                                term *= part
                        continue
                    for ear in range(ears):
                        channel, entry = point * ears + ear, found * ears + ear
                        if bands == 1:
                            _add_filter(rows, channel, delay, gains[0] / distance, filters, entry)
                            continue
                        whole = int(delay + 0.5)
                        delayed[:] = 0
                        _add_filter(delayed, 0, delay - whole, 1 / distance, filters, entry)
                        for band in range(bands):
                            row, gain = np.uint64(band * channels + channel), gains[band]
                            for n in range(np.uint64(taps)):
                                rows[row, np.uint64(whole) + n] += gain * delayed[0, n]


@numba.njit(cache=True, fastmath=True)
def filter_terms(terms: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Convolve each term of (row, sample, term) with its row of `table`, and add them up."""
    samples, taps, run = terms.shape[1], table.shape[1], 512
    out = np.zeros((len(terms), samples), np.float32)
    part = np.zeros((TERMS, run), np.float32)
    for row in range(len(terms)):
        for first in range(0, samples - taps, run):
            count = min(run, samples - taps - first)
            for n in range(count):
                for power in range(TERMS):
                    part[power, n] = terms[row, first + n, power]
            for tap in range(2 * LEAD + 1):
                a, b, c = table[0, tap], table[1, tap], table[2, tap]
                d, e, start = table[3, tap], table[4, tap], np.uint64(first + tap)
                for m in range(np.uint64(count)):
                    low = a * part[0, m] + b * part[1, m] + c * part[2, m]
                    out[row, start + m] += low + d * part[3, m] + e * part[4, m]
    return out
