"""A dataset's receiver over the whole sphere.

The manifest describes an array whole. A head's responses are stored in ``steering.npy``, one record
for each measured direction, if sources leave the horizontal plane.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sslbench.acoustics.filters import LEAD
from sslbench.acoustics.receivers.choosing import BUILT_IN_HEADS, described_by, make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.directions import triangulate
from sslbench.acoustics.receivers.heads import Head
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables, prepare_head
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import STEERING_FILE, Description, Manifest
from sslbench.dataset.reader import REPAIR, StoredSplit, stored_array
from sslbench.dataset.shards import Damaged, checksum


@dataclass(frozen=True)
class _StoredHead(Receiver):
    head: Head
    described: ReceiverInfo

    @property
    def info(self) -> ReceiverInfo:
        return self.described

    @property
    def channels(self) -> int:
        return self.head.responses.shape[1]

    def covers(self, directions: np.ndarray) -> np.ndarray:
        return self.head.grid.covers(directions)

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return prepare_head(self.head, sample_rate, scale)


def _record(channels: int, taps: int) -> np.dtype:
    place = [("direction", "<f8", 3), ("onset", "<f4", (channels,))]
    return np.dtype([*place, ("peak", "<f4"), ("response", "<f2", (channels, taps))])


def is_needed(data: Description) -> bool:
    """Whether a dataset gets the file."""
    return data.leaves_plane and described_by(data.receiver) is None


def pack(tables: ReceiverTables) -> np.ndarray:
    """What ``steering.npy`` holds of a head. Its 16-bit floats are true to −66 dB."""
    responses = tables.table[:, :, 0]
    peaks = np.abs(responses).max(axis=(1, 2), initial=np.finfo(np.float32).tiny)
    records = np.zeros(len(responses), _record(tables.channels, tables.taps))
    records["direction"], records["onset"] = tables.grid.vectors, tables.onsets + LEAD
    records["peak"], records["response"] = peaks, responses / peaks[:, None, None]
    return records


def stored_head(folder: Path, manifest: Manifest) -> Receiver | None:
    """The head in ``steering.npy``, if the manifest lists the file. Raises Damaged."""
    if manifest.steering_checksum is None:
        return None
    records = stored_array(folder, STEERING_FILE)
    try:
        responses = records["response"] * records["peak"][:, None, None]
        if records.dtype != _record(manifest.channels, responses.shape[-1]) or records.ndim != 1:
            raise ValueError("its records have another form")
        if checksum({"steering": records}) != manifest.steering_checksum:
            raise ValueError("it does not match its checksum")
        grid = triangulate(records["direction"])
    except (IndexError, ValueError) as error:
        raise Damaged(f"is damaged ({error})") from error
    onsets_s = records["onset"].astype(np.float64) / manifest.sample_rate
    head = Head(responses, manifest.sample_rate, grid, onsets_s, manifest.steering_checksum, {})
    return _StoredHead(head, manifest.receiver)


def receiver_of(data: StoredSplit) -> Receiver | None:
    """What heard a stored split, or None for a head of which only the horizon was stored."""
    try:
        stored = stored_head(data.folder, data.manifest)
    except Damaged as error:
        raise UserError(
            f"{data.folder} cannot be read; {REPAIR}:\n  - {STEERING_FILE} {error}"
        ) from error
    if stored is not None:
        return stored
    info, table = data.manifest.receiver, data.manifest.recipe.get("receiver", {})
    if info.name in BUILT_IN_HEADS and table.get("scale", 1) == 1:
        return make_receiver(info.name, radius_m=table.get("radius_m"), channels=info.channels)
    return described_by(info)
