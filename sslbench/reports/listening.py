"""Two channels for headphones, from any receiver."""

from typing import NamedTuple

import numpy as np

from sslbench.core import angles
from sslbench.dataset.reader import StoredSplit

_W, _Y = 0, 1  # the ACN numbers of pressure, and of the figure of eight that points left
_LEFT, _RIGHT = 179 + 90, 179 - 90  # rows of a dataset's responses


class Stereo(NamedTuple):
    """`mix` (2 or 1, channel) gives the left and the right side; `words` say what those are."""

    mix: np.ndarray
    words: str


def stereo(split: StoredSplit) -> Stereo:
    """Cardioids to the sides of ambisonics, or else a left and a right channel."""
    receiver, each = split.manifest.receiver, np.eye(split.manifest.channels)
    if receiver.ambisonics:
        numbers = list(receiver.channels or range(len(each)))
        if _W in numbers and _Y in numbers:
            w, y = each[numbers.index(_W)], each[numbers.index(_Y)]
            return Stereo(np.stack([w + y, w - y]) / 2, "two cardioids that point left and right")
    if len(each) == 1:
        return Stereo(each, "the one channel")
    if len(each) == 2:
        return Stereo(each, "both channels")
    if receiver.mics_m:
        leftness = np.array(receiver.mics_m) @ angles.direction(90)
    else:
        left, right = np.square(split.responses()[[_LEFT, _RIGHT]]).sum(axis=-1)
        leftness = left - right
    chosen = [leftness.argmax(), leftness.argmin()] if np.ptp(leftness) else [0, 1]
    return Stereo(each[chosen], f"channel {chosen[0]} on the left and {chosen[1]} on the right")
