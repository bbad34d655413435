"""`[source]` and `[interferers]`: where sounds come from, and how loud they are."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from sslbench.core import angles, limits
from sslbench.core.angles import FieldOfView
from sslbench.recipe.fields import (
    FULL_CIRCLE,
    Azimuth,
    Number,
    OneOrMore,
    Quantity,
    Range,
    Table,
    Whole,
    as_list,
    extremes,
    within,
)
from sslbench.recipe.sounds import SoundsTable, below_nyquist

_SPEED_OF_SOUND = 340.0  # a little slow, to be safe
_HEARD_S = 0.002  # of direct sound in every clip, at least
_WALKING = Range(min=-1, max=1)

_Path = Literal["still", "arc", "line"]
_Directivities = Annotated[
    list[Literal["omni", "voice", "cardioid", "loudspeaker"]], OneOrMore, Field(min_length=1)
]
Ratio = Annotated[Quantity, within(-60, 60)]
Count = Annotated[Whole, Field(ge=0, le=limits.MAX_SOURCES)]
Distance = Annotated[Quantity, within(0.1, 2 * limits.MAX_ROOM_M)]


def _each_direction_once(azimuth: Any) -> Any:
    """Refuse 0 beside 360, which would give that direction twice its share of the clips."""
    if isinstance(azimuth, Range):
        span = azimuth.max - azimuth.min
        ends_on_max = azimuth.step is not None and round(360 / azimuth.step, 9) % 1 == 0
        twice = span > 360 or (span == 360 and ends_on_max)
    else:
        values = set(as_list(azimuth))
        twice = len({value % 360 for value in values}) < len(values)
    if twice:
        raise ValueError("angles 360° apart are one direction; end before the circle closes")
    return azimuth


class SourceTable(Table):
    """The sources to be located. Where one moves, this is its place in the middle of the clip."""

    alternatives = ({"level_db", "amplitude"},)

    azimuth_deg: Annotated[Azimuth, AfterValidator(_each_direction_once)] = FULL_CIRCLE
    elevation_deg: Annotated[Quantity, within(-85, 85)] = 0.0
    distance_m: Distance = Range(min=1, max=2)
    level_db: Annotated[Quantity, within(-120, 0)] | None = None
    amplitude: Annotated[Quantity, within(1e-6, 1e6)] | None = None
    onset_s: Annotated[Quantity, within(0, limits.MAX_CLIP_S)] | None = None
    count: Annotated[list[Annotated[Count, Field(ge=1)]], OneOrMore, Field(min_length=1)] = [1]  # noqa: RUF012
    min_separation_deg: Annotated[Number, Field(ge=0, le=180)] = 20.0
    level_ratio_db: Ratio = Range(min=-5, max=5)
    path: Annotated[list[_Path], OneOrMore, Field(min_length=1)] = ["still"]  # noqa: RUF012
    speed_m_s: Annotated[Quantity, within(-50, 50)] = _WALKING
    heading_deg: Azimuth = FULL_CIRCLE
    directivity: _Directivities = ["omni"]  # noqa: RUF012
    facing_deg: Azimuth = 0.0

    @property
    def moves(self) -> bool:
        """Whether a source may move."""
        return set(self.path) != {"still"}

    @property
    def is_frontal(self) -> bool:
        """Whether every azimuth that the table can give lies within ±90°."""
        azimuth = self.azimuth_deg
        if isinstance(azimuth, Range):
            return angles.is_frontal(np.linspace(azimuth.min, azimuth.max, 9))
        return angles.is_frontal(azimuth)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.level_db is not None and self.amplitude is not None:
            raise ValueError("give level_db (at the receiver) or amplitude (at 1 m), not both")
        if not self.moves and (self.speed_m_s != _WALKING or self.heading_deg != FULL_CIRCLE):
            raise ValueError('speed_m_s and heading_deg need path = "arc" or "line"')
        return self


class InterferersTable(Table):
    """Sources that stand still, are heard and have no label."""

    count: Annotated[list[Count], OneOrMore, Field(min_length=1)] = [1]  # noqa: RUF012
    sir_db: Ratio = Range(min=0, max=15)
    azimuth_deg: Azimuth = FULL_CIRCLE
    distance_m: Distance | None = None
    sounds: list[SoundsTable] = Field(default_factory=list)
    directivity: _Directivities | None = None
    facing_deg: Azimuth | None = None

    def aimed_like(self, source: SourceTable) -> tuple[_Directivities, Azimuth]:
        """Their `directivity` and `facing_deg`: the source's, but for those that they set."""
        names = source.directivity if self.directivity is None else self.directivity
        return names, source.facing_deg if self.facing_deg is None else self.facing_deg


def _interferers_below_nyquist(
    interferers: InterferersTable | None, sample_rate: int
) -> Iterator[str]:
    if interferers:
        yield from below_nyquist(interferers.sounds, sample_rate)


def _few_enough(source: SourceTable, interferers: InterferersTable | None) -> Iterator[str]:
    count = max(source.count) + (max(interferers.count) if interferers else 0)
    if count > limits.MAX_SOURCES:
        yield (
            f"source.count: with interferers there are {count} sources; "
            f"expected at most {limits.MAX_SOURCES}."
        )


def _in_view(
    source: SourceTable, field_of_view: FieldOfView | None, measured_rooms: list[Table]
) -> Iterator[str]:
    if field_of_view == "front" and not measured_rooms and not source.is_frontal:
        yield (
            'field_of_view: found "front", but source.azimuth_deg goes beyond ±90°. '
            'Narrow it, or choose "full" or "lateral".'
        )


def _heard_in_time(
    source: SourceTable, clip_s: float, sounds: list[SoundsTable], measured_rooms: list[Table]
) -> Iterator[str]:
    impulse = any(sound.kind == "impulse" and not sound.files for sound in sounds)
    if measured_rooms or (source.onset_s is None and not impulse):
        return
    onset_s = 0.0 if source.onset_s is None else extremes(source.onset_s)[1]
    arrival_s = onset_s + extremes(source.distance_m)[1] / _SPEED_OF_SOUND
    if arrival_s + _HEARD_S > clip_s:
        yield (
            f"clip_s: the sound may arrive after {arrival_s:.3f} s, and the clip lasts "
            f"{clip_s:g} s. Lengthen it, or lower onset_s or distance_m."
        )


def _can_face(
    source: SourceTable, interferers: InterferersTable | None, measured_rooms: list[Table]
) -> Iterator[str]:
    tables = {"source": (source.directivity, source.facing_deg != 0)}
    if interferers:
        names, _ = interferers.aimed_like(source)
        tables["interferers"] = names, interferers.facing_deg is not None
    for table, (names, turned) in tables.items():
        if turned and set(names) == {"omni"}:
            yield (
                f'{table}.facing_deg: an "omni" source sounds the same whichever way it faces. '
                'Add directivity = "voice", "cardioid" or "loudspeaker", or remove facing_deg.'
            )
    if measured_rooms and set(source.directivity) != {"omni"}:
        yield "source.directivity: a measured room has its own loudspeaker's. Remove it."


CHECKS = [_interferers_below_nyquist, _few_enough, _in_view, _heard_in_time, _can_face]
