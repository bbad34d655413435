"""`[receiver]`: what hears the sound, and how it stands."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from sslbench.acoustics.receivers.choosing import BUILT_IN_HEADS, make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import limits
from sslbench.core.errors import UserError, suggest
from sslbench.recipe.fields import (
    SOFA_SUFFIXES,
    Azimuth,
    Number,
    OneOrMore,
    Quantity,
    Table,
    extremes,
    resolve_path,
    within,
)
from sslbench.recipe.source import SourceTable

_HEAD_RADIUS_M = 0.1  # enough for any head
_PARALLAX_DEG = 2.0  # between a label and the direction from an array that is off its origin
_WIDEST_ARRAY_M = 5.0


def head_files(name: str) -> list[str]:
    """The heads that a name means. A path that is not absolute yet waits for its folder."""
    if name in BUILT_IN_HEADS or not Path(name).is_absolute() or Path(name).is_file():
        return [name]
    from sslbench.sounds.finding import find_files  # it loads the audio libraries

    return [str(path) for path in find_files(name, SOFA_SUFFIXES, "SOFA")]


def _head(name: str, info: ValidationInfo) -> str:
    if name.lower() in BUILT_IN_HEADS:
        return name.lower()
    if not name:  # it would mean every head in the recipe's folder
        raise ValueError('expected "kemar", "sphere" or SOFA files')
    path = resolve_path(name, info)
    try:
        first, *others = head_files(path)
    except UserError as error:
        raise ValueError(
            f'expected "kemar", "sphere" or SOFA files. {error}{suggest(name, BUILT_IN_HEADS)}'
        ) from error
    return path if others else first


HeadName = Annotated[str, AfterValidator(_head)]


def _point(value: Any) -> Any:
    return [*value, 0.0] if isinstance(value, list) and len(value) == 2 else value


_Point = Annotated[tuple[Number, Number, Number], BeforeValidator(_point)]
_Microphones = Annotated[list[_Point], Field(min_length=1, max_length=limits.MAX_CHANNELS)]


class ReceiverTable(Table):
    """A head (or several), or open microphones."""

    alternatives = ({"head", "mics_m"}, {"position_m", "centred"})

    head: Annotated[list[HeadName], OneOrMore, Field(min_length=1)] | None = None
    mics_m: _Microphones | None = None
    scale: Annotated[Quantity, within(0.5, 2)] = 1.0
    radius_m: Annotated[Number, Field(ge=0.005, le=0.5)] | None = None
    azimuth_positive: Literal["left", "right"] = "left"
    swap_channels: bool = False
    position_m: _Point | None = None
    centred: bool = False
    yaw_deg: Azimuth | None = None
    turn_deg_s: Annotated[Quantity, within(-720, 720)] = 0.0

    @property
    def heads(self) -> list[str]:
        """No heads for an open array, and KEMAR where nothing is said."""
        if self.mics_m:
            return []
        return self.head or ["kemar"]

    def named(self, head: str | None) -> Receiver:
        """The receiver with one of `heads`. An open array has none, and takes no notice of it."""
        return make_receiver(
            head,
            mics_m=self.mics_m,
            radius_m=self.radius_m,
            mirrored=self.azimuth_positive == "right",
            swapped=self.swap_channels,
        )

    @property
    def first(self) -> Receiver:
        """The array, or the first head."""
        return self.named(self.heads[0] if self.heads else None)

    @property
    def channel_count(self) -> int:
        """The channels, as far as the table tells: a head counts as two, and no file is read."""
        return self.first.channels if self.first.is_open else 2

    @property
    def channels(self) -> int:
        return self.channel_count

    @property
    def body_radius_m(self) -> float:
        """How far round each of ``first.points_m`` sources must keep away, whichever head hears."""
        if self.first.is_open:
            return 0.0
        return self.radius_m or _HEAD_RADIUS_M

    def with_files_listed(self) -> Self:
        """The table with each folder or pattern of heads spelt out as its files."""
        if self.head is None:
            return self
        files = [file for name in self.head for file in head_files(name)]
        return self.model_copy(update={"head": files})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        from_file = any(head not in BUILT_IN_HEADS for head in self.heads)
        if self.mics_m and (self.head or self.scale != 1):
            raise ValueError("give mics_m for open microphones or head and scale, not both")
        if self.mics_m and len(set(self.mics_m)) < len(self.mics_m):
            raise ValueError("two microphones are at one point; move one")
        if self.radius_m is not None and "sphere" not in self.heads:
            raise ValueError('radius_m needs head = "sphere"; other heads are sized with scale')
        if (self.swap_channels or self.azimuth_positive != "left") and not from_file:
            raise ValueError("azimuth_positive and swap_channels are for SOFA files; remove them")
        if self.centred and self.position_m:
            raise ValueError("give position_m or centred, not both")
        return self


def _clip_fits(receiver: ReceiverTable, clip_s: float, sample_rate: int) -> Iterator[str]:
    values = round(clip_s * sample_rate) * receiver.channel_count
    if values > limits.MAX_CLIP_VALUES:
        yield (
            f"clip_s: a clip would hold {values:,} values, and the limit is "
            f"{limits.MAX_CLIP_VALUES:,}. Shorten it, or use a lower rate or fewer channels."
        )


def _labels_hold(
    receiver: ReceiverTable, source: SourceTable, measured_rooms: list[Table]
) -> Iterator[str]:
    """Arrays of whose audio a label, which is a direction from the origin, would not be true."""
    # Measured rooms bring their own labels and distances.
    nearest_m = math.inf if measured_rooms else extremes(source.distance_m)[0]
    yield from shape_problems(receiver, nearest_m)


def shape_problems(receiver: ReceiverTable, nearest: float = math.inf) -> Iterator[str]:
    """What is wrong with an array, for sources from `nearest` metres outwards."""
    mics = receiver.first.points_m
    centre = mics.mean(axis=0)
    radius = np.linalg.norm(mics - centre, axis=1).max()
    off = np.linalg.norm(centre)
    if 2 * radius > min(_WIDEST_ARRAY_M, max(nearest, 1.0)):
        advice = "" if 2 * radius > _WIDEST_ARRAY_M else ", or raise source.distance_m above that"
        yield (
            f"receiver.mics_m: the array is {2 * radius:.3g} m across. If these are centimetres, "
            f"give metres: mics_m = {_listed((mics - centre) / 100)}{advice}."
        )
    elif off > max(1.001 * radius, nearest * math.sin(math.radians(_PARALLAX_DEG))):
        yield (
            f"receiver.mics_m: the array's centre is {off:.3g} m from the origin, about which "
            f"angles are measured. Give mics_m = {_listed(mics - centre)}; an array is placed in "
            "a room with position_m."
        )
    if len(mics) > 1 and np.ptp(mics[:, :2], axis=0).max() < 0.001:
        yield (
            "receiver.mics_m: the microphones stand above one another, so every azimuth sounds "
            "the same. x is front, y left and z up: a left and a right one are "
            f"mics_m = {_listed(np.array([[0, radius, 0], [0, -radius, 0]]))}."
        )


def _listed(points_m: np.ndarray) -> list[list[float]]:
    return (points_m.round(5) + 0.0).tolist()


CHECKS = [_clip_fits, _labels_hold]
