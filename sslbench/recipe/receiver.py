"""`[receiver]`: what hears the sound, and how it stands."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from sslbench.acoustics.receivers.choosing import BUILT_IN_HEADS, make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.patterns import HIGHEST_ORDER, PRESSURE_SHARES
from sslbench.acoustics.receivers.sadie import SPLIT_OF
from sslbench.acoustics.receivers.sphere import Sphere
from sslbench.core import limits
from sslbench.core.errors import UserError, suggest
from sslbench.recipe.fields import (
    SOFA_SUFFIXES,
    Azimuth,
    Number,
    OneOrMore,
    Quantity,
    Table,
    Whole,
    extremes,
    resolve_path,
    within,
)
from sslbench.recipe.source import SourceTable

_HEAD_RADIUS_M = 0.1  # enough for any head
_PARALLAX_DEG = 2.0  # between a label and the direction from an array that is off its origin
_WIDEST_ARRAY_M = 5.0
_OFF_BAFFLE = 0.05  # of its radius, by which a microphone's stated place may miss the sphere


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
        raise ValueError('expected "kemar", "sphere", "sadie" or SOFA files')
    path = resolve_path(name, info)
    try:
        first, *others = head_files(path)
    except UserError as error:
        raise ValueError(
            f'expected "kemar", "sphere", "sadie" or SOFA files. {error}'
            f"{suggest(name, BUILT_IN_HEADS)}"
        ) from error
    return path if others else first


HeadName = Annotated[str, AfterValidator(_head)]


def _point(value: Any) -> Any:
    return [*value, 0.0] if isinstance(value, list) and len(value) == 2 else value


_Point = Annotated[tuple[Number, Number, Number], BeforeValidator(_point)]
_Microphones = Annotated[list[_Point], Field(min_length=1, max_length=limits.MAX_CHANNELS)]
_Channels = Annotated[
    list[Annotated[Whole, Field(ge=0)]], Field(min_length=1, max_length=limits.MAX_CHANNELS)
]


def _pattern(name: str) -> str:
    if name.lower() not in PRESSURE_SHARES:
        known = list(PRESSURE_SHARES)
        raise ValueError(f"expected one of {', '.join(known)}.{suggest(name, known)}")
    return name.lower()


class ReceiverTable(Table):
    """A head (or several), microphones, or ambisonics."""

    alternatives = ({"head", "mics_m", "ambisonics"}, {"position_m", "centred"})

    head: Annotated[list[HeadName], OneOrMore, Field(min_length=1)] | None = None
    mics_m: _Microphones | None = None
    pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    baffle_radius_m: Annotated[Number, Field(ge=0.005, le=0.5)] | None = None
    ambisonics: Annotated[Whole, Field(ge=1, le=HIGHEST_ORDER)] | None = None
    channels: _Channels | None = None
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
        """No heads for an array, and KEMAR where nothing is said."""
        if self.mics_m or self.ambisonics:
            return []
        heads: list[str] = []
        for name in self.head or ["kemar"]:
            heads += SPLIT_OF if name == "sadie" else [name]
        return heads

    def named(self, head: str | None) -> Receiver:
        """The receiver with one of `heads`. An array has none, and takes no notice of it."""
        return make_receiver(
            head,
            mics_m=self.mics_m,
            radius_m=self.radius_m,
            mirrored=self.azimuth_positive == "right",
            swapped=self.swap_channels,
            pattern=self.pattern,
            baffle_radius_m=self.baffle_radius_m,
            ambisonics=self.ambisonics,
            channels=self.channels,
        )

    @property
    def first(self) -> Receiver:
        """The array, or the first head."""
        return self.named(self.heads[0] if self.heads else None)

    @property
    def is_wide(self) -> bool:
        """Whether some channel lies to the left of another, as far as the table tells."""
        if self.mics_m:
            chosen = self.channels if self.channels else slice(None)
            return bool(np.ptp(np.array(self.mics_m)[chosen, 1]))
        return not self.ambisonics and self.channel_count > 1

    @property
    def channel_count(self) -> int:
        """The channels, as far as the table tells: a head counts as two, and no file is read."""
        if not self.heads:
            return self.first.channels
        return len(self.channels) if self.channels else 2

    @property
    def body_radius_m(self) -> float:
        """How far round each of ``first.points_m`` sources must keep away, whichever head hears."""
        if self.first.is_open:
            return 0.0
        if self.baffle_radius_m is not None:
            return self.baffle_radius_m
        largest_m = extremes(self.scale)[1] * (self.radius_m or Sphere.radius_m)
        return max(self.radius_m or _HEAD_RADIUS_M, largest_m)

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

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if self.ambisonics and (self.mics_m or self.head or self.scale != 1):
            raise ValueError("ambisonics is a receiver of its own; remove head, scale and mics_m")
        if (self.pattern or self.baffle_radius_m) and not self.mics_m:
            raise ValueError("pattern and baffle_radius_m are for microphones; give mics_m")
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names a channel twice; name each once")
        radii_m = np.linalg.norm(self.mics_m or np.zeros((0, 3)), axis=1)
        if self.pattern not in (None, "omni"):
            if self.baffle_radius_m:
                raise ValueError("microphones in a rigid sphere hear pressure; remove pattern")
            if radii_m.min() < 1e-6:
                raise ValueError(
                    "microphones point away from the origin, so none may be at it; move it a "
                    "millimetre the way that it faces"
                )
        if self.baffle_radius_m:
            worst = int(np.abs(radii_m - self.baffle_radius_m).argmax())
            if abs(radii_m[worst] / self.baffle_radius_m - 1) > _OFF_BAFFLE:
                raise ValueError(
                    f"microphone {worst} is {radii_m[worst]:.3g} m from the origin, and so not on "
                    f"the sphere of baffle_radius_m = {self.baffle_radius_m:g}; put it there"
                )
        if not self.heads:
            try:
                self.named(None)
            except UserError as error:
                raise ValueError(str(error)) from error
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
    if not receiver.mics_m:
        return
    mics = np.array(receiver.mics_m)
    chosen = mics[receiver.channels] if receiver.channels else mics
    centre = mics.mean(axis=0)
    radius = np.linalg.norm(mics - centre, axis=1).max()
    off = np.linalg.norm(centre)
    if 2 * radius > min(_WIDEST_ARRAY_M, max(nearest, 1.0)):
        advice = "" if 2 * radius > _WIDEST_ARRAY_M else ", or raise source.distance_m above that"
        yield (
            f"receiver.mics_m: the array is {2 * radius:.3g} m across. If these are centimetres, "
            f"give metres: mics_m = {_listed((mics - centre) / 100)}{advice}."
        )
    elif not receiver.baffle_radius_m and off > max(
        1.001 * radius, nearest * math.sin(math.radians(_PARALLAX_DEG))
    ):
        yield (
            f"receiver.mics_m: the array's centre is {off:.3g} m from the origin, about which "
            f"angles are measured. Give mics_m = {_listed(mics - centre)}; an array is placed in "
            "a room with position_m."
        )
    if len(chosen) > 1 and _stand_upright(receiver, chosen):
        yield (
            "receiver.mics_m: the microphones stand above one another, so every azimuth sounds "
            "the same. x is front, y left and z up: a left and a right one are "
            f"mics_m = {_listed(np.array([[0, radius, 0], [0, -radius, 0]]))}."
        )


def device_problems(receiver: ReceiverTable) -> Iterator[str]:
    """What keeps the table from describing one real device."""
    yield from shape_problems(receiver)
    if not (receiver.head or receiver.mics_m or receiver.ambisonics):
        yield "receiver: it names no device; give head, mics_m or ambisonics."
    if len(receiver.heads) > 1:
        yield "receiver.head: it means several heads; name the one that recorded."
    if receiver.scale != 1:
        yield "receiver.scale: a real device has one size; remove the key."


def _stand_upright(receiver: ReceiverTable, mics_m: np.ndarray) -> bool:
    if receiver.baffle_radius_m or receiver.pattern not in (None, "omni"):
        return bool(np.abs(mics_m[:, :2]).max() < 0.001)  # off the axis, they face somewhere
    return bool(np.ptp(mics_m[:, :2], axis=0).max() < 0.001)


def _elevation_can_be_folded(receiver: ReceiverTable, scored: list[str]) -> Iterator[str]:
    if "elevation" in scored and not receiver.heads and receiver.first.is_tilted:
        yield (
            "receiver.mics_m: the microphones lie on a tilted line or plane, whose two sides sound "
            "alike, so elevation cannot be scored. Make it level, or add a microphone off it."
        )


def _listed(points_m: np.ndarray) -> list[list[float]]:
    return (points_m.round(5) + 0.0).tolist()


CHECKS = [_clip_fits, _labels_hold, _elevation_can_be_folded]
