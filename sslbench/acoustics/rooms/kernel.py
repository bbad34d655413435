"""The compiled core: every path from a source adds the receiver's filter at its delay."""

from typing import NamedTuple

import numba
import numpy as np

from sslbench.acoustics.filters import LEAD, TERMS
from sslbench.acoustics.receivers.direct import add_filter
from sslbench.acoustics.receivers.directions import nearest
from sslbench.acoustics.receivers.patterns import gain as pattern_gain
from sslbench.acoustics.rooms.images import GAINS, OFFSET, ORDER, STRONGEST
from sslbench.acoustics.rooms.room import FAINTEST

EVEN = np.ones((1, 1))  # the weights of a source that radiates evenly
_BATCH = 256  # images that are handed on at a time, so that they stay in the processor's cache


class PlacedReceiver(NamedTuple):
    """A receiver's tables and grid as numba takes them, with its points in the room's axes."""

    rotation: np.ndarray
    points_m: np.ndarray
    samples_per_m: float
    table: np.ndarray
    vectors: np.ndarray
    first: np.ndarray
    neighbours: np.ndarray
    is_open: bool
    patterns: np.ndarray


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def add_paths(
    out: np.ndarray,
    receiver: PlacedReceiver,
    images_m: np.ndarray,
    wall_gains: np.ndarray,
    facings: np.ndarray,
    weights: np.ndarray,
    air: np.ndarray,
    guess: int,
) -> int:
    """Add paths to `out` (band, channel, tap). Every room's reflections are rendered here.

    A path comes from a row of `images_m` (path, 3), the offset from the receiver, with a row of
    `wall_gains` (path, band). For open microphones the last axis of `out` holds the terms of each
    sample, for `filter_terms`. Returns the last path's direction in the grid: the next `guess`.

    A directional source has `Directivity.weights` (cosine, part), and its images face along the
    rows of `facings`. Then `out` holds all bands once for each part. Other sources give `EVEN`.
    """
    rotation, points, per_metre, table, vectors, first, neighbours, is_open, patterns = receiver
    bands, channels = out.shape[0], out.shape[1]
    ears, taps = table.shape[1], table.shape[3]
    rows = out.reshape(bands * channels, out.shape[2])
    filters = table.reshape(len(table) * ears, table.shape[2], taps)
    delayed = np.zeros((1, taps), np.float32)
    kept = np.zeros(len(air), np.float32)
    directional = len(weights) > 1
    gains = np.zeros(bands, np.float32) if directional else kept
    for path in range(len(images_m)):
        x, y, z = images_m[path, 0], images_m[path, 1], images_m[path, 2]
        if not is_open:
            front = rotation[0, 0] * x + rotation[0, 1] * y
            side = rotation[1, 0] * x + rotation[1, 1] * y
            guess = nearest(vectors, first, neighbours, front, side, z, guess)
        for band in range(len(air)):
            kept[band] = wall_gains[path, band]
            if air[band] > 0:
                kept[band] *= np.exp(-0.5 * air[band] * np.sqrt(x * x + y * y + z * z))
        for point in range(len(points)):
            dx, dy, dz = x - points[point, 0], y - points[point, 1], z - points[point, 2]
            distance = np.sqrt(dx * dx + dy * dy + dz * dz)
            delay = distance * per_metre
            whole = int(delay + 0.5)
            if directional:
                along = facings[path, 0] * dx + facings[path, 1] * dy + facings[path, 2] * dz
                _radiate(gains, kept, weights, -along / distance)
            if is_open:
                part, start = np.float32(delay - whole), np.uint64(whole * TERMS)
                heard = np.float32(1)
                if len(patterns):
                    front = (rotation[0, 0] * dx + rotation[0, 1] * dy) / distance
                    side = (rotation[1, 0] * dx + rotation[1, 1] * dy) / distance
                    heard = np.float32(pattern_gain(patterns, point, front, side, dz / distance))
                for band in range(bands):
                    row = np.uint64(band * channels + point)
                    term = heard * gains[band] / np.float32(distance)
                    for power in range(TERMS):
                        rows[row, start + np.uint64(power)] += term
                        term *= part
                continue
            for ear in range(ears):
                channel, entry = point * ears + ear, guess * ears + ear
                if bands == 1:
                    add_filter(rows, channel, delay, gains[0] / distance, filters, entry)
                    continue
                delayed[:] = 0
                add_filter(delayed, 0, delay - whole, 1 / distance, filters, entry)
                for band in range(bands):
                    row, gain = np.uint64(band * channels + channel), gains[band]
                    for n in range(np.uint64(taps)):
                        rows[row, np.uint64(whole) + n] += gain * delayed[0, n]
    return guess


