"""Listening to a whole folder before anything is written: its faults, its labels, its cuts."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Positions
from sslbench.corpora import cutting, frames
from sslbench.corpora.audio_files import AudioFile, open_audio_file
from sslbench.corpora.checking import LabelCheck
from sslbench.corpora.label_check import Label, convert
from sslbench.corpora.levels import SILENT_DB, Levels, measure
from sslbench.corpora.listing import list_recordings
from sslbench.corpora.recording import Recording
from sslbench.recipe.recordings import ImportRecipe
from sslbench.sounds.activity import frame_length

log = logging.getLogger(__name__)

_BLOCK_FRAMES = 200
_END_SLACK_S = 0.1  # a typed end may be rounded up past the file's
_EXCERPTS, _EXCERPT_S, _BEFORE_S = 4, 2.0, 0.1  # what the label check hears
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


class _Stretch(NamedTuple):
    """Where one source is to be heard: first and end samples."""

    label: Label
    places: list[tuple[int, int]]


@dataclass
class _Findings:
    check: LabelCheck
    takes: list[Take] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unchecked: int = 0  # takes in which no source sounds alone


def survey(recipe: ImportRecipe) -> list[Take]:
    """Read every labelled file once, and report all that is wrong in one message."""
    table = recipe.recordings
    listing = list_recordings(Path(table.folder), table)
    found = _Findings(LabelCheck(recipe.heard_by, table), unusable=list(listing.unpaired))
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
    if found.unchecked:
        found.notes.append(
            f"In {found.unchecked:,} of the recordings no source sounds alone and nearly still, "
            "so their labels were not checked."
        )
    numbers = found.takes[0].file.channels if found.takes else ()
    opposed = found.check.problems(recipe.name, numbers, flags=True)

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
    table, check = recipe.recordings, found.check
    file = replace(open_audio_file(recordings[0].paths, table), gains=recordings[0].gains)
    _check_count(recordings[0].name, len(file.channels), recipe, check.receiver.channels)
    rate = file.sample_rate
    levels = measure(file.blocks(_BLOCK_FRAMES * frame_length(rate)), rate)
    target = recipe.sample_rate or rate
    length = math.ceil(round(recipe.clip_s * target) * rate / target)
    kept, identity = [], file.identity()
    for recording in recordings:
        given = recording.positions
        positions = replace(given, azimuth_deg=convert(given.azimuth_deg, table))
        span = _span(recording, levels, rate)
        fault = _fault(recording, span, rate)
        if overrun := _overrun(recording, levels.samples / rate):
            if table.corpus:  # its frames' length is known, so the file is an excerpt
                found.notes.append(f"{recording}: {overrun} Those labels are left out.")
            else:
                fault = f"{overrun} Check the frames' length, {recording.frame_s:g} s."
        if not fault and check.is_pair and _has_sound(recording):
            fault = _pair_fault(span.levels, positions)
        if fault:
            found.unusable.append(f"{recording}: {fault}")
            continue
        if recording.frame_s:
            clips = frames.cut(recording.frame_s * rate, span, length)
            stretches = _lone_sources(recording, recording.frame_s * rate, span)
        else:
            clips = cutting.cut(span, length, table.cut)
            label = Label.of(str(recording), given, _sets(recording))
            stretches = [_Stretch(label, _to_listen_to(span, rate))]
        if not clips:
            lack = "whole frame." if recording.frame_s else "clear onset. Try --cut activity."
            found.unusable.append(f"{recording}: it has no {lack}")
            continue
        kept.append((Take(recording, file, identity, positions, clips), stretches))
        if span.levels.clipped > 2:  # a file that was normalised touches full scale, too
            found.notes.append(f"{recording}: clipped at {span.levels.clipped:,} samples (kept).")
        if check.is_pair and span.levels.identical:
            found.notes.append(
                f"{recording}: its channels are identical (kept: it lies on the midline)."
            )
    excerpts = file.excerpts(place for _, own in kept for each in own for place in each.places)
    for take, stretches in kept:
        sounds = [[next(excerpts) for _ in each.places] for each in stretches]
        _listen(take, [each.label for each in stretches], sounds, found)


def _listen(
    take: Take, labels: list[Label], sounds: list[list[np.ndarray]], found: _Findings
) -> None:
    """Keep a take unless a channel is faulty, and give the check each label with its excerpts."""
    check, file = found.check, take.file
    if labels and not check.is_pair:
        whole = np.hstack([excerpt for own in sounds for excerpt in own])
        if faults := check.faults(labels, whole, file.sample_rate, file.channels):
            found.unusable.append(f"{take.recording}: {'; '.join(faults)}.")
            return
    found.takes.append(take)
    for label, own in zip(labels, sounds, strict=True):
        check.hear(label, own, file.sample_rate)
    if not labels:
        found.unchecked += 1


def _check_count(name: str, channels: int, recipe: ImportRecipe, expected: int) -> None:
    if channels == expected:
        return
    if recipe.receiver and channels < expected:
        raise UserError(
            f"{name}: it has {channels} channels in use, and the receiver {expected}. If it holds "
            "only some of them, list those as channels in the [receiver] table of a TOML file, and "
            "give that as --receiver."
        )
    if recipe.receiver:
        raise UserError(
            f"{name}: it has {channels} channels in use, and the receiver {expected}. Choose one "
            "for each of the receiver's, counted from 0, with --channels (in a recipe, channels)."
        )
    raise UserError(
        f"{name}: it has {channels} channels. Describe the device with --receiver FILE, or choose "
        "the left and the right, counted from 0, with --channels 0 1 (in a recipe, "
        "channels = [0, 1])."
    )


def _lone_sources(recording: Recording, hop: float, span: cutting.Span) -> list[_Stretch]:
    """A few stretches from all over the span in which one source sounds alone."""
    stretches = []
    for first, stop, place in frames.lone_stretches(recording.positions, recording.frame_s or 0):
        start, end = round(first * hop), min(round(stop * hop), span.stop)
        if span.start <= start < end:
            label = Label.of(f"{recording.name}, frame {first}", place, brief=True)
            stretches.append(_Stretch(label, [(start, end)]))
    return stretches[:: max(1, math.ceil(len(stretches) / _EXCERPTS))]


def _span(recording: Recording, levels: Levels, rate: int) -> cutting.Span:
    start, stop = (
        round(min(s * rate, levels.samples)) for s in (recording.start_s, recording.end_s)
    )
    return cutting.Span(start, stop, levels.between(start, stop))


def _fault(recording: Recording, span: cutting.Span, rate: int) -> str | None:
    levels, lasts_s = span.levels, span.levels.samples / rate
    if recording.start_s >= lasts_s or lasts_s + _END_SLACK_S < recording.end_s < math.inf:
        return (
            f"its span runs past the end of the file, at {lasts_s:.2f} s. Give start_s and end_s "
            "in seconds."
        )
    if span.stop - span.start < levels.hop:
        return "it lasts under 10 ms."
    if not _has_sound(recording):
        return None
    if levels.loudest_db < SILENT_DB:
        return f"it is silent: its level stays below {SILENT_DB:g} dB of full scale."
    if not len(span.direct()):
        return "no sound begins or goes on in it."
    return None


def _has_sound(recording: Recording) -> bool:
    """Whether its labels say that a source sounds at any time."""
    return not np.isnan(recording.positions.active_azimuth_deg).all()


def _overrun(recording: Recording, lasts_s: float) -> str | None:
    last_s = (len(recording.positions.azimuth_deg) - 1) * (recording.frame_s or 0)
    if last_s <= lasts_s + _END_SLACK_S:
        return None
    return f"its last frame begins at {last_s:.2f} s, past the end of the file at {lasts_s:.2f} s."


def _pair_fault(levels: Levels, positions: Positions) -> str | None:
    if side := levels.dead_channel:
        return f"its {side} channel is dead."
    # A symmetric head does give equal channels for a source straight ahead.
    if levels.identical and np.any(np.abs(positions.vectors[..., 1]) > 1e-9):
        return "its two channels are identical, as in a mono sound saved as stereo."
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


def _sets(recording: Recording) -> tuple[str, ...]:
    path = Path(recording.name)
    folders = map(str, (path, *path.parents))
    return *folders, f"kind {recording.kind}", f"group {recording.group_name}"
