"""Old names. Use `choosing.make_receiver` and `tables.ReceiverTables`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.heads import KEMAR, Head, measured_head
from sslbench.acoustics.receivers.sphere import _responses
from sslbench.acoustics.receivers.tables import ReceiverTables

Receiver = ReceiverTables
KEMAR_CREDIT = make_receiver("kemar").credits[0].model_dump()


def find_head(name: str | Path, sample_rate: int, **how: Any) -> Head:
    if name == "sphere":
        return _responses(0.0875, sample_rate)
    return measured_head(KEMAR) if name == "kemar" else measured_head(Path(name), **how)


def load_head(name: str | Path, sample_rate: int) -> ReceiverTables:
    return make_receiver(name).tables(sample_rate)


def open_array(places_m: Sequence[Sequence[float]], sample_rate: int) -> ReceiverTables:
    return make_receiver(mics_m=places_m).tables(sample_rate)
