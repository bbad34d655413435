"""What a reproduction found, as one HTML page, as JSON and as text."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sslbench import __version__
from sslbench.core import files, tables
from sslbench.reports import pages

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_FILE, NUMBERS_FILE = "report.html", "report.json"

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
    """A figure, which `draw` puts into a drawing of `size_in` inches."""

    caption: str
    draw: Callable[["Figure"], None]
    size_in: tuple[float, float]

    def svg(self) -> str:
        with pages.figure(*self.size_in) as drawing:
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
            section.key: {"findings": [asdict(one) for one in section.findings], **section.numbers}
            for section in self.sections
        }
        whole = {"sslbench_version": __version__, **self.asked, "notes": self.notes, **sections}
        return json.dumps(_plain(whole), indent=1, ensure_ascii=False, allow_nan=False)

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
    return "holds" if holds_clearly else "does not hold" if fails_clearly else "unclear"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