@numba.njit(cache=True, fastmath=True, inline="always")
def _radiate(gains: np.ndarray, kept: np.ndarray, weights: np.ndarray, cosine: float) -> None:
    """Fill `gains` with each band that a path has `kept`, times each part's weight."""
    place = (1 + cosine) * (len(weights) - 1) / 2
    below = min(int(place), len(weights) - 2)
    for part in range(weights.shape[1]):
        low, high = weights[below, part], weights[below + 1, part]
        for band in range(len(kept)):
            gains[part * len(kept) + band] = kept[band] * (low + (place - below) * (high - low))


@numba.njit(cache=True, inline="always")
def _last_heard(axis: np.ndarray, step: int, squared_m: float, gain: float, order: float) -> int:
    """The last row from the middle of an axis that is near, strong and early enough."""
    row = len(axis) // 2
    while 0 < row < len(axis) - 1:
        beyond = row + step
        too_far = axis[beyond, OFFSET] ** 2 >= squared_m
        if too_far or axis[beyond, STRONGEST] < gain or axis[beyond, ORDER] > order:
            break
        row = beyond
    return row


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def add_images(
    out: np.ndarray,
    receiver: PlacedReceiver,
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    reach: float,
    max_order: int,
    facing: np.ndarray,
    weights: np.ndarray,
    air: np.ndarray,
) -> None:
    """`add_paths` for a shoebox's lattice, without ever holding its millions of paths at once."""
    images_m = np.empty((_BATCH + len(zs), 3))
    gains = np.empty((len(images_m), len(air)))
    facings = np.empty_like(images_m)
    count = guess = 0
    for i in range(len(xs)):
        for j in range(len(ys)):
            x, y = xs[i, OFFSET], ys[j, OFFSET]
            strongest, order = xs[i, STRONGEST] * ys[j, STRONGEST], xs[i, ORDER] + ys[j, ORDER]
            left = reach * reach - x * x - y * y
            if strongest < FAINTEST or left <= 0 or order > max_order:
                continue
            low = _last_heard(zs, -1, left, FAINTEST / strongest, max_order - order)
            high = _last_heard(zs, 1, left, FAINTEST / strongest, max_order - order)
            for step in range(high - low + 1):
                k = np.uint64(low + step if j % 2 else high - step)  # to and fro: a good `guess`
                z, row = zs[k, OFFSET], np.uint64(count)
                if z * z >= left or order + zs[k, ORDER] == 0:
                    continue
                images_m[row, 0], images_m[row, 1], images_m[row, 2] = x, y, z
                for band in range(len(air)):
                    gains[row, band] = (
                        xs[i, GAINS + band] * ys[j, GAINS + band] * zs[k, GAINS + band]
                    )
                if len(weights) > 1:  # each wall mirrors the source along one axis
                    facings[row, 0] = -facing[0] if int(xs[i, ORDER]) & 1 else facing[0]
                    facings[row, 1] = -facing[1] if int(ys[j, ORDER]) & 1 else facing[1]
                    facings[row, 2] = -facing[2] if int(zs[k, ORDER]) & 1 else facing[2]
                count += 1
            if count >= _BATCH:
                guess = add_paths(
                    out, receiver, images_m[:count], gains, facings, weights, air, guess
                )
                count = 0
    add_paths(out, receiver, images_m[:count], gains, facings, weights, air, guess)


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
