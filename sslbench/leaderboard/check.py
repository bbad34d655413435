"""Scoring every entry again from its predictions. No audio is read and no submitted code is run."""

import filecmp
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sslbench.core import tables
from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Columns
from sslbench.leaderboard import board as boards
from sslbench.leaderboard.board import Board, Track
from sslbench.leaderboard.records import About, Claim, Mark, Marks, read_record, slug
from sslbench.scoring.result import RESULT
from sslbench.scoring.scores import Scores, score


@dataclass(frozen=True, eq=False)
class Checked:
    """One entry's result on one track, with the scores that its predictions give."""

    about: About
    track: Track
    claim: Claim
    predictions: Columns
    scores: Scores
    mark: Mark | None

    @property
    def slug(self) -> str:
        """The name of the entry's folder."""
        return slug(self.about.name)

    @property
    def status(self) -> str:
        """How far it was checked, as the site says it."""
        return "reproduced" if self.mark else "re-scored"


def check_leaderboard(
    folder: str | Path = boards.DEFAULT_FOLDER, *, base: str | Path | None = None
) -> list[Checked]:
    """Check a board and return its results. Raises one UserError that lists every fault.

    Parameters
    ----------
    base : the board as it was before a submission, which may then have done nothing but add to
        ``entries``.
    """
    board = boards.open_board(folder)
    checked = []
    problems: list[str] = []
    if base is not None:
        problems += _overreach(board.folder, boards.open_board(base).folder)
    marks = board.marks()
    for entry in boards.contents(board.folder / boards.ENTRIES):
        try:
            about = read_about(entry)
        except UserError as error:
            problems.append(str(error))
            continue
        results = [path for path in boards.contents(entry) if path.name != boards.ABOUT]
        if not results:
            problems.append(f"{entry} holds no result. Submit one, or remove it.")
        for path in results:
            try:
                checked.append(check_result(board, about, path, marks))
            except UserError as error:
                problems.append(str(error))
    lines = ["\n    ".join(map(tables.plain, problem.split("\n"))) for problem in problems]
    refuse(f"{board.folder} fails its check", lines)
    return checked


def read_about(entry: Path) -> About:
    """Who an entry's folder belongs to."""
    if not entry.is_dir():
        raise UserError(f"{entry} is a file; expected only entries' folders here. Remove it.")
    about = read_record(About, entry / boards.ABOUT)
    if slug(about.name) != entry.name:
        raise UserError(f"{entry} holds {about.name!r}; rename the folder {slug(about.name)}.")
    return about


def check_result(board: Board, about: About, folder: Path, marks: Marks) -> Checked:
    """Check the folder ``entries/ENTRY/TRACK``."""
    track = board.tracks.get(folder.name)
    if track is None or not folder.is_dir():
        raise UserError(
            f"{folder} is no result; expected a folder named after a track "
            f"({', '.join(board.tracks)}). Remove it."
        )
    for path in boards.contents(folder):
        if path.name not in (RESULT, track.predictions_file):
            raise UserError(f"{path} is no part of a result. Remove it, and link to code instead.")
    claim = read_record(Claim, folder / RESULT)
    current = track.record.version, track.dataset.fingerprint
    if (claim.track_version, claim.fingerprint) != current:
        raise UserError(
            f"{folder} is stale: it is for version {claim.track_version} of {track.name} "
            f"({claim.fingerprint[:12]}), and the board has version {track.record.version} "
            f"({track.dataset.fingerprint[:12]}). Evaluate and submit again, or remove it."
        )
    refuse_overlap(board, folder, claim.allowed_overlap)
    predictions = track.read_answers(folder)
    scores = score(track.labels, track.dataset, predictions)
    refuse_edits(folder, claim.metrics, scores)
    mark = marks.results.get(f"{folder.parent.name}/{track.name}")
    if mark and mark.sha256 != track.digest(folder):
        mark = None
    return Checked(about, track, claim, predictions, scores, mark)


def refuse_overlap(board: Board, where: object, overlap: Sequence[str]) -> None:
    """Keep a model that was trained on test data off the official board."""
    if overlap and board.settings.official:
        raise UserError(
            f"{where} was scored with --allow-overlap, so the official board cannot take it: "
            f"{'; '.join(overlap)[:500].rstrip('.')}. Run `sslbench evaluate` without that option, "
            "and train again with the recipe key that it shows."
        )


def refuse_edits(where: object, stated: Mapping[str, float], scores: Scores) -> None:
    """Refuse scores that do not follow from the predictions.

    Only the headline must be stated, as a record lacks the metrics that are newer than it.
    """
    derived = scores.metrics
    edited = [
        name
        for name in dict.fromkeys([scores.headline, *stated])
        if not math.isclose(stated.get(name, math.nan), derived.get(name, math.nan), abs_tol=1e-9)
    ]
    if edited:
        name = edited[0]
        count = f" ({len(edited)} scores differ)" if len(edited) > 1 else ""
        raise UserError(
            f"{where}: {name} is stated as {stated.get(name, 'nothing')}, but the predictions give "
            f"{derived.get(name, 'nothing')}{count}. The scores or the predictions were edited. "
            "Evaluate and submit again."
        )


def _overreach(folder: Path, base: Path) -> Iterator[str]:
    """What a submission did besides adding files to ``entries``."""
    before, after = _files(base), _files(folder)
    for name in sorted(before | after):
        if name not in after:
            did = "removed"
        elif name not in before and name.parts[0] != boards.ENTRIES:
            did = "added"
        elif name in before and not filecmp.cmp(base / name, folder / name, shallow=False):
            did = "changed"
        else:
            continue
        yield (
            f"{folder / name} was {did}. A submission only adds files under {boards.ENTRIES}/; "
            "anything else is for a maintainer to approve."
        )


def _files(folder: Path) -> set[Path]:
    found = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    kept = {path.name for path in boards.contents(folder)}
    return {path for path in found if path.parts[0] in kept}
