"""A simulated dataset's recipe. Each of its tables has a module of its own."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sslbench.core.angles import FieldOfView
from sslbench.core.credit import Credit
from sslbench.recipe.fields import (
    ClipLength,
    Name,
    Number,
    OneOrMore,
    SampleRate,
    Scored,
    Table,
    Whole,
    in_order_of,
)
from sslbench.recipe.leave_out import LeaveOut
from sslbench.recipe.noise import NoiseTable
from sslbench.recipe.receiver import ReceiverTable
from sslbench.recipe.recordings import Download, MeasuredRoom
from sslbench.recipe.room import RoomTable
from sslbench.recipe.sounds import SoundsTable
from sslbench.recipe.source import InterferersTable, SourceTable
from sslbench.recipe.splits import Splits
from sslbench.recipe.variety import VarietyTable

_Kept = Literal["direct", "clean", "sources", "response"]


def _each_once(keys: list[str]) -> list[str]:
    return list(dict.fromkeys(keys))


class Recipe(Table):
    """A dataset of sounds played in free field, in simulated rooms or in measured ones."""

    name: Name = "dataset"
    seed: Whole = 1
    sample_rate: SampleRate = 16_000
    clip_s: ClipLength = 1.0
    frame_s: Annotated[Number, Field(ge=0.01, le=10)] = 0.1
    field_of_view: FieldOfView | None = None
    scored: Scored = ["azimuth"]  # noqa: RUF012
    keep: Annotated[list[_Kept], OneOrMore, in_order_of(_Kept)] = []  # noqa: RUF012
    paired: Annotated[list[str], OneOrMore, AfterValidator(_each_once)] = []  # noqa: RUF012
    near_field: bool = True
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
    credits: list[Credit] = Field(default_factory=list)
    download: Download | None = None

    @property
    def samples(self) -> int:
        """In each clip."""
        return round(self.clip_s * self.sample_rate)

    @property
    def sources(self) -> int:
        """The most sources in a clip, interferers included."""
        return max(self.source.count) + (max(self.interferers.count) if self.interferers else 0)

    @property
    def moves(self) -> bool:
        """Whether a source may move or the head may turn."""
        return self.source.moves or self.receiver.turn_deg_s != 0

    @property
    def frames(self) -> int:
        """The number of frame labels in a clip; 0 where one label says it all."""
        framed = self.moves or max(self.source.count) > 1
        return max(1, math.floor(self.clip_s / self.frame_s + 1e-9)) if framed else 0
