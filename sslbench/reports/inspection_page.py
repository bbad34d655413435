"""The plots and clips of a dataset's page. They come from a bounded sample, whatever its size."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from markupsafe import Markup

from sslbench import angles, seeds
from sslbench.cues.correlation import MAX_ITD_S, itd_s
from sslbench.dataset.reader import StoredSplit
from sslbench.reports import pages
from sslbench.reports.inspection import CONDITIONS, Inspection, finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CUE_CLIPS, _CUE_VALUES = 600, 40_000_000  # the most clips, and samples in all, that are measured
_PLAYERS, _PLAYER_S = 9, 5.0
_ROOMS, _POSES = 6, 4
_SLOWEST_SOUND_M_S = 300.0


class Panel(NamedTuple):
    """A plot or a player, with its caption."""

    content: Markup
    caption: str


def page(found: Inspection, splits: Mapping[str, StoredSplit]) -> str:
    """The whole page."""
    shown = splits.get("test") or next(iter(splits.values()))
    return pages.render(
        "inspection.html",
        found=found,
        manifest=found.manifest,
        recipe=json.dumps(found.manifest.recipe, indent=2, ensure_ascii=False),
        credits=[(credit.what, credit.who, credit.licence) for credit in found.manifest.credits],
        spreads=list(_spreads(splits)),
        cues=list(_cues(splits)) if found.manifest.channels > 1 else [],
        rooms=list(_rooms(shown)),
        players=list(_players(shown)),
        shown=shown.split,
    )


def _sample(size: int, count: int) -> np.ndarray:
    return seeds.permutation(seeds.key("inspect"), size)[:count]


def _spreads(splits: Mapping[str, StoredSplit]) -> Iterator[Panel]:
    for label, title in {"azimuth_deg": "Azimuth (°)", **CONDITIONS}.items():
        columns = {name: finite(split.labels, label) for name, split in splits.items()}
        values = np.unique(np.concatenate(list(columns.values())))
        if len(values) < 2 or np.ptp(values) < 1e-6:
            continue
        discrete = len(values) <= 40
        edges = np.linspace(values[0], values[-1], 13)
        centres = values if discrete else (edges[1:] + edges[:-1]) / 2
        width = 0.8 * max(np.diff(centres).min(), np.ptp(centres) / 60) / len(splits)
        with pages.figure(4.2, 2.6) as figure:
            axes = figure.subplots()
            for place, (name, column) in enumerate(columns.items()):
                counts = np.histogram(column, [*values, np.inf] if discrete else edges)[0]
                shift = (place - (len(splits) - 1) / 2) * width
                axes.bar(centres + shift, 100 * counts / len(splits[name]), width, label=name)
            axes.set(xlabel=title, ylabel="Share of the split (%)")
            if len(values) <= 12:
                axes.set_xticks(values, [f"{value:.3g}" for value in values])
            figure.legend(loc="outside upper right", ncols=3)
            yield Panel(pages.svg(figure, f"{title} in each split"), "")


def _interaural(audio: np.ndarray, rate: int, max_s: float) -> tuple[np.ndarray, np.ndarray]:
    """ITD in µs and ILD in dB of channels 0 and 1, from (..., channel, sample)."""
    pair = audio[..., :2, :]
    energy = np.square(pair, dtype=np.float64).sum(axis=-1) + 1e-30
    return 1e6 * itd_s(pair, rate, max_s), 10 * np.log10(energy[..., 0] / energy[..., 1])


def _cues(splits: Mapping[str, StoredSplit]) -> Iterator[Panel]:
    first = next(iter(splits.values()))
    manifest, total = first.manifest, sum(map(len, splits.values()))
    mics = np.array(manifest.receiver.mics_m or np.zeros((2, 3)))
    spacing_m = float(np.linalg.norm(np.ptp(mics[:2], axis=0)))
    max_s = min(max(MAX_ITD_S, spacing_m / _SLOWEST_SOUND_M_S), 0.1)
    count = min(_CUE_CLIPS, max(1, _CUE_VALUES // (manifest.channels * manifest.samples)))
    picked = [
        split[index]
        for split in splits.values()
        for index in _sample(len(split), -(-count * len(split) // total))
    ]
    measured = np.array([_interaural(c["audio"], manifest.sample_rate, max_s) for c in picked])
    azimuth = np.array([clip["azimuth_deg"] for clip in picked])
    kinds = np.array([clip["kind"] for clip in picked])
    if len(np.unique(kinds)) > len(pages.COLOURS) - 1:
        kinds = np.full(len(picked), "all kinds")
    grid = np.arange(-179, 181)
    seen = np.abs(grid) <= (90 if angles.is_frontal(np.nan_to_num(azimuth)) else 180)
    expected = _interaural(first.responses()[seen], manifest.sample_rate, max_s)
    left = "the left ear" if manifest.receiver.kind == "head" else "channel 0, of channels 0 and 1,"
    for title, values, curve, meaning in [
        ("ITD (µs)", measured[:, 0], expected[0], f"Positive where {left} leads, at 200–1,500 Hz."),
        ("ILD (dB)", measured[:, 1], expected[1], f"Positive where {left} is louder, broadband."),
    ]:
        with pages.figure(5.4, 3.8) as figure:
            axes = figure.subplots()
            names = np.unique(kinds).tolist()
            marks: list[Any] = []
            for place, kind in enumerate(names):
                # Kinds stand side by side at a discrete position, so that none hides another.
                shift = 2.0 * (place - (len(names) - 1) / 2) * (manifest.azimuths_deg is not None)
                at = kinds == kind
                marks.append(axes.scatter(azimuth[at] + shift, values[at], 9, alpha=0.6, lw=0))
            marks += axes.plot(grid[seen], curve, color=pages.COLOURS[-1], lw=1)
            step = 30 if seen.sum() < 360 else 60
            ticks = grid[seen & (grid % step == 0)]
            axes.set(xlabel="Labelled azimuth (°)", ylabel=title, xticks=ticks)
            legend = [*(name[:24] for name in names), "free field"]
            figure.legend(marks, legend, loc="outside upper right", ncols=4, markerscale=1.8)
            caption = f"{meaning} {len(picked):,} clips, drawn at random from all splits."
            yield Panel(pages.svg(figure, f"{title} against the label"), caption)


def _rooms(split: StoredSplit) -> Iterator[Panel]:
    labels = split.labels
    poses = ("room_size_m", "head_position_m", "source_position_m", "head_yaw_deg")
    if not {"room", *poses} <= set(labels):
        return
    order = _sample(len(split), len(split))
    order = order[np.isfinite(labels["room_size_m"][order, :2]).all(axis=1)]
    for room in list(dict.fromkeys(labels["room"][order].tolist()))[:_ROOMS]:
        clips = order[labels["room"][order] == room]
        size = labels["room_size_m"][clips[0]]
        clips = clips[(labels["room_size_m"][clips] == size).all(axis=1)]
        with pages.figure(4.2, 3.2) as figure:
            _draw_room(
                figure.subplots(), size, {name: labels[name][clips[:_POSES]] for name in poses}
            )
            sides = " × ".join(f"{side:.1f}" for side in size if side > 0)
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
    drawn = _sample(len(split), 100 * _PLAYERS)
    by_azimuth = drawn[np.argsort(-labels["azimuth_deg"][drawn], kind="stable")]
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
    azimuth = round(clip["azimuth_deg"], 1) + 0
    side = " (left)" if 0 < azimuth < 180 else " (right)" if azimuth < 0 else ""
    facts = [f"{clip['clip_id']}: {clip['kind']} at {azimuth:g}°{side}"]
    for label, form in [("rt60_s", "RT60 {:.2f} s"), ("snr_db", "SNR {:z.0f} dB")]:
        if isinstance(value := clip.get(label), float) and np.isfinite(value):
            facts.append(form.format(value))
    return ", ".join(facts)
