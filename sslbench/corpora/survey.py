"""Listening to a whole folder before anything is written: its faults, its labels, its cuts."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Positions
from sslbench.corpora import cutting, delays
from sslbench.corpora.audio_files import AudioFile, open_audio_file
from sslbench.corpora.label_check import Heard, check_labels, convert, longest_delay_s
from sslbench.corpora.levels import SILENT_DB, Levels, measure
from sslbench.corpora.listing import list_recordings
from sslbench.corpora.recording import Recording
from sslbench.recipe.recordings import ImportRecipe
from sslbench.sounds import audio
from sslbench.sounds.activity import frame_length

log = logging.getLogger(__name__)

_BLOCK_FRAMES = 200
_END_SLACK_S = 0.1  # a typed end may be rounded up past the file's
_EXCERPTS, _EXCERPT_S, _BEFORE_S = 4, 2.0, 0.1  # what the delay is measured on
_SKIP = (
    "Repair or move what is named above, or leave it out with --skip-unusable (in a recipe, "
    "skip_unusable = true)."
)


@dataclass(frozen=True)
class Take:
    """A recording that has been heard and found usable."""

    recording: Recording
    file: AudioFile
    identity: str
    positions: Positions  # (frame, source), in our convention
    clips: list[tuple[int, int]]  # first and end samples, at the file's own rate
    delay: delays.Delay  # between channels 0 and 1


@dataclass
class _Findings:
    takes: list[Take] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def survey(recipe: ImportRecipe) -> list[Take]:
    """Read every labelled file once, and report all that is wrong in one message."""
    table = recipe.recordings
    listing = list_recordings(Path(table.folder), table)
    found = _Findings(unusable=list(listing.unpaired))
    by_file = [list(own) for _, own in groupby(listing.recordings, lambda each: each.paths)]
    for recordings in tqdm(by_file, desc="checking", unit="file", delay=1, leave=False):
        try:
            _survey_file(recordings, recipe, found)
        except UserError as error:
            found.unusable.append(str(error).replace(f"{Path(table.folder).absolute()}/", ""))
    for names in names_by_content(found.takes).values():
        if len(names) > 1:
            found.notes.append(f"{', '.join(sorted(names))}: copies of one file (kept).")
    if compressed := sorted({take.recording.name for take in found.takes if take.file.lossy}):
        found.notes.append(
            f"Compressed files: {len(compressed):,}, such as {compressed[0]} (kept). A lossy "
            "codec may erase the delay between the ears at high frequencies."
        )
    heard, spacing_m = list(map(_heard, found.takes)), table.receiver.info.spacing_m
    opposed = check_labels(heard, table, recipe.name, spacing_m=spacing_m, flags=True)

    must_repair = found.unusable and not table.skip_unusable
    if listing.mistakes or opposed or must_repair or not found.takes:
        advice = [_SKIP] if must_repair and found.takes else []
        problems = [*listing.mistakes, *found.unusable, *advice, *found.notes, *opposed]
        refuse(f"Nothing was imported from {table.folder}", problems)
    for heading, lines in ("Left out:", found.unusable), ("Note:", found.notes):
        if lines:
            log.warning("%s", "\n  - ".join([heading, *lines]))
    return found.takes


def names_by_content(takes: Iterable[Take]) -> dict[str, set[str]]:
    """The names that each `Take.identity` goes by. Several are copies of one file."""
    names = defaultdict(set)
    for take in takes:
        names[take.identity].add(take.recording.name)
    return names


def _survey_file(recordings: list[Recording], recipe: ImportRecipe, found: _Findings) -> None:
    table, receiver = recipe.recordings, recipe.recordings.receiver
    file = open_audio_file(recordings[0].paths, table)
    if len(file.channels) != receiver.channels:
        raise UserError(
            f"{recordings[0].name}: it has {len(file.channels)} channels. Choose the left and the "
            "right, counted from 0, with --channels 0 1 (in a recipe, channels = [0, 1])."
        )
    rate = file.sample_rate
    levels = measure(file.blocks(_BLOCK_FRAMES * frame_length(rate)), rate)
    target = recipe.sample_rate or rate
    length = math.ceil(round(recipe.clip_s * target) * rate / target)
    kept = []
    for recording in recordings:
        given = recording.positions
        positions = replace(given, azimuth_deg=convert(given.azimuth_deg, table))
        span = _span(recording, levels, rate)
        if fault := _fault(recording, span, positions, rate):
            found.unusable.append(fault)
        elif not (clips := cutting.cut(span, length, table.cut)):
            found.unusable.append(f"{recording}: it has no clear onset. Try --cut activity.")
        else:
            kept.append((recording, span, positions, clips))
            if span.levels.clipped > 2:  # a file that was normalised touches full scale, too
                found.notes.append(
                    f"{recording}: clipped at {span.levels.clipped:,} samples (kept)."
                )
            if span.levels.identical:
                found.notes.append(
                    f"{recording}: its channels are identical (kept: it lies on the midline)."
                )
    listened = [_to_listen_to(span, rate) for _, span, _, _ in kept]
    excerpts = file.excerpts(place for places in listened for place in places)
    identity, max_s = file.identity(), longest_delay_s(receiver.info.spacing_m)
    for (recording, _, positions, clips), places in zip(kept, listened, strict=True):
        sounds = [audio.resample(next(excerpts)[:2], rate, delays.RATE) for _ in places]
        delay = delays.direct_delay(sounds, max_s)
        found.takes.append(Take(recording, file, identity, positions, clips, delay))


def _span(recording: Recording, levels: Levels, rate: int) -> cutting.Span:
    start, stop = (
        round(min(s * rate, levels.samples)) for s in (recording.start_s, recording.end_s)
    )
    return cutting.Span(start, stop, levels.between(start, stop))


def _fault(recording: Recording, span: cutting.Span, positions: Positions, rate: int) -> str | None:
    levels, lasts_s = span.levels, span.levels.samples / rate
    if recording.start_s >= lasts_s or lasts_s + _END_SLACK_S < recording.end_s < math.inf:
        return (
            f"{recording}: its span runs past the end of the file, at {lasts_s:.2f} s. Give "
            "start_s and end_s in seconds."
        )
    if span.stop - span.start < levels.hop:
        return f"{recording}: it lasts under 10 ms."
    if levels.loudest_db < SILENT_DB:
        return f"{recording}: it is silent: its level stays below {SILENT_DB:g} dB of full scale."
    if side := levels.dead_channel:
        return f"{recording}: its {side} channel is dead."
    # A symmetric head does give equal channels for a source straight ahead.
    if levels.identical and not np.isin(positions.azimuth_deg, (0, 180)).all():
        return f"{recording}: its two channels are identical, as in a mono sound saved as stereo."
    if not len(span.direct()):
        return f"{recording}: no sound begins or goes on in it."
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


def _heard(take: Take) -> Heard:
    recording, path = take.recording, Path(take.recording.name)
    sets = (
        *map(str, (path, *path.parents)),
        f"kind {recording.kind}",
        f"group {recording.group_name}",
    )
    return Heard(str(recording), float(recording.positions.first_azimuth_deg), take.delay, sets)
