"""What ``manifest.json`` holds."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from sslbench.acoustics.receivers.info import ElevationFold, ReceiverInfo
from sslbench.core import limits
from sslbench.core.angles import FieldOfView
from sslbench.core.credit import Credit

FORMAT_VERSION = 1
SPLITS = ("train", "val", "test")
MANIFEST_FILE = "manifest.json"
RECEIVER_FILE = "receiver.npy"
STEERING_FILE = "steering.npy"


class Record(BaseModel):
    """A frozen record that is stored as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Description(Record):
    """What is true of every clip of a dataset."""

    name: str
    sample_rate: int
    channels: int
    samples: int
    field_of_view: FieldOfView
    fold_axis_deg: float = 90.0  # the line about which a `lateral` dataset is folded
    azimuths_deg: list[float] | None = None  # the positions, where they are discrete
    frame_s: float | None = None  # the spacing of frame labels, where there are any
    receiver: ReceiverInfo
    held_out: list[Literal["sounds", "rooms", "heads"]]
    credits: list[Credit]
    recipe: dict[str, Any]
    scored: list[Literal["azimuth", "elevation", "distance"]] = ["azimuth"]
    keep: list[Literal["direct", "clean", "sources", "response"]] = []  # signals beside `audio`
    kept_sources: int = Field(default=0, ge=0, le=limits.MAX_SOURCES)  # the rows of `sources`
    fold_elevation: ElevationFold | None = None  # where elevation is scored, what is folded
    elevations_deg: tuple[float, float] | None = None  # the lowest and highest, if not a recipe's
    swapped_heads: list[str] = []  # whose files declare the right ear first, and were turned round

    @property
    def elevation_range_deg(self) -> tuple[float, float]:
        """The lowest and the highest elevation that a labelled source may have."""
        if self.elevations_deg is not None:
            return self.elevations_deg
        source = self.recipe.get("source", {})
        lowest, highest = _extremes(source.get("elevation_deg", 0.0))
        if "line" not in source.get("path", []):
            return lowest, highest
        # On a line a source keeps its height, so it rises as it nears the receiver.
        fastest = max(map(abs, _extremes(source["speed_m_s"])))
        travel = fastest * self.samples / self.sample_rate / 2 / _extremes(source["distance_m"])[0]
        ends = [
            math.degrees(math.atan2(math.sin(angle), max(math.cos(angle) + nearer, 0)))
            for angle in map(math.radians, (lowest, highest))
            for nearer in (-travel, travel)
        ]
        return min(ends), max(ends)

    @property
    def leaves_plane(self) -> bool:
        """Whether elevation is scored, or a labelled source may lie off the horizontal plane."""
        return "elevation" in self.scored or any(self.elevation_range_deg)


def _extremes(quantity: Any) -> tuple[float, float]:
    """The least and the greatest value of a number, list or range of a stored recipe."""
    if isinstance(quantity, dict):
        return quantity["min"], quantity["max"]
    values = quantity if isinstance(quantity, list) else [quantity]
    return min(values), max(values)


class Shard(Record):
    """One HDF5 file."""

    file: str  # relative to the dataset: "test/00000.h5"
    clips: int
    checksum: str  # of its arrays, not of its bytes


class Member(Record):
    """A group of sounds, a room or a head. Two that have an identity in common are the same."""

    what: Literal["sounds", "rooms", "heads"]
    name: str
    # Hashes of its content, one a file. They are stored as one string, with spaces between.
    identities: Annotated[
        list[str],
        BeforeValidator(lambda value: value.split() if isinstance(value, str) else value),
        PlainSerializer(" ".join, return_type=str),
    ]
    unit: str = ""  # what a group of sounds is: "folder", "file", "name" or "built-in voice"


class Split(Record):
    """One split. Its fingerprint depends on neither the other splits' sizes nor the sharding."""

    clips: int
    fingerprint: str
    shards: list[Shard]
    members: list[Member] | None = None  # None in datasets stored by 0.1.0


class Manifest(Description):
    """A finished dataset."""

    format_version: int
    sslbench_version: str
    fingerprint: str  # of all splits' planned scenes
    receiver_checksum: str  # of the responses in receiver.npy
    splits: dict[str, Split]
    steering_checksum: str | None = None  # of steering.npy, where there is one
