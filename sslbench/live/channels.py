"""Choosing the left and right channels, and refusing audio that cannot hold a direction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sslbench.core import limits
from sslbench.core.errors import UserError
from sslbench.corpora import polarity
from sslbench.corpora.label_check import longest_delay_s
from sslbench.corpora.levels import Levels, measure
from sslbench.sounds import audio

_NOTHING_DB = -200.0
_BLOCK_VALUES = 2**17
_STRETCH_S, _STRETCHES = 2.0, 4  # the polarity is judged from so many of the loudest stretches
_BACKGROUND = 0.1  # a stretch with less than this share of the loudest's energy is left out


@dataclass(frozen=True)
class Wiring:
    """What the user has said of an input's microphones. Channels are counted from 0."""

    channels: Sequence[int] | None = None
    invert_channel: int | None = None
    spacing_m: float | None = None

    @property
    def pair(self) -> list[int]:
        """The left and the right channel."""
        return [0, 1] if self.channels is None else list(self.channels)

    def check(self, name: str, count: int) -> None:
        """Refuse unless it fits the input called `name`, which has `count` channels."""
        pair = self.pair
        if count < 2:
            raise UserError(
                f"{name} is mono. A direction lies in the differences between two channels: use a "
                "binaural or stereo recording."
            )
        if self.channels is None and count > 2:
            raise UserError(
                f"{name} has {count} channels; expected 2. Name the pair with --channels LEFT "
                "RIGHT, counted from 0."
            )
        if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= set(range(count)):
            raise UserError(
                f"--channels {' '.join(map(str, pair))}: expected two different channels of "
                f"{name}, from 0 to {count - 1}."
            )
        polarity.signs(pair, self.invert_channel, name)

    def pick(self, block: np.ndarray) -> np.ndarray:
        """The left and the right (2, sample) of the input's audio (channel, sample)."""
        return block[self.pair] * polarity.signs(self.pair, self.invert_channel, "")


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

    def __init__(self, name: str, sample_rate: int, wiring: Wiring) -> None:
        self.name, self.sample_rate, self.wiring = name, sample_rate, wiring
        self.doubtful_s = 0.0  # how much sound has been heard since the pair last seemed good
        self._sums = np.zeros((1, 6))
        self._fault = ""
        self._stretch = np.empty((2, 0), np.float32)  # what the polarity has not been judged by yet
        self._loudest: list[tuple[float, np.ndarray]] = []  # (energy, stretch), loudest first
        self._reversed = False

    def hear(self, block: np.ndarray) -> None:
        """Take the next block (2, sample)."""
        levels = measure([block], self.sample_rate)
        if levels.loudest_db <= _NOTHING_DB:
            return
        self._sums += levels.table.sum(axis=0)
        self._fault = _fault(replace(levels, table=self._sums))
        self._stretch = np.concatenate([self._stretch, block], axis=1)
        if self._stretch.shape[1] >= _STRETCH_S * self.sample_rate:
            self._judge_polarity()
        seconds = block.shape[1] / self.sample_rate
        self.doubtful_s = self.doubtful_s + seconds if self._fault or self._reversed else 0.0

    def settle(self) -> None:
        """Refuse if the sound so far is faulty."""
        if self._fault:
            raise UserError(f"{self.name}: {self._fault}")
        if self._stretch.size:
            self._judge_polarity()
        if self._reversed:
            right, inverted = self.wiring.pair[1], self.wiring.invert_channel
            fault = polarity.describe(right, inverted, flag=True, key=False)
            raise UserError(f"{self.name}: {fault}")

    def _judge_polarity(self) -> None:
        stretch, self._stretch = self._stretch, self._stretch[:, :0]
        energy = float(measure([stretch], self.sample_rate).power.sum())
        if len(self._loudest) == _STRETCHES and energy <= self._loudest[-1][0]:
            return
        ranked = sorted([*self._loudest, (energy, stretch)], key=lambda each: -each[0])
        self._loudest = ranked[:_STRETCHES]
        loud = [sound for each, sound in self._loudest if each >= _BACKGROUND * ranked[0][0]]
        max_s = longest_delay_s(self.wiring.spacing_m)
        self._reversed = polarity.is_reversed(polarity.polarity(loud, self.sample_rate, max_s))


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
class ChosenChannels:
    """Two channels of a sound file."""

    path: Path
    info: audio.Info
    wiring: Wiring

    def blocks(self, size: int | None = None) -> Iterator[np.ndarray]:
        """All of it, as (2, sample) pieces."""
        if size is None:
            size = max(_BLOCK_VALUES // self.info.channels, 1024)
        for block in audio.blocks(self.path, size):
            yield self.wiring.pick(block)


def open_recording(path: str | Path, wiring: Wiring) -> ChosenChannels:
    """Read a file through once, so that a faulty one is refused before any answer is given."""
    info, name = audio.probe(path), str(path)
    wiring.check(name, info.channels)
    recording = ChosenChannels(Path(path), info, wiring)
    check_rate(name, info.sample_rate)
    check = PairCheck(name, info.sample_rate, wiring)
    for block in recording.blocks():
        check.hear(block)
    check.settle()
    return recording
