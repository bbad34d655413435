"""What a model is told before it hears anything. It is never told a label or a clip's id."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from sslbench.acoustics.receivers import description
from sslbench.acoustics.receivers.choosing import described_by
from sslbench.acoustics.receivers.info import ElevationFold, ReceiverInfo
from sslbench.core import angles
from sslbench.core.angles import FieldOfView
from sslbench.core.errors import UserError, suggest
from sslbench.dataset.manifest import Description

_LEAST_SPAN_DEG = 30.0  # a narrower range of elevations would give the answer away


class SetupReceiver(ReceiverInfo, arbitrary_types_allowed=True):
    """What heard the audio, with its free-field responses (360, channel, tap), −179° to 180°."""

    responses: np.ndarray = Field(repr=False)


@dataclass(frozen=True, eq=False)
class Setup:
    """The argument of a model's ``load``."""

    sample_rate: int
    channels: int
    receiver: SetupReceiver
    samples: int | None = None  # in each clip; None when the length is open, as in live use
    field_of_view: FieldOfView = "full"
    fold_axis_deg: float = 90.0
    azimuths_deg: Sequence[float] | None = None  # the dataset's positions, where they are discrete
    frame_s: float | None = None  # the spacing of frame labels, where there are any
    frames: int | None = None  # in each clip, for a model that answers by frame
    max_sources: int = 1
    device: str = "cpu"
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # a model appends what its result should say
    folder: Path = Path()  # the model's own; `load_model` sets it
    asked_for: set[Path] = field(default_factory=set, repr=False)  # what `path` has given out
    scored: Sequence[str] = ("azimuth",)  # may also hold "elevation" and "distance"
    elevations_deg: tuple[float, float] = (0.0, 0.0)  # the lowest and highest that sources have
    fold_elevation: ElevationFold | None = None  # "mirror": up and down are alike; or "cone"
    heard_by: description.Receiver | None = field(default=None, repr=False)  # for `steering`

    @classmethod
    def of(cls, data: Description, responses: np.ndarray, **others: Any) -> Self:
        """The setup for a dataset's clips. `others` are further fields."""
        receiver = SetupReceiver(responses=responses, **data.receiver.model_dump())
        shared = {"sample_rate", "channels", "samples", "field_of_view", "fold_axis_deg"}
        told = data.model_dump(include=shared | {"azimuths_deg", "frame_s", "scored"})
        told["elevations_deg"] = low, high = data.elevation_range_deg
        if "elevation" in data.scored and high - low < _LEAST_SPAN_DEG:
            told["elevations_deg"] = -90.0, 90.0
        told["heard_by"] = heard_by = others.pop("heard_by", None) or described_by(data.receiver)
        told["fold_elevation"] = data.fold_elevation
        unlabelled = "recordings" in data.recipe and data.elevations_deg is None
        anywhere = unlabelled and data.receiver.kind == "array" and data.channels > 2
        if anywhere:
            told["elevations_deg"] = -90.0, 90.0
        if heard_by and (anywhere or data.leaves_plane) and "elevation" not in data.scored:
            told["fold_elevation"] = heard_by.elevation_fold
        return cls(receiver=receiver, **told | others)

    @classmethod
    def for_stream(cls, heard_by: description.Receiver, sample_rate: int, **others: Any) -> Self:
        """The setup for audio of open length. `others` are further fields."""
        responses = heard_by.horizontal_responses(sample_rate)
        receiver = SetupReceiver(responses=responses, **heard_by.info.model_dump())
        told: dict[str, Any] = {"heard_by": heard_by, "fold_elevation": heard_by.elevation_fold}
        return cls(sample_rate, heard_by.channels, receiver, **told | others)

    @property
    def several(self) -> bool:
        """Whether an answer may be any number of directions, with NaN for none."""
        return self.max_sources > 1 or self.frame_s is not None

    @property
    def leaves_plane(self) -> bool:
        """Whether elevation is scored, or sources may lie off the horizontal plane."""
        return "elevation" in self.scored or any(self.elevations_deg)

    @property
    def knows_sphere(self) -> bool:
        """Whether `steering` answers off the horizon."""
        return self.heard_by is not None

    def steering(self, directions: ArrayLike) -> np.ndarray:
        """Free-field responses to distant sources at (n, 3) unit vectors: (n, channel, tap).

        x is front, y left and z up. Only delays between channels mean anything. A head is silent
        in directions round which it was not measured.
        """
        self.steering_responses()
        vectors = np.asarray(directions, dtype=np.float64)
        shaped = vectors.ndim == 2 and vectors.shape[1] == 3 and len(vectors) > 0
        if not (shaped and np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)):
            raise UserError(
                f"setup.steering takes unit vectors, shaped (n, 3); found shape {vectors.shape}"
                f"{' with other lengths than 1' if shaped else ''}."
            )
        if self.heard_by is not None:
            vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            return self.heard_by.steering(vectors, self.sample_rate)
        if np.abs(vectors[:, 2]).max() > 1e-6:
            raise UserError(
                f"The model steers off the horizon, but this dataset holds {self.receiver.name}'s "
                "responses only on it. Make it again, with sources that leave the plane or with "
                'scored = ["azimuth", "elevation"].'
            )
        row, share = np.divmod(angles.azimuth_of(vectors) + 179, 1)
        below, above = (self.receiver.responses[(row.astype(int) + n) % 360] for n in (0, 1))
        return (below + share[:, None, None] * (above - below)).astype(np.float32)

    def steering_responses(self) -> np.ndarray:
        """`receiver.responses`, for a model that relies on them; a guessed head is noted."""
        if self.channels < 2:
            raise UserError("This model compares channels, and needs two or more; found one.")
        note = (
            f"The real receiver is unknown, so the model was steered by {self.receiver.name} in "
            "its place. Errors grow towards the sides if the two differ in size."
        )
        if self.receiver.assumed and note not in self.notes:
            self.notes.append(note)
        return self.receiver.responses

    def path(self, name: str | Path) -> Path:
        """A file or folder beside the model. The result records its hash."""
        path = self.folder / name
        if not path.exists():
            near = suggest(str(name), (other.name for other in self.folder.iterdir()))
            raise UserError(f"The model asks for {path}, which does not exist.{near}")
        self.asked_for.add(path)
        return path


class Options(Mapping[str, Any]):
    """The user's options for a model. It knows which were read, so that a typo is not lost."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = dict(given)
        self.unread = set(given)

    def __getitem__(self, key: str) -> Any:
        self.unread.discard(key)
        return self.given[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)

    def __repr__(self) -> str:
        return repr(self.given)


def parse_options(options: Sequence[str] | Mapping[str, Any]) -> dict[str, Any]:
    """Read "KEY=VALUE" strings. A value is a TOML number, boolean or list, or else text."""
    if isinstance(options, Mapping):
        return dict(options)
    parsed = {}
    for option in options:
        key, equals, text = (part.strip() for part in option.partition("="))
        if not key or not equals:
            raise UserError(f"--option {option!r}: expected KEY=VALUE, such as threshold=0.5.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        parsed[key] = value if isinstance(value, int | float | str | list) else text
    return parsed
