"""What a dataset holds: counts, balance and leakage, worked out from its stored labels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sslbench import files, tables
from sslbench.dataset.manifest import Manifest
from sslbench.dataset.reader import StoredSplit, open_dataset, read_manifest
from sslbench.dataset.shards import clip_bytes
from sslbench.dataset.space import size_text
from sslbench.errors import UserError

Labels = Mapping[str, Mapping[str, np.ndarray]]  # split, label: column

CONDITIONS = {
    "rt60_s": "RT60 (s)",
    "snr_db": "SNR (dB)",
    "distance_m": "Distance (m)",
    "elevation_deg": "Elevation (°)",
}
_HOLDABLE = {"sounds": "group", "rooms": "room", "heads": "head"}
_MAX_ROWS = 40
_SECTOR_DEG = 30
_FEW_GROUPS = 20


class Table(NamedTuple):
    """A titled table of text, whose first column names the rows."""

    title: str
    headers: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found. ``str()`` of it is the terminal's report."""

    manifest: Manifest
    summary: list[str]
    tables: list[Table]
    held_out: list[str]  # sentences on what was checked and is in one split only
    leaks: list[str]  # on what should be in one split only, and is not
    notes: list[str]

    def __str__(self) -> str:
        findings = [f"LEAK: {leak}" for leak in self.leaks] + self.held_out + self.notes
        return "\n\n".join(
            [
                "\n".join(map(tables.plain, [self.manifest.name, *self.summary])),
                *(tables.render(table.headers, table.rows) for table in self.tables),
                "\n".join(map(tables.plain, findings)),
            ]
        )


def inspect(
    folder: str | Path, html: str | Path | None = None, *, replace: bool = False
) -> Inspection:
    """Count a dataset's clips, and check its balance and that its splits share nothing held out.

    With `html`, also write one self-contained page with plots and clips to listen to. A file
    of that name that is no earlier page on this dataset is overwritten only with `replace`.
    """
    manifest = read_manifest(folder)
    splits = {name: open_dataset(folder, name) for name in manifest.splits}
    labels = {name: split.labels for name, split in splits.items()}
    held_out, leaks, notes = _leakage(manifest, labels)
    found = Inspection(
        manifest,
        _summary(manifest),
        [table for table in _tables(manifest, labels) if table.rows],
        held_out,
        leaks,
        notes + _imbalance(manifest, labels),
    )
    if html is not None:
        _write_page(found, splits, Path(html))
    return found


def _write_page(found: Inspection, splits: Mapping[str, StoredSplit], path: Path) -> None:
    from sslbench.reports.inspection_page import page

    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise UserError(f"{path} exists and is not a page. Give --html a name such as page.html.")
    files.write_text(path, page(found, splits))


def _summary(manifest: Manifest) -> list[str]:
    clips = sum(split.clips for split in manifest.splits.values())
    receiver = manifest.receiver
    return [
        f"{clips:,} clips of {manifest.samples / manifest.sample_rate:g} s, {manifest.channels} "
        f"channels at {manifest.sample_rate:,} Hz, {size_text(clips * clip_bytes(manifest))}",
        f"Receiver: {receiver.name}{' (assumed)' * receiver.assumed}. "
        f"Field of view: {manifest.field_of_view}. Fingerprint: {manifest.fingerprint[:12]}",
    ]


