"""The plots and clips of a dataset's page. They come from a bounded sample, whatever its size."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from markupsafe import Markup

from sslbench.core import angles, words
from sslbench.core.positions import Positions, clip_azimuths_deg
from sslbench.dataset.manifest import Manifest
from sslbench.dataset.reader import StoredSplit
from sslbench.reports import bearings, cues, listening, pages
from sslbench.reports.quantities import AZIMUTH, CONDITIONS, clip_conditions, place

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLAYERS, _PLAYER_S = 9, 5.0
_ROOMS, _POSES = 6, 4
_NAME_WIDTH = 24


class Panel(NamedTuple):
    """A plot or a player, with its caption."""

    content: Markup
    caption: str


def contents(manifest: Manifest, splits: Mapping[str, StoredSplit]) -> dict[str, Any]:
    """What the page shows beyond the terminal's report, by its names in the template."""
    shown = splits.get("test") or next(iter(splits.values()))
    stereo, by_steering = listening.stereo(shown), bearings.suits(manifest)
    against_label, verdict = [], None
    if by_steering:
        found = bearings.measure(splits)
        against_label, verdict = list(_bearings(found)), bearings.verdict(found)
    elif manifest.channels == 2:
        measured = cues.measure(splits)
        against_label, verdict = list(_cues(measured, manifest)), cues.verdict(measured)
    return {
        "manifest": manifest,
        "recipe": json.dumps(manifest.recipe, indent=2, ensure_ascii=False),
        "credits": [(credit.what, credit.who, credit.licence) for credit in manifest.credits],
        "spreads": list(_spreads(splits)),
        "cues": against_label,
        "by_steering": by_steering,
        "verdict": verdict,
        "rooms": list(_rooms(shown)),
        "players": list(_players(shown, stereo.mix)),
        "played": stereo.words,
        "shown": shown.split,
    }


def _spreads(splits: Mapping[str, StoredSplit]) -> Iterator[Panel]:
    for quantity in (AZIMUTH, *CONDITIONS):
        columns = {name: quantity.known(split.labels) for name, split in splits.items()}
        values = np.unique(np.concatenate(list(columns.values())))
        if len(values) < 2 or np.ptp(values) < 1e-6:
            continue
        with pages.figure(4.2, 2.6) as figure:
            axes = figure.subplots()
            _draw_spread(axes, columns, values)
            axes.set(xlabel=quantity.heading, ylabel="Share of the split (%)")
            figure.legend(loc="outside upper right", ncols=3)
            yield Panel(pages.svg(figure, f"{quantity.heading} in each split"), "")


def _draw_spread(axes: "Axes", columns: Mapping[str, np.ndarray], values: np.ndarray) -> None:
    """Bars for each split's column. Clean clips, whose SNR is infinite, stand at the right."""
    finite = values[np.isfinite(values)]
    centres, edges = finite, np.append(finite, np.finfo(float).max)
    if len(finite) > 40:
        edges = np.linspace(finite[0], finite[-1], 13)
        centres = (edges[1:] + edges[:-1]) / 2
    step = max(np.diff(centres).min(), np.ptp(centres) / 60) if len(centres) > 1 else 1.0
    ticks = finite
    crowded = len(finite) > 1 and np.diff(finite).min() < np.ptp(finite) / 9.5
    if crowded:
        ticks = np.array(axes.xaxis.get_major_locator().tick_values(finite[0], finite[-1]))
        ticks = ticks[(ticks >= finite[0]) & (ticks <= finite[-1])]
    texts = [words.number(tick) for tick in ticks]
    clean = len(finite) < len(values)
    if clean:
        beyond = finite[-1] + max(1.25 * step, np.ptp(finite) / 5)
        centres, ticks = np.append(centres, beyond), np.append(ticks, beyond)
        texts.append("clean")
    width = 0.8 * step / len(columns)
    for rank, (name, column) in enumerate(columns.items()):
        counts = np.histogram(column[np.isfinite(column)], edges)[0]
        if clean:
            counts = np.append(counts, np.count_nonzero(column == np.inf))
        shift = (rank - (len(columns) - 1) / 2) * width
        axes.bar(centres + shift, 100 * counts / max(len(column), 1), width, label=name)
    if clean or not crowded:
        axes.set_xticks(ticks, texts)


