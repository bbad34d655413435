"""The plots of one result. Each function draws on an empty figure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sslbench.core import angles, words
from sslbench.core.positions import Positions, clip_azimuths_deg
from sslbench.reports.pages import COLOURS, shortened, text_width
from sslbench.scoring.labels import CONDITIONS
from sslbench.scoring.result import Result
from sslbench.scoring.scores import BreakdownRow
from sslbench.scoring.tallies import METRICS
from sslbench.scoring.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BIN_DEG, _MOST_POSITIONS, _MOST_TICKS = 10, 72, 12
_SOURCE_COLOURS = (COLOURS[4], COLOURS[1], COLOURS[2], COLOURS[3])


def polar(drawing: "Figure", result: Result, errors_deg: np.ndarray) -> None:
    """The mean of each clip's error, by true direction, seen from above with the front up."""
    from matplotlib.ticker import MaxNLocator

    truth = clip_azimuths_deg(result.labels)
    centres, index, width_deg = _bins(result, truth, None)
    counts = np.bincount(index, minlength=len(centres))
    means = np.bincount(index, errors_deg, len(centres))[counts > 0] / counts[counts > 0]
    axes: Any = drawing.add_subplot(projection="polar")
    axes.set_theta_zero_location("N")
    axes.bar(np.radians(centres[counts > 0]), means, np.radians(0.85 * width_deg), alpha=0.85)
    reach = 90 if angles.is_frontal(truth) else 180
    ticks = np.arange(max(-reach, -150), reach + 1, 30)  # −180° is 180°
    axes.set_thetagrids(ticks, [f"{tick}°".replace("-", "−") for tick in ticks])
    edge = np.radians(min(180, reach + width_deg / 2))
    axes.set_thetalim(-edge, edge)
    drawing.supxlabel(f"{METRICS[result.headline].heading} by true azimuth", fontsize="medium")
    axes.set_ylim(0, max(1.08 * means.max(), 0.1))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="both"))
    axes.yaxis.set_major_formatter("{x:g}°")
    axes.tick_params(axis="x", pad=4)
    if reach == 90:
        axes.tick_params(axis="y", labelsize=8, pad=3)
    else:
        # The scale runs along the spoke with the shortest bars beside it.
        spokes = np.arange(-165, 180, 30)
        beside = np.abs(angles.difference(spokes[:, None], centres[counts > 0])) <= 25
        axes.set_rlabel_position(spokes[np.argmin((beside * means).max(axis=1))])
        backing = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.85}
        for label in axes.get_yticklabels():
            label.set(bbox=backing, size=8, ha="center", va="center")
    axes.set_axisbelow(False)
    axes.grid(color="#8894a3", alpha=0.35)
    axes.spines[:].set_color("#c4cad2")


def confusion(drawing: "Figure", result: Result) -> None:
    """Where the answers for each true direction fell, as a share of that direction's clips."""
    from matplotlib.colors import PowerNorm

    task, columns = result.dataset.task, (result.labels, result.predictions)
    both = np.stack([clip_azimuths_deg(each) for each in columns])
    if task.fold_elevation == "cone":
        both = angles.azimuth_of([task.folded_vectors(task.positions(c))[:, 0, 0] for c in columns])
    centres, (truth, answer), _ = _bins(result, both, task.fold_axis_deg)
    counts = np.zeros((len(centres),) * 2)
    np.add.at(counts, (answer, truth), 1)
    shares = 100 * counts / np.maximum(counts.sum(axis=0), 1)
    axes, places = drawing.subplots(), np.arange(len(centres))
    edges = np.arange(len(centres) + 1) - 0.5
    # The square root keeps rare confusions visible beside the diagonal.
    mesh = axes.pcolormesh(
        edges, edges, np.ma.masked_equal(shares, 0), cmap="Blues", norm=PowerNorm(0.5, 0, 100)
    )
    bar = drawing.colorbar(mesh, label="Share of the direction's clips (%)", shrink=0.8)
    bar.set_ticks([0, 5, 20, 50, 100])
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")
    if len(centres) <= _MOST_TICKS:
        ticks, values = places, centres
    else:
        values = np.arange(-180, 181, 90 if np.ptp(centres) > 200 else 45)
        values = values[(values >= centres[0]) & (values <= centres[-1])]
        ticks = np.interp(values, centres, places)
    texts = [words.number(value) for value in values]
    axes.set_xticks(ticks, texts, fontsize=7.5)
    axes.set_yticks(ticks, texts, fontsize=7.5)
    axes.set(xlabel="True azimuth (°)", ylabel="Answer (°)", aspect="equal")
    axes.grid(False)