def _tables(manifest: Manifest, labels: Labels) -> list[Table]:
    counts = [
        ["clips", *(f"{split.clips:,}" for split in manifest.splits.values())],
        ["shards", *(f"{len(split.shards):,}" for split in manifest.splits.values())],
    ]
    for label in _HOLDABLE.values():
        if any(distinct := [len(_values(each, label)) for each in labels.values()]):
            counts.append([f"{label}s", *(f"{number:,}" for number in distinct)])
    conditions = [
        [title, *(_spread(finite(each, label)) for each in labels.values())]
        for label, title in CONDITIONS.items()
        if any(len(finite(each, label)) for each in labels.values())
    ]
    azimuths = {split: each["azimuth_deg"] for split, each in labels.items()}
    if len(np.unique(np.concatenate(list(azimuths.values())))) <= _MAX_ROWS:
        by_azimuth = _tally(azimuths, lambda angle: f"{angle + 0:g}°")
    else:
        sectors = {split: np.ceil(a / _SECTOR_DEG) * _SECTOR_DEG for split, a in azimuths.items()}
        by_azimuth = _tally(sectors, lambda top: f"{top - _SECTOR_DEG:g}° to {top + 0:g}°")
    kinds = _tally({split: each["kind"] for split, each in labels.items()}, str)
    return [
        Table("Counts", ["split", *labels], counts),
        Table("Clips of each kind", ["kind", *labels], kinds),
        Table("Conditions", ["range", *labels], conditions),
        Table("Clips at each azimuth", ["azimuth", *labels], by_azimuth),
    ]


def finite(labels: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    """A numeric label's known values; none if the dataset lacks the label."""
    column = labels.get(name)
    if column is None or column.dtype.kind not in "iuf":
        return np.empty(0)
    return column[np.isfinite(column)]


def _spread(values: np.ndarray) -> str:
    if not len(values):
        return "–"
    ends = (f"{round(end, 2) + 0:.3g}" for end in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))


def _tally(columns: Mapping[str, np.ndarray], name: Callable[..., str]) -> list[list[str]]:
    counts = [Counter(column[column == column].tolist()) for column in columns.values()]
    values = sorted(set().union(*counts))
    rows = [[name(v), *(f"{count[v]:,}" for count in counts)] for v in values[:_MAX_ROWS]]
    if rest := values[_MAX_ROWS:]:
        rows.append([f"{len(rest):,} others", *(f"{sum(c[v] for v in rest):,}" for c in counts)])
    return rows


def _values(labels: Mapping[str, np.ndarray], name: str) -> set[str]:
    return set(map(str, np.unique(labels.get(name, [])).tolist())) - {""}


def _leakage(manifest: Manifest, labels: Labels) -> tuple[list[str], list[str], list[str]]:
    """Sentences on what is held out, on what leaks, and on what is shared by design."""
    if len(labels) == 1:
        return ["No leakage: there is only one split."], [], []
    clean, leaks, notes = [], [], []
    for what, label in _HOLDABLE.items():
        values = {split: _values(each, label) for split, each in labels.items()}
        pairs = {(a, b): values[a] & values[b] for a, b in combinations(values, 2)}
        shared = set().union(*pairs.values())
        if not shared and any(values.values()):
            clean.append(f"No leakage of {what}: no {label} is in two splits.")
        elif what in manifest.held_out:
            leaks += [
                f"{a} and {b} share {_some(both, label)}, though {what} are to be held out."
                for (a, b), both in pairs.items()
                if both
            ]
        elif shared:
            notes.append(
                f"{what.capitalize()} are not held out: splits share {_some(shared, label)}."
            )
    return clean, leaks, notes


def _some(names: set[str], noun: str) -> str:
    listed = ", ".join(sorted(names)[:3]) + ", …" * (len(names) > 3)
    return f"{len(names):,} {noun}{'s' * (len(names) > 1)} ({listed})"


def _imbalance(manifest: Manifest, labels: Labels) -> list[str]:
    notes = []
    for label, noun in [("kind", "kind"), ("azimuth_deg", "azimuth")]:
        if label == "azimuth_deg" and manifest.azimuths_deg is None:
            continue
        counts = {split: Counter(each[label].tolist()) for split, each in labels.items()}
        values = set().union(*counts.values())
        for split, count in counts.items():
            least, most = min(count[value] for value in values), max(count.values())
            if most > 1.25 * least + 1:
                notes.append(
                    f"{split} is unbalanced: from {least:,} to {most:,} clips of each {noun}."
                )
    if "test" in labels and (groups := len(_values(labels["test"], "group"))) < _FEW_GROUPS:
        notes.append(
            f"test has only {groups} group{'s' * (groups > 1)}: with fewer than {_FEW_GROUPS}, "
            "intervals on its scores are rough."
        )
    return notes
