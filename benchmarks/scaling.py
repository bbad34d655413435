"""How `make-dataset` scales with workers, clips and the kind of scene, timed as a command."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from sslbench import load_recipe
from sslbench.build.planning import make_plan

RING = str([[0.1 * x, 0.1 * y, 0.1 * z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
HALL = "room={length_m=40,width_m=25,height_m=15,rt60_s=2.5}"
# Name: clips, seconds in a clip, and further settings.
SCENES = {
    "20,000 clips of 50 ms": (20_000, 0.05, []),
    "4 clips of 300 s": (4, 300.0, []),
    "8 microphones": (1000, 1.0, [f"receiver.mics_m={RING}"]),
    "96 kHz": (500, 1.0, ["sample_rate=96000"]),
    "A hall, RT60 2.5 s": (1000, 2.0, [HALL, "source.distance_m={min=2,max=20}"]),
    "21 sizes of head": (2000, 1.0, ["receiver.scale={min=0.9,max=1.1}"]),
    "61 sizes of head": (500, 1.0, ["receiver.scale={min=0.7,max=1.3}"]),
    "Materials and air": (
        2000,
        1.0,
        ['room.materials={walls="plasterboard",floor="carpet_cotton"}'],
    ),
}


def command(*arguments: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of the largest of its processes."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "sslbench", *arguments],
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TQDM_DISABLE": "1"},
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"sslbench {' '.join(arguments)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def make(workers: int, *settings: str) -> tuple[float, float]:
    folder = Path(tempfile.mkdtemp())
    try:
        options = [part for setting in settings for part in ("--set", setting)]
        return command("make-dataset", "-o", str(folder), "--workers", str(workers), *options)
    finally:
        shutil.rmtree(folder)


def main() -> None:
    """Print one table. All rows are `front10` but for what they name."""
    make(1, "splits={test=1}")  # compiles the kernels, if this is the first run
    rows: list[tuple[str, float, float | None, str]] = [
        ("sslbench --help", *min(command("--help") for _ in range(5)), ""),
        ("One clip", *make(1, "splits={test=1}"), ""),
        ("front10, two workers", *make(2), ""),
    ]
    few, many, shared = (
        make(w, f"splits={{train={n}}}") for w, n in ((1, 2000), (1, 20_000), (2, 20_000))
    )
    rows += [
        ("2,000 clips, one worker", *few, ""),
        ("20,000 clips, one worker", *many, f"{many[0] / few[0]:.1f} times as long"),
        ("20,000 clips, two workers", *shared, f"{many[0] / shared[0]:.2f} times as fast"),
    ]
    for name, (clips, clip_s, settings) in SCENES.items():
        seconds, peak = make(1, f"splits={{test={clips}}}", f"clip_s={clip_s}", *settings)
        rows.append((name, seconds, peak, f"{clips * clip_s / seconds:.0f} times real time"))
    start = time.perf_counter()
    make_plan(load_recipe("front10", {"splits.train": 1_000_000})).fingerprint("train")
    rows.append(("Planning a million scenes", time.perf_counter() - start, None, ""))
    print(tabulate(rows, ["Job", "Seconds", "Peak MB", ""], "github", floatfmt=("", ".2f", ".0f")))


if __name__ == "__main__":
    main()
