"""One result as text for a terminal."""

import textwrap

from sslbench.core import tables
from sslbench.core.words import first_names
from sslbench.scoring.labels import CONDITIONS
from sslbench.scoring.result import Result
from sslbench.scoring.scores import BreakdownRow
from sslbench.scoring.tallies import METRICS, show_each

# Beside the headline, where a table has no room for all; the first that a result has.
_SECOND = ("accuracy_nearest", "accuracy_10deg", "f_score_20deg")
_MOST_ROWS = 13
_MAY_BE_LONG = ("kind", "azimuth_deg")  # and are then left to result.json and the report


def summary(result: Result) -> str:
    """The scores with their intervals, the breakdowns, and any notes and hints."""
    rows = []
    for name, ends in result.intervals.items():
        metric = METRICS[name]
        rows.append([metric.heading, metric.show(result.metrics[name]), metric.show_interval(ends)])
    parts = [
        tables.plain(f"{result.model.title} on {data_title(result)}"),
        tables.render(["Metric", "Score", "95 % interval"], rows),
    ]
    shown = [result.headline, *[name for name in _SECOND if name in result.metrics][:1]]
    for condition, breakdown in result.breakdowns.items():
        if len(breakdown) <= _MOST_ROWS or condition not in _MAY_BE_LONG:
            headers = [CONDITIONS[condition], "Clips", "Units"]
            headers += [METRICS[name].heading for name in shown]
            parts.append(tables.render(headers, [_cells(row, shown) for row in breakdown]))
    remarks = [result.uncertainty.sentence(), *(f"Note: {note}" for note in result.notes)]
    if result.dataset.task.by_frame:
        remarks.insert(0, result.model.look_ahead_sentence(result.dataset))
    if result.allowed_overlap:
        overlap = first_names(result.allowed_overlap)
        remarks.append(f"Overlap: the model was trained on part of this split ({overlap}).")
    return "\n\n".join([*parts, paragraphs(remarks + [f"Hint: {hint}" for hint in result.hints])])


def data_title(result: Result) -> str:
    """Such as "front10 (official, version 1), test split, 1,200 clips"."""
    data = result.dataset
    name = data.name
    if result.track:
        name = f"{result.track} (official, version {result.track_version})"
    return f"{name}, {data.split} split, {data.clips:,} clips"


def paragraphs(remarks: list[str]) -> str:
    """Each remark wrapped to the width of a terminal."""
    return "\n".join(
        textwrap.fill(tables.plain(remark), 100, subsequent_indent="  ", break_on_hyphens=False)
        for remark in remarks
    )


def _cells(row: BreakdownRow, names: list[str]) -> list[str | int | None]:
    return [row.label, row.clips, row.units, *show_each(row.metrics, names)]
