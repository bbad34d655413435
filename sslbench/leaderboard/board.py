"""A board's folder.

::

    board.json                     its title, and whether it is the official one
    reproduced.json                the maintainers' reruns
    tracks/TRACK/track.json        with labels.npz
    entries/ENTRY/entry.json
    entries/ENTRY/TRACK/           result.json and the predictions
"""

import gzip
import hashlib
import tempfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sslbench.core import outputs
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import expand_home, sha256
from sslbench.core.positions import Columns, Positions
from sslbench.leaderboard import changing
from sslbench.leaderboard.records import BoardSettings, Marks, TrackRecord, read_record, slug
from sslbench.scoring.labels import load_labels
from sslbench.scoring.predictions import predictions_csv, read_predictions
from sslbench.scoring.result import LABELS, PREDICTIONS, RESULT, DatasetInfo
from sslbench.scoring.tracks import official_tracks, track_of

DEFAULT_FOLDER = "leaderboard"
SETTINGS, MARKS, TRACKS, ENTRIES = "board.json", "reproduced.json", "tracks", "entries"
TRACK, ABOUT = "track.json", "entry.json"

_MOST_BYTES_AN_ANSWER = 1000  # for a clip or a frame: several times the longest honest rows


@dataclass(frozen=True)
class Track:
    """One frozen test split. It is scored by the labels that it holds, and by no others."""

    folder: Path
    record: TrackRecord

    @property
    def name(self) -> str:
        """Its folder's."""
        return self.folder.name

    @property
    def dataset(self) -> DatasetInfo:
        """The split that was frozen."""
        return self.record.dataset

    @property
    def official(self) -> bool:
        """Whether this sslbench knows its fingerprint."""
        return track_of(self.dataset.fingerprint)[0] is not None

    @cached_property
    def labels(self) -> Columns:
        """The frozen labels, in the order of the clips' ids."""
        return load_labels(self.folder / LABELS)

    @property
    def predictions_file(self) -> str:
        """Answers by frame are tens of thousands of rows, so they are kept compressed."""
        return f"{PREDICTIONS}.gz" if self.dataset.task.by_frame else PREDICTIONS

    def read_answers(self, folder: Path) -> Columns:
        """The predictions in the folder of an entry's result."""
        path = folder / self.predictions_file
        if not path.is_file():
            raise UserError(f"{path} is missing.")
        most = _MOST_BYTES_AN_ANSWER * Positions.of(self.labels).azimuth_deg.size
        packed = path.suffix == ".gz"
        try:
            with gzip.open(path) if packed else path.open("rb") as file:
                text = file.read(most + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(f"{path} is damaged ({error}).") from None
        if len(text) > most:
            raise UserError(f"{path} holds over {most:,} bytes, far more than {self.name} needs.")
        with tempfile.TemporaryDirectory() as scratch:
            sheet = Path(scratch, PREDICTIONS)
            sheet.write_bytes(text)
            try:
                return read_predictions(sheet, self.dataset.task, self.labels)
            except UserError as error:
                raise UserError(str(error).replace(str(sheet), str(path))) from None

    def write_answers(self, folder: Path, predictions: Columns) -> None:
        """Write what `read_answers` reads."""
        text = predictions_csv(self.dataset.task, predictions).encode()
        if self.predictions_file.endswith(".gz"):
            text = gzip.compress(text, mtime=0)
        outputs.write_files(folder, {self.predictions_file: text})

    def digest(self, folder: Path) -> str:
        """One hash of the files of an entry's result."""
        hashes = [sha256(folder / name) for name in (RESULT, self.predictions_file)]
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()


@dataclass(frozen=True)
class Board:
    """A board's settings and tracks, which have been checked. Its entries have not been read."""

    folder: Path
    settings: BoardSettings
    tracks: dict[str, Track]

    def marks(self) -> Marks:
        """The maintainers' reruns."""
        path = self.folder / MARKS
        return read_record(Marks, path) if path.exists() else Marks()


def open_board(folder: str | Path, *, may_be_new: bool = False, pinned: bool = True) -> Board:
    """Read a board, and refuse it if a track is not as it was frozen.

    A change that a killed command left pending is finished first.

    Parameters
    ----------
    may_be_new : a missing or empty folder is a private board with no track. Nothing is written.
    pinned : the official board's tracks must be those that this sslbench knows.
    """
    folder = expand_home(folder)
    inside = [folder / name for name in (SETTINGS, MARKS, TRACKS, ENTRIES)]
    inside += changing.pending(folder)
    inside += [path for top in inside if not top.is_symlink() for path in top.rglob("*")]
    refuse(
        f"{folder} may hold only plain files and folders",
        [f"{path} is a symbolic link." for path in inside if path.is_symlink()],
    )
    changing.finish(folder)
    if not (folder / SETTINGS).exists():
        if may_be_new and not folder.is_file() and not contents(folder):
            return Board(folder, BoardSettings(title="Leaderboard"), {})
        raise UserError(
            f"{folder} is no leaderboard: it has no {SETTINGS}. The official one is the folder "
            f"{DEFAULT_FOLDER}/ of sslbench's repository; `sslbench submit RESULT --to DIR` starts "
            "a private one in a new or empty folder."
        )
    settings, tracks, problems = read_record(BoardSettings, folder / SETTINGS), {}, []
    order = list(official_tracks())
    paths = contents(folder / TRACKS)
    for path in sorted(paths, key=lambda path: [*order, path.name].index(path.name)):
        try:
            tracks[path.name] = _read_track(path, settings.official and pinned)
        except UserError as error:
            problems.append(str(error))
    refuse(f"The tracks of {folder} cannot be trusted", problems)
    return Board(folder, settings, tracks)


def contents(folder: Path) -> list[Path]:
    """What a folder holds, less what file managers and git leave in it."""
    return [folder / name for name in outputs.contents(folder) if name != ".git"]


def _read_track(folder: Path, pinned: bool) -> Track:
    record = read_record(TrackRecord, folder / TRACK)
    repair = "A frozen track never changes: restore it from version control."
    if slug(folder.name) != folder.name:
        raise UserError(f"{folder} should be called {slug(folder.name)}.")
    if not (folder / LABELS).is_file() or sha256(folder / LABELS) != record.labels_sha256:
        raise UserError(
            f"{folder / LABELS} is missing, or is not the file that was frozen. {repair}"
        )
    if not pinned:
        return Track(folder, record)
    known = official_tracks().get(folder.name)
    if known is None:
        raise UserError(f"{folder} is no official track of this sslbench. Upgrade, or remove it.")
    if known["version"] != record.version:
        raise UserError(
            f"{folder} is version {record.version}, but this sslbench has version "
            f"{known['version']}. Bring the older of the two up to date."
        )
    if known.get("sha256") != sha256(folder / TRACK):
        raise UserError(f"{folder / TRACK} is not the file that was frozen. {repair}")
    return Track(folder, record)
