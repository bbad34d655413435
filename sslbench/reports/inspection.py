"""What a dataset holds: counts, balance and what its splits share, from its stored labels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sslbench.core import files, outputs, tables, words
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import Manifest
from sslbench.dataset.reader import open_dataset, read_manifest
from sslbench.dataset.shards import clip_bytes
from sslbench.dataset.space import size_text
from sslbench.reports import balance, holdout, physics
from sslbench.reports.holdout import Labels
from sslbench.reports.quantities import AZIMUTH, CONDITIONS, spread

_MAX_ROWS = 40
_SECTOR_DEG = 30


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
    path = None if html is None else files.expand_home(html)
    if path:
        _check_page(path, manifest, replace)
    splits = {name: open_dataset(folder, name) for name in manifest.splits}
    labels = {name: split.labels for name, split in splits.items()}
    shared = holdout.check(manifest, labels)
    found = Inspection(
        manifest,
        _summary(manifest, labels),
        [table for table in _tables(manifest, labels) if table.rows],
        shared.apart,
        shared.leaks,
        shared.notes + balance.notes(manifest, labels),
    )
    if path:
        from sslbench.reports import inspection_page, pages  # SciPy's filters are slow to import

        contents = inspection_page.contents(manifest, splits)
        files.write_text(path, pages.render("inspection.html", found=found, **contents))
    return found


def _check_page(path: Path, manifest: Manifest, replace: bool) -> None:
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{path} exists and is not a page. Give --html a name such as page.html.")
    marks = ['name="generator" content="sslbench', f"Fingerprint: {manifest.fingerprint[:12]}"]
    earlier = path.read_bytes() if path.is_file() else b""
    outputs.check_file(path, replace=replace or all(mark.encode() in earlier for mark in marks))


def _summary(manifest: Manifest, labels: Labels) -> list[str]:
    clips = sum(split.clips for split in manifest.splits.values())
    heads = set().union(*(holdout.names(each, "head") for each in labels.values()))
    receiver = manifest.receiver.name
    if manifest.receiver.assumed:
        receiver = f"not named, so {receiver} is assumed"
    elif manifest.receiver.kind == "array":
        receiver = physics.array_name(manifest)
    elif len(heads) > 1:
        receiver = f"{len(heads)} heads ({words.examples(heads)})"
    by_frame = f", every {1000 * manifest.frame_s:g} ms" if manifest.frame_s else ""
    return [
        f"{words.counted(clips, 'clip')} of {manifest.samples / manifest.sample_rate:g} s, "
        f"{words.counted(manifest.channels, 'channel')} at {manifest.sample_rate:,} Hz, "
        f"{size_text(clips * clip_bytes(manifest))}",
        f"Receiver: {receiver}. Field of view: {manifest.field_of_view}. "
        f"Scored: {words.listed(manifest.scored)}{by_frame}.",
        f"Fingerprint: {manifest.fingerprint[:12]} for all splits together. Results and their "
        "methods give the split's own, as in the table.",
    ]


def _tables(manifest: Manifest, labels: Labels) -> list[Table]:
    counts = [
        ["clips", *(f"{split.clips:,}" for split in manifest.splits.values())],
        ["shards", *(f"{len(split.shards):,}" for split in manifest.splits.values())],
        ["fingerprint", *(split.fingerprint[:12] for split in manifest.splits.values())],
    ]
    headings = {label: f"{label}s" for label in (*holdout.LABEL_OF.values(), "scene")}
    for label, heading in (headings | {"noise": "backgrounds"}).items():
        if any(distinct := [len(holdout.names(each, label)) for each in labels.values()]):
            counts.append([heading, *(f"{number:,}" for number in distinct)])
    conditions = []
    for quantity in CONDITIONS:
        spreads = [spread(quantity.known(each)) for each in labels.values()]
        if any(spreads):
            conditions.append([quantity.heading, *(text or "–" for text in spreads)])
    azimuths = {split: AZIMUTH.read(each) for split, each in labels.items()}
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


def _tally(columns: Mapping[str, np.ndarray], name: Callable[..., str]) -> list[list[str]]:
    counts = [Counter(column[column == column].tolist()) for column in columns.values()]
    values = sorted(set().union(*counts))
    rows = [[name(v), *(f"{count[v]:,}" for count in counts)] for v in values[:_MAX_ROWS]]
    if rest := values[_MAX_ROWS:]:
        rows.append([f"{len(rest):,} others", *(f"{sum(c[v] for v in rest):,}" for c in counts)])
    return rows
