"""What each step towards real rooms adds to the cost of a `front10` clip, on one core."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from sslbench.build.planning import plan_of
from sslbench.dataset.plan import Plan

CLIPS, ROUNDS = 100, 9
TARGET = 1.5  # for the four together


def features(folder: Path) -> dict[str, dict[str, Any]]:
    """The overrides of each row. Noise recordings are written into `folder`."""
    for number in range(6):
        noise = np.random.default_rng(number).normal(0, 0.05, 20 * 16_000)
        soundfile.write(folder / f"{number}.wav", noise, 16_000)
    four: dict[str, dict[str, Any]] = {
        "SADIE heads": {"receiver.head": "sadie"},
        "A voice": {"source.directivity": "voice", "source.facing_deg": {"min": -180, "max": 180}},
        "Scattering": {"room.scattering": 0.3},
        "Recorded noise": {"noise.files": str(folder / "*.wav")},
    }
    together = {key: value for keys in four.values() for key, value in keys.items()}
    return {
        "Plain": {},
        **four,
        f"All four (target: {TARGET})": together,
        "A cardioid": {"source.directivity": "cardioid"},
        "Babble of 8": {"noise.babble": 8},
        "All four kept arrays": {"keep": ["direct", "clean", "sources", "response"]},
    }


def clip_s(plan: Plan, first: int) -> float:
    """Processor time for one clip, planned, rendered and labelled."""
    began = time.process_time()
    for _ in plan.clips("train", first, first + CLIPS):
        pass
    return (time.process_time() - began) / CLIPS


def main() -> None:
    """Print the median cost of fresh clips. The rows take turns, after a round for warming up."""
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        plans = {name: plan_of("front10", keys) for name, keys in features(Path(folder)).items()}
        times = [[clip_s(plan, n * CLIPS) for plan in plans.values()] for n in range(ROUNDS + 1)]
    rounds = np.array(times[1:])
    ratios = np.median(rounds / rounds[:, :1], axis=0)
    rows = zip(plans, 1000 * np.median(rounds, axis=0), ratios, strict=True)
    print(tabulate(rows, ["Scene", "ms a clip", "Against plain"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
