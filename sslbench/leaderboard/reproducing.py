"""A maintainer's rerun of an entry's model."""

import datetime
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core.errors import UserError
from sslbench.core.files import expand_home
from sslbench.core.positions import Columns
from sslbench.leaderboard import board as boards
from sslbench.leaderboard.board import Track
from sslbench.leaderboard.check import check_result, read_about
from sslbench.leaderboard.records import Mark, Marks, write_record
from sslbench.models.loading import ModelSource, model_file
from sslbench.models.setup import parse_options
from sslbench.scoring.evaluation import evaluate
from sslbench.scoring.result import Result
from sslbench.scoring.scores import score
from sslbench.scoring.tallies import METRICS

# Another processor rounds differently, which now and then tips a close call between two peaks.
SAME_DEG, LEAST_AGREEMENT = 0.5, 0.99
SCORE_SHARE, SCORE_DEG = 0.01, 0.01
RANDOM_DEVIATIONS = 4  # of the gap between two runs' scores; luck exceeds it once in 16,000


def reproduce_result(
    result: str | Path,
    model: ModelSource,
    *,
    data: Any = None,
    options: Sequence[str] | Mapping[str, Any] = (),
    device: str = "cpu",
) -> Mark:
    """Run `model`, and mark the result as reproduced if it gives the same answers.

    This runs the model's code, with the options that the entry states, and causally if it says so.
    The clips come in an order that nobody can know beforehand, so answers that were stored in the
    usual order are of no use. A random model is run twice, and only its score is compared.

    Parameters
    ----------
    result : a board's folder ``entries/ENTRY/TRACK``.
    data : the track's dataset or recipe; by default the built-in recipe of its name.
    options : in place of the entry's, such as a path that was taken out when it was submitted.
    """
    folder = expand_home(result).resolve()
    if not folder.is_dir() or folder.parent.parent.name != boards.ENTRIES:
        raise UserError(f"{result} is no result on a board; expected BOARD/entries/ENTRY/TRACK.")
    board = boards.open_board(folder.parents[2])
    entry = check_result(board, read_about(folder.parent), folder, board.marks())
    track, stated = entry.track, entry.claim.model
    digest = track.digest(folder)
    if not callable(model):
        model_file(model)  # a sheet of predictions would reproduce itself
    if data is None and not track.official:
        raise UserError(f"{track.name} is a private track; name its dataset with --data.")

    def run() -> Result:
        rerun = evaluate(
            model,
            track.dataset.name if data is None else data,
            split=track.dataset.split,
            options=stated.options | parse_options(options),
            window_s=stated.window_s,
            causal=stated.causal,
            device=device,
            allow_overlap=bool(entry.claim.allowed_overlap),
            order_seed=secrets.randbits(128),
        )
        if rerun.dataset.identity() != track.dataset.identity():
            raise UserError(f"{data} is not the data of {track.name}. Give another --data.")
        return rerun

    rerun, name = run(), entry.scores.headline
    claimed = entry.scores.metrics[name]
    found = score(track.labels, track.dataset, rerun.predictions).metrics[name]
    agreement = _agreement(track, entry.predictions, rerun.predictions)
    same_files = rerun.model.files == stated.files
    tolerance, random = max(SCORE_SHARE * claimed, SCORE_DEG), False
    if agreement < LEAST_AGREEMENT and same_files:
        again = run().predictions
        random = _agreement(track, rerun.predictions, again) < LEAST_AGREEMENT
        if random:
            tolerance = max(tolerance, RANDOM_DEVIATIONS * _spread(track, rerun.predictions, again))
    if abs(found - claimed) > tolerance or (agreement < LEAST_AGREEMENT and not random):
        why = f"Expected {LEAST_AGREEMENT:.0%}, and a score within {tolerance:.2f}°."
        if random:
            why = f"Its answers change between runs, which explains {tolerance:.2f}° at most."
        if not same_files:
            why += " The model's files are not those that the entry states."
        raise UserError(
            f"{result} was NOT reproduced: with the clips in a new order, {agreement:.1%} of the "
            f"answers agree within {SAME_DEG}°, and {METRICS[name].title} is {found:.2f}° against "
            f"the entry's {claimed:.2f}°. {why}"
        )
    mark = Mark(
        sha256=digest,
        date=datetime.date.today().isoformat(),
        device=rerun.model.device or device,
        agreement=agreement,
        score=found,
        same_files=same_files and bool(stated.files),
        random=random,
    )
    marks = board.marks().results | {f"{entry.slug}/{track.name}": mark}
    write_record(board.folder / boards.MARKS, Marks(results=dict(sorted(marks.items()))))
    return mark


def _spread(track: Track, one: Columns, other: Columns) -> float:
    """The standard deviation of the gap between two runs' scores, from each clip's own gap."""
    task = track.dataset.task
    first, second = (task.tallies(track.labels, run)[task.headline] for run in (one, other))
    return float(np.linalg.norm(first.top - second.top) / first.bottom.sum())


def _agreement(track: Track, one: Columns, other: Columns) -> float:
    """The share of clips, or of frames, in which two runs answer alike."""
    task = track.dataset.task
    return float(np.mean(task.gaps_deg(one, other)[task.scored_frames(track.labels)] <= SAME_DEG))
