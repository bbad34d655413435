"""The parts of recipes that name real recordings, measured rooms and files to download."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core.angles import FieldOfView
from sslbench.core.credit import Credit
from sslbench.recipe.fields import ClipLength, Name, Number, RecipePath, SampleRate, Table, Whole
from sslbench.recipe.leave_out import LeaveOut
from sslbench.recipe.receiver import HeadName, ReceiverTable
from sslbench.recipe.room import RoomTable
from sslbench.recipe.source import InterferersTable, SourceTable

Channel = Annotated[Whole, Field(ge=0)]
Cut = Literal["activity", "onsets", "peaks"]


class LabelledFiles(Table):
    """Where labels come from, and how their angles and the files' channels map to ours."""

    labels: RecipePath | None = None  # a sheet
    pattern: str | None = None  # relative to the files' folder
    azimuth_positive: Literal["left", "right"] = "left"
    azimuth_front_deg: Number = 0.0  # the label that means straight ahead
    channels: Annotated[list[Channel], Field(min_length=2)] | None = None  # left first, from 0
    swap_channels: bool = False
    invert_channel: Channel | None = None  # the file's channel whose polarity is reversed
    keep_labels: bool = False  # even where the audio opposes them

    @model_validator(mode="after")
    def _distinct_channels(self) -> Self:
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names one channel twice; give the left and the right")
        return self


class Recordings(LabelledFiles):
    """A folder of recordings at known angles."""

    folder: RecipePath
    channels: Annotated[list[Channel], Field(min_length=2, max_length=2)] | None = None
    head: HeadName | None = None
    mic_spacing_m: Annotated[Number, Field(ge=0.005, le=5)] | None = None
    cut: Cut = "activity"
    group_by: Literal["file"] | None = None  # where the labels name no groups
    test_only: bool = False
    skip_unusable: bool = False  # leave out, by name, the files that would stop the import

    @property
    def receiver(self) -> Receiver:
        """What made the recordings; KEMAR is assumed where nothing is said."""
        return make_receiver(self.head, mic_spacing_m=self.mic_spacing_m)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.labels is None) == (self.pattern is None):
            raise ValueError("give either labels (a sheet) or pattern, and not both")
        if self.head and self.mic_spacing_m:
            raise ValueError("give head for a head or mic_spacing_m for open microphones, not both")
        return self


class ImportRecipe(Table):
    """A dataset cut from recordings. Without `sample_rate` it has the lowest of its files'."""

    name: Name = "recordings"
    seed: Whole = 1
    sample_rate: SampleRate | None = None
    clip_s: ClipLength = 1.0
    field_of_view: FieldOfView | None = None
    leave_out: LeaveOut | None = None
    recordings: Recordings
    credits: list[Credit] = Field(default_factory=list)


class MeasuredRoom(LabelledFiles):
    """One room's impulse responses: SOFA files, or a folder of sound files with their labels."""

    name: Name
    sofa: RecipePath | None = None  # one file or a glob
    folder: RecipePath | None = None
    distance_m: Annotated[Number, Field(gt=0)] | None = None  # in place of what the files say

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_dump(include={"sofa", "folder", "labels", "pattern"}, exclude_none=True)
        if set(given) not in ({"sofa"}, {"folder", "labels"}, {"folder", "pattern"}):
            raise ValueError("give either sofa, or folder with one of pattern and labels")
        return self


class Download(Table):
    """Public files that a recipe needs. Its other relative paths start from their folder."""

    files: RecipePath  # a sheet with the columns file, bytes, sha256 and url
    folder: RecipePath | None = None  # where the user already has them
    agree: bool = False  # fetch without asking


def _as_measured(
    measured_rooms: list[MeasuredRoom],
    room: RoomTable | None,
    source: SourceTable,
    receiver: ReceiverTable,
    interferers: InterferersTable | None,
) -> Iterator[str]:
    if not measured_rooms:
        return
    if room:
        yield "room: give [room] or [[measured_rooms]], not both."
    if len({measured.name for measured in measured_rooms}) < len(measured_rooms):
        yield "measured_rooms: two rooms have the same name; rename one."
    free = {"azimuth_deg", "level_db", "amplitude", "onset_s"}
    placed = source.model_dump(exclude=free, exclude_defaults=True)
    posed = receiver.model_dump(include={"scale", "yaw_deg", "turn_deg_s"}, exclude_defaults=True)
    fixed = [f"source.{key}" for key in placed] + [f"receiver.{key}" for key in posed]
    if interferers:
        fixed.append("interferers")
    if len(receiver.heads) > 1:
        fixed.append("receiver.head")
    if fixed:
        yield (
            f"{', '.join(fixed)}: measured rooms have one still source and the one receiver "
            "that they were measured with. Remove it."
        )


CHECKS = [_as_measured]
