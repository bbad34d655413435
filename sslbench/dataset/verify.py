"""Checking every byte of a dataset's arrays against its manifest."""

from pathlib import Path

from tqdm import tqdm

from sslbench.core.errors import refuse
from sslbench.dataset.manifest import RECEIVER_FILE, STEERING_FILE, Manifest
from sslbench.dataset.reader import REPAIR, listed_shard, read_manifest, stored_responses
from sslbench.dataset.shards import Damaged
from sslbench.dataset.steering import stored_head


def verify(folder: str | Path) -> Manifest:
    """Return the manifest of an intact dataset, or raise a UserError that names each bad file."""
    folder, manifest, problems = Path(folder), read_manifest(folder), []
    try:
        stored_responses(folder, manifest.channels, manifest.receiver_checksum)
    except Damaged as error:
        problems.append(f"{RECEIVER_FILE} {error}")
    try:
        stored_head(folder, manifest)
    except Damaged as error:
        problems.append(f"{STEERING_FILE} {error}")
    shards = [
        (name, number, shard.file)
        for name, split in manifest.splits.items()
        for number, shard in enumerate(split.shards)
    ]
    for split, number, file in tqdm(shards, "Verifying", unit="shard", delay=1, leave=False):
        try:
            listed_shard(folder, manifest, split, number)
        except Damaged as error:
            problems.append(f"{file} {error}")
    refuse(f"{folder} is not intact; {REPAIR}", problems)
    return manifest
