"""Turning labels into our convention, and holding them against the delays in the audio.

Labels and delays are compared as a *side*: the delay as a share of the largest that the receiver
gives, from −1 on the right to 1 on the left. It cannot tell front from back.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.core import angles
from sslbench.core.positions import Positions
from sslbench.corpora import polarity
from sslbench.corpora.advice import setting
from sslbench.corpora.delays import Delay
from sslbench.recipe.recordings import LabelledFiles

log = logging.getLogger(__name__)

_HEAD_S = 0.72e-3
_USABLE, _SURE = 0.1, 0.25  # clarities: reflections and noise reach the first, but not the second
_FAR = 0.4  # between two sides: 30° straight ahead, and more than heads differ in size
_OFF_CENTRE = 0.12  # 9°


@dataclass(frozen=True)
class Label:
    """Where a sound is said to be, as typed. A mistake may be common to any of its `sets`."""

    name: str
    azimuth_deg: float
    elevation_deg: float | None = None
    sets: tuple[str, ...] = ()
    brief: bool = False  # a few frames, which are too little to stop an import by themselves

    @classmethod
    def of(
        cls, name: str, place: Positions, sets: tuple[str, ...] = (), brief: bool = False
    ) -> Self:
        """The label of a `place` that has one frame and one source."""
        elevation_deg = None if place.elevation_deg is None else place.elevation_deg.item()
        return cls(name, place.azimuth_deg.item(), elevation_deg, sets, brief)

    def upside_down(self) -> Self:
        """With its elevation negated."""
        if self.elevation_deg is None:
            return self
        return replace(self, elevation_deg=-self.elevation_deg)

    def as_radians(self) -> Self:
        """In degrees, if its angles could be radians."""
        if abs(self.azimuth_deg) > 6.3 or abs(self.elevation_deg or 0) > 1.6:
            return self
        elevation_deg = None if self.elevation_deg is None else math.degrees(self.elevation_deg)
        return replace(
            self, azimuth_deg=math.degrees(self.azimuth_deg), elevation_deg=elevation_deg
        )

    def __str__(self) -> str:
        up = "" if self.elevation_deg is None else f" at elevation {self.elevation_deg:g}°"
        return f"{self.azimuth_deg:g}°{up}"


@dataclass(frozen=True)
class LabelledDelay:
    """A recording's label as given and its delay. A mistake may be common to any of its `sets`."""

    name: str
    label_deg: float
    delay: Delay
    sets: tuple[str, ...] = ()
    elevation_deg: float = 0.0


def convert(label_deg: ArrayLike, table: LabelledFiles) -> np.ndarray:
    """Labels of any shape as azimuths in degrees in our convention."""
    sign = 1 if table.azimuth_positive == "left" else -1
    turned = angles.wrap(sign * (np.asarray(label_deg, float) - table.azimuth_front_deg))
    return angles.wrap(turned.round(9)) + 0.0  # so that 330.1 is −29.9, and no label is −0


def longest_delay_s(spacing_m: float | None = None) -> float:
    """How many seconds to search for a delay: well beyond what the receiver can give."""
    return max(1.5e-3, 1.2 * (spacing_m or 0) / SPEED_OF_SOUND)


