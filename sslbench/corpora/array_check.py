"""Holding labels against the audio of any receiver, by its own responses to each direction."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from sslbench.core import angles
from sslbench.corpora.advice import setting
from sslbench.corpora.label_check import Label, convert
from sslbench.corpora.matching import Templates
from sslbench.corpora.wiring import is_better, rewirings
from sslbench.recipe.recordings import LabelledFiles

log = logging.getLogger(__name__)

NEAR_DEG = 8.0  # beyond the direction that is nearest a label, others that count as its own
UNSTATED_DEG = np.arange(-60, 61, 10)  # the elevations of a label that gives none
USABLE, _SURE = 0.4, 0.7  # the best direction's match
DOUBT, _FAR = 0.3, 0.5  # by which the label's match falls short of it
_SAMPLE = 16  # recordings, and up to twice as many, that stand for all in a fault common to all
_AS_GOOD = 0.05
_MOST_READINGS = 2  # one direction alone fits both as turned and as mirrored


class _Heard(NamedTuple):
    label: Label
    covariance: np.ndarray
    templates: Templates


@dataclass
class ArrayCheck:
    """Hears labelled sounds one by one, in bounded memory, and then gives its `problems`."""

    table: LabelledFiles
    _count: int = 0
    _usable: int = 0
    _sure: bool = False
    _doubts: list[str] = field(default_factory=list)
    _sample: list[_Heard] = field(default_factory=list)
    _step: int = 1

    def hear(self, label: Label, excerpts: Sequence[np.ndarray], templates: Templates) -> None:
        """Take (channel, sample) excerpts of one source."""
        heard = _Heard(label, templates.covariance(excerpts), templates)
        if self._count % self._step == 0:
            self._sample.append(heard)
        if len(self._sample) > 2 * _SAMPLE:
            self._sample, self._step = self._sample[::2], 2 * self._step
        self._count += 1
        match = templates.match(heard.covariance)
        if match.max() < USABLE:
            return
        self._usable += 1
        miss = match.max() - match[_near(heard, self.table)].max()
        if miss > DOUBT:
            self._sure |= bool(match.max() >= _SURE and miss > _FAR and not label.brief)
            best = templates.directions[match.argmax()]
            self._doubts.append(
                f"{label.name}: labelled {label}, but it sounds as if from azimuth "
                f"{angles.azimuth_of(best):z.0f}°, elevation {angles.elevation_of(best):z.0f}°."
            )

    def problems(self, where: str, numbers: Sequence[int], *, flags: bool) -> list[str]:
        """What to refuse with, if the audio clearly opposes the labels. Doubts are logged.

        `numbers` are the channels' own in their files. With `flags`, options are named beside keys.
        """
        if not self._sample:
            return []
        remedies = self._remedies(numbers, flags)
        most = len(self._doubts) > max(self._usable / 2, 3)
        found = remedies if remedies else self._doubts
        if (remedies or most or self._sure) and not self.table.keep_labels:
            advice = " Or: ".join(remedies) if remedies else "Correct those labels or files."
            if len(remedies) > 1:
                advice += " These sound alike, so choose the one that is true of your set-up."
            keep = setting("keep_labels", True, flag=flags)
            return [
                *(self._doubts[:5] if remedies else self._doubts),
                f"The audio opposes the labels. {advice} To keep all as given, use {keep}.",
            ]
        if found:
            heading = f"{where}: these labels are kept, though the audio casts doubt on them:"
            log.warning("%s", "\n  - ".join([heading, *found]))
        if self._usable < self._count / 2:
            note = "%s: only %d of %d labels could be checked; the rest show no clear direction."
            log.warning(note, where, self._usable, self._count)
        return []

    def _remedies(self, numbers: Sequence[int], flags: bool) -> list[str]:
        """The faults, common to all recordings, that would best explain the audio."""
        templates = self._sample[0].templates
        alike = [one for one in self._sample if one.templates is templates]
        near = [_near(one, self.table) for one in alike]
        ranked = [
            (change.match, change.describe(numbers, self.table.invert_channel, flag=flags))
            for change in rewirings(templates, [one.covariance for one in alike], near)
        ]
        ranked += _conventions(alike, self.table, flags)
        best = max((match for match, _ in ranked), default=0.0)
        return [remedy for match, remedy in ranked if match >= best - _AS_GOOD]


def _near(heard: _Heard, table: LabelledFiles) -> np.ndarray:
    """The indices of the directions that a label allows, the nearest first."""
    label, directions = heard.label, heard.templates.directions
    azimuth_deg = convert(label.azimuth_deg, table)
    stated = angles.direction(azimuth_deg, label.elevation_deg or 0.0)
    allowed = stated[None]
    if label.elevation_deg is None:
        allowed = angles.direction(azimuth_deg, UNSTATED_DEG)
    apart_deg = np.degrees(np.arccos((directions @ allowed.T).max(axis=1).clip(-1, 1)))
    near = np.flatnonzero(apart_deg <= apart_deg.min() + NEAR_DEG)
    return near[np.argsort(-directions[near] @ stated)]


def _conventions(
    heard: Sequence[_Heard], table: LabelledFiles, flags: bool
) -> list[tuple[float, str]]:
    """The other readings of the angles that fit clearly better: their mean match, and in words."""
    maps = [one.templates.match(one.covariance) for one in heard]

    def matches(others: Sequence[_Heard], reading: LabelledFiles) -> np.ndarray:
        pairs = zip(maps, others, strict=True)
        return np.array([match[_near(one, reading)].max() for match, one in pairs])

    option, before, readings = partial(setting, flag=flags), matches(heard, table), []
    for positive in sorted(["left", "right"], key=lambda side: side != table.azimuth_positive):
        for front in sorted(range(-135, 181, 45), key=abs):
            change: dict[str, str | float] = {"azimuth_positive": positive}
            change["azimuth_front_deg"] = front
            new = [option(key, to) for key, to in change.items() if to != getattr(table, key)]
            after = matches(heard, table.model_copy(update=change))
            readings.append((after, f"They fit with {' and '.join(new)}."))
    for relabel, text in (
        (Label.upside_down, "They fit if elevations are negated; above the horizon is positive."),
        (Label.as_radians, "They fit as radians; give them in degrees."),
    ):
        others = [one._replace(label=relabel(one.label)) for one in heard]
        readings.append((matches(others, table), text))
    better = [(float(after.mean()), text) for after, text in readings if is_better(before, after)]
    best = max((match for match, _ in better), default=0.0)
    return [reading for reading in better if reading[0] >= best - _AS_GOOD][:_MOST_READINGS]
