"""Submitting: from results to entries on a board."""

import logging
import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import ValidationError

from sslbench.core import outputs
from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Columns
from sslbench.leaderboard import board as boards
from sslbench.leaderboard.board import Board, Track
from sslbench.leaderboard.changing import changing
from sslbench.leaderboard.check import read_about, refuse_edits, refuse_overlap
from sslbench.leaderboard.freezing import label_changes, write_track
from sslbench.leaderboard.records import NOT_STATED, About, Claim, faults, slug, write_record
from sslbench.scoring.result import RESULT, Result, load_result
from sslbench.scoring.scores import score
from sslbench.scoring.tracks import track_of, unofficial_note

log = logging.getLogger(__name__)

_ABSOLUTE = r"(?:[A-Za-z]:[\\/]|~?/|\\\\)"
_FOLDERS = re.compile(rf"(?<![\w:/.]){_ABSOLUTE}(?:[^\s\\/'\"]+[\\/])+")


@dataclass(frozen=True, eq=False)
class _Draft:
    """A result that has passed its checks and is ready to be written."""

    result: Result
    about: About
    claim: Claim
    folder: Path  # entries/ENTRY/TRACK


def submit(
    results: Iterable[str | Path | Result] | str | Path | Result,
    to: str | Path = boards.DEFAULT_FOLDER,
    *,
    name: str | None = None,
    authors: str | None = None,
    link: str | None = None,
    training_data: str = NOT_STATED,
    hardware: str | None = None,
    track: str | None = None,
    replace: bool = False,
    previous_authors: str | None = None,
) -> list[Path]:
    """Check results and write them into a board. Returns their folders. One fault stops them all.

    Parameters
    ----------
    results : folders that ``evaluate -o`` wrote, or what `evaluate` returned.
    to : the official board, a private one, or a new or empty folder for a private one.
    name : the entry's; by default each result's model name. An entry has one result a track.
    authors : by default git's ``user.name``. Only the same authors can add to an entry.
    hardware : what the model was timed on.
    track : on a private board, the name for data that it lacks; by default the dataset's.
    replace : replace the entry's earlier result on the same track.
    previous_authors : the authors that the entry has now, to correct them to `authors`.
    """
    given = [results] if isinstance(results, str | Path | Result) else list(results)
    if not given:
        raise UserError("Give at least one result: a folder that `sslbench evaluate -o` wrote.")
    board = boards.open_board(to, may_be_new=True)
    who = {"authors": _git_user() if authors is None else authors, "link": link or None}
    how = {"training_data": training_data, "hardware": hardware or None}
    drafts: list[_Draft] = []
    problems = [
        f"--{option} is {text!r}, which tells a reader nothing. Give {wanted}."
        for option, text, wanted in [
            ("name", name, 'the entry\'s, such as --name "CRNN, small"'),
            ("authors", authors, 'their names: --authors "NAME, NAME"'),
            ("training-data", training_data, 'all that the model learnt from, or "None"'),
        ]
        if text and _is_placeholder(text)
    ]
    for each in given:
        try:
            result = load_result(each)
            refuse_overlap(board, _where(result), result.allowed_overlap)
            about = About.model_validate(
                {"name": result.model.name if name is None else name} | who
            )
            place = _track_name(board, result, track, drafts)
            folder = board.folder / boards.ENTRIES / slug(about.name) / place
            claim = _claim(result, board.tracks.get(place), how)
            about = _owner(folder.parent, about, replace, previous_authors)
            draft = _Draft(result, about, claim, folder)
            _check_place(draft, board.tracks.get(place), drafts, replace)
            drafts.append(draft)
        except ValidationError as error:
            problems.append(faults(error))
        except UserError as error:
            problems.append(str(error))
    refuse("Nothing was submitted", list(dict.fromkeys(problems)))

    if not (board.folder / boards.SETTINGS).exists():
        log.info("Starting a private board in %s. The official one is in the repository.", to)
    _write(board, drafts)
    if board.settings.official and training_data == NOT_STATED:
        log.info("Readers need to know what a model learnt from: add --training-data TEXT.")
    return [draft.folder for draft in drafts]


def _write(board: Board, drafts: list[_Draft]) -> None:
    outputs.check_writable(board.folder)
    tracks = dict(board.tracks)
    with changing(board.folder) as staged:
        for draft in drafts:
            result, name, version = draft.result, draft.folder.name, draft.claim.track_version
            if name not in tracks:
                data, labels = result.dataset, result.labels
                tracks[name] = write_track(board, staged, name, data, labels, version)
            folder = staged / draft.folder.relative_to(board.folder)
            write_record(folder.parent / boards.ABOUT, draft.about)
            tracks[name].write_answers(folder, result.predictions)
            write_record(folder / RESULT, draft.claim)


def _is_placeholder(text: str) -> bool:
    """Whether it is something like the "…" of our examples, with no letter or digit."""
    return not any(letter.isalnum() for letter in text)


def _git_user() -> str:
    try:
        told = subprocess.run(["git", "config", "user.name"], capture_output=True, check=False)
    except OSError:
        return NOT_STATED
    return told.stdout.decode(errors="replace").strip() or NOT_STATED


