"""The plots of a result in which elevation or distance is scored, by clip or by frame."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sslbench.core import angles
from sslbench.core.positions import Positions
from sslbench.metrics import sphere
from sslbench.metrics.tracking import Pairing
from sslbench.reports.pages import COLOURS
from sslbench.scoring.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_FRAMES = 20_000
_MOST_DOTS = 1500
_CELL_DEG = (30, 15)  # of azimuth and of elevation


class Pairs(NamedTuple):
    """Each source with the answer that scoring matches to it. The first axis is the pair."""

    places: np.ndarray  # (pair, 3): the true directions
    truth: np.ndarray  # the same, folded as they are scored
    answer: np.ndarray
    distances_m: np.ndarray | None  # (2, pair), true and answered, if both are known


def pairs(result: Result) -> Pairs:
    """Of every clip or, by frame, of up to `MOST_FRAMES` frames that are evenly spaced."""
    task = result.dataset.task
    truth, answer = (_frames(task.positions(each)) for each in (result.labels, result.predictions))
    true_vectors, answered = task.folded_vectors(truth), task.folded_vectors(answer)
    pairing = Pairing.on_sphere(true_vectors, answered)
    sources, answers = pairing.errors_deg.shape[1:]
    partners = np.zeros((len(answered), sources), int)  # counted from 1, with 0 for none
    for slot in range(sources):
        numbers = np.zeros((sources, answers))
        numbers[slot] = np.arange(1, answers + 1)
        partners[:, slot] = np.rint(pairing.total(numbers))
    frame, source = np.nonzero(partners)
    partner = partners[frame, source] - 1
    distances_m = None
    if truth.distance_m is not None and answer.distance_m is not None:
        distances_m = np.stack([truth.distance_m[frame, source], answer.distance_m[frame, partner]])
    places = truth.vectors[frame, source]
    return Pairs(places, true_vectors[frame, source], answered[frame, partner], distances_m)


def _frames(positions: Positions) -> Positions:
    """Shaped (frame, source), over all clips."""
    clips, frames, sources = positions.azimuth_deg.shape
    step = math.ceil(clips * frames / MOST_FRAMES) if positions.by_frame else 1
    arrays = {name: a for name, a in vars(positions).items() if isinstance(a, np.ndarray)}
    flat: dict[str, Any] = {
        name: a.reshape(clips * frames, sources)[::step] for name, a in arrays.items()
    }
    return replace(positions, **flat)


def error_map(drawing: "Figure", matched: Pairs) -> None:
    """The mean error in cells of true direction, with the receiver's left on the left."""
    place = angles.azimuth_of(matched.places), angles.elevation_of(matched.places)
    edges = [np.arange(-180, 181, _CELL_DEG[0]), np.arange(-90, 91, _CELL_DEG[1])]
    errors_deg = angles.great_circle_deg(matched.truth, matched.answer)
    azimuth_deg, elevation_deg = np.round(place, 6)  # so that 30° stays on its own side of an edge
    counts = np.histogram2d(azimuth_deg, elevation_deg, edges)[0]
    totals = np.histogram2d(azimuth_deg, elevation_deg, edges, weights=errors_deg)[0]
    means = np.ma.masked_where(counts == 0, totals / np.maximum(counts, 1))
    axes = drawing.subplots()
    mesh = axes.pcolormesh(*edges, means.T, cmap="viridis_r", vmin=0, vmax=max(means.max(), 0.1))
    bar = drawing.colorbar(mesh, label="Mean error (°)", location="top", shrink=0.7, aspect=30)
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")
    axes.set(xlabel="True azimuth (°)", xlim=(180, -180), xticks=edges[0][::3])
    axes.set(ylabel="True elevation (°)", yticks=edges[1][::2])


def agreement(drawing: "Figure", truth: np.ndarray, answer: np.ndarray, what: str) -> "Axes":
    """Answers against the truth, with the line on which they agree. `what` has its unit."""
    step = math.ceil(len(truth) / _MOST_DOTS)
    axes = drawing.subplots()
    axes.scatter(truth[::step], answer[::step], 12, alpha=0.55 if len(truth) < 500 else 0.25, lw=0)
    low, high = min(truth.min(), answer.min()), max(truth.max(), answer.max())
    margin = 0.05 * max(high - low, 1.0)
    ends = (low - margin, high + margin)
    axes.plot(ends, ends, color=COLOURS[-1], lw=0.8)
    axes.set(xlabel=f"True {what}", ylabel=f"Answered {what}", xlim=ends, ylim=ends, aspect="equal")
    return axes


def polar_angles(drawing: "Figure", matched: Pairs) -> None:
    """As listeners are plotted: the answers near the median plane, with quadrant errors shaded."""
    central = near_median_plane(matched)
    both = np.stack([matched.truth[central], matched.answer[central]])
    truth_deg, answer_deg = (sphere.polar_angle_deg(both) + 90) % 360 - 90
    axes = agreement(drawing, truth_deg, answer_deg, "polar angle (°)")
    ends, ticks = np.array([-90, 270]), np.arange(-90, 271, 90)
    for side in (-1, 1):
        axes.fill_between(ends, ends + 90 * side, ends + 270 * side, fc=COLOURS[1], alpha=0.12)
    axes.lines[0].set_data(ends, ends)
    axes.set(xlim=ends, ylim=ends, xticks=ticks, yticks=ticks)


def near_median_plane(matched: Pairs) -> np.ndarray:
    """Which pairs count towards Middlebrooks's polar and quadrant errors: (pair,)."""
    return np.isfinite(sphere.listener_errors(matched.truth, matched.answer).quadrant)
