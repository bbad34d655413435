"""Scattering and floor plans: the CPU time of a binaural clip, beside pyroomacoustics's.

pyroomacoustics cannot follow images for a whole RT60 in a floor plan, as each order multiplies its
work. So it is timed in the two ways that it can be used: with images of order 3 and ray tracing, as
its manual advises, and with images alone, to an order that holds less than our early paths.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks.peers import pyroomacoustics_in_floor_plan
from sslbench import load_recipe
from sslbench.build.planning import make_plan

L_SHAPE = {"corners_m": [[0, 0], [7, 0], [7, 3], [4, 3], [4, 6], [0, 6]]}
BOX = {"length_m": 7, "width_m": 6}
CLIPS = 200
PEER_CLIPS = 2


def plan_in(room: dict[str, Any]) -> Any:
    room = room | {"height_m": 3, "rt60_s": 0.5}
    return make_plan(load_recipe("front10", {"room": room, "noise": None}))


def ours_ms(room: dict[str, Any]) -> float:
    """From planning to labels, after a pass that pays for imports, tables and sounds."""
    plan = plan_in(room)
    for _ in range(2):
        start = time.process_time()
        list(plan.clips("train", 0, CLIPS))
    return 1000 * (time.process_time() - start) / CLIPS


def theirs_ms(peer: Callable[..., np.ndarray]) -> float:
    """The quickest of a few clips, as the first pays for tables."""
    times = []
    for scene, _ in plan_in(L_SHAPE).scenes("train", 0, PEER_CLIPS):
        start = time.process_time()
        peer(scene)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    scattering = {"scattering": 0.3}
    rows = {
        "Shoebox": ours_ms(BOX),
        "Shoebox, scattering": ours_ms(BOX | scattering),
        "L": ours_ms(L_SHAPE),
        "L, scattering": ours_ms(L_SHAPE | scattering),
    }
    for name, order, rays in (("order 3 and rays", 3, True), ("order 10, no tail", 10, False)):
        peer = partial(pyroomacoustics_in_floor_plan, order=order, rays=rays)
        rows[f"L, pyroomacoustics, {name}"] = theirs_ms(peer)
    table = [(name, ms, ms / rows["L"]) for name, ms in rows.items()]
    headers = ["KEMAR, RT60 0.5 s", "ms a clip", "Times our L"]
    print(tabulate(table, headers, tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
