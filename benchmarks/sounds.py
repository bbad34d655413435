"""Time to make 1.4 s of each synthetic sound, and to measure a clip's active power."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from tabulate import tabulate

from sslbench.sounds.activity import active_power
from sslbench.sounds.synthetic import KINDS, generate

CLIPS = 500
GROUPS = 100


def milliseconds(job: Callable[[int], object]) -> float:
    """Mean processor time of a call, after a round that compiles and fills the caches."""
    for clip in range(CLIPS):
        job(clip)
    start = time.process_time()
    for clip in range(CLIPS, 2 * CLIPS):
        job(clip)
    return 1000 * (time.process_time() - start) / CLIPS


def synthetic(kind: str, rate: int, clip: int) -> np.ndarray:
    return generate(kind, clip % GROUPS, clip, rate, int(0.4 * rate), rate)


def power(audio: np.ndarray, _: int) -> float:
    return active_power(audio, audio.shape[1])


def main() -> None:
    rates = (16_000, 48_000)
    rows = [[kind, *(milliseconds(partial(synthetic, kind, r)) for r in rates)] for kind in KINDS]
    clips = [np.stack([synthetic("speech", rate, 0)[:rate]] * 2) for rate in rates]
    rows.append(["active power, 2 x 1 s", *(milliseconds(partial(power, c)) for c in clips)])
    print(tabulate(rows, ["ms a clip", "16 kHz", "48 kHz"], floatfmt=".3f"))


if __name__ == "__main__":
    main()
