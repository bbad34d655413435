"""What ``evaluate`` gives, and its folder: the record, the predictions and the labels."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, PrivateAttr, ValidationError, computed_field

from sslbench.core import outputs
from sslbench.core.errors import UserError
from sslbench.core.files import expand_home
from sslbench.core.positions import Columns
from sslbench.dataset.manifest import Description, Record
from sslbench.dataset.reader import StoredSplit
from sslbench.scoring.labels import labels_npz, load_labels
from sslbench.scoring.predictions import predictions_csv, read_predictions
from sslbench.scoring.scores import Scores
from sslbench.scoring.task import Task, task_of

FORMAT_VERSION = 1
RESULT, PREDICTIONS, LABELS, REPORT = "result.json", "predictions.csv", "labels.npz", "report"
CAUSAL = "(causal)"


class DatasetInfo(Description):
    """The split that was scored."""

    split: str
    fingerprint: str  # the split's
    clips: int
    location: str  # the dataset's folder when it was scored

    @classmethod
    def of(cls, data: StoredSplit) -> Self:
        """Describe a stored split."""
        return cls(
            **{field: getattr(data.manifest, field) for field in Description.model_fields},
            split=data.split,
            fingerprint=data.manifest.splits[data.split].fingerprint,
            clips=len(data),
            location=str(data.folder),
        )

    @property
    def task(self) -> Task:
        """How it is scored."""
        return task_of(self)

    def identity(self) -> tuple[str, int, Task]:
        """All that must be equal for two results to be ranked together."""
        return self.fingerprint, self.clips, self.task

    def title(self) -> str:
        """Such as "front10 (test, 3f9a01c2)", which tells two versions of a dataset apart."""
        return f"{self.name} ({self.split}, {self.fingerprint[:8]})"


class ModelInfo(Record):
    """What gave the predictions. A sheet of predictions has only a name and a hash."""

    name: str
    files: dict[str, str]  # SHA-256 of each file that it loaded
    hash: str | None  # of those files and the options; None for a function given in Python
    options: dict[str, Any] = Field(default_factory=dict)
    parameters: int | None = None
    seconds_per_audio_s: float | None = None
    device: str | None = None
    sample_rate: int | None = None  # that it heard
    window_s: float | None = None  # if it was slid over the clips
    causal: bool = False  # no answer heard past its frame's end

    @property
    def title(self) -> str:
        """The name, marked if the model was scored causally."""
        return title_of(self.name, causal=self.causal)

    def look_ahead_s(self, data: Description) -> float | None:
        """How far past its frame's end an answer could hear; a whole-clip model's is a clip.

        None without frames, and for predictions that were made elsewhere.
        """
        if data.frame_s is None or self.sample_rate is None:
            return None
        if self.causal:
            return 0.0
        if self.window_s is None:
            return data.samples / data.sample_rate
        return round(max(self.window_s - data.frame_s, 0) / 2, 9)

    def look_ahead(self, data: Description) -> str:
        """`look_ahead_s` for a table's cell."""
        seconds = self.look_ahead_s(data)
        if seconds is None:
            return "not known"
        if self.causal:
            return "none"
        return "whole clip" if self.window_s is None else f"{seconds:g} s"

    def look_ahead_sentence(self, data: Description) -> str:
        """What an answer for a frame could hear."""
        if self.sample_rate is None:
            how = "The predictions were made elsewhere."
        elif self.causal and self.window_s:
            how = f"The model heard the {self.window_s:g} s up to each frame's end."
        elif self.causal:
            how = "The model heard whole clips, and passed a test in which their future changed."
        elif self.window_s:
            how = (
                f"The model heard {self.window_s:g} s centred on each frame, and silence was "
                "judged against the whole clip's level."
            )
        else:
            how = "The model was not tested for how much of it an answer uses."
        return f"Look-ahead past a frame's end: {self.look_ahead(data)}. {how}"


def title_of(name: str, *, causal: bool) -> str:
    """What tells a model's causal result from its other ones."""
    return f"{name} {CAUSAL}" if causal else name


