"""Some of a head's or a measured device's channels."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.info import ElevationFold, ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core.credit import Credit
from sslbench.core.errors import UserError


def check_chosen(chosen: tuple[int, ...], count: int, name: str) -> None:
    """Refuse channel numbers that a receiver of `count` channels does not have."""
    if max(chosen) >= count:
        raise UserError(
            f"channels: {name} has no channel {max(chosen)}; choose from 0 to {count - 1}."
        )


@dataclass(frozen=True)
class ChosenOfHead(Receiver):
    """The channels `chosen` of `whole`, in that order."""

    whole: Receiver
    chosen: tuple[int, ...]

    @property
    def info(self) -> ReceiverInfo:
        count = len(self.chosen)
        if self.chosen == tuple(range(count)) and count == self.whole.channels:
            return self.whole.info
        return self.whole.info.model_copy(update={"channels": self.chosen})

    @property
    def channels(self) -> int:
        check_chosen(self.chosen, self.whole.channels, self.whole.info.name)
        return len(self.chosen)

    @property
    def identity(self) -> str:
        return self.whole.identity

    @property
    def mirror_axis_deg(self) -> float | None:
        return self.whole.mirror_axis_deg

    @property
    def elevation_fold(self) -> ElevationFold | None:
        return self.whole.elevation_fold

    @property
    def ears_swapped(self) -> bool:
        return self.whole.ears_swapped

    @property
    def credits(self) -> list[Credit]:
        return self.whole.credits

    def covers(self, directions: np.ndarray) -> np.ndarray:
        return self.whole.covers(directions)

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        check_chosen(self.chosen, self.whole.channels, self.whole.info.name)
        return _chosen(self.whole.tables(sample_rate, scale), self.chosen)


@lru_cache(maxsize=48)
def _chosen(tables: ReceiverTables, chosen: tuple[int, ...]) -> ReceiverTables:
    table, onsets = (np.take(each, chosen, axis=1) for each in (tables.table, tables.onsets))
    ears_m = None if tables.ears_m is None else tables.ears_m[list(chosen)]
    nearer = tuple(_chosen(shell, chosen) for shell in tables.nearer)
    return replace(tables, table=table, onsets=onsets, ears_m=ears_m, nearer=nearer)