def _cues(measured: cues.Cues, manifest: Manifest) -> Iterator[Panel]:
    azimuth, kinds = measured.azimuth_deg, measured.kinds
    if len(np.unique(kinds)) > len(pages.COLOURS) - 1:
        kinds = np.full(len(kinds), "all kinds")
    names = np.unique(kinds).tolist()
    legend = [*pages.shortened(names, _NAME_WIDTH), "free field"]
    columns = 4 if max(map(pages.text_width, legend)) <= 10 else 2
    reach = 90 if angles.is_frontal(np.nan_to_num(azimuth)) else 180
    seen = np.abs(cues.GRID_DEG) <= reach
    grid = cues.GRID_DEG[seen]
    ears = manifest.receiver.kind == "head" and manifest.receiver.channels is None
    left = "the left ear" if ears else "channel 0"
    meanings = {
        "ITD (µs)": f"Positive where {left} leads, at 200–1,500 Hz.",
        "ILD (dB)": f"Positive where {left} is louder, above {cues.LOWEST_HZ} Hz.",
    }
    for (title, meaning), values, curve in zip(
        meanings.items(), measured.heard, measured.expected, strict=True
    ):
        with pages.figure(5.4, 3.8) as figure:
            axes = figure.subplots()
            marks: list[Any] = []
            for rank, kind in enumerate(names):
                # Kinds stand side by side at a discrete position, so that none hides another.
                shift = 2.0 * rank - (len(names) - 1) if manifest.azimuths_deg else 0.0
                at = kinds == kind
                size = 9 if len(azimuth) > 50 else 30
                marks.append(axes.scatter(azimuth[at] + shift, values[at], size, alpha=0.6, lw=0))
            marks += axes.plot(grid, curve[seen], color=pages.COLOURS[-1], lw=1)
            ticks = grid[grid % (reach // 3) == 0]
            axes.set(xlabel="Labelled azimuth (°)", ylabel=title, xticks=ticks)
            figure.legend(marks, legend, loc="outside upper right", ncols=columns, markerscale=1.5)
            caption = f"{meaning} {words.counted(len(azimuth), 'clip')}, from all splits."
            yield Panel(pages.svg(figure, f"{title} against the label"), caption)


def _bearings(found: bearings.Bearings) -> Iterator[Panel]:
    if not len(found.fits):
        return
    coordinates = {"azimuth": (angles.azimuth_of, 180)}
    if found.has_elevation:
        coordinates["elevation"] = (angles.elevation_of, 90)
    caption = f"{words.counted(len(found.fits), 'clip')}, from all splits."
    if found.folded:
        caption += " Directions that the receiver cannot tell apart are folded together."
    for name, (angle_of, reach) in coordinates.items():
        labelled = angle_of(found.labelled)
        heard = labelled + angles.difference(labelled, angle_of(found.heard))  # no jump at 180°
        with pages.figure(5.4, 3.8) as figure:
            axes, ticks = figure.subplots(), np.linspace(-reach, reach, 7)
            axes.plot(ticks, ticks, color=pages.COLOURS[-1], lw=1)
            for label, among in [("fits its label", found.fits), ("does not", ~found.fits)]:
                axes.scatter(labelled[among], heard[among], 18, alpha=0.6, lw=0, label=label)
            axes.set(xlabel=f"Labelled {name} (°)", ylabel=f"Heard {name} (°)")
            axes.set(xticks=ticks, yticks=ticks)
            figure.legend(loc="outside upper right", ncols=2, markerscale=1.5)
            yield Panel(pages.svg(figure, f"Heard {name} against the label"), caption)


def _rooms(split: StoredSplit) -> Iterator[Panel]:
    labels = split.labels
    poses = ("room_size_m", "head_position_m", "source_position_m", "head_yaw_deg")
    if not {"room", *poses} <= set(labels):
        return
    shown = [name for name in (*poses, "facing_deg") if name in labels]
    plan_m = split.manifest.recipe.get("room", {}).get("corners_m")
    order = cues.sample(len(split), len(split))
    order = order[np.isfinite(labels["room_size_m"][order, :2]).all(axis=1)]
    for room in list(dict.fromkeys(labels["room"][order].tolist()))[:_ROOMS]:
        clips = order[labels["room"][order] == room]
        size = labels["room_size_m"][clips[0]]
        clips = clips[(labels["room_size_m"][clips] == size).all(axis=1)]
        with pages.figure(4.2, 3.2) as figure:
            box_m = size[:2] * [(0, 0), (1, 0), (1, 1), (0, 1)]
            corners_m = box_m if plan_m is None else np.array(plan_m)
            _draw_room(figure.subplots(), corners_m, {n: labels[n][clips[:_POSES]] for n in shown})
            sides = " × ".join(words.number(side) for side in size if side > 0)
            rt60 = labels["rt60_s"][clips] if "rt60_s" in labels else []
            decay = f", RT60 {np.median(rt60):.2f} s" if len(rt60) else ""
            caption = f"{room}: {'' if plan_m is None else 'within '}{sides} m{decay}"
            yield Panel(pages.svg(figure, f"Plan of {room}"), caption)


def _draw_room(axes: "Axes", corners_m: np.ndarray, poses: Mapping[str, np.ndarray]) -> None:
    axes.fill(*corners_m.T, fc="#f5f7f9", ec="#1c2430", lw=2)
    nose_m = 0.07 * np.ptp(corners_m, axis=0).max()
    for colour, head, source, yaw, facing in zip(
        pages.COLOURS,
        poses["head_position_m"][:, :2],
        poses["source_position_m"][:, :2],
        poses["head_yaw_deg"],
        poses.get("facing_deg", np.full(_POSES, np.nan)),
        strict=False,
    ):
        axes.plot(*np.transpose([head, source]), ":", color=colour, lw=1)
        axes.plot(*source, "*", color=colour, ms=10)
        axes.plot(*head, "o", color=colour, ms=8)
        for start, towards_deg in [
            (head, yaw),
            (source, angles.azimuth_of(head - source) + facing),
        ]:
            if np.isfinite(towards_deg):
                nose = nose_m * angles.direction(towards_deg)[:2]
                axes.arrow(*start, *nose, color=colour, head_width=nose_m / 4)
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.grid(False)
    axes.spines[:].set_visible(False)


def _players(split: StoredSplit, mix: np.ndarray) -> Iterator[Panel]:
    """Clips from left to right, of each kind in turn."""
    labels, rate = split.labels, split.manifest.sample_rate
    drawn = cues.sample(len(split), 100 * _PLAYERS)
    by_azimuth = drawn[np.argsort(-clip_azimuths_deg(labels)[drawn], kind="stable")]
    kinds = np.unique(labels["kind"][drawn])
    for rank, stretch in enumerate(np.array_split(by_azimuth, min(_PLAYERS, len(drawn)))):
        of_kind = stretch[labels["kind"][stretch] == kinds[rank % len(kinds)]]
        choices = of_kind if len(of_kind) else stretch
        clip = split[choices[len(choices) // 2]]
        caption, audio = _caption(clip, split.manifest), clip["audio"][:, : int(_PLAYER_S * rate)]
        yield Panel(pages.audio_tag(mix @ audio, rate, caption), caption)


def _caption(clip: dict[str, Any], manifest: Manifest) -> str:
    azimuth = round(float(clip_azimuths_deg(clip)), 2)
    where = f"{clip['clip_id']}: {clip['kind']} at {azimuth:zg}°"
    if np.isnan(azimuth):
        where = f"{clip['clip_id']}: no labelled source"
    elif 0 < abs(azimuth) < 180:
        where += " (left)" if azimuth > 0 else " (right)"
    further = ["elevation_deg"] if manifest.leaves_plane else []
    if "distance" in manifest.scored:
        further.append("distance_m")
    facts = [where, place(Positions.of_clips(clip), further), *clip_conditions(clip)]
    return ", ".join(filter(None, facts))
