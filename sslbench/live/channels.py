"""Choosing an input's channels, and refusing audio that cannot hold a direction."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import limits
from sslbench.core.errors import UserError
from sslbench.corpora import polarity
from sslbench.corpora.levels import DEAD_DB, Levels, measure
from sslbench.corpora.wiring import Rewiring, channel_faults
from sslbench.live import arrays, pairs
from sslbench.sounds import audio

log = logging.getLogger(__name__)

_NOTHING_DB = -200.0
_BLOCK_VALUES = 2**17
_STRETCH_S, _STRETCHES = 2.0, 4  # the polarity is judged from so many of the loudest stretches
_BACKGROUND = 0.1  # a stretch with less than this share of the loudest's energy is left out


@dataclass(frozen=True)
class Wiring:
    """What the user has said of an input's microphones. Channels are counted from 0."""

    channels: Sequence[int] | None = None
    invert_channel: int | None = None
    receiver: Receiver = field(default_factory=make_receiver)

    @property
    def chosen(self) -> list[int]:
        """The input's channel for each of the receiver's: for a head, the left and the right."""
        return list(range(self.receiver.channels) if self.channels is None else self.channels)

    @property
    def option(self) -> str:
        """How the user chooses channels."""
        if self.receiver.channels == 2:
            return "--channels LEFT RIGHT"
        return f"--channels and {self.receiver.channels} numbers in the receiver's order"

    def silence(self) -> np.ndarray:
        """A block without samples."""
        return np.empty((self.receiver.channels, 0), np.float32)

    def check(self, name: str, count: int) -> None:
        """Refuse unless it fits the input called `name`, which has `count` channels."""
        chosen, needed = self.chosen, self.receiver.channels
        if count < 2:
            raise UserError(
                f"{name} is mono. A direction lies in the differences between two channels: use a "
                "binaural or stereo recording."
            )
        if count < needed:
            raise UserError(
                f"{name} has {count} channels, but the receiver has {needed}. If it holds only "
                "some of them, list those as `channels` in the receiver's file."
            )
        if self.channels is None and count > needed:
            raise UserError(
                f"{name} has {count} channels; expected {needed}. Name those to use with "
                f"{self.option}, counted from 0, or describe them all with --receiver FILE."
            )
        if not len(chosen) == len(set(chosen)) == needed or not set(chosen) <= set(range(count)):
            advice = " More than two need --receiver FILE." if len(chosen) > needed == 2 else ""
            raise UserError(
                f"--channels {' '.join(map(str, chosen))}: expected {needed} different channels of "
                f"{name}, from 0 to {count - 1}.{advice}"
            )
        polarity.signs(chosen, self.invert_channel, name)

    def pick(self, block: np.ndarray) -> np.ndarray:
        """The receiver's channels of the input's audio, both (channel, sample)."""
        return block[self.chosen] * polarity.signs(self.chosen, self.invert_channel, "")


def check_rate(name: str, sample_rate: int) -> None:
    """Refuse a sample rate beyond the limits."""
    if not limits.MIN_SAMPLE_RATE <= sample_rate <= limits.MAX_SAMPLE_RATE:
        raise UserError(
            f"{name}: the sample rate is {sample_rate:,} Hz; expected {limits.MIN_SAMPLE_RATE:,} "
            f"to {limits.MAX_SAMPLE_RATE:,}. Resample it, for example to 48,000."
        )