def _where(result: Result) -> object:
    return result.folder or result.model.name


def _track_name(board: Board, result: Result, asked: str | None, drafts: list[_Draft]) -> str:
    """The track that holds the result's very data, or the name of one to start."""
    data = result.dataset
    known = {draft.folder.name: draft.result.dataset for draft in drafts}
    known |= {name: track.dataset for name, track in board.tracks.items()}
    for name, other in known.items():
        if other.identity() == data.identity():
            if asked and slug(asked) != name:
                raise UserError(f"{_where(result)} belongs to the track {name}; leave out --track.")
            return name
    if board.settings.official:
        raise UserError(
            f"{_where(result)} was scored on the {data.split} split of {data.name!r} (fingerprint "
            f"{data.fingerprint[:12]}), which is not the current version of an official track. "
            f"Evaluate with --data and one of {', '.join(board.tracks)}, and no --set or --split; "
            "or start a private board with --to NEW_FOLDER."
        )
    default = data.name if data.split == "test" else f"{data.name} {data.split}"
    name = slug((asked or default)[:80])
    if name in known:
        raise UserError(
            f"{_where(result)} was scored on another version of the data (fingerprint "
            f"{data.fingerprint[:12]}) than the track {name} ({known[name].fingerprint[:12]}), so "
            "they cannot be ranked together. Give it a table of its own with --track NAME."
        )
    return name


def _claim(result: Result, track: Track | None, how: dict[str, Any]) -> Claim:
    """The record to publish, with scores from the board's own labels."""
    data = result.dataset
    scores = score(result.labels, data, result.predictions)
    refuse_edits(_where(result), result.metrics, scores)
    general = {*scores.notes, unofficial_note(data.name, data.split), unofficial_note("", "")}
    if track:
        # A result may be older than some of the track's labels. It is scored by the track's.
        shared = {name: column for name, column in track.labels.items() if name in result.labels}
        if changes := label_changes(shared, result.labels):
            raise UserError(
                f"{_where(result)} was scored against other labels than those of {track.name}: "
                f"{'; '.join(changes)}. Make the dataset again, and evaluate again."
            )
        scores = score(track.labels, track.dataset, result.predictions)
        version = track.record.version
    else:
        version = track_of(data.fingerprint)[1] or 1
    notes = [note for note in result.notes if note not in general]
    return Claim(
        track_version=version,
        fingerprint=data.fingerprint,
        metrics=scores.metrics,
        model=_without_paths(result.model.model_dump()),
        notes=_without_paths(notes),
        versions=result.versions,
        allowed_overlap=_without_paths(result.allowed_overlap),
        **how,
    )


def _without_paths(value: Any) -> Any:
    """`value` with the folders of each absolute path replaced by "..."."""
    if isinstance(value, dict):
        return {key: _without_paths(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_paths(each) for each in value]
    if not isinstance(value, str):
        return value
    if re.match(_ABSOLUTE, value):
        return f".../{PureWindowsPath(value).name}"  # it splits at both kinds of slash
    return _FOLDERS.sub(".../", value.replace(f"{Path.home()}{os.sep}", "~/"))  # it may have spaces


def _owner(entry: Path, about: About, replace: bool, previous_authors: str | None) -> About:
    """What ``entry.json`` is to say. Refuses an entry that is someone else's."""
    if not boards.contents(entry):
        return about
    old = read_about(entry)
    unowned = replace and _is_placeholder(old.authors)
    if old.name != about.name or not (unowned or old.authors in (about.authors, previous_authors)):
        raise UserError(
            f"{entry} holds {old.name!r} by {old.authors!r}, and this is {about.name!r} by "
            f"{about.authors!r}. Choose another --name or, if it is yours, give the same name and "
            f"--authors. To correct them, add --previous-authors {shlex.quote(old.authors)}."
        )
    if old.link and about.link not in (None, old.link) and not replace:
        raise UserError(f"{entry} links to {old.link}. Add --replace to change that.")
    return about.model_copy(update={"link": about.link or old.link})


def _check_place(draft: _Draft, track: Track | None, drafts: list[_Draft], replace: bool) -> None:
    for other in drafts:
        alike = other.folder.parent == draft.folder.parent and other.about != draft.about
        if alike or other.folder == draft.folder:
            raise UserError(
                f"{_where(other.result)} and {_where(draft.result)} would both be "
                f"{draft.about.name!r}. Submit them one at a time, each with its own --name."
            )
    if replace or track is None or not (draft.folder / RESULT).exists():
        return
    if not _holds(track, draft.folder, draft.result.predictions):
        raise UserError(
            f"{draft.folder} already holds other predictions. Add --replace if they are yours and "
            "should go, or choose another --name."
        )


def _holds(track: Track, folder: Path, predictions: Columns) -> bool:
    try:
        stored = track.read_answers(folder)
    except UserError:
        return False
    old, new = map(track.dataset.task.scored_values, (stored, predictions))
    return np.array_equal(old, new, equal_nan=True)