def check_labels(
    heard: Sequence[LabelledDelay],
    table: LabelledFiles,
    where: str,
    *,
    spacing_m: float | None = None,
    flags: bool = False,
) -> list[str]:
    """The problems to refuse with, if the delays clearly oppose the labels. Doubts are logged.

    A reversed channel is reported in their place, since it makes the delays false.

    Parameters
    ----------
    spacing_m
        Between open microphones; None for a head.
    flags
        Name the options of ``sslbench import`` as well as the keys of a recipe.
    """
    if problems := _check_polarity(heard, table, flags):
        return problems
    usable = [one for one in heard if one.delay.clarity >= _USABLE]
    if len(usable) < len(heard) / 2:
        note = "%s: only %d of %d labels could be checked; the rest show no clear delay."
        log.warning(note, where, len(usable), len(heard))
    if not usable:
        return []
    fit = _fit(usable, table, spacing_m)
    if not table.keep_labels and _in_radians(usable, table, spacing_m, fit):
        return [
            "The labels all lie within ±2π, and fit the delays as radians but not as degrees. Give "
            "them in degrees or, to keep them as given, use "
            f"{setting('keep_labels', True, flag=flags)}."
        ]
    lines = [
        f"{one.name}: labelled {one.label_deg:g}°, taken as {_place(azimuth)}, but "
        f"{_arrival(one.delay.seconds)}."
        for one, azimuth, wrong in zip(usable, fit.azimuth_deg, fit.wrong, strict=True)
        if wrong
    ]
    if _is_clear(usable, fit) and not table.keep_labels:
        better = _better_convention(usable, table, spacing_m, int(fit.wrong.sum()))
        count = f"The delays oppose {len(lines)} of the {len(usable)} labels that could be checked."
        shown = lines[:5] if better else lines
        return [*shown, f"{count} {_advice(table, better, flags)}"]
    if lines:
        heading = f"{where}: these labels are kept, though the audio casts doubt on them:"
        log.warning("%s", "\n  - ".join([heading, *lines]))
    if not 0.7 < fit.scale < 1.35:
        log.warning(
            "%s: the delays are %.2f times those of %s, and suit open microphones about %.2f m "
            "apart. Steered baselines need the true receiver%s.",
            *(where, fit.scale, "the stated spacing" if spacing_m else "a head"),
            fit.scale * (spacing_m or _HEAD_S * SPEED_OF_SOUND),
            " (--mic-spacing)" if flags else "",
        )
    return []


def _check_polarity(heard: Sequence[LabelledDelay], table: LabelledFiles, flags: bool) -> list[str]:
    right = table.channels[-1] if table.channels else 1
    fault = polarity.describe(right, table.invert_channel, flag=flags, key=True)
    wrong = [one.name for one in heard if polarity.is_reversed(one.delay.polarity)]
    any_right = any(polarity.is_reversed(-one.delay.polarity) for one in heard)
    if not any_right and polarity.is_reversed(*(one.delay.polarity for one in heard)):
        return [f"Throughout, {fault}"]
    if not wrong:
        return []
    problem = (
        f"In {len(wrong)} of the {len(heard)} recordings, the two channels have opposite polarity: "
        f"{', '.join(wrong)}. Invert one channel of each in an editor, or remove them."
    )
    if table.keep_labels:
        log.warning("%s", problem)
        return []
    return [problem]


@dataclass(frozen=True)
class _Fit:
    azimuth_deg: np.ndarray
    side: np.ndarray  # that each label stands for
    miss: np.ndarray  # from there to the side that was heard
    wrong: np.ndarray
    scale: float  # of the delays, against the stated receiver's


def _fit(heard: Sequence[LabelledDelay], table: LabelledFiles, spacing_m: float | None) -> _Fit:
    azimuth = convert([one.label_deg for one in heard], table)
    side = angles.direction(azimuth, [one.elevation_deg for one in heard])[:, 1]
    if spacing_m is None:
        side = (side + np.arcsin(side)) / (1 + np.pi / 2)  # Woodworth's path round a sphere
    found = np.array([one.delay.seconds for one in heard])
    found /= spacing_m / SPEED_OF_SOUND if spacing_m else _HEAD_S
    # Delays that follow the labels at another scale are a wrong receiver, not wrong labels.
    scale, lateral = 1.0, np.abs(side) > 0.3
    if len(np.unique(side[lateral].round(1))) > 1:
        ratio = float(np.median(found[lateral] / side[lateral]))
        if ratio > 0.05 and np.mean(np.abs(found / ratio - side) < 0.2) >= 0.8:
            scale = ratio
    found = np.clip(found / scale, -1, 1)  # just behind the ear, a real head outdoes a sphere
    opposite = (found * side < 0) & (np.abs(side) > _OFF_CENTRE) & (np.abs(found) > 0.1)
    miss = np.abs(found - side)
    return _Fit(azimuth, side, miss, opposite | (miss > _FAR), scale)


