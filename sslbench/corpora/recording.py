"""What every adapter yields: recordings with their labels, and the problems that it met."""

import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sslbench.core.positions import Positions
from sslbench.sounds.finding import composed

TEXT_FIELDS = ("kind", "group", "speaker", "split")
UNPLACED = Positions(np.full((1, 1), np.nan))  # of a recording whose frames are still to be read
_FARTHEST_M = 1000
_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")


@dataclass(frozen=True)
class Recording:
    """A file, or a span of one, with its labels as they were given. Unknown text is empty.

    Attributes
    ----------
    name
        The first of `paths`, relative to the folder.
    paths
        One file, or one for each channel.
    positions : (frame, source)
        Before the recipe's `azimuth_positive` and `azimuth_front_deg` are applied. If they are
        `by_frame`, frame n begins n × `frame_s` into the file, and an absent source is NaN.
    middle
        Beside positions by frame, the label for the whole, should it become a single clip.
    conditions
        Further labels, such as ``("room", "hall")`` and ``("snr_db", 10.0)``.
    gains
        One for each of the file's channels, where its maker scales them otherwise than we do.
    """

    name: str
    paths: tuple[Path, ...]
    positions: Positions
    start_s: float = 0.0
    end_s: float = math.inf
    _: KW_ONLY
    kind: str = ""
    group: str = ""
    speaker: str = ""
    split: str = ""
    frame_s: float | None = None
    middle: Positions | None = None
    conditions: tuple[tuple[str, str | float], ...] = ()
    gains: tuple[float, ...] = ()

    @property
    def group_name(self) -> str:
        """Its label ``group``: the group as given, or else the speaker, or else the file."""
        return self.group or self.speaker or self.name

    @property
    def spanned(self) -> bool:
        """Whether it is only a part of its file."""
        return self.start_s > 0 or self.end_s < math.inf

    def __str__(self) -> str:
        return f"{self.name} from {self.start_s:g} s" if self.spanned else self.name


class Problem(NamedTuple):
    """A mistake in the labels or, if `unpaired`, a file or a label that lacks the other."""

    text: str
    unpaired: bool = False


def check_place(
    azimuth_deg: float, elevation_deg: float | None = None, distance_m: float | None = None
) -> None:
    """Raise ValueError if a typed place cannot be in degrees and metres."""
    if abs(azimuth_deg) > 360:
        raise ValueError(f"found the azimuth {azimuth_deg:g}; expected degrees from −360 to 360.")
    if elevation_deg is not None and abs(elevation_deg) > 90:
        raise ValueError(
            f"found the elevation {elevation_deg:g}; expected degrees above the horizon, from "
            "−90 to 90."
        )
    if distance_m is not None and (distance_m <= 0 or distance_m > _FARTHEST_M):
        raise ValueError(
            f"found the distance {distance_m:g}; expected metres, above 0 and up to {_FARTHEST_M}."
        )


def still_source(
    azimuth_deg: float, elevation_deg: float | None = None, distance_m: float | None = None
) -> Positions:
    """One source at a typed place. Raises ValueError as `check_place` does."""
    check_place(azimuth_deg, elevation_deg, distance_m)

    def cell(value: float) -> np.ndarray:
        return np.array([[value + 0.0]])  # no label is −0

    return Positions(
        cell(azimuth_deg),
        None if elevation_deg is None else cell(elevation_deg),
        None if distance_m is None else cell(distance_m),
    )


def text_fields(typed: Mapping[str, str]) -> dict[str, Any]:
    """Those of `TEXT_FIELDS` that were typed, tidied. Raises ValueError for one that is no name."""
    texts = {f: composed(" ".join(typed[f].split())) for f in TEXT_FIELDS if f in typed}
    for field, text in texts.items():
        if not re.fullmatch(r"[^\x00-\x1f]+", text):
            found = f"holds a control character: {text!r}" if text else "is empty"
            raise ValueError(f"its {field} {found}. Give a plain name in every row, or in none.")
    if split := texts.get("split"):
        if split.casefold() not in _SPLIT_NAMES:
            raise ValueError(f"found the split {split!r}; expected train, val or test.")
        texts["split"] = _SPLIT_NAMES[split.casefold()]
    return texts
