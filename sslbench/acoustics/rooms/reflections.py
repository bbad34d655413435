"""A room's reflections as a receiver hears them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numba
import numpy as np
import scipy.fft

from sslbench.acoustics.directivity import Aim, Directivity
from sslbench.acoustics.filters import SPEED_OF_SOUND, TERMS, band_weights, fast_size, join_bands
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms import kernel
from sslbench.acoustics.rooms.floor_plan import FloorPlan
from sslbench.acoustics.rooms.room import Pose, Room
from sslbench.acoustics.rooms.shoebox import Shoebox


def reflections(
    room: Room,
    receiver: ReceiverTables,
    pose: Pose,
    source_m: np.ndarray,
    reach_m: float,
    aim: Aim | None = None,
) -> np.ndarray:
    """The response (channel, tap) of the paths shorter than `reach_m`, without the direct one."""
    rate = receiver.sample_rate
    weights = aim.directivity.weights if aim else kernel.EVEN
    facing = aim.axis(source_m - pose.position_m) if aim else np.zeros(3)
    if not isinstance(room, FloorPlan) or len(receiver.points_m) == 1:
        by_band = _by_band(room, receiver, pose, source_m, reach_m, facing, weights)
    else:  # round a corner, each microphone sees images of its own
        each = _each_point(receiver, pose)
        by_band = np.hstack(
            [_by_band(room, *one, source_m, reach_m, facing, weights) for one in each]
        )
    if aim and len(aim.directivity.spectra) > 1:
        size = fast_size(by_band.shape[2] + rate // 40)  # room for the filters to ring
        spectra = scipy.fft.rfft(by_band, size) * _shares(aim.directivity, room.bands_hz, size)
        response = scipy.fft.irfft(spectra.sum(axis=0), size)[:, : by_band.shape[2]].copy()
    else:
        response = join_bands(by_band, room.bands_hz, rate)
    if not room.high_pass_hz:
        return response
    # Paths are all positive, and pile up to an offset that no real source radiates.
    ring = int(rate / max(room.high_pass_hz, 10))
    return _high_pass(response, ring, math.tan(math.pi * room.high_pass_hz / rate))


def _each_point(receiver: ReceiverTables, pose: Pose) -> Iterator[tuple[ReceiverTables, Pose]]:
    for point, place_m in enumerate(pose.position_m + receiver.points_m @ pose.rotation):
        own = receiver.patterns[point : point + 1]
        yield (
            replace(receiver, points_m=np.zeros((1, 3)), patterns=own),
            Pose(place_m, pose.yaw_deg),
        )


@lru_cache(maxsize=32)
def _shares(directivity: Directivity, bands_hz: tuple[float, ...], size: int) -> np.ndarray:
    """The gain of each row of `_by_band` in each bin of a real FFT: (part × band, 1, bin)."""
    rate = directivity.sample_rate
    parts = directivity.spectra @ band_weights(directivity.bands_hz, size, rate)
    shares = parts[:, None] * band_weights(bands_hz, size, rate)
    return shares.reshape(-1, 1, shares.shape[2]).astype(np.float32)


def _by_band(
    room: Room,
    receiver: ReceiverTables,
    pose: Pose,
    source_m: np.ndarray,
    reach_m: float,
    facing: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The reflections in each band, for each part of a directivity: (row, channel, tap)."""
    rotation, grid = pose.rotation, receiver.grid
    points_m, per_metre = receiver.points_m @ rotation, receiver.sample_rate / SPEED_OF_SOUND
    directions = grid.vectors, grid.first, grid.neighbours
    placed = kernel.PlacedReceiver(
        rotation,
        points_m,
        per_metre,
        receiver.table,
        *directions,
        receiver.is_open,
        receiver.patterns,
    )
    taps = int((reach_m + np.abs(points_m).sum(axis=1).max()) * per_metre) + receiver.taps + 2
    # Open microphones have one filter for all directions. So their paths are only sorted into
    # samples, term by term of the delay's polynomial, and filtered together afterwards.
    terms = TERMS if receiver.is_open else 1
    rows = weights.shape[1] * len(room.bands_hz)
    out = np.zeros((rows, receiver.channels, taps * terms), np.float32)
    if isinstance(room, Shoebox):
        axes = room.lattice(pose, source_m, reach_m)
        kernel.add_images(
            out, placed, *axes, reach_m, room.highest_order, facing, weights, room.air
        )
    else:
        paths = room.paths(pose, source_m, reach_m)
        if (paths.delays_s * SPEED_OF_SOUND > reach_m + 1e-6).any():  # the kernel checks no bounds
            raise ValueError(f"{type(room).__name__} lists paths longer than {reach_m:g} m.")
        images_m = SPEED_OF_SOUND * paths.delays_s[:, None] * paths.arrivals
        # At the point that the paths lead to, only the part of a facing along its path counts.
        facings = -(paths.departures @ facing)[:, None] * paths.arrivals
        kernel.add_paths(out, placed, images_m, paths.gains, facings, weights, room.air, 0)
    if not receiver.is_open:
        return out
    filtered = kernel.filter_terms(out.reshape(-1, taps, TERMS), receiver.table[0, 0])
    return filtered.reshape(len(out), -1, taps)


@numba.njit(cache=True, fastmath=True)
def _high_pass(signal: np.ndarray, ring: int, warped: float) -> np.ndarray:
    """A causal second-order Butterworth filter, which rings on for `ring` samples.

    SciPy's is slow to import, and would leave denormal numbers that slow the convolution.
    """
    norm = 1 / (1 + math.sqrt(2) * warped + warped * warped)
    a1, a2 = 2 * (warped * warped - 1) * norm, (1 - math.sqrt(2) * warped + warped * warped) * norm
    out = np.empty((len(signal), signal.shape[1] + ring), np.float32)
    for channel in range(len(out)):
        x1 = x2 = y1 = y2 = 0.0
        for n in range(out.shape[1]):
            x = np.float64(signal[channel, n]) if n < signal.shape[1] else 0.0
            y = (norm * (x - 2 * x1 + x2) - a2 * y2) - a1 * y1
            x1, x2, y1, y2 = x, x1, y, y1
            out[channel, n] = y if abs(y) > 1e-20 else 0.0
    return out
