"""Shuffled reading beside sequential plain h5py, from the page cache, opening included."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from sslbench.build.making import make_dataset
from sslbench.core import seeds, tables
from sslbench.dataset.reader import open_dataset

BATCH = 64
CASES = [(48_000, 1.0, 800), (16_000, 1.0, 2_400), (16_000, 0.05, 8_000)]  # rate, seconds, clips


def plain_shards(folder: Path) -> None:
    for path in sorted(folder.glob("test/*.h5")):
        with h5py.File(path) as file:
            file["audio"][:]


def plain_clips(folder: Path) -> None:
    for path in sorted(folder.glob("test/*.h5")):
        with h5py.File(path) as file:
            audio = file["audio"]
            for index in range(len(audio)):
                audio[index]


def shuffled_items(folder: Path) -> None:
    data = open_dataset(folder, "test")
    for index in seeds.permutation(0, len(data)).tolist():
        data[index]


def shuffled_batches(folder: Path) -> None:
    data = open_dataset(folder, "test")
    for batch in np.array_split(seeds.permutation(0, len(data)), len(data) // BATCH):
        data.read(batch)


def best_s(reader: Callable[[Path], None], folder: Path) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        reader(folder)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    rows = []
    for rate, clip_s, clips in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            changes = {"sample_rate": rate, "clip_s": clip_s, "splits.test": clips}
            changes |= {"splits.train": 0, "splits.val": 0}
            folder = make_dataset("front10", scratch, overrides=changes)
            readers = [plain_shards, plain_clips, shuffled_items, shuffled_batches]
            shard, clip, item, batch = (clips / best_s(reader, folder) for reader in readers)
        speeds = [f"{speed:,.0f}" for speed in (clip, item, shard, batch)]
        ratios = [f"{item / clip:.2f}", f"{batch / shard:.2f}"]
        rows.append([f"{clip_s:g} s, {rate:,} Hz", *speeds[:2], ratios[0], *speeds[2:], ratios[1]])
    headers = ["clips a second", "h5py clips", "data[i]", "ratio", "h5py shards", "read()", "ratio"]
    print(tables.render(headers, rows))


if __name__ == "__main__":
    main()
