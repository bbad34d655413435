"""What the shard writer and the endless stream need to know of any source of clips."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from sslbench.dataset.manifest import Description, Member

if TYPE_CHECKING:
    from sslbench.acoustics.receivers.tables import ReceiverTables


class Clip(NamedTuple):
    """One finished clip.

    `audio` is float32, shaped (channel, sample). `labels` always has `clip_id`, `azimuth_deg`,
    `kind` and `group`. Each label is a str, a float (NaN where unknown) or an array, and has the
    same name, type and shape in all clips of a dataset. `kept` has the arrays of a recipe's `keep`.
    """

    audio: np.ndarray
    labels: dict[str, Any]
    kept: Mapping[str, np.ndarray] = {}

    @property
    def signals(self) -> dict[str, np.ndarray]:
        """The clip's float32 arrays by name, as `shards.signal_shapes` lists them."""
        return {"audio": self.audio, **self.kept}


def response_taps(samples: int, sample_rate: int) -> int:
    """The length of a kept response. No sound that a clip holds was played a second before it."""
    return samples + sample_rate


class Plan(Protocol):
    """Every clip of a recipe, decided but not rendered. It is pickled and sent to workers."""

    @property
    def description(self) -> Description:
        """What the manifest says of all clips."""

    @property
    def sizes(self) -> Mapping[str, int]:
        """The number of clips in each split that has any."""

    @property
    def endless(self) -> bool:
        """Whether `clips` can go on past the end of a split."""

    def responses(self) -> np.ndarray:
        """The receiver's free-field responses at −179°, −178°, … 180°: (360, channel, tap)."""

    def tables(self) -> "ReceiverTables":
        """That receiver over the whole sphere."""

    def fingerprint(self, split: str) -> str:
        """A hash of all that decides the split's clips. Raises UserError for impossible scenes."""

    def members(self, split: str) -> list[Member]:
        """The groups of sounds, the rooms and the heads that the split's clips are drawn from."""

    def clips(self, split: str, start: int, stop: int) -> Iterator[Clip]:
        """Render the clips with indices from `start` up to `stop`."""
