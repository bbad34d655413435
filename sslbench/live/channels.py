"""Choosing the left and right channels, and refusing audio that cannot hold a direction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sslbench import limits
from sslbench.errors import UserError
from sslbench.recordings.levels import Levels, measure
from sslbench.sounds import audio

_NOTHING_DB = -200.0
_BLOCK_VALUES = 2**17


def choose_pair(name: str, count: int, channels: Sequence[int] | None) -> list[int]:
    """The left and the right channel among the `count` that the input called `name` has."""
    if count < 2:
        raise UserError(
            f"{name} is mono. A direction lies in the differences between two channels: use a "
            "binaural or stereo recording."
        )
    if channels is None:
        if count > 2:
            raise UserError(
                f"{name} has {count} channels; expected 2. Name the pair with --channels LEFT "
                "RIGHT, counted from 0."
            )
        return [0, 1]
    if len(channels) != 2 or channels[0] == channels[1] or not set(channels) <= set(range(count)):
        raise UserError(
            f"--channels {' '.join(map(str, channels))}: expected two different channels of "
            f"{name}, from 0 to {count - 1}."
        )
    return list(channels)


def check_rate(name: str, sample_rate: int) -> None:
    """Refuse a sample rate beyond the limits."""
    if not limits.MIN_SAMPLE_RATE <= sample_rate <= limits.MAX_SAMPLE_RATE:
        raise UserError(
            f"{name}: the sample rate is {sample_rate:,} Hz; expected {limits.MIN_SAMPLE_RATE:,} "
            f"to {limits.MAX_SAMPLE_RATE:,}. Resample it, for example to 48,000."
        )


class PairCheck:
    """Hears blocks (2, sample), and judges from all of them whether they are two microphones.

    The pauses alone would mislead: mono sound gets a dither of its own in each channel, and an
    unplugged input hisses as much as a working one.
    """

    def __init__(self, name: str, sample_rate: int) -> None:
        self.name, self.sample_rate = name, sample_rate
        self.doubtful_s = 0.0  # how much sound has been heard since the pair last seemed good
        self._sums = np.zeros((1, 6))
        self._fault = ""

    def hear(self, block: np.ndarray) -> None:
        levels = measure([block], self.sample_rate)
        if levels.loudest_db > _NOTHING_DB:
            self._sums += levels.table.sum(axis=0)
            self._fault = _fault(replace(levels, table=self._sums))
            seconds = block.shape[1] / self.sample_rate
            self.doubtful_s = self.doubtful_s + seconds if self._fault else 0.0

    def settle(self) -> None:
        """Refuse if the sound so far is faulty."""
        if self._fault:
            raise UserError(f"{self.name}: {self._fault}")


def _fault(levels: Levels) -> str:
    if side := levels.dead_channel:
        return (
            f"the {side} channel is silent, and one channel holds no direction. Check that "
            "microphone, or choose another pair with --channels LEFT RIGHT."
        )
    if levels.identical:
        return (
            "the two channels are identical but for their gain, as in mono sound saved as stereo, "
            "so they hold no direction. Use two microphones, or choose another pair with "
            "--channels LEFT RIGHT."
        )
    return ""


@dataclass(frozen=True)
class Recording:
    """Two channels of a sound file."""

    path: Path
    info: audio.Info
    pair: list[int]

    def blocks(self, size: int | None = None) -> Iterator[np.ndarray]:
        """All of it, as (2, sample) pieces."""
        size = size or max(_BLOCK_VALUES // self.info.channels, 1024)
        for block in audio.blocks(self.path, size):
            yield block[self.pair]


def open_recording(path: str | Path, channels: Sequence[int] | None = None) -> Recording:
    """Read a file through once, so that a faulty one is refused before any answer is given."""
    info, name = audio.probe(path), str(path)
    recording = Recording(Path(path), info, choose_pair(name, info.channels, channels))
    check_rate(name, info.sample_rate)
    check = PairCheck(name, info.sample_rate)
    for block in recording.blocks():
        check.hear(block)
    check.settle()
    return recording
