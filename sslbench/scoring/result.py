"""What ``evaluate`` gives, and its folder: the record, the predictions and the labels."""

import json
import zipfile
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, PrivateAttr, ValidationError

from sslbench.dataset.manifest import Description, Record
from sslbench.errors import UserError
from sslbench.files import PARTIAL_SUFFIX, expand_home, replacing, write_text
from sslbench.scoring.folder import clear_folder
from sslbench.scoring.predictions import read_predictions, write_predictions
from sslbench.scoring.scores import Scores, scored_labels
from sslbench.scoring.tallies import Columns

FORMAT_VERSION = 1
RESULT, PREDICTIONS, LABELS, DCASE = "result.json", "predictions.csv", "labels.npz", "dcase"
REPORT = "report"


class DatasetInfo(Description):
    """The split that was scored."""

    split: str
    fingerprint: str  # the split's
    clips: int
    location: str  # the dataset's folder when it was scored

    def identity(self) -> tuple[Any, ...]:
        """All that must be equal for two results to be ranked together."""
        rules = self.field_of_view, self.fold_axis_deg, tuple(self.azimuths_deg or ()), self.frame_s
        return self.fingerprint, self.clips, *rules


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
        return read_predictions(self._file(PREDICTIONS), self.labels)

    def to_json(self) -> str:
        """The text of ``result.json``."""
        return self.model_dump_json(indent=2)

    def save(self, folder: str | Path) -> None:
        """Write the result's folder. Only an earlier result is overwritten."""
        folder, labels, predictions = Path(folder), self.labels, self.predictions
        check_output(folder)
        # The record comes last, so that it never stands beside another run's predictions.
        save_labels(folder / LABELS, labels)
        (folder / RESULT).unlink(missing_ok=True)
        for part in ("labels", "predictions"):
            for stale in (folder / DCASE / part).glob("*.csv"):
                stale.unlink()
        clear_folder(folder / REPORT, "report")  # its figures would pass for this result's
        write_predictions(folder / PREDICTIONS, predictions)
        write_text(folder / RESULT, self.to_json() + "\n")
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
    version = _version(path)
    if version not in (None, FORMAT_VERSION):
        raise UserError(
            f"{path} has format {version!r}; this sslbench reads format {FORMAT_VERSION}. Score "
            f"its {PREDICTIONS} again with `sslbench evaluate`."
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
    """Refuse a place for a result unless it is new, empty or an earlier result."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; expected a folder for the result. Choose another -o.")
    names = {path.name for path in folder.glob("*") if path.suffix != PARTIAL_SUFFIX}
    interrupted = LABELS in names and names <= {LABELS, PREDICTIONS, DCASE}
    if interrupted:
        try:
            load_labels(folder / LABELS)
        except UserError:
            interrupted = False
    if names and not interrupted and _version(folder / RESULT) is None:
        raise UserError(
            f"{folder} holds other things ({', '.join(sorted(names)[:3])}) and no earlier result, "
            "so nothing is written there. Give -o a new or empty folder."
        )


def save_labels(path: Path, labels: Columns) -> None:
    """Keep the columns that scoring reads in one ``.npz`` file."""
    with replacing(path) as partial, partial.open("wb") as file:
        columns: dict[str, Any] = scored_labels(labels)
        np.savez_compressed(file, **columns)


def load_labels(path: Path) -> Columns:
    """Read what `save_labels` wrote."""
    try:
        with np.load(path, allow_pickle=False) as file:
            labels = scored_labels(file)
        whole = {"clip_id", "azimuth_deg", "group"} <= set(labels)
        whole = whole and len({len(column) for column in labels.values()}) == 1
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile):
        whole = False
    if not whole:
        raise UserError(f"{path} is damaged. Run `sslbench evaluate` again.")
    return labels


def _version(path: Path) -> Any:
    """The format of a result's record; None if the file is missing or is something else."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    ours = isinstance(record, dict) and {"metrics", "dataset"} <= set(record)
    return record.get("format_version") if ours else None
