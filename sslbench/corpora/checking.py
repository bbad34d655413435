"""The label check that suits a receiver: by one delay for a left and a right ear, else by all."""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np

from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import angles
from sslbench.corpora import delays
from sslbench.corpora.array_check import ArrayCheck
from sslbench.corpora.label_check import (
    Label,
    LabelledDelay,
    check_labels,
    convert,
    longest_delay_s,
)
from sslbench.corpora.matching import Templates
from sslbench.corpora.wiring import alike_channels, channel_faults
from sslbench.recipe.recordings import LabelledFiles
from sslbench.sounds import audio

log = logging.getLogger(__name__)

_FEW_PLACES = 8  # with more, hardly two channels are alike at all of them
_ASKEW = 0.1  # the most that a pair side by side is offset in other directions, as a share
_EARS_S = (0.45e-3, 1e-3)  # the delay between a head's ears, for a source on the left
_BRIEF_CLARITY = 0.15  # the most that a brief sound counts for: it decides nothing alone


def is_pair(receiver: Receiver) -> bool:
    """Whether it is a left and a right ear, or two open microphones side by side."""
    if receiver.channels != 2:
        return False
    if receiver.is_open:
        x, y, z = receiver.points_m[0] - receiver.points_m[1]
        return bool(np.hypot(x, z) < _ASKEW * y)
    responses = receiver.steering(angles.direction([0, 80]), 2 * delays.RATE)
    padded = np.pad(responses, [(0, 0), (0, 0), (delays.RATE // 5,) * 2])
    sounds = (audio.resample(each, 2 * delays.RATE, delays.RATE) for each in padded)
    ahead, left = (delays.direct_delay([each], longest_delay_s()).seconds for each in sounds)
    return abs(ahead) < left / 4 and _EARS_S[0] < left < _EARS_S[1]


class LabelCheck:
    """Hears each labelled sound of a folder or a room, and then gives its `problems`."""

    def __init__(self, receiver: Receiver, table: LabelledFiles) -> None:
        self.receiver, self.table = receiver, table
        self.is_pair = is_pair(receiver)
        self._pairs: list[LabelledDelay] = []
        self._places: set[Label] = set()
        self._array = ArrayCheck(table)
        self._templates = cache(lambda rate: Templates(receiver, rate))

    def faults(
        self, labels: Sequence[Label], sound: np.ndarray, rate: int, numbers: Sequence[int]
    ) -> list[str]:
        """The dead and doubled channels in (channel, sample) audio from the places of `labels`."""
        if not channel_faults(sound, numbers):
            return []
        return channel_faults(sound, numbers, self._expected(labels, rate))

    def hear(self, label: Label, excerpts: Sequence[np.ndarray], rate: int) -> None:
        """Take (channel, sample) excerpts of the source that `label` places."""
        if not self.is_pair:
            self._array.hear(label, excerpts, self._templates(rate))
            if len(self._places) <= _FEW_PLACES:
                self._places.add(Label("", label.azimuth_deg, label.elevation_deg))
            return
        sounds = [audio.resample(excerpt, rate, delays.RATE) for excerpt in excerpts]
        delay = delays.direct_delay(sounds, longest_delay_s(self.receiver.info.spacing_m))
        if label.brief:
            polarity = float(np.clip(delay.polarity, -_BRIEF_CLARITY, _BRIEF_CLARITY))
            delay = delays.Delay(delay.seconds, min(delay.clarity, _BRIEF_CLARITY), polarity)
        elevation_deg = label.elevation_deg or 0.0
        self._pairs.append(
            LabelledDelay(label.name, label.azimuth_deg, delay, label.sets, elevation_deg)
        )

    def problems(self, where: str, numbers: Sequence[int], *, flags: bool = False) -> list[str]:
        """What to refuse with. `numbers` are the channels' own; `flags` names options too."""
        if not self.is_pair:
            self._note_alike(where, numbers)
            return self._array.problems(where, numbers, flags=flags)
        spacing_m = self.receiver.info.spacing_m if self.receiver.is_open else None
        return check_labels(self._pairs, self.table, where, spacing_m=spacing_m, flags=flags)

    def _expected(self, labels: Sequence[Label], rate: int) -> np.ndarray | None:
        """The receiver's responses (direction, channel, tap) to the labels, if it has any."""
        azimuth_deg = convert([label.azimuth_deg for label in labels], self.table)
        towards = angles.direction(azimuth_deg, [label.elevation_deg or 0.0 for label in labels])
        towards = towards[self.receiver.covers(towards)]
        return self.receiver.steering(towards, rate) if len(towards) else None

    def _note_alike(self, where: str, numbers: Sequence[int]) -> None:
        if not 0 < len(self._places) <= _FEW_PLACES:
            return
        expected = self._expected(list(self._places), 2 * delays.RATE)
        if expected is not None and (pairs := alike_channels(expected, numbers)):
            note = "%s: channels %s hear every labelled place alike, so their order is unchecked."
            log.warning(note, where, ", ".join(pairs))
