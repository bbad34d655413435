"""Direction over time, as arrays, a summary and a plot."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core import angles, tables
from sslbench.core.files import replacing
from sslbench.core.words import counted
from sslbench.live.events import Event

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True, eq=False)
class Timeline:
    """What `locate` found. The arrays have one value a hop."""

    name: str
    model: str
    duration_s: float
    field_of_view: angles.FieldOfView
    time_s: np.ndarray  # the middle of the hop
    azimuth_deg: np.ndarray  # NaN in silence
    confidence: np.ndarray  # NaN in silence, and if the model gives none
    level_db: np.ndarray  # RMS against full scale; NaN in digital silence
    events: tuple[Event, ...]
    elevation_deg: np.ndarray  # NaN in silence, and if the model gives none

    def summary(self) -> str:
        """A table of the sounds."""
        heading = tables.plain(f"{self.name}, {self.duration_s:.2f} s, by {self.model}")
        if not self.events:
            advice = ""
            if np.isfinite(self.level_db).any():
                advice = " If a faint source lies in the background, try --no-gate."
            return f"{heading}: only silence, so no direction.{advice}"
        count = counted(len(self.events), "sound")
        rows = [event.cells() for event in self.events]
        headers = list(dict.fromkeys(name for row in rows for name in row))
        table = tables.render(headers, [[row.get(name, "") for name in headers] for row in rows])
        key = "Azimuth is 0° ahead and positive to the left."
        if np.isfinite(self.elevation_deg).any():
            key += " Elevation is above the horizon."
        return f"{heading}: {count}\n\n{table}\n\n{key}"

    def plot(self, path: str | Path) -> None:
        """Draw the direction and the level into a PNG, SVG or PDF file."""
        from sslbench.reports.pages import COLOURS, figure, shortened

        frontal = self.field_of_view != "full" and not (np.abs(self.azimuth_deg) > 90).any()
        reach = 90 if frontal else 180
        sounds = [(each.azimuth_deg, each.start_s, each.end_s) for each in self.events]
        panels: list[tuple[np.ndarray, list[Any], int, str]]
        panels = [(self.azimuth_deg, sounds, reach, "← right    Azimuth (°)    left →")]
        heights = [3, 1]
        if np.isfinite(self.elevation_deg).any():
            rises = [(each.elevation_deg, each.start_s, each.end_s) for each in self.events]
            panels.append((self.elevation_deg, rises, 90, "Elevation (°)"))
            heights = [3, 2, 1]
        with figure(9, 1.2 * sum(heights)) as drawing:
            axes = drawing.subplots(len(heights), sharex=True, height_ratios=heights)
            top, bottom = axes[0], axes[-1]
            many = len(self.time_s) > 5000  # too many dots for a vector file
            for panel, (hops, spans, reach, label) in zip(axes, panels, strict=False):
                panel.plot(self.time_s, hops, ".", ms=4, label="Each hop", rasterized=many)
                bars = np.array(spans, float).reshape(-1, 3).T
                panel.hlines(*bars, COLOURS[1], lw=7, alpha=0.6, label="Each sound", zorder=1.9)
                panel.set(ylim=(-1.06 * reach, 1.06 * reach), yticks=np.linspace(-reach, reach, 5))
                panel.set_ylabel(label)
            top.set_title(shortened([f"{self.name}, by {self.model}"], 70)[0], loc="left")
            top.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, borderaxespad=0)
            bottom.plot(self.time_s, self.level_db, color=COLOURS[-1], lw=0.8, rasterized=many)
            bottom.set(xlim=(0, self.duration_s), xlabel="Time (s)", ylabel="Level (dBFS)")
            with replacing(Path(path)) as partial:
                drawing.savefig(partial, format=Path(path).suffix[1:].lower(), dpi=130)
