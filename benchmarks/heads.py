"""The cost of a `front10` clip with many heads, and with near sources. Each row has a process."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from tabulate import tabulate

from sslbench.build.planning import plan_of

CLIPS = 1100


def people(count: int, sizes: int) -> dict[str, Any]:
    """The first `count` SADIE heads, each in `sizes` sizes about its own."""
    return {
        "receiver.head": [f"sadie-{n:03d}" for n in range(3, 3 + count)],
        "receiver.scale": [round(1 + 0.01 * (n - sizes // 2), 2) for n in range(sizes)],
        "hold_out": ["sounds", "rooms"],
    }


ROWS = {
    "20 pairs of head and size": people(10, 2),
    "504 pairs": people(18, 28),
    "20 pairs, sources at 0.3 m": people(10, 2) | {"source.distance_m": 0.3},
}


def measure(changes: dict[str, Any]) -> tuple[float, float, float]:
    """Seconds to prepare the heads, milliseconds a clip after that, and the peak memory in MB."""
    plan: Any = plan_of("front10", changes | {"splits.train": 2 * CLIPS})
    seconds = []
    for first in (0, CLIPS):
        start = time.process_time()
        for _ in plan.clips("train", first, first + CLIPS):
            pass
        seconds.append(time.process_time() - start)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return seconds[0] - seconds[1], 1000 * seconds[1] / CLIPS, peak_mb


def main() -> None:
    """Print the table."""
    rows = []
    for name, changes in ROWS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows.append([name, *pool.submit(measure, changes).result()])
    headers = ["SADIE heads", "Once, s", "A clip, ms", "Peak, MB"]
    print(tabulate(rows, headers, "github", floatfmt=("", ".1f", ".2f", ".0f")))


if __name__ == "__main__":
    main()