class WiringCheck:
    """Hears blocks (channel, sample), and judges from all of them whether they fit the receiver.

    The pauses alone would mislead: mono sound gets a dither of its own in each channel, and an
    unplugged input hisses as much as a working one.
    """

    def __init__(self, name: str, sample_rate: int, wiring: Wiring) -> None:
        self.name, self.sample_rate, self.wiring = name, sample_rate, wiring
        self.doubtful_s = 0.0  # how much sound has been heard since the wiring last seemed good
        self._at_one_point = pairs.is_at_one_point(wiring.receiver)
        self._sums = np.zeros((1, 6 * (wiring.receiver.channels - 1)))
        self._fault = ""
        self._stretch = wiring.silence()  # what the polarity has not been judged by yet
        self._loudest: list[tuple[float, np.ndarray]] = []  # (energy, stretch), loudest first
        self._miswired = ""  # what the loudest stretches show
        self._doubt_above = 0.0  # the energy of a stretch that is worth another look at the order

    def hear(self, block: np.ndarray) -> None:
        """Take the next block (channel, sample)."""
        levels = measure([block], self.sample_rate)
        if levels.loudest_db <= _NOTHING_DB:
            return
        self._sums += levels.table.sum(axis=0)
        self._fault = self._fault_in(replace(levels, table=self._sums))
        self._stretch = np.concatenate([self._stretch, block], axis=1)
        if self._stretch.shape[1] >= _STRETCH_S * self.sample_rate:
            self._judge_stretch()
        seconds = block.shape[1] / self.sample_rate
        doubtful = self._fault or self._miswired
        self.doubtful_s = self.doubtful_s + seconds if doubtful else 0.0

    def settle(self) -> None:
        """Refuse if the sound so far is faulty."""
        if self._fault:
            raise UserError(f"{self.name}: {self._fault}")
        if self._stretch.size:
            self._judge_stretch()
        if self._miswired:
            raise UserError(f"{self.name}: {self._miswired}")

    def _judge_stretch(self) -> None:
        stretch, self._stretch = self._stretch, self._stretch[:, :0]
        energy = float(measure([stretch], self.sample_rate).power.sum())
        if len(self._loudest) == _STRETCHES and energy <= self._loudest[-1][0]:
            return
        ranked = sorted([*self._loudest, (energy, stretch)], key=lambda each: -each[0])
        self._loudest = ranked[:_STRETCHES]
        loud = [sound for each, sound in self._loudest if each >= _BACKGROUND * ranked[0][0]]
        if not self._at_one_point:
            self._miswired = self._miswiring_in(loud)
        if energy > self._doubt_above and not (self._fault or self._miswired):
            doubt = arrays.doubt(
                stretch, self.sample_rate, self.wiring.receiver, self.wiring.chosen
            )
            self._doubt_above = math.inf if doubt else 2 * energy
            if doubt:
                log.warning("%s: %s", self.name, doubt)

    def _miswiring_in(self, stretches: list[np.ndarray]) -> str:
        chosen, inverted = self.wiring.chosen, self.wiring.invert_channel
        if len(chosen) > 2 and (faults := channel_faults(np.hstack(stretches), chosen)):
            return f"{'; '.join(faults)}. Check the wiring, or choose with {self.wiring.option}."
        place = arrays.reversed_channel(stretches, self.sample_rate, self.wiring.receiver)
        if place is None:
            return ""
        if len(chosen) == 2:
            return polarity.describe(chosen[place], inverted, flag=True, key=False)
        reversal = Rewiring(tuple(range(len(chosen))), inverted=(place,))
        return reversal.describe(chosen, inverted, flag=True, key=False)

    def _fault_in(self, levels: Levels) -> str:
        chosen, option = self.wiring.chosen, self.wiring.option
        energy = np.append(levels.table[0, 0], levels.table[0, 1::6])  # of each channel
        if self._at_one_point:  # a source may lie in a channel's null, and give the others alike
            quiet = energy <= energy.max() * 10 ** (DEAD_DB / 10)
            if self.wiring.receiver.info.ambisonics and (quiet[0] or quiet[1:].all()):
                return (
                    "it is not ambisonics, in which the first channel and at least one other hold "
                    f"the sound. Check the recording, or choose others with {option}."
                )
        elif side := levels.dead_channel:
            if len(chosen) > 2:
                return (
                    f"channel {chosen[energy.argmin()]} is silent. Check that microphone, "
                    "or leave it out of the receiver's file and of --channels."
                )
            return (
                f"the {side} channel is silent, and one channel holds no direction. Check that "
                f"microphone, or choose another pair with {option}."
            )
        elif levels.identical:
            return (
                "the channels are identical but for their gain, as in mono sound saved as stereo, "
                f"so they hold no direction. Use separate microphones, or choose with {option}."
            )
        return ""


@dataclass(frozen=True)
class ChosenChannels:
    """The receiver's channels in a sound file."""

    path: Path
    info: audio.Info
    wiring: Wiring

    def blocks(self, size: int | None = None) -> Iterator[np.ndarray]:
        """All of it, as (channel, sample) pieces."""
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
    check = WiringCheck(name, info.sample_rate, wiring)
    for block in recording.blocks():
        check.hear(block)
    check.settle()
    return recording