def _bins(
    result: Result, azimuth_deg: np.ndarray, axis_deg: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """The dataset's positions or else 10° sectors, each azimuth's nearest one, and their width."""
    positions = result.dataset.azimuths_deg or []
    centres = np.array(positions)
    if not 1 < len(positions) <= _MOST_POSITIONS:
        centres = np.arange(-180 + _BIN_DEG / 2, 180, _BIN_DEG)
        if angles.is_frontal(azimuth_deg):
            centres = centres[np.abs(centres) < 90]
    if axis_deg is not None:
        centres, azimuth_deg = angles.fold(centres, axis_deg), angles.fold(azimuth_deg, axis_deg)
    centres = np.unique(centres.round(4))
    ring = np.concatenate([centres[-1:] - 360, centres, centres[:1] + 360])
    index = (np.searchsorted((ring[1:] + ring[:-1]) / 2, azimuth_deg) - 1) % len(centres)
    return centres, index, min(float(np.diff(ring).min()), 30.0)


def against(drawing: "Figure", rows: Sequence[BreakdownRow], metric: str, title: str) -> "Axes":
    """The headline metric and its interval in each part of a breakdown.

    Parts with a number are joined by a line. The others, such as "clean", stand to their right.
    """
    axes = drawing.subplots()
    numbers = [row.value for row in rows if row.value is not None]
    named = [row for row in rows if row.value is None]
    rows = [row for row in rows if row.value is not None] + named
    step = (np.ptp(numbers) / (len(numbers) - 1)) if len(numbers) > 1 else 1.0
    x = np.append(numbers, max(numbers, default=0) + 1.25 * step * np.arange(1, len(named) + 1))
    y = np.array([row.metrics[metric] for row in rows])
    ends = np.array([row.interval or (value, value) for row, value in zip(rows, y, strict=True)])
    sure = np.array([row.interval is not None for row in rows])
    if sure.any():
        reach = np.abs(ends.T - y)[:, sure]
        axes.errorbar(x[sure], y[sure], reach, fmt="o", markersize=4.5, capsize=3, linewidth=1)
    axes.plot(x[~sure], y[~sure], "o", markersize=4.5, color=COLOURS[0], mfc="white", zorder=3)
    axes.plot(x[: len(numbers)], y[: len(numbers)], color=COLOURS[0])
    if named:
        texts = [f"{n:g}" for n in numbers] + shortened([row.label for row in named], 22)
        axes.set_xticks(x, texts)
        if len(texts) * max(map(text_width, texts)) > 48:
            slant = 45 if len(texts) <= _MOST_TICKS else 90
            axes.set_xticks(x, texts, rotation=slant, ha="right", rotation_mode="anchor", size=8)
        axes.set_xlim(x[0] - step / 2, x[-1] + step / 2)
    axes.set(xlabel=title, ylabel=METRICS[metric].heading, ylim=(0, 1.08 * ends.max() or 1))
    return axes


def against_length(drawing: "Figure", rows: Sequence[BreakdownRow], metric: str) -> None:
    """`against`, with each halving of the clips a step of the same size."""
    axes = against(drawing, rows, metric, "Clip length (s)")
    axes.set_xscale("log")
    axes.set_xticks([row.value or 0 for row in rows], [row.label for row in rows])
    axes.minorticks_off()


def cumulative(drawing: "Figure", errors_deg: np.ndarray) -> None:
    """The share of clips within each tolerance, from 0.5° to 180°."""
    tolerances = np.geomspace(0.5, 180, 300)
    within = 100 * np.searchsorted(np.sort(errors_deg), tolerances, "right") / len(errors_deg)
    axes, ticks = drawing.subplots(), [1, 2, 5, 10, 20, 45, 90, 180]
    axes.semilogx(tolerances, within)
    axes.fill_between(tolerances, within, alpha=0.12)
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set(xlabel="Tolerance (°)", ylabel="Clips within it (%)", xlim=(0.5, 180), ylim=(0, 101))


def tracks(drawing: "Figure", result: Result, clip: int) -> None:
    """One clip's true paths, bold while a source sounds, under the model's answers."""
    task = result.dataset.task
    sources, answered = (
        task.positions({name: column[clip : clip + 1] for name, column in columns.items()})
        for columns in (result.labels, result.predictions)
    )
    counts = task.scored_frames(result.labels)[clip]  # padding does not
    sounds = np.isfinite(sources.active_azimuth_deg[0, counts])
    truth, answers = _scored(task, replace(sources, active=None)), _scored(task, answered)
    shown = [
        name
        for name in task.coordinates
        if getattr(truth, name) is not None and getattr(answers, name) is not None
    ]
    frame_s = task.frame_s or 0
    time_s = (np.arange(len(sounds)) + 0.5) * frame_s
    drawing.set_figheight(drawing.get_figheight() + 0.7 * (len(shown) - 1))
    rows = drawing.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(rows, shown, strict=True):
        paths, answer = getattr(truth, name)[counts], getattr(answers, name)[counts]
        _draw_paths(axes, time_s, paths, sounds, answer)
        axes.set(ylabel=CONDITIONS[name], xlim=(0, len(sounds) * frame_s))
    in_front = task.field_of_view == "front" and not np.any(np.abs(answers.azimuth_deg) > 90)
    reach = 90 if in_front else 180
    rows[0].set(ylim=(-1.05 * reach, 1.05 * reach), yticks=np.linspace(-reach, reach, 5))
    rows[-1].set_xlabel("Time (s)")
    legend = rows[0].get_legend_handles_labels()
    drawing.legend(*legend, loc="outside upper center", ncols=5, handletextpad=0, columnspacing=0.8)


def _scored(task: Task, positions: Positions) -> Positions:
    """One clip's positions (frame, source), folded as they are scored."""
    vectors = task.folded_vectors(positions)[0]
    elevation_deg = None if task.fold_elevation == "cone" else angles.elevation_of(vectors)
    distance_m = None if positions.distance_m is None else positions.distance_m[0]
    return Positions(angles.azimuth_of(vectors), elevation_deg, distance_m, by_frame=True)


def _draw_paths(
    axes: "Axes", time_s: np.ndarray, truth: np.ndarray, sounds: np.ndarray, answers: np.ndarray
) -> None:
    for source in np.flatnonzero(np.isfinite(truth).any(axis=0)):
        colour = _SOURCE_COLOURS[source % len(_SOURCE_COLOURS)]
        # A gap where a source passes behind the head, in place of a line across the plot.
        wraps = np.flatnonzero(np.abs(np.diff(truth[:, source])) > 180) + 1
        times, path = (np.insert(a, wraps, np.nan) for a in (time_s, truth[:, source]))
        axes.plot(times, path, color=colour, linewidth=0.8)
        heard = np.where(sounds[:, source], truth[:, source], np.nan)
        axes.plot(time_s, heard, "o", color=colour, markersize=6.5, label=f"Source {source + 1}")
    every = np.repeat(time_s, answers.shape[1])
    axes.plot(every, answers.ravel(), "x", color="#1c2430", markersize=3.5, label="Answers")
