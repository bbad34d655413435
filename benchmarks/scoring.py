"""How fast models are scored: the harness against h5py, baselines, checksums, a million clips."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
from threadpoolctl import threadpool_limits

from sslbench.build.making import make_dataset
from sslbench.core import seeds, tables
from sslbench.dataset import reader
from sslbench.dataset.manifest import Description
from sslbench.dataset.reader import read_manifest
from sslbench.dataset.shards import Contents, read_shard
from sslbench.scoring.evaluation import evaluate
from sslbench.scoring.scores import score

CLIPS, MANY = 4800, 1_000_000


def best_seconds(job: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def read_plainly(folder: Path) -> None:
    for path in sorted(folder.glob("test/*.h5")):
        with h5py.File(path) as shard:
            shard["audio"][:]


def checksum_cost(runs: int = 7) -> str:
    """Time ``evaluate srp-phat`` with and without the check, by turns."""

    def read_unchecked(path: Path, description: Description, check: bool) -> Contents:
        return read_shard(path, description, check=False)

    def seconds() -> float:
        with patch.dict(reader._intact, clear=True):  # as in a new process
            return best_seconds(partial(evaluate, "srp-phat", "front10"), 1)

    seconds()  # fills the cache
    time.sleep(2)  # a check of a shard that has just been made is not remembered
    checked_s, unchecked_s = [], []
    for _ in range(runs):
        checked_s.append(seconds())
        with patch.object(reader, "read_shard", read_unchecked):
            unchecked_s.append(seconds())
    checked, plain = min(checked_s), min(unchecked_s)
    return (
        f"evaluate srp-phat on front10, without Python's start: {checked:.3f} s, and {plain:.3f} s "
        f"without checksums ({checked / plain - 1:+.1%})"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [f"splits={{test={CLIPS}}}"]
        folder = make_dataset("front10", Path(scratch, "data"), overrides=sizes)
        description = read_manifest(folder)
        with threadpool_limits(1):
            seconds = {"h5py, shard by shard": best_seconds(partial(read_plainly, folder))}
            for name in ("chance", "xcorr-peak", "gcc-phat", "srp-phat"):
                seconds[f"evaluate {name}"] = best_seconds(partial(evaluate, name, folder))
    plain = seconds["h5py, shard by shard"]
    rows = [[job, round(CLIPS / taken), f"{plain / taken:.2f}"] for job, taken in seconds.items()]
    print(tables.render([f"{CLIPS:,} clips of front10, one core", "Clips/s", "Of h5py"], rows))
    with threadpool_limits(1):
        print(f"\n{checksum_cost()}")

    index = np.arange(MANY)
    truth, noise, snr = (seeds.uniforms(key, index) for key in range(3))
    ids = np.strings.zfill(index.astype("U7"), 7)
    labels = {"clip_id": ids, "azimuth_deg": 180 * truth - 90, "snr_db": 30 * snr}
    labels |= {"group": ids[index // 10], "room": ids[index // 30]}
    predictions = {"clip_id": ids, "azimuth_deg": labels["azimuth_deg"] + 20 * noise}
    job = partial(score, labels, description.model_copy(update={"azimuths_deg": None}), predictions)
    taken = best_seconds(job, 1)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    print(f"\nScoring {MANY:,} predictions with intervals: {taken:.1f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
