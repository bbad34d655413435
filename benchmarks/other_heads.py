"""Models on simulated validation clips, most of them heard by heads that no training uses.

Give a folder of SOFA heads, then baselines' names or trained folders.
"""

from pathlib import Path
from typing import Any

import click

from sslbench import evaluate, load_recipe
from sslbench.core.tables import render

CLIPS: dict[str, object] = {"splits.val": 1500}
FRONT = {"source.azimuth_deg": {"min": -90, "max": 90}, "field_of_view": "front"}
CONDITIONS: dict[str, dict[str, Any]] = {
    "Full circle": {"noise.snr_db": {"min": 5, "max": 25}},
    "Front, −5 to 15 dB": FRONT | {"noise.snr_db": {"min": -5, "max": 15}, "clip_s": 1.0},
    "Front, speech": FRONT | {"noise": None, "clip_s": 0.25, "sounds": [{"kind": "speech"}]},
}


@click.command()
@click.argument("heads", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("models", nargs=-1, required=True)
def compare(heads: Path, models: tuple[str, ...]) -> None:
    """Print the MAE of each of MODELS on `rooms360` and with the SOFA files in HEADS."""
    others = CLIPS | {
        "receiver.head": sorted(map(str, heads.glob("*.sofa"))),
        "receiver.scale": 1,
        "hold_out": ["sounds", "rooms"],
        "room.rt60_s": {"min": 0.2, "max": 0.8},
    }
    changes: list[dict[str, object]] = [
        CLIPS,
        *(others | condition for condition in CONDITIONS.values()),
    ]
    recipes = [load_recipe("rooms360", change) for change in changes]
    rows = [
        [model, *(f"{evaluate(model, r, split='val').metrics['mae_deg']:.1f}°" for r in recipes)]
        for model in models
    ]
    print(render(["Model", "rooms360", *CONDITIONS], rows))


if __name__ == "__main__":
    compare()
