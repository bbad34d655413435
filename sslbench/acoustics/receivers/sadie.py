"""The 18 people of SADIE I, who come with the package. tools/pack_sadie.py stores them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sslbench.acoustics.receivers.heads import Head, checked_head
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.measured import MeasuredHead
from sslbench.acoustics.sofa import Measurements
from sslbench.core.credit import Credit

FILE = Path(__file__).parent / "data" / "sadie.npz"
FULL_SCALE = 2**15

# In the order of the database's numbers. Published scores rest on this split: never change it.
_NUMBERS = {"train": range(3, 14), "val": range(14, 16), "test": range(16, 21)}
SPLIT_OF = {f"sadie-{n:03d}": split for split, numbers in _NUMBERS.items() for n in numbers}


@dataclass(frozen=True)
class Sadie(MeasuredHead):
    """One of `SPLIT_OF`. Its identity is that of the SOFA file that it was packed from."""

    path: Path = FILE
    name: str = "sadie-003"

    @property
    def measurements(self) -> Head:
        return _unpacked(self.name)

    @property
    def info(self) -> ReceiverInfo:
        return ReceiverInfo(kind="head", name=self.name)

    @property
    def credits(self) -> list[Credit]:
        return [
            Credit(
                what="Head-related impulse responses of the SADIE I database",
                who="Gavin Kearney, University of York (2016)",
                licence="Apache-2.0, provided that the database is cited",
            )
        ]


@cache
def _unpacked(name: str) -> Head:
    with np.load(FILE) as stored:
        sofa = Measurements(
            responses=stored[name].astype(np.float32) / FULL_SCALE,
            sample_rate=float(stored["sample_rate"]),
            directions=stored["directions"],
            distance_m=stored["distance_m"],
            receivers_m=stored["receivers_m"],
            attributes={},
            corrections=[],
        )
        return checked_head(sofa, name, str(stored[f"{name}.identity"]))
