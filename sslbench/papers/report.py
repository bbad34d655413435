"""What a reproduction found, as one HTML page, as JSON and as text."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import methodcaller
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic_core import to_json

from sslbench import __version__
from sslbench.core import files, tables
from sslbench.reports import pages

PAGE_FILE, NUMBERS_FILE = "report.html", "report.json"
COLUMNS = 4  # of a plot with a panel for each of many things
_WIDTH_IN = 10

Verdict = Literal["holds", "does not hold", "unclear", "yes", "no"]


@dataclass(frozen=True)
class Finding:
    """A paper's claim with its verdict, or a question that it leaves open with "yes" or "no"."""

    claim: str
    paper: str
    ours: str
    verdict: Verdict


@dataclass(frozen=True)
class Table:
    """Figures as they are shown."""

    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Plot:
    """A figure, which `draw` puts into a drawing as wide as the page."""

    caption: str
    draw: Callable[[Figure], None]
    height_in: float

    def svg(self) -> str:
        """The figure as an inline image."""
        with pages.figure(_WIDTH_IN, self.height_in) as drawing:
            self.draw(drawing)
            return pages.svg(drawing, self.caption)


@dataclass(frozen=True)
class Section:
    """One experiment. `numbers` holds its figures unrounded."""

    key: str
    title: str
    method: str
    findings: Sequence[Finding] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    numbers: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """A paper reproduced. `notes` say what was run, and how that differs from the paper."""

    title: str
    asked: Mapping[str, Any]
    notes: Sequence[str]
    sections: Sequence[Section]

    @property
    def findings(self) -> list[Finding]:
        """Those of every section."""
        return [finding for section in self.sections for finding in section.findings]

    def to_json(self) -> str:
        """The settings, and each section's findings and numbers. What is undefined is null."""
        sections = {
            section.key: {"findings": section.findings, **section.numbers}
            for section in self.sections
        }
        whole = {"sslbench_version": __version__, **self.asked, "notes": self.notes, **sections}
        as_list = methodcaller("tolist")  # for NumPy's arrays and numbers
        return to_json(whole, indent=1, inf_nan_mode="null", fallback=as_list).decode()

    def to_text(self) -> str:
        """Each finding with its verdict, then the notes."""
        lines = [self.title, ""]
        for one in self.findings:
            lines += [f"[{one.verdict}] {one.claim}", f"    paper: {one.paper}"]
            lines += [f"    ours:  {one.ours}"]
        return "\n".join(map(tables.plain, [*lines, "", *self.notes]))

    def write(self, folder: Path) -> None:
        """Write ``report.json`` and ``report.html``."""
        files.write_text(folder / NUMBERS_FILE, self.to_json() + "\n")
        page = pages.render("reproduction.html", "sslbench.papers", report=self)
        files.write_text(folder / PAGE_FILE, page)


def holds(*conditions: Any) -> Verdict:
    """The verdict on a claim that needs all of `conditions`."""
    return "holds" if all(np.all(one) for one in conditions) else "does not hold"


def signed(holds_clearly: Any, fails_clearly: Any) -> Verdict:
    """The verdict on a difference, which may be too small to have a certain sign."""
    if holds_clearly:
        return "holds"
    return "does not hold" if fails_clearly else "unclear"


def panel_rows(count: int) -> int:
    """How many rows `count` panels need."""
    return math.ceil(count / COLUMNS)


def panels(figure: Figure, count: int) -> list[Axes]:
    """Add `count` panels to `figure`, row by row."""
    return [figure.add_subplot(panel_rows(count), min(COLUMNS, count), n + 1) for n in range(count)]
