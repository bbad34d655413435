"""The report on Amouyal and Rainton (1995)."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sslbench.dataset.reader import StoredSplit
from sslbench.metrics.intervals import ENOUGH_UNITS, resampling
from sslbench.papers import atr_runs
from sslbench.papers.atr_findings import Counts, findings
from sslbench.papers.atr_runs import NETWORKS, WINDOWS_MS, AtrBudget, name_of
from sslbench.papers.measurements import Folder
from sslbench.papers.report import Plot, Report, Section, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_METHODS = ("IAD", "ITD", "ITD and IAD", "Peak picking")
_WINDOWS = [f"{window} ms" for window in WINDOWS_MS]
_MOST_KINDS = 8  # that get panels of their own; the tables have them all


def report(
    folder: Folder, test: StoredSplit, budget: AtrBudget, asked: Mapping[str, Any]
) -> Report:
    """From a folder in which the whole sweep is measured."""
    runs = [[folder.read(name_of(net, window)) for window in WINDOWS_MS] for net in NETWORKS]
    counts = Counts(
        runs[0][0].arrays["detected"],
        np.array([[run.arrays["hits"] for run in row] for row in runs]),
        np.array([run.arrays["peak_hits"] for run in runs[NETWORKS.index("itd-mlp")]]),
        test.labels["kind"],
        resampling(test.labels["group"], test.labels.get("room")),
    )
    numbers, by_kind = _numbers(counts), {kind: _numbers(counts, kind) for kind in counts.kinds}
    data, frames = test.manifest, atr_runs.frames_of(test.manifest)
    detected = counts.detected.mean(axis=1) / frames
    right = (
        f"within {atr_runs.TOLERANCE_DEG:g}° of the truth"
        if data.azimuths_deg is None
        else f"the right one of {len(data.azimuths_deg)} positions"
    )
    sweep = Section(
        "sweep",
        "The window sweep",
        "Each network is trained at six lengths of window and tested at all six. A test clip gives "
        f"{frames} window{'s' * (frames > 1)}, centred on peaks. The recognition rate is the share "
        f"of the detected windows whose answer is {right}. Unless a finding says otherwise, its "
        "rates are means over the six lengths, with the same in training and test. In brackets is "
        "the difference's 95 % interval, from flipping the signs of whole speakers, pieces or "
        "rooms; a finding is unclear where it includes 0.",
        findings(counts),
        [_grid(f"{method} network", numbers[net]) for method, net in _named()]
        + [
            Table(
                "Peak picking, and the share of all windows that are detected.",
                ["", *_WINDOWS],
                [
                    ["Peak picking", *_percent(numbers["peak_picking"])],
                    ["Detected", *_percent(detected)],
                ],
            )
        ],
        [
            Plot(
                "Ours, as in the report's figures 12, 14 and 15.",
                partial(_draw_sweep, numbers),
                (10, 3.3),
            )
        ],
        {
            "windows_ms": WINDOWS_MS,
            "axes": ["training window", "test window"],
            "recognition": numbers,
            "detected": detected,
        },
    )
    panels = {"All sounds": numbers} | dict(list(by_kind.items())[:_MOST_KINDS])
    kinds = Section(
        "by_kind",
        "By kind of sound",
        "Recognition rates with the same window in training and test. The networks are trained on "
        "all kinds together. The JSON has each kind's whole sweep.",
        tables=[
            Table(
                kind,
                ["", *_WINDOWS],
                [[name, *_percent(row)] for name, row in zip(_METHODS, _matched(one), strict=True)],
            )
            for kind, one in by_kind.items()
        ],
        plots=[
            Plot(
                "The three networks and peak picking.",
                partial(_draw_kinds, panels),
                (10, 0.4 + 2.6 * -(-len(panels) // 4)),
            )
        ],
        numbers={"recognition": by_kind},
    )
    title = "Amouyal and Rainton (1995), Sound Localization in the Horizontal Plane"
    return Report(title, asked, _notes(test, budget, counts), [sweep, kinds])


def _named() -> list[tuple[str, str]]:
    return list(zip(_METHODS, NETWORKS, strict=False))


def _numbers(counts: Counts, kind: str | None = None) -> dict[str, np.ndarray]:
    among = slice(None) if kind is None else counts.kind == kind
    detected = counts.detected[:, among].sum(axis=1)
    hits = dict(zip(NETWORKS, counts.hits, strict=True)) | {"peak_picking": counts.peak_hits}
    of = np.where(detected > 0, detected, np.nan)
    return {name: one[..., among].sum(axis=-1) / of for name, one in hits.items()}


def _matched(numbers: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return [*(numbers[network].diagonal() for network in NETWORKS), numbers["peak_picking"]]


def _notes(test: StoredSplit, budget: AtrBudget, counts: Counts) -> list[str]:
    data = test.manifest
    clip_ms = 1000 * data.samples / data.sample_rate
    sizes = ", ".join(f"{split.clips:,} {name}" for name, split in data.splits.items())
    notes = [
        f"The data is {data.name}: {sizes} clips of {clip_ms / 1000:.3g} s at "
        f"{data.sample_rate:,} Hz. The report's own recordings are not public, so this tests "
        "whether its findings carry over, and cannot match its figures.",
        "The budget is the report's own: 32 passes of gradient descent at 0.01 with momentum 0.9."
        if budget.steps is None
        else f"The budget is cut to {budget.steps:,} batches of 128 windows, with Adam and "
        "cross-entropy. The report has 32 passes of gradient descent, a window at a time.",
        "Each network is trained once: the intervals do not cover the choice of training seed.",
    ]
    if "val" in data.splits:
        notes += ["The weights that did best on the validation split are kept."]
    if "sounds" not in data.held_out:
        notes += ["Training and test may share sounds, which flatters the networks."]
    if too_long := [str(window) for window in WINDOWS_MS if window > clip_ms]:
        notes += [f"Windows of {', '.join(too_long)} ms are cut to the clip's {clip_ms:.0f} ms."]
    if counts.draws.units < ENOUGH_UNITS:
        notes += [f"The intervals rest on only {counts.draws.units} independent groups."]
    return notes + [f"{one.what}: {one.who} ({one.licence})." for one in data.credits]


def _percent(rates: np.ndarray) -> list[str]:
    return [f"{rate:.1%}" if np.isfinite(rate) else "–" for rate in rates]


def _grid(caption: str, rates: np.ndarray) -> Table:
    rows = [[window, *_percent(row)] for window, row in zip(_WINDOWS, rates, strict=True)]
    return Table(f"{caption}: a column for each test window.", ["Trained at", *_WINDOWS], rows)


def _label(axes: "Axes", title: str, xlabel: str) -> None:
    axes.set(title=title, xscale="log", xlabel=xlabel, ylim=(0, 102))
    axes.set_xticks(WINDOWS_MS, map(str, WINDOWS_MS))
    axes.minorticks_off()


def _draw_sweep(numbers: Mapping[str, np.ndarray], figure: "Figure") -> None:
    from matplotlib import colormaps

    panels = figure.subplots(1, len(NETWORKS), sharey=True)
    colours = colormaps["viridis"](np.linspace(0.9, 0, len(WINDOWS_MS)))
    for axes, (method, network) in zip(panels, _named(), strict=True):
        for row, window, colour in zip(numbers[network], _WINDOWS, colours, strict=True):
            axes.plot(WINDOWS_MS, 100 * row, ".-", color=colour, label=window)
        if network == "itd-mlp":
            axes.plot(WINDOWS_MS, 100 * numbers["peak_picking"], "k:", label=_METHODS[-1])
            legend = axes.get_legend_handles_labels()
        _label(axes, method, "Test window (ms)")
    panels[0].set_ylabel("Recognition rate (%)")
    figure.legend(*legend, loc="outside right center", title="Trained at")


def _draw_kinds(panels: Mapping[str, Mapping[str, np.ndarray]], figure: "Figure") -> None:
    columns = min(4, len(panels))
    for place, (kind, numbers) in enumerate(panels.items()):
        axes = figure.add_subplot(-(-len(panels) // columns), columns, place + 1)
        styles = (".-", ".-", ".-", "k:")
        for row, method, style in zip(_matched(numbers), _METHODS, styles, strict=True):
            axes.plot(WINDOWS_MS, 100 * row, style, label=method)
        _label(axes, kind[:30], "Window (ms)")
        axes.set_ylabel("" if place % columns else "Recognition rate (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
