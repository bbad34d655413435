"""The plots and clips of a dataset's page. They come from a bounded sample, whatever its size."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from markupsafe import Markup

from sslbench.core import angles
from sslbench.core.positions import clip_azimuths_deg
from sslbench.dataset.manifest import Manifest
from sslbench.dataset.reader import StoredSplit
from sslbench.reports import cues, pages, words
from sslbench.reports.quantities import AZIMUTH, CONDITIONS, clip_conditions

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
    measured = cues.measure(splits) if manifest.channels > 1 else None
    return {
        "manifest": manifest,
        "recipe": json.dumps(manifest.recipe, indent=2, ensure_ascii=False),
        "credits": [(credit.what, credit.who, credit.licence) for credit in manifest.credits],
        "spreads": list(_spreads(splits)),
        "cues": list(_cues(measured, manifest)) if measured else [],
        "verdict": cues.verdict(measured) if measured else None,
        "rooms": list(_rooms(shown)),
        "players": list(_players(shown)),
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
    if len(finite) > 10:
        ticks = np.array(axes.xaxis.get_major_locator().tick_values(finite[0], finite[-1]))
        ticks = ticks[(ticks >= finite[0]) & (ticks <= finite[-1])]
    texts = [words.number(tick) for tick in ticks]
    clean = len(finite) < len(values)
    if clean:
        beyond = finite[-1] + max(1.25 * step, np.ptp(finite) / 5)
        centres, ticks = np.append(centres, beyond), np.append(ticks, beyond)
        texts.append("clean")
    width = 0.8 * step / len(columns)
    for place, (name, column) in enumerate(columns.items()):
        counts = np.histogram(column[np.isfinite(column)], edges)[0]
        if clean:
            counts = np.append(counts, np.count_nonzero(column == np.inf))
        shift = (place - (len(columns) - 1) / 2) * width
        axes.bar(centres + shift, 100 * counts / max(len(column), 1), width, label=name)
    if clean or len(finite) <= 10:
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
    left = "the left ear" if manifest.receiver.kind == "head" else "channel 0, of channels 0 and 1,"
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
            for place, kind in enumerate(names):
                # Kinds stand side by side at a discrete position, so that none hides another.
                shift = 2.0 * place - (len(names) - 1) if manifest.azimuths_deg else 0.0
                at = kinds == kind
                size = 9 if len(azimuth) > 50 else 30
                marks.append(axes.scatter(azimuth[at] + shift, values[at], size, alpha=0.6, lw=0))
            marks += axes.plot(grid, curve[seen], color=pages.COLOURS[-1], lw=1)
            ticks = grid[grid % (reach // 3) == 0]
            axes.set(xlabel="Labelled azimuth (°)", ylabel=title, xticks=ticks)
            figure.legend(marks, legend, loc="outside upper right", ncols=columns, markerscale=1.5)
            caption = f"{meaning} {words.counted(len(azimuth), 'clip')}, from all splits."
            yield Panel(pages.svg(figure, f"{title} against the label"), caption)


def _rooms(split: StoredSplit) -> Iterator[Panel]:
    labels = split.labels
    poses = ("room_size_m", "head_position_m", "source_position_m", "head_yaw_deg")
    if not {"room", *poses} <= set(labels):
        return
    order = cues.sample(len(split), len(split))
    order = order[np.isfinite(labels["room_size_m"][order, :2]).all(axis=1)]
    for room in list(dict.fromkeys(labels["room"][order].tolist()))[:_ROOMS]:
        clips = order[labels["room"][order] == room]
        size = labels["room_size_m"][clips[0]]
        clips = clips[(labels["room_size_m"][clips] == size).all(axis=1)]
        with pages.figure(4.2, 3.2) as figure:
            _draw_room(
                figure.subplots(), size, {name: labels[name][clips[:_POSES]] for name in poses}
            )
            sides = " × ".join(words.number(side) for side in size if side > 0)
            rt60 = labels["rt60_s"][clips] if "rt60_s" in labels else []
            decay = f", RT60 {np.median(rt60):.2f} s" if len(rt60) else ""
            caption = f"{room}: {sides} m{decay}"
            yield Panel(pages.svg(figure, f"Plan of {room}"), caption)


def _draw_room(axes: "Axes", size: np.ndarray, poses: Mapping[str, np.ndarray]) -> None:
    length, width = size[:2]
    axes.fill([0, length, length, 0], [0, 0, width, width], fc="#f5f7f9", ec="#1c2430", lw=2)
    nose_m = 0.07 * max(length, width)
    for colour, head, source, yaw in zip(
        pages.COLOURS,
        poses["head_position_m"][:, :2],
        poses["source_position_m"][:, :2],
        poses["head_yaw_deg"],
        strict=False,
    ):
        axes.plot(*np.transpose([head, source]), ":", color=colour, lw=1)
        axes.plot(*source, "*", color=colour, ms=10)
        axes.plot(*head, "o", color=colour, ms=8)
        axes.arrow(*head, *nose_m * angles.direction(yaw)[:2], color=colour, head_width=nose_m / 4)
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.grid(False)
    axes.spines[:].set_visible(False)


def _players(split: StoredSplit) -> Iterator[Panel]:
    """Clips from left to right, of each kind in turn."""
    labels, rate = split.labels, split.manifest.sample_rate
    drawn = cues.sample(len(split), 100 * _PLAYERS)
    by_azimuth = drawn[np.argsort(-clip_azimuths_deg(labels)[drawn], kind="stable")]
    kinds = np.unique(labels["kind"][drawn])
    for place, stretch in enumerate(np.array_split(by_azimuth, min(_PLAYERS, len(drawn)))):
        of_kind = stretch[labels["kind"][stretch] == kinds[place % len(kinds)]]
        choices = of_kind if len(of_kind) else stretch
        clip = split[choices[len(choices) // 2]]
        caption = _caption(clip)
        yield Panel(
            pages.audio_tag(clip["audio"][:, : int(_PLAYER_S * rate)], rate, caption), caption
        )


def _caption(clip: dict[str, Any]) -> str:
    azimuth = round(float(clip_azimuths_deg(clip)), 2)
    where = f"{clip['clip_id']}: {clip['kind']} at {azimuth:zg}°"
    if 0 < abs(azimuth) < 180:
        where += " (left)" if azimuth > 0 else " (right)"
    return ", ".join([where, *clip_conditions(clip)])
