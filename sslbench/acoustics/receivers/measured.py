"""Heads whose responses were measured, and are read from SOFA files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.heads import KEMAR, Head, measured_head
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables, prepare_head
from sslbench.core.credit import Credit

_UNSTATED = "not stated in the file"


@dataclass(frozen=True)
class MeasuredHead(Receiver):
    """The head in a SOFA file."""

    path: Path
    mirrored: bool = False  # the file's azimuths are positive to the right
    swapped: bool = False  # the file's first channel is the right ear

    @property
    def measurements(self) -> Head:
        """The file's responses, read and checked once for as long as it does not change."""
        return measured_head(self.path, self.mirrored, self.swapped)

    @property
    def info(self) -> ReceiverInfo:
        return ReceiverInfo(kind="head", name=self.path.name)

    @property
    def channels(self) -> int:
        return self.measurements.responses.shape[1]

    @property
    def identity(self) -> str:
        return self.measurements.identity

    @property
    def ears_swapped(self) -> bool:
        return self.measurements.ears_swapped

    @property
    def credits(self) -> list[Credit]:
        stated = self.measurements.attributes
        who = ", ".join(filter(None, [stated["Author"], stated["Organization"]]))
        what = f"Head-related impulse responses in {self.path.name}"
        return [Credit(what=what, who=who or _UNSTATED, licence=stated["License"] or _UNSTATED)]

    def covers(self, directions: np.ndarray) -> np.ndarray:
        return self.measurements.grid.covers(directions)

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return prepare_head(self.measurements, sample_rate, scale)


@dataclass(frozen=True)
class Kemar(MeasuredHead):
    """The head called "kemar", which comes with the package."""

    path: Path = KEMAR
    assumed: bool = False  # it stands in for a head that is unknown

    @property
    def info(self) -> ReceiverInfo:
        return ReceiverInfo(kind="head", name="kemar", assumed=self.assumed)

    @property
    def credits(self) -> list[Credit]:
        return [
            Credit(
                what="Head-related impulse responses of a KEMAR dummy head",
                who="Bill Gardner and Keith Martin, MIT Media Laboratory (1994)",
                licence="Free for any use, provided that the authors are cited",
            )
        ]
