"""An old name. Use `choosing.make_receiver`."""

from pathlib import Path

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.tables import ReceiverTables


def load_head(name: str | Path, sample_rate: int) -> ReceiverTables:
    return make_receiver(name).tables(sample_rate)
