"""The site's two kinds of plot: error against compute, and simulated against measured error."""

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from markupsafe import Markup

from sslbench.leaderboard.standings import Place, Standings
from sslbench.reports import pages
from sslbench.scoring.tallies import METRICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NAMES, _MOST_LETTERS, _FONT_PT = 15, 22, 8
_MARKERS = "osD^vP"


def against_compute(table: Standings) -> Markup | None:
    """Each timed result's error against its time, with a marker for each kind of device."""
    places = [place for place in table.places if place.result.claim.model.seconds_per_audio_s]
    if len(places) < 2:
        return None
    models = [place.result.claim.model for place in places]
    x = np.array([1000 * (model.seconds_per_audio_s or 0) for model in models])
    y, bars = _with_intervals(places)
    devices = np.array([(model.device or "unknown").partition(":")[0][:12] for model in models])
    with pages.figure(4.6, 3.5) as drawing:
        axes = drawing.subplots()
        kinds, handles = np.unique(devices).tolist(), []
        for n, kind in enumerate(kinds):
            on, marker = devices == kind, _MARKERS[n % len(_MARKERS)]
            dots = axes.errorbar(x[on], y[on], bars[:, on], fmt=marker, markersize=5, linewidth=1)
            handles.append(dots[0])
        top = 1.1 * (y + bars[1]).max()
        axes.set(xscale="log", xlim=(x.min() / 4, x.max() * 6), ylim=(0, top if top > 0 else 1))
        axes.set(xlabel="Time for a second of audio (ms)", ylabel=METRICS[table.headline].heading)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        drawing.legend(
            handles, [f"on {kind}" for kind in kinds], loc="outside upper right", ncols=4
        )
        return _named(axes, x, y, places, f"Error against compute on {table.track.name}")


def against_measured(simulated: Standings, measured: Standings) -> Markup | None:
    """The entries that are on both tracks. One on the diagonal loses nothing in real rooms."""
    both = [(simulated.place_of(place.result.slug), place) for place in measured.places]
    pairs = [(one, other) for one, other in both if one]
    if not pairs:
        return None
    (x, x_bars), (y, y_bars) = (_with_intervals(side) for side in zip(*pairs, strict=True))
    same = np.array([_same_model(*pair) for pair in pairs])
    low, high = max(0.1, min(x.min(), y.min()) / 2), max(1, x.max(), y.max()) * 2
    x, y, metric = np.maximum(x, low), np.maximum(y, low), METRICS[measured.headline]
    with pages.figure(5.2, 4.4) as drawing:
        axes = drawing.subplots()
        axes.plot([low, high], [low, high], color="#aab2bc", linewidth=1, linestyle="--")
        for on, face, label in [
            (same, None, "The same model"),
            (~same, "white", "Other files or options"),
        ]:
            if on.any():
                bars = y_bars[:, on], x_bars[:, on]
                axes.errorbar(x[on], y[on], *bars, fmt="o", mfc=face, ms=5, lw=1, label=label)
        axes.set(xscale="log", yscale="log")
        ticks = [t for t in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if low <= t <= high]
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.set(xlim=(low, high), xlabel=f"{metric.heading} on {simulated.track.name}")
        axes.set(ylim=(low, high), ylabel=f"{metric.heading} on {measured.track.name}")
        drawing.legend(loc="outside upper right", ncols=2)
        return _named(axes, x, y, [pair[1] for pair in pairs], "Simulated against measured error")


def _same_model(one: Place, other: Place) -> bool:
    first, second = (place.result.claim.model.hash for place in (one, other))
    return first is not None and first == second


def _with_intervals(places: Sequence[Place]) -> tuple[np.ndarray, np.ndarray]:
    """The scores (place,), and how far their intervals reach below and above them (2, place)."""
    values = np.array([place.value for place in places])
    ends = np.array([place.interval or (place.value, place.value) for place in places])
    return values, np.abs(ends.T - values)


def _ems(letter: str) -> float:
    """About how wide a letter is. The reader's browser picks the font, so it cannot be measured."""
    return 1.0 if letter.isupper() or unicodedata.east_asian_width(letter) in "WF" else 0.58


def _named(
    axes: "Axes", x: np.ndarray, y: np.ndarray, places: Sequence[Place], description: str
) -> Markup:
    """Write the best entries' names, each at the nearest spot that is free, and finish the plot."""
    from matplotlib.transforms import Bbox

    drawing = cast("Figure", axes.figure)
    drawing.draw_without_rendering()
    drawing.set_layout_engine("none")
    to_points = 72 / drawing.dpi
    points = axes.transData.transform(np.column_stack([x, y])) * to_points
    frame = Bbox(axes.bbox.get_points() * to_points)
    taken = [Bbox([point - 4, point + 4]) for point in points]
    for bars in axes.collections:  # the intervals
        for ends in bars.get_paths():
            box = ends.get_extents(axes.transData).get_points() * to_points
            if np.isfinite(box).all():
                taken.append(Bbox(np.sort(box, axis=0)).padded(0.5))
    names = pages.shortened(
        [place.result.about.name for place in places[:_MOST_NAMES]], _MOST_LETTERS
    )
    for name, point, *spot in zip(names, points, x, y, strict=False):
        width = _FONT_PT * sum(map(_ems, name))
        shifts = [(dx, dy) for dy in (0, 7, -7, 16, -16, 25, -25, 34, -34) for dx in (7, -7)]
        boxes = [
            Bbox.from_bounds(point[0] + (dx if dx > 0 else dx - width), point[1] + dy - 4, width, 8)
            for dx, dy in shifts
        ]
        clashes = [
            box.count_overlaps(taken) + 9 * (2 - frame.count_contains(box.get_points()))
            for box in boxes
        ]
        best = int(np.argmin(clashes))
        (dx, dy), leader = shifts[best], {"arrowstyle": "-", "color": "#aab2bc", "lw": 0.6}
        taken.append(boxes[best])
        axes.annotate(
            name,
            (spot[0], spot[1]),
            (dx, dy),
            textcoords="offset points",
            fontsize=_FONT_PT,
            ha="left" if dx > 0 else "right",
            va="center",
            arrowprops=leader | {"relpos": (dx < 0, 0.5), "shrinkA": 0} if abs(dy) > 9 else None,
        )
    return pages.svg(drawing, description)
