"""Predictions that were made earlier or elsewhere, given in place of a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslbench.core.errors import UserError
from sslbench.core.files import expand_home
from sslbench.core.positions import Columns
from sslbench.models.code import MODEL_FILE
from sslbench.models.loading import ModelSource, baseline_names
from sslbench.scoring import dcase
from sslbench.scoring.predictions import read_predictions
from sslbench.scoring.result import PREDICTIONS, DatasetInfo, Result, holds_result, load_result
from sslbench.scoring.task import Task


@dataclass(frozen=True)
class Finished:
    """A CSV file of predictions, or a folder of DCASE files."""

    path: Path
    result: Result | None  # that they are part of

    @property
    def name(self) -> str:
        """For tables."""
        path = self.path.resolve()
        return path.parent.name if path.stem == "predictions" else path.stem

    def files(self) -> list[Path]:
        """All that `read` reads."""
        return dcase.files_in(self.path) if self.path.is_dir() else [self.path]

    def own_data(self) -> str:
        """The dataset or track that the predictions answer for. Clip ids cannot tell it."""
        if self.result is None:
            raise UserError(
                f"{self.path} does not say which dataset it answers for, and clips have the same "
                "ids in all of them. Name it, as in:  --data front10"
            )
        about = self.result.dataset
        if about.location and Path(about.location).is_dir():
            return about.location
        if self.result.track:
            return self.result.track
        raise UserError(
            f"{self.result.folder} was scored on {about.name}, which is no longer in "
            f"{about.location!r}. Name its folder or recipe:  --data DIR_OR_RECIPE"
        )

    def check_data(self, data: DatasetInfo) -> None:
        """Refuse other data than their result's."""
        if self.result and self.result.dataset.identity() != data.identity():
            raise UserError(
                f"{self.path} answers for the clips of {self.result.dataset.title()}, not for "
                f"those of {data.title()}. Give --data and --split as they were, or run the model "
                "itself on the new data."
            )

    def read(
        self, task: Task, labels: Columns, options: dict[str, Any]
    ) -> tuple[Columns, list[str]]:
        """The predictions for the clips of `labels`, and notes for the result."""
        if not self.path.is_dir():
            return read_predictions(self.path, task, labels), []
        columns = str(options.get("columns", ""))
        predictions, how = dcase.read_dcase(self.path, task, labels, columns)
        return predictions, [how]


def find_finished(model: ModelSource) -> Finished | None:
    """What `model` names, if that is predictions instead of code."""
    if callable(model) or (isinstance(model, str) and model in baseline_names()):
        return None
    path = expand_home(model)
    if (path / MODEL_FILE).exists():
        return None
    if (path / PREDICTIONS).is_file():
        path = path / PREDICTIONS
    is_sheet = not path.is_dir() and path.suffix.lower() in (".csv", ".tsv", ".txt")
    if not is_sheet and not dcase.files_in(path):
        return None
    return Finished(path, _result_of(path.resolve()))


def _result_of(path: Path) -> Result | None:
    if path.name == PREDICTIONS:
        folder = path.parent
    elif path.parts[-2:] == (dcase.FOLDER, "predictions"):
        folder = path.parents[1]
    else:
        return None
    return load_result(folder) if holds_result(folder) else None
