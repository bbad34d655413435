"""Pairs of signals that stand for a receiver of any size, in the gate and on the display."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import angles
from sslbench.cues.correlation import cross_correlation, peak_lag
from sslbench.cues.search import Region, is_coincident
from sslbench.cues.steering import against_first

_RATE = 48_000
_ALL_ROUND = Region().grid(20)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two mixtures of a receiver's channels."""

    mix: np.ndarray  # (2, channel)
    spacing_m: float | None  # 0 for signals of one point; None for the ears of a head

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        """The pair (2, sample) of audio (channel, sample)."""
        return self.mix.astype(np.float32) @ audio


def is_at_one_point(receiver: Receiver) -> bool:
    """Whether its channels differ only in gain, as those of ambisonics do."""
    return receiver.info.kind == "array" and is_coincident(receiver.steering(_ALL_ROUND, _RATE))


def spacings_m(receiver: Receiver) -> np.ndarray:
    """How far sound may have to go from one channel to another: (channel, channel)."""
    if receiver.is_open:
        return np.linalg.norm(receiver.points_m[:, None] - receiver.points_m, axis=-1)
    lags_m = _lags_m(receiver, _ALL_ROUND)
    return np.abs(lags_m[:, None] - lags_m[..., None]).max(axis=0)


def for_gate(receiver: Receiver) -> list[Pair]:
    """Pairs that share little of a diffuse field, and of which one shares any source."""
    if is_at_one_point(receiver):
        # The principal components of a diffuse field: the pressure, and then the dipoles.
        gains = _gains(receiver, _ALL_ROUND)
        _, sizes, components = np.linalg.svd(gains, full_matrices=False)
        mixes = components[:4] / np.maximum(sizes[:4, None], 0.01 * sizes[0])
        return [Pair(np.stack([mixes[0], dipole]), 0.0) for dipole in mixes[1:]]
    if receiver.channels == 2:
        return [left_and_right(receiver)]
    # Two, because a source on the line of one may lie in a null or a shadow.
    spacings, channels = spacings_m(receiver), np.eye(receiver.channels)
    widest_first = sorted(combinations(range(receiver.channels), 2), key=lambda at: -spacings[at])
    apart = [pair for pair in widest_first if not set(pair) & set(widest_first[0])]
    return [Pair(channels[list(pair)], spacings[pair]) for pair in [widest_first[0], *apart[:1]]]


def left_and_right(receiver: Receiver) -> Pair:
    """The leftmost channel and the rightmost, or beams to those sides from one point."""
    sides, channels = angles.direction([90, -90]), np.eye(receiver.channels)
    if is_at_one_point(receiver):
        return Pair(_gains(receiver, sides), 0.0)
    if receiver.channels == 2:
        return Pair(channels, receiver.info.spacing_m)
    left, *_, right = _lags_m(receiver, sides)[0].argsort(kind="stable")
    return Pair(channels[[left, right]], spacings_m(receiver)[left, right])


def _lags_m(receiver: Receiver, directions: np.ndarray) -> np.ndarray:
    """How much farther a sound goes to each channel than to the first: (direction, channel)."""
    responses = receiver.steering(directions, _RATE)
    lags = peak_lag(cross_correlation(against_first(responses), responses.shape[2]))
    return np.pad(lags, [(0, 0), (1, 0)]) * SPEED_OF_SOUND / _RATE


def _gains(receiver: Receiver, directions: np.ndarray) -> np.ndarray:
    return receiver.steering(directions, _RATE).sum(axis=2)
