"""The report on Amouyal and Rainton (1995)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sslbench.dataset.manifest import Manifest
from sslbench.metrics.intervals import ENOUGH_UNITS, resampling
from sslbench.papers.atr_findings import Counts, findings
from sslbench.papers.atr_runs import (
    NETWORKS,
    TOLERANCE_DEG,
    WINDOWS_MS,
    AtrBudget,
    WindowSweep,
    name_of,
)
from sslbench.papers.measurements import Reproduction
from sslbench.papers.report import COLUMNS, Plot, Report, Section, Table, panel_rows, panels

Rates = Mapping[str, np.ndarray]  # by network, (training window, test window); and of peak picking

_TITLES = dict(zip(NETWORKS, ("IAD", "ITD", "ITD and IAD"), strict=True))
_PEAKS = "Peak picking"
_WINDOWS = [f"{window} ms" for window in WINDOWS_MS]
_MOST_KINDS = 8  # that get panels of their own; the tables have them all


def report(
    folder: Reproduction, sweep: WindowSweep, budget: AtrBudget, asked: Mapping[str, Any]
) -> Report:
    """From a folder in which the whole sweep is measured."""
    runs = [[folder.read(name_of(net, window)).arrays for window in WINDOWS_MS] for net in NETWORKS]
    labels = sweep.test.labels
    counts = Counts(
        runs[0][0]["detected"],
        np.array([[run["hits"] for run in row] for row in runs]),
        np.array([run["peak_hits"] for run in runs[NETWORKS.index("itd-mlp")]]),
        labels["kind"],
        resampling(labels["group"], labels.get("room")),
    )
    title = "Amouyal and Rainton (1995), Sound Localization in the Horizontal Plane"
    sections = [_by_window(counts, sweep), _by_kind(counts)]
    return Report(title, asked, _notes(sweep.data, budget, counts), sections)


def _by_window(counts: Counts, sweep: WindowSweep) -> Section:
    rates, detected = _rates(counts), counts.detected.mean(axis=1) / sweep.frames
    windows = "1 window" if sweep.frames == 1 else f"{sweep.frames} windows"
    right = f"within {TOLERANCE_DEG:g}° of the truth"
    if sweep.data.azimuths_deg is not None:
        right = f"the right one of {len(sweep.data.azimuths_deg)} positions"
    tables = []
    for network, title in _TITLES.items():
        rows = dict(zip(_WINDOWS, rates[network], strict=True))
        caption = f"{title} network: a column for each test window."
        tables.append(_table(caption, rows, heading="Trained at"))
    rows = {_PEAKS: rates["peak_picking"], "Detected": detected}
    tables.append(_table("Peak picking, and the share of all windows that are detected.", rows))
    return Section(
        "sweep",
        "The window sweep",
        "Each network is trained at six lengths of window and tested at all six. A test clip gives "
        f"{windows}, centred on peaks. The recognition rate is the share "
        f"of the detected windows whose answer is {right}. Unless a finding says otherwise, its "
        "rates are means over the six lengths, with the same in training and test. In brackets is "
        "the difference's 95 % interval, from flipping the signs of whole speakers, pieces or "
        "rooms; a finding is unclear where it includes 0.",
        findings(counts),
        tables,
        [Plot("Ours, as in the report's figures 12, 14 and 15.", partial(_draw_sweep, rates), 3.3)],
        {
            "windows_ms": WINDOWS_MS,
            "axes": ["training window", "test window"],
            "recognition": rates,
            "detected": detected,
        },
    )


def _by_kind(counts: Counts) -> Section:
    by_kind = {kind: _rates(counts, kind) for kind in counts.kinds}
    drawn = {"All sounds": _rates(counts)} | dict(list(by_kind.items())[:_MOST_KINDS])
    height = 0.4 + 2.6 * panel_rows(len(drawn))
    return Section(
        "by_kind",
        "By kind of sound",
        "Recognition rates with the same window in training and test. The networks are trained on "
        "all kinds together. The JSON has each kind's whole sweep.",
        tables=[_table(kind, _matched(rates)) for kind, rates in by_kind.items()],
        plots=[Plot("The three networks and peak picking.", partial(_draw_kinds, drawn), height)],
        numbers={"recognition": by_kind},
    )


def _rates(counts: Counts, kind: str | None = None) -> Rates:
    among = slice(None) if kind is None else counts.kind == kind
    detected = counts.detected[:, among].sum(axis=1)
    hits = dict(zip(NETWORKS, counts.hits, strict=True)) | {"peak_picking": counts.peak_hits}
    of = np.where(detected > 0, detected, np.nan)
    return {name: one[..., among].sum(axis=-1) / of for name, one in hits.items()}


def _matched(rates: Rates) -> Rates:
    """By each method's title, its rates with the same window in training and test."""
    of_networks = {title: rates[network].diagonal() for network, title in _TITLES.items()}
    return of_networks | {_PEAKS: rates["peak_picking"]}


def _notes(data: Manifest, budget: AtrBudget, counts: Counts) -> list[str]:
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


def _table(caption: str, rates: Rates, heading: str = "") -> Table:
    rows = [[name, *map(_percent, row)] for name, row in rates.items()]
    return Table(caption, [heading, *_WINDOWS], rows)


def _percent(rate: float) -> str:
    return f"{rate:.1%}" if np.isfinite(rate) else "–"


def _label(axes: Axes, title: str, xlabel: str) -> None:
    axes.set(title=title, xscale="log", xlabel=xlabel, ylim=(0, 102))
    axes.set_xticks(WINDOWS_MS, map(str, WINDOWS_MS))
    axes.minorticks_off()


def _draw_sweep(rates: Rates, figure: Figure) -> None:
    row = dict(zip(NETWORKS, figure.subplots(1, len(NETWORKS), sharey=True), strict=True))
    colours = colormaps["viridis"](np.linspace(0.9, 0, len(WINDOWS_MS)))
    for network, axes in row.items():
        for curve, window, colour in zip(rates[network], _WINDOWS, colours, strict=True):
            axes.plot(WINDOWS_MS, 100 * curve, ".-", color=colour, label=window)
        _label(axes, _TITLES[network], "Test window (ms)")
    row["iad-mlp"].set_ylabel("Recognition rate (%)")
    row["itd-mlp"].plot(WINDOWS_MS, 100 * rates["peak_picking"], "k:", label=_PEAKS)
    figure.legend(handles=row["itd-mlp"].lines, loc="outside right center", title="Trained at")


def _draw_kinds(by_kind: Mapping[str, Rates], figure: Figure) -> None:
    grid = panels(figure, len(by_kind))
    for axes, (kind, rates) in zip(grid, by_kind.items(), strict=True):
        for method, curve in _matched(rates).items():
            axes.plot(WINDOWS_MS, 100 * curve, "k:" if method == _PEAKS else ".-", label=method)
        _label(axes, kind[:30], "Window (ms)")
    for axes in grid[::COLUMNS]:
        axes.set_ylabel("Recognition rate (%)")
    figure.legend(handles=axes.lines, loc="outside lower center", ncols=4)
