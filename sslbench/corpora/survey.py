"""Listening to a whole folder before anything is written: its faults, its labels, its cuts."""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sslbench.core.errors import UserError, refuse
from sslbench.corpora import cutting, delays
from sslbench.corpora.audio_files import AudioFile, open_track
from sslbench.corpora.label_check import Heard, check_labels, convert, longest_delay_s
from sslbench.corpora.levels import SILENT_DB, Levels, measure
from sslbench.corpora.listing import Entry, list_entries
from sslbench.recipe.recordings import ImportRecipe
from sslbench.sounds import audio
from sslbench.sounds.activity import frame_length

log = logging.getLogger(__name__)

_BLOCK_FRAMES = 200
_END_SLACK_S = 0.1  # a typed end may be rounded up past the file's
_EXCERPTS, _EXCERPT_S, _BEFORE_S = 4, 2.0, 0.1  # what the delay is measured on
_SKIP = (
    "Mend or move what is named above, or leave it out with --skip-unusable (in a recipe, "
    "skip_unusable = true)."
)


@dataclass(frozen=True)
class Take:
    """A usable recording, or span of one. `clips` are first and end samples at its own rate."""

    entry: Entry
    track: AudioFile
    identity: str
    azimuth_deg: float
    clips: list[tuple[int, int]]
    delay: delays.Delay


@dataclass
class _Findings:
    takes: list[Take] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def survey(recipe: ImportRecipe) -> list[Take]:
    """Read every labelled file once, and report all that is wrong in one message."""
    table = recipe.recordings
    listing = list_entries(Path(table.folder), table)
    found = _Findings(unusable=list(listing.unpaired))
    by_file = [list(entries) for _, entries in groupby(listing.entries, lambda e: e.paths)]
    for entries in tqdm(by_file, desc="checking", unit="file", delay=1, leave=False):
        try:
            _survey_file(entries, recipe, found)
        except UserError as error:
            found.unusable.append(str(error).replace(f"{Path(table.folder).absolute()}/", ""))
    found.notes += _copies(found.takes)
    if compressed := sorted({take.entry.name for take in found.takes if take.track.lossy}):
        found.notes.append(
            f"Compressed files: {len(compressed):,}, such as {compressed[0]} (kept). A lossy "
            "codec may erase the delay between the ears at high frequencies."
        )
    heard = [Heard(str(t.entry), t.entry.azimuth_deg, t.delay, _sets(t.entry)) for t in found.takes]
    opposed = check_labels(heard, table, recipe.name, spacing_m=table.mic_spacing_m, flags=True)

    if (
        listing.mistakes
        or opposed
        or not found.takes
        or (found.unusable and not table.skip_unusable)
    ):
        skippable = found.unusable and found.takes and not table.skip_unusable
        advice = [_SKIP] if skippable else []
        problems = [*listing.mistakes, *found.unusable, *advice, *found.notes, *opposed]
        refuse(f"Nothing was imported from {table.folder}", problems)
    for heading, lines in ("Left out:", found.unusable), ("Note:", found.notes):
        if lines:
            log.warning("%s", "\n  - ".join([heading, *lines]))
    return found.takes


def _survey_file(entries: list[Entry], recipe: ImportRecipe, found: _Findings) -> None:
    table = recipe.recordings
    track = open_track(entries[0].paths, table)
    if len(track.channels) > 2:
        raise UserError(
            f"{entries[0].name}: it has {len(track.channels)} channels. Choose the left and the "
            "right, counted from 0, with --channels 0 1 (in a recipe, channels = [0, 1])."
        )
    rate = track.sample_rate
    levels = measure(track.blocks(_BLOCK_FRAMES * frame_length(rate)), rate)
    target = recipe.sample_rate or rate
    length = math.ceil(round(recipe.clip_s * target) * rate / target)
    kept = []
    for entry in entries:
        azimuth = float(convert(entry.azimuth_deg, table))
        span = _span(entry, levels, rate)
        if fault := _fault(entry, span, azimuth, rate):
            found.unusable.append(fault)
        elif not (clips := cutting.cut(span, length, table.cut)):
            found.unusable.append(f"{entry}: it has no clear onset. Try --cut activity.")
        else:
            kept.append((entry, span, azimuth, clips))
            if span.levels.clipped > 2:  # a file that was normalised touches full scale, too
                found.notes.append(f"{entry}: clipped at {span.levels.clipped:,} samples (kept).")
            if span.levels.identical:
                found.notes.append(
                    f"{entry}: its channels are identical (kept: it lies on the midline)."
                )
    listened = [_to_listen_to(span, rate) for _, span, _, _ in kept]
    excerpts = track.excerpts(place for places in listened for place in places)
    identity, max_s = track.identity(), longest_delay_s(table.mic_spacing_m)
    for (entry, _, azimuth, clips), places in zip(kept, listened, strict=True):
        sounds = [audio.resample(next(excerpts), rate, delays.RATE) for _ in places]
        delay = delays.direct_delay(sounds, max_s)
        found.takes.append(Take(entry, track, identity, azimuth, clips, delay))


def _span(entry: Entry, levels: Levels, rate: int) -> cutting.Span:
    start, stop = (round(min(s * rate, levels.samples)) for s in (entry.start_s, entry.end_s))
    return cutting.Span(start, stop, levels.between(start, stop))


def _fault(entry: Entry, span: cutting.Span, azimuth_deg: float, rate: int) -> str | None:
    levels, lasts_s = span.levels, span.levels.samples / rate
    if entry.start_s >= lasts_s or lasts_s + _END_SLACK_S < entry.end_s < math.inf:
        return (
            f"{entry}: its span runs past the end of the file, at {lasts_s:.2f} s. Give start_s "
            "and end_s in seconds."
        )
    if span.stop - span.start < levels.hop:
        return f"{entry}: it lasts under 10 ms."
    if levels.loudest_db < SILENT_DB:
        return f"{entry}: it is silent: its level stays below {SILENT_DB:g} dB of full scale."
    if side := levels.dead_channel:
        return f"{entry}: its {side} channel is dead."
    # A symmetric head does give equal channels for a source straight ahead.
    if levels.identical and azimuth_deg not in (0, 180):
        return f"{entry}: its two channels are identical, as in a mono sound saved as stereo."
    if not len(span.direct()):
        return f"{entry}: no sound begins or goes on in it."
    return None


def _to_listen_to(span: cutting.Span, rate: int) -> list[tuple[int, int]]:
    """A few excerpts from all over the span, so that a spoken slate at its start cannot decide."""
    length = round(_EXCERPT_S * rate)
    starts = [start for start, _ in cutting.cut(span, length, "activity")]
    chosen = np.unique(np.linspace(0, len(starts) - 1, _EXCERPTS).round().astype(int))
    return [
        (max(span.start, starts[n] - round(_BEFORE_S * rate)), min(span.stop, starts[n] + length))
        for n in chosen
    ]


def _sets(entry: Entry) -> tuple[str, ...]:
    path = Path(entry.name)
    return *map(str, (path, *path.parents)), f"kind {entry.kind}", f"group {entry.group_name}"


def _copies(takes: list[Take]) -> list[str]:
    names: dict[str, set[str]] = defaultdict(set)
    for take in takes:
        names[take.identity].add(take.entry.name)
    return [
        f"{', '.join(sorted(n))}: copies of one file (kept)." for n in names.values() if len(n) > 1
    ]
