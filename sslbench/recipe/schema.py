"""The tables of a simulated dataset's recipe, and the checks that each can make on its own."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.measured import HEAD_RADIUS_M
from sslbench.core import limits
from sslbench.core.angles import FieldOfView
from sslbench.core.errors import suggest
from sslbench.recipe.fields import (
    BUILT_IN_HEADS,
    Banded,
    Head,
    Name,
    Number,
    OneOrMore,
    Point,
    Quantity,
    Range,
    RecipePath,
    Table,
    Whole,
    as_list,
    within,
)
from sslbench.recipe.leave_out import LeaveOut
from sslbench.recipe.recordings import Attribution, Download, MeasuredRoom
from sslbench.sounds.synthetic import KINDS

FULL_CIRCLE = Range(min=-180, max=180)

_Clips = Annotated[Whole, Field(ge=0, le=limits.MAX_CLIPS)]
_Positive = Annotated[Whole, Field(ge=1, le=1_000_000)]
_Azimuth = Annotated[Quantity, within(-360, 360)]
_Side = Annotated[Quantity, within(0.1, limits.MAX_ROOM_M)]
_Ratio = Annotated[Quantity, within(-60, 60)]


class Splits(Table):
    """Clips in each split."""

    train: _Clips | None = None
    val: _Clips | None = None
    test: _Clips | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return {name: clips for name, clips in self if clips}

    @property
    def dealt(self) -> list[str]:
        """The splits that get a share of sounds, rooms and heads.

        One of 0 clips keeps its share, or ``splits.test=0`` would put test speakers into training.
        """
        return [name for name, clips in self if clips is not None]

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not self.sizes:
            raise ValueError("no split has clips; give train, val or test a number")
        return self


class PerSplit(Table):
    """A count for each split. One number stands for all three."""

    train: _Positive | None = None
    val: _Positive | None = None
    test: _Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_for_all(cls, value: Any) -> Any:
        return dict.fromkeys(cls.model_fields, value) if isinstance(value, int | float) else value

    def of(self, split: str) -> int | None:
        """The count given, or else 40 in test, 20 in val and one a clip (None) in train."""
        return getattr(self, split) or {"val": 20, "test": 40}.get(split)


def _grouping(rule: str) -> str:
    try:
        if rule in ("folder", "file") or re.compile(rule).groups == 1:
            return rule
    except re.error:
        pass
    raise ValueError('expected "folder", "file" or a regular expression with one (group)')


class SoundsTable(Table):
    """One kind of sound: built in, or the user's files."""

    kind: Annotated[str, Field(min_length=1, max_length=100)]
    files: Annotated[list[RecipePath], OneOrMore, Field(min_length=1)] | None = None
    group_by: Annotated[str, AfterValidator(_grouping)] = "folder"
    groups: PerSplit = PerSplit()
    frequency_hz: Annotated[Quantity, within(1, limits.MAX_SAMPLE_RATE / 2)] | None = None
    duration_s: Annotated[Number, Field(ge=0.005)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.files is None and self.kind not in KINDS:
            raise ValueError(
                f"{self.kind!r} is not built in ({', '.join(KINDS)}); give its files."
                + suggest(self.kind, KINDS)
            )
        if self.frequency_hz is not None and (self.files or self.kind != "sine"):
            raise ValueError("frequency_hz is for the built-in sine alone; remove it")
        if self.files and self.groups != PerSplit():
            raise ValueError("groups counts built-in voices; files are grouped with group_by")
        if not self.files and self.group_by != "folder":
            raise ValueError("group_by is for files; built-in voices are counted with groups")
        return self


def _point(value: Any) -> Any:
    return [*value, 0.0] if isinstance(value, list) and len(value) == 2 else value


_Point = Annotated[Point, BeforeValidator(_point)]


class ReceiverTable(Table):
    """A head (or several), or open microphones."""

    head: Annotated[list[Head], OneOrMore, Field(min_length=1)] | None = None
    mics_m: Annotated[list[_Point], Field(min_length=1, max_length=limits.MAX_CHANNELS)] | None = (
        None
    )
    scale: Annotated[Quantity, within(0.5, 2)] = 1.0
    radius_m: Annotated[Number, Field(ge=0.005, le=0.5)] | None = None
    azimuth_positive: Literal["left", "right"] = "left"
    swap_channels: bool = False
    position_m: _Point | None = None
    centred: bool = False
    yaw_deg: _Azimuth | None = None
    turn_deg_s: Annotated[Quantity, within(-720, 720)] = 0.0

    @property
    def heads(self) -> list[str]:
        """No heads for an open array, and KEMAR where nothing is said."""
        return [] if self.mics_m else self.head or ["kemar"]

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
    def channels(self) -> int:
        """The channels, as far as the table tells: a head counts as two, and no file is read."""
        return self.first.channels if self.first.is_open else 2

    @property
    def body_radius_m(self) -> float:
        """How far round each of ``first.points_m`` sources must keep away, whichever head hears."""
        if self.first.is_open:
            return 0.0
        return self.radius_m or HEAD_RADIUS_M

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


def _material(name: str) -> str:
    from sslbench.acoustics.rooms.shoebox import material_absorptions

    known = material_absorptions()
    if name not in known:
        raise ValueError(
            "pyroomacoustics has no such material; `sslbench list materials` shows them."
            + suggest(name, known)
        )
    return name


_Material = Annotated[str, AfterValidator(_material)]


class Materials(Table):
    """pyroomacoustics's materials. `walls` covers every surface that is not named."""

    walls: _Material
    floor: _Material | None = None
    ceiling: _Material | None = None
    west: _Material | None = None
    east: _Material | None = None
    south: _Material | None = None
    north: _Material | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_for_all(cls, value: Any) -> Any:
        return {"walls": value} if isinstance(value, str) else value


class RoomTable(Table):
    """Simulated shoeboxes."""

    dimensions: Literal[2, 3] = 3
    length_m: _Side = Range(min=4, max=10)
    width_m: _Side = Range(min=4, max=8)
    height_m: _Side = 3.0
    rt60_s: Annotated[Banded, within(limits.MIN_RT60_S, limits.MAX_RT60_S)] | None = None
    absorption: Annotated[Banded, within(0, 1)] | None = None
    materials: Materials | None = None
    air_absorption: bool | None = None
    reflections: Literal["hybrid", "exact"] = "hybrid"
    max_order: Annotated[Whole, Field(ge=0, le=1000)] | None = None
    high_pass_hz: Annotated[Number, Field(ge=0, le=200)] = 20.0
    wall_gap_m: Annotated[Number, Field(ge=0.01)] = 0.5
    count: PerSplit = PerSplit()

    @property
    def sides(self) -> dict[str, Any]:
        """The quantities that give its size, by name."""
        names = ("length_m", "width_m", "height_m")[: self.dimensions]
        return {name: getattr(self, name) for name in names}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(x is not None for x in (self.rt60_s, self.absorption, self.materials)) != 1:
            raise ValueError("give one of rt60_s, absorption and materials")
        if self.max_order is not None and self.reflections != "exact":
            raise ValueError('max_order needs reflections = "exact"')
        return self


_Count = Annotated[Whole, Field(ge=0, le=limits.MAX_SOURCES)]
_Distance = Annotated[Quantity, within(0.1, 2 * limits.MAX_ROOM_M)]


def _each_direction_once(azimuth: Any) -> Any:
    """Refuse 0 beside 360, which would give that direction twice its share of the clips."""
    if isinstance(azimuth, Range):
        span = azimuth.max - azimuth.min
        twice = span > 360 or (
            span == 360 and azimuth.step and round(360 / azimuth.step, 9) % 1 == 0
        )
    else:
        values = set(as_list(azimuth))
        twice = len({value % 360 for value in values}) < len(values)
    if twice:
        raise ValueError("angles 360° apart are one direction; end before the circle closes")
    return azimuth


class SourceTable(Table):
    """The sources to be located. Where one moves, this is its place in the middle of the clip."""

    azimuth_deg: Annotated[_Azimuth, AfterValidator(_each_direction_once)] = FULL_CIRCLE
    elevation_deg: Annotated[Quantity, within(-85, 85)] = 0.0
    distance_m: _Distance = Range(min=1, max=2)
    level_db: Annotated[Quantity, within(-120, 0)] | None = None
    amplitude: Annotated[Quantity, within(1e-6, 1e6)] | None = None
    onset_s: Annotated[Quantity, within(0, limits.MAX_CLIP_S)] | None = None
    count: Annotated[list[Annotated[_Count, Field(ge=1)]], OneOrMore, Field(min_length=1)] = [1]  # noqa: RUF012
    min_separation_deg: Annotated[Number, Field(ge=0, le=180)] = 20.0
    level_ratio_db: _Ratio = Range(min=-5, max=5)
    path: Annotated[list[Literal["still", "arc", "line"]], OneOrMore, Field(min_length=1)] = [  # noqa: RUF012
        "still"
    ]
    speed_m_s: Annotated[Quantity, within(-50, 50)] = Range(min=-1, max=1)
    heading_deg: _Azimuth = FULL_CIRCLE

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.level_db is not None and self.amplitude is not None:
            raise ValueError("give level_db (at the receiver) or amplitude (at 1 m), not both")
        unset = SourceTable.model_fields["speed_m_s"].default == self.speed_m_s
        if set(self.path) == {"still"} and not (unset and self.heading_deg == FULL_CIRCLE):
            raise ValueError('speed_m_s and heading_deg need path = "arc" or "line"')
        return self


class InterferersTable(Table):
    """Sources that stand still, are heard and have no label."""

    count: Annotated[list[_Count], OneOrMore, Field(min_length=1)] = [1]  # noqa: RUF012
    sir_db: _Ratio = Range(min=0, max=15)
    azimuth_deg: _Azimuth = FULL_CIRCLE
    distance_m: _Distance | None = None
    sounds: list[SoundsTable] = Field(default_factory=list)


class NoiseTable(Table):
    """Diffuse background noise."""

    snr_db: Annotated[Quantity, within(-60, 120, or_inf=True)]
    tilt_db_per_octave: Annotated[Quantity, within(-12, 12)] = -3.0


class VarietyTable(Table):
    """Random departures from the ideal sound, head and microphones; see docs/binaural-net.md."""

    colour_db: Annotated[Quantity, within(0, 20)] = 0.0
    head_db: Annotated[Quantity, within(0, 10)] = 0.0
    head_delay_s: Annotated[Quantity, within(-0.0005, 0.0005)] = 0.0
    ear_gain_db: Annotated[Quantity, within(-20, 20)] = 0.0
    ear_delay_s: Annotated[Quantity, within(-0.0005, 0.0005)] = 0.0
    ear_colour_db: Annotated[Quantity, within(0, 10)] = 0.0
    low_pass_hz: Annotated[Quantity, within(500, limits.MAX_SAMPLE_RATE, or_inf=True)] = math.inf
    sensor_snr_db: Annotated[Quantity, within(-60, 120, or_inf=True)] = math.inf
    clipping_db: Annotated[Quantity, within(0, 40)] = 0.0


class Recipe(Table):
    """A dataset of sounds played in free field, in simulated rooms or in measured ones."""

    name: Name = "dataset"
    seed: Whole = 1
    sample_rate: Annotated[Whole, Field(ge=limits.MIN_SAMPLE_RATE, le=limits.MAX_SAMPLE_RATE)] = (
        16_000
    )
    clip_s: Annotated[Number, Field(ge=0.005, le=limits.MAX_CLIP_S)] = 1.0
    frame_s: Annotated[Number, Field(ge=0.01, le=10)] = 0.1
    field_of_view: FieldOfView | None = None
    hold_out: Annotated[list[Literal["sounds", "rooms", "heads"]], OneOrMore] | None = None
    leave_out: LeaveOut | None = None
    splits: Splits
    sounds: Annotated[list[SoundsTable], Field(min_length=1)]
    receiver: ReceiverTable = ReceiverTable()
    room: RoomTable | None = None
    measured_rooms: list[MeasuredRoom] = Field(default_factory=list)
    source: SourceTable = SourceTable()
    interferers: InterferersTable | None = None
    noise: NoiseTable | None = None
    variety: VarietyTable | None = None
    credits: list[Attribution] = Field(default_factory=list)
    download: Download | None = None

    @property
    def samples(self) -> int:
        return round(self.clip_s * self.sample_rate)

    @property
    def moves(self) -> bool:
        """Whether a source may move or the head may turn."""
        return set(self.source.path) != {"still"} or self.receiver.turn_deg_s != 0

    @property
    def frames(self) -> int:
        """The number of frame labels in a clip; 0 where one label says it all."""
        framed = self.moves or max(self.source.count) > 1
        return max(1, math.floor(self.clip_s / self.frame_s + 1e-9)) if framed else 0

    @model_validator(mode="after")
    def _head_can_vary(self) -> Self:
        varies = self.variety and (self.variety.head_db or self.variety.head_delay_s)
        if varies and (self.moves or self.measured_rooms or self.receiver.mics_m):
            raise ValueError(
                "variety.head_db and variety.head_delay_s need a simulated head and no motion; "
                "remove them"
            )
        return self
