"""The folder of one reproduction, and the measurements that let it go on after a kill."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from sslbench.core import files, outputs
from sslbench.core.errors import UserError
from sslbench.training.trained_folder import read_record
from sslbench.training.trainer import train

ASKED_FILE = "asked.json"
_OF_A_RECORD = (
    *("parameters", "steps", "examples", "seconds", "device", "precision"),
    *("kept_step", "train_loss", "val_score"),
)

Arrays = dict[str, np.ndarray]


class Measurement(NamedTuple):
    """What a network answered, clip by clip, and the record of its training."""

    arrays: Arrays
    training: dict[str, Any]


@dataclass(frozen=True)
class Reproduction:
    """A folder with ``networks/NAME`` and ``measurements/NAME.npz``. A report needs the second."""

    path: Path
    seed: int
    device: str
    workers: int | None

    def claim(self, asked: Mapping[str, Any]) -> None:
        """Take an empty folder for `asked`, or one that was taken for the same before."""
        outputs.claim(self.path / ASKED_FILE, "reproduction", asked)

    def train(self, name: str, model: str | Path, data: Any, **settings: Any) -> Path:
        """Train a network, unless that is done, and return its folder."""
        settings |= {"seed": self.seed, "device": self.device, "workers": self.workers}
        return train(model, data, self.path / "networks" / name, **settings)

    def has(self, name: str) -> bool:
        """Whether a measurement is made."""
        return self._file(name).exists()

    def store(self, name: str, arrays: Arrays, network: Path) -> None:
        """Keep what the trained folder `network` answered, with the record of its training."""
        record = read_record(network)
        stored: dict[str, Any] = {"training": json.dumps({k: record[k] for k in _OF_A_RECORD})}
        stored |= arrays
        with files.replacing(self._file(name)) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **stored)

    def read(self, name: str) -> Measurement:
        """A measurement that is made."""
        try:
            with np.load(self._file(name)) as file:
                arrays = dict(file)
            training = json.loads(arrays.pop("training").item())
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise UserError(
                f"{self._file(name)} is damaged ({error}). Delete it to have it measured again."
            ) from error
        return Measurement(arrays, training)

    def _file(self, name: str) -> Path:
        return self.path / "measurements" / f"{name}.npz"
