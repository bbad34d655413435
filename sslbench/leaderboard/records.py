"""What a board's JSON files hold. They arrive in pull requests, so nothing in them is trusted."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, ValidationError

from sslbench.core import tables
from sslbench.core.errors import UserError
from sslbench.core.files import write_text
from sslbench.dataset.manifest import Record
from sslbench.scoring.result import DatasetInfo, ModelInfo

NOT_STATED = "Not stated"

_MOST_BYTES = 2**20
_LINK = re.compile(r"https?://[^\s/?#<>\"\\]+[^\s<>\"\\]*", re.IGNORECASE)
_KEPT_BY_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def _line(text: str) -> str:
    if not (line := " ".join(tables.plain(text).split())):
        raise ValueError("expected some text")
    return line


def _link(text: str) -> str:
    if not (_LINK.fullmatch(text) and text.isprintable()):
        raise ValueError("expected an address that begins with https:// or http://")
    return text


def _model(model: ModelInfo) -> ModelInfo:
    if not (0 <= (model.parameters or 0) < 1e15 and 0 <= (model.seconds_per_audio_s or 0) < 1e9):
        raise ValueError("expected a parameter count and a time that a model could have")
    if model.causal and model.sample_rate is None:
        raise ValueError("expected causal only of a model that was run")
    return model


Name = Annotated[str, StringConstraints(max_length=80), AfterValidator(_line)]
Line = Annotated[str, StringConstraints(max_length=500), AfterValidator(_line)]
Link = Annotated[str, StringConstraints(max_length=500), AfterValidator(_link)]


class _Strict(Record):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())


class BoardSettings(_Strict):
    """``board.json``."""

    format_version: Literal[1] = 1
    title: Name
    official: bool = False  # it takes only the official tracks


class Signature(_Strict):
    """A few clips' audio, boiled down to numbers that rounding errors hardly move."""

    clips: list[int]
    norms: list[float]
    projections: list[list[float]]


class TrackRecord(_Strict):
    """``tracks/TRACK/track.json``."""

    version: int = Field(ge=1)
    summary: str = ""
    dataset: DatasetInfo  # with neither location nor recipe
    labels_sha256: str
    signature: Signature | None = None  # None if the track was taken from a result


class About(_Strict):
    """``entries/ENTRY/entry.json``."""

    name: Name
    authors: Line
    link: Link | None = None


class Claim(_Strict):
    """``entries/ENTRY/TRACK/result.json``. Only `metrics` can be checked without the model."""

    track_version: int
    fingerprint: str
    metrics: dict[str, float]
    training_data: Line
    hardware: Name | None = None
    model: Annotated[ModelInfo, AfterValidator(_model)]
    notes: list[str] = Field(default_factory=list, max_length=50)
    versions: dict[str, str]
    allowed_overlap: list[str] = Field(default_factory=list)  # test data that it was trained on


class Mark(_Strict):
    """A maintainer's rerun of one result."""

    sha256: str  # of the result's files, so the mark lapses when they change
    date: str
    device: str
    agreement: float  # the share of answers that came out the same
    score: float  # the rerun's headline metric
    same_files: bool  # the model's files had the hashes that the entry states
    random: bool = False  # its answers change from run to run, so only its score was compared


class Marks(_Strict):
    """``reproduced.json``. It lies outside ``entries``, which is all that submitters may change."""

    results: dict[str, Mark] = Field(default_factory=dict)  # by "ENTRY/TRACK"


R = TypeVar("R", bound=Record)


def read_record(kind: type[R], path: Path) -> R:
    """Read and check one JSON file."""
    if not path.is_file():
        raise UserError(f"{path} is missing.")
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(
            f"{path} has {path.stat().st_size:,} bytes; expected {_MOST_BYTES:,} at most."
        )
    try:
        return kind.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise UserError(f"{path}: {faults(error)}") from None


def write_record(path: Path, record: Record) -> None:
    """Write one JSON file, with each list of numbers on one line."""
    text = record.model_dump_json(indent=2)
    text = re.sub(r"\[\n[-+\d.e,\s]+\]", lambda found: "".join(found[0].split()), text)
    write_text(path, text + "\n")


def faults(error: ValidationError) -> str:
    """What is wrong with a record, field by field."""
    said = []
    for fault in error.errors()[:5]:
        where, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            reason = "there is no such field; remove it"
        elif where and isinstance(fault["input"], str):
            reason = f"found {fault['input'][:80]!r}; {reason}"
        said.append(tables.plain(f"{where}: {reason}." if where else f"{reason}."))
    return " ".join(said)


def slug(name: str) -> str:
    """A name as a folder's name that is safe everywhere. Letters that are lost leave a hash."""
    kept = "-".join(re.findall(r"[a-z0-9]+", name.lower()))
    is_plain = re.fullmatch(r"[A-Za-z0-9][\w .-]*", name, re.ASCII)
    if is_plain and not _KEPT_BY_WINDOWS.fullmatch(kept):
        return kept
    return f"{kept}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}".lstrip("-")