class Result(Scores):
    """One model's scores on one split."""

    model_config = ConfigDict(protected_namespaces=())

    format_version: int
    model: ModelInfo
    dataset: DatasetInfo
    track: str | None  # the official track whose test split this is
    track_version: int | None
    versions: dict[str, str]
    # What the model was trained on and the split holds too, let through by --allow-overlap. Empty
    # does not mean checked: most models do not record what they were trained on.
    allowed_overlap: list[str] = Field(default_factory=list)

    _folder: Path | None = PrivateAttr(None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def look_ahead_s(self) -> float | None:
        """See `ModelInfo.look_ahead_s`."""
        return self.model.look_ahead_s(self.dataset)

    def holding(self, labels: Columns, predictions: Columns) -> Self:
        """This result, with the columns that it was scored from."""
        vars(self).update(labels=labels, predictions=predictions)
        return self

    @property
    def folder(self) -> Path | None:
        """Where it was saved or loaded from."""
        return self._folder

    @cached_property
    def labels(self) -> Columns:
        """The labels that scoring reads, in the order of the clips' ids."""
        return load_labels(self._file(LABELS))

    @cached_property
    def predictions(self) -> Columns:
        """The answers, in the same order."""
        return read_predictions(self._file(PREDICTIONS), self.dataset.task, self.labels)

    def to_json(self) -> str:
        """The text of ``result.json``."""
        return self.model_dump_json(indent=2)

    def save(
        self, folder: str | Path, *, replace: bool = False, beside: outputs.Files | None = None
    ) -> None:
        """Write the result's folder, with the files `beside`, or leave an earlier one as it is.

        A result of another model, or on other data, is written over only with `replace`.
        """
        folder = Path(folder)
        check_replacing(folder, self.model.title, self.dataset, replace=replace)
        files = {
            **(beside or {}),
            LABELS: labels_npz(self.labels),
            PREDICTIONS: predictions_csv(self.dataset.task, self.predictions),
            RESULT: self.to_json() + "\n",
        }
        outputs.write_folder(folder, "result", files, owned=_earlier_files(folder))
        outputs.clear_folder(folder / REPORT, "report")  # its figures would pass for this result's
        self._folder = folder

    def _file(self, name: str) -> Path:
        if self._folder is None or not (self._folder / name).is_file():
            raise UserError(
                f"{self._folder or self.model.name} lacks {name}. Keep a result's folder whole, "
                "or run `sslbench evaluate` again."
            )
        return self._folder / name


def load_result(result: str | Path | Result) -> Result:
    """Read a folder that ``evaluate -o`` wrote, or its ``result.json``. A Result passes through."""
    if isinstance(result, Result):
        return result
    given = expand_home(result)
    path = given if given.is_file() and given.suffix == ".json" else given / RESULT
    if not path.is_file():
        raise UserError(
            f"{given} is no result: expected a folder with {RESULT}, as `sslbench evaluate MODEL "
            "-o DIR` writes it."
        )
    version = _record(path).get("format_version")
    if version not in (None, FORMAT_VERSION):
        raise UserError(
            f"{path} has format {version!r}; this sslbench reads format {FORMAT_VERSION}. "
            "Upgrade sslbench."
        )
    try:
        loaded = Result.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"{path} is damaged, or is no result of sslbench ({'.'.join(map(str, first['loc']))}: "
            f"{first['msg']}). Run `sslbench evaluate` again."
        ) from None
    loaded._folder = path.parent.absolute()
    return loaded


def check_output(folder: Path) -> None:
    """Refuse a place for a result unless it is writable, and new, empty or an earlier result."""
    outputs.check_folder(folder, "result", owned=_earlier_files(folder))


def check_replacing(folder: Path, model: str, data: DatasetInfo, *, replace: bool) -> None:
    """Refuse to write over a result of another model or on other data, unless `replace`."""
    if replace or not holds_result(folder):
        return
    try:
        earlier = load_result(folder)
    except UserError as error:
        raise UserError(f"{error} To write over it, add --replace.") from None
    before = {"model": earlier.model.title, "data": earlier.dataset.title()}
    now = {"model": model, "data": data.title()}
    outputs.check_same(folder, "a result", before, now, replace=False)


def holds_result(folder: Path) -> bool:
    """Whether `folder` holds the record of a result, in any format."""
    return bool(_record(folder / RESULT))


def _earlier_files(folder: Path) -> list[str]:
    """The files of a result that does not list them, as none of 0.1.0 does."""
    if not holds_result(folder):
        return []
    clips = [path.name for path in folder.glob("dcase/labels/*.csv")]
    dcase = [f"dcase/{part}/{clip}" for part in ("labels", "predictions") for clip in clips]
    return [RESULT, PREDICTIONS, LABELS, *dcase]


def _record(path: Path) -> dict[str, Any]:
    """A result's record, unchecked; empty if the file is missing or is something else."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    ours = isinstance(record, dict) and {"format_version", "metrics", "dataset"} <= set(record)
    return record if ours else {}
