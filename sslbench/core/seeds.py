"""Random numbers that are the same on every machine and with every NumPy.

NumPy does not promise that its `Generator` streams stay as they are, so every random choice here is
SplitMix64 of a key and a counter. Keys are derived from names: no draw shifts another.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")

_MASK = 2**64 - 1
_STEP, _MIX_1, _MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def key(*names: str | int) -> int:
    """A 63-bit key that depends on `names` alone."""
    text = "\0".join(map(str, names)).encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1


def keys(seed: int, counter: ArrayLike) -> np.ndarray:
    """One 63-bit key (int64) for each counter."""
    z = (np.atleast_1d(counter).astype(np.uint64) + np.uint64(1)) * np.uint64(_STEP)
    z += np.uint64(seed)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(_MIX_1)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(_MIX_2)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(1)).astype(np.int64)


def uniforms(seed: int, counter: ArrayLike) -> np.ndarray:
    """One float64 in [0, 1) for each counter."""
    return (keys(seed, counter) >> 10) * 2.0**-53


def permutation(seed: int, size: int) -> np.ndarray:
    """The numbers below `size` in a random order."""
    return np.argsort(keys(seed, np.arange(size)), kind="stable")


def white(seed: int, size: int) -> np.ndarray:
    """`size` independent float32 values, uniform with mean 0 and variance 1.

    Filtering makes them Gaussian. They come from a bit generator's raw stream, which NumPy does
    promise to keep, four to a word.
    """
    raw = np.random.SFC64(seed).random_raw((size + 3) // 4).astype("<u8", copy=False)
    values = raw.view("<i2")[:size].astype(np.float32)
    values += np.float32(0.5)
    values *= np.float32(math.sqrt(3) / 32768)
    return values


def octets(seed: int, size: int) -> np.ndarray:
    """`size` independent uint8 values, from the same raw stream as `white`."""
    raw = np.random.SFC64(seed).random_raw((size + 7) // 8).astype("<u8", copy=False)
    return raw.view(np.uint8)[:size]


class Draws:
    """A sequence of single random choices, for code that decides one thing after another."""

    def __init__(self, seed: int) -> None:
        self._state = int(seed)

    def key(self) -> int:
        """The next 63-bit key."""
        self._state = z = (self._state + _STEP) & _MASK
        z = ((z ^ (z >> 30)) * _MIX_1) & _MASK
        z = ((z ^ (z >> 27)) * _MIX_2) & _MASK
        return (z ^ (z >> 31)) >> 1

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A float in [low, high)."""
        return low + (high - low) * (self.key() >> 10) * 2.0**-53

    def integer(self, size: int) -> int:
        """A whole number in [0, size)."""
        return self.key() % size

    def choice(self, options: Sequence[T]) -> T:
        """One of `options`."""
        return options[self.integer(len(options))]