def _in_radians(
    heard: Sequence[LabelledDelay], table: LabelledFiles, spacing_m: float | None, fit: _Fit
) -> bool:
    """Near the front, no single label in radians is far enough from its delay to be wrong."""
    if max(abs(one.label_deg) for one in heard) > 6.3 or fit.miss.mean() < _OFF_CENTRE:
        return False
    converted = [replace(one, label_deg=float(np.degrees(one.label_deg))) for one in heard]
    return bool(_fit(converted, table, spacing_m).miss.mean() < fit.miss.mean() / 3)


def _is_clear(heard: Sequence[LabelledDelay], fit: _Fit) -> bool:
    """Whether one label is wrong beyond doubt, or the weight of evidence is against a whole set."""
    clarity = np.array([one.delay.clarity for one in heard])
    if np.any((clarity >= _SURE) & (fit.miss > _FAR)):
        return True
    against: dict[str, float] = defaultdict(float)
    in_favour: dict[str, float] = defaultdict(float)
    for one, side, wrong in zip(heard, fit.side, fit.wrong, strict=True):
        for name in {"", *one.sets}:
            if wrong:
                against[name] += min(one.delay.clarity, _SURE)
            elif abs(side) > _OFF_CENTRE:  # a label straight ahead is right in a mirror too
                in_favour[name] += min(one.delay.clarity, _SURE)
    return any(against[name] >= 2 * _SURE and against[name] > in_favour[name] for name in against)


def _better_convention(
    heard: Sequence[LabelledDelay], table: LabelledFiles, spacing_m: float | None, wrong: int
) -> LabelledFiles | None:
    """The convention, if any, under which nearly all of the `wrong` labels would be right."""
    heard = heard[:: 1 + len(heard) // 5000]
    for step in (90, 5):
        ranked = []
        for front in sorted(range(-180 + step, 181, step), key=abs):
            for positive in ("left", "right"):
                change = {"azimuth_positive": positive, "azimuth_front_deg": float(front)}
                other = table.model_copy(update=change)
                fit = _fit(heard, other, spacing_m)
                if fit.wrong.sum() <= wrong / 10 and np.median(fit.miss) < _FAR / 2:
                    # Each convention has a twin that is as good, with front and back exchanged.
                    behind = int(np.sum(np.abs(fit.azimuth_deg) > 90))
                    rank = round(float(fit.miss.mean()), 6), front != 0, behind
                    ranked.append((rank, other))
        # A few odd labels can be fitted by some odd front, which proves nothing.
        if ranked and (step == 90 or wrong > len(heard) / 2):
            return min(ranked, key=lambda pair: pair[0])[1]
    return None


def _advice(table: LabelledFiles, better: LabelledFiles | None, flags: bool) -> str:
    option = partial(setting, flag=flags)
    other_way = "right" if table.azimuth_positive == "left" else "left"
    mirror = option("azimuth_positive", other_way)
    swap = option("swap_channels", not table.swap_channels)
    front = "--azimuth-front DEG" if flags else "azimuth_front_deg"
    if better is None:
        advice = (
            "No one convention fits them all, so correct those labels or files. (Where all are "
            f"wrong, the other sign is {mirror}, another front {front}, and swapped ears {swap}.)"
        )
    elif better.azimuth_front_deg == table.azimuth_front_deg:
        advice = (
            f"They fit when mirrored. If your angles are positive to the {other_way}, use "
            f"{mirror}. If instead the ears are the wrong way round, use {swap}. If the label for "
            f"straight ahead is not {table.azimuth_front_deg:g}, set {front}."
        )
    else:
        advice = (
            f"They fit with {option('azimuth_front_deg', better.azimuth_front_deg)} and "
            f"{option('azimuth_positive', better.azimuth_positive)}, unless the ears are the wrong "
            f"way round: {swap}."
        )
    return f"{advice} To keep the labels as given, use {option('keep_labels', True)}."


def _place(azimuth_deg: float) -> str:
    if azimuth_deg in (0, 180):
        return "behind" if azimuth_deg else "straight ahead"
    return f"{abs(azimuth_deg):g}° to the {'left' if azimuth_deg > 0 else 'right'}"


def _arrival(seconds: float) -> str:
    if abs(seconds) < 20e-6:
        return "the sound reaches both ears together"
    return f"the {'left' if seconds > 0 else 'right'} ear leads by {abs(seconds) * 1e6:.0f} µs"
