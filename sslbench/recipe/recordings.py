"""The parts of recipes that name real recordings, measured rooms and files to download."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core.angles import FieldOfView
from sslbench.core.credit import Credit
from sslbench.recipe.fields import (
    ClipLength,
    Name,
    Number,
    RecipePath,
    SampleRate,
    Scored,
    Table,
    Whole,
)
from sslbench.recipe.leave_out import LeaveOut
from sslbench.recipe.receiver import HeadName, ReceiverTable
from sslbench.recipe.room import RoomTable
from sslbench.recipe.source import InterferersTable, SourceTable

Channel = Annotated[Whole, Field(ge=0)]
_Elevation = Annotated[Number, Field(ge=-90, le=90)]
Cut = Literal["activity", "onsets", "peaks", "all"]

POSE = {"scale", "position_m", "centred", "yaw_deg", "turn_deg_s"}
_TAKEN = re.compile(
    r"file|clip_id|kind|group|speaker|split|(start|end|length)_s|(azimuth|elevation)_deg|distance_m"
    r"|audio|direct|clean|sources|response|frame_.*"
)


def _condition(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or _TAKEN.fullmatch(name):
        raise ValueError("expected a name such as room or snr_db, and none that has another use")
    return name


_Condition = Annotated[str, AfterValidator(_condition)]


class LabelledFiles(Table):
    """Where labels come from, and how their angles and the files' channels map to ours."""

    labels: RecipePath | None = None  # a sheet
    pattern: str | None = None  # relative to the files' folder
    azimuth_positive: Literal["left", "right"] = "left"
    azimuth_front_deg: Number = 0.0  # the label that means straight ahead
    channels: Annotated[list[Channel], Field(min_length=2)] | None = None  # in order, from 0
    swap_channels: bool = False
    invert_channel: Channel | None = None  # the file's channel whose polarity is reversed
    keep_labels: bool = False  # even where the audio opposes them

    @model_validator(mode="after")
    def _distinct_channels(self) -> Self:
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names one channel twice; give each once")
        return self


class Recordings(LabelledFiles):
    """A folder of recordings at known angles."""

    folder: RecipePath
    corpus: Literal["locata", "starss"] | None = None  # a public one, which has its own labels
    array: str | None = None  # which of its arrays or formats
    frames: RecipePath | None = None  # a sheet of labels by frame
    frame_s: Annotated[Number, Field(ge=0.01, le=10)] | None = None
    conditions: list[_Condition] | None = None  # further columns of `labels` to keep
    continuous: bool | None = None  # the azimuths are no fixed positions, however few they are
    elevations_deg: tuple[_Elevation, _Elevation] | None = None  # a range wider than the labels'
    head: HeadName | None = None
    mic_spacing_m: Annotated[Number, Field(ge=0.005, le=5)] | None = None
    cut: Cut = "activity"
    group_by: Literal["file"] | None = None  # where the labels name no groups
    test_only: bool = False
    skip_unusable: bool = False  # leave out, by name, the files that would stop the import

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        listings = (self.labels is not None) + (self.pattern is not None)
        if self.corpus and (listings or self.frames or self.group_by):
            raise ValueError(
                "a corpus has its own labels and groups; remove labels, pattern, frames, group_by"
            )
        if self.array and not self.corpus:
            raise ValueError("array is one of a corpus's; name the corpus, or give a receiver")
        by_frame = self.frames or self.corpus
        if listings > 1 or not (listings or by_frame):
            raise ValueError("give either labels (a sheet) or pattern, and not both")
        if by_frame and self.cut in ("onsets", "peaks"):
            raise ValueError("with frames, clips follow one another; remove cut")
        if self.frame_s and not by_frame:
            raise ValueError("frame_s is for frames, a sheet of labels by frame; remove it")
        if self.conditions and not self.labels:
            raise ValueError("conditions are columns of labels, a sheet; give one")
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
    scored: Scored | None = None
    recordings: Recordings
    receiver: ReceiverTable | None = None
    credits: list[Credit] = Field(default_factory=list)

    @property
    def heard_by(self) -> Receiver:
        """What made the recordings; KEMAR is assumed where nothing is said."""
        if self.receiver:
            return self.receiver.first
        return make_receiver(self.recordings.head, mic_spacing_m=self.recordings.mic_spacing_m)

    @model_validator(mode="after")
    def _one_receiver(self) -> Self:
        if not self.receiver:
            return self
        if self.recordings.head or self.recordings.mic_spacing_m:
            raise ValueError("give one of receiver, recordings.head and recordings.mic_spacing_m")
        if len(self.receiver.with_files_listed().heads) > 1:
            raise ValueError("receiver.head means several heads; name the one that recorded")
        if posed := self.receiver.model_dump(include=POSE, exclude_defaults=True):
            raise ValueError(
                f"receiver.{min(posed)} is for simulation. Labels are relative to the receiver as "
                "it was; remove it"
            )
        return self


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
    free = {"azimuth_deg", "elevation_deg", "level_db", "amplitude", "onset_s"}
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
