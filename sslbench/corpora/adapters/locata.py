"""LOCATA, as its final release of 2020 is laid out: tracked arrays and talkers in one room."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sslbench.core import angles
from sslbench.core.credit import Credit
from sslbench.core.errors import UserError
from sslbench.core.positions import Positions
from sslbench.corpora import frames
from sslbench.corpora.recording import Problem, Recording
from sslbench.sounds import audio

log = logging.getLogger(__name__)

LAYOUT = "dev/task1/recording1/ARRAY/audio_array_ARRAY.wav"
PATH = re.compile(
    r"/(?P<take>(?P<part>dev|eval)/(?P<task>task\d)/recording\d+)/(?P<array>\w+)"
    r"/audio_array_(?P=array)\.wav$"
)
_SPLITS = {"dev": "val", "eval": "test"}
_TIME = ("day", "hour", "minute", "second")
_SECONDS = np.array([86_400, 3600, 60, 1])
_ROTATION = [f"rotation_{row}{column}" for row in "123" for column in "123"]
_TO_OURS = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])  # of row vectors; its front is +y
_EIGENMIKE_RADIUS_M = 0.042
_BRIDGED_S = 0.25  # how far a frame's middle may lie from a valid position


class _Array(NamedTuple):
    """The array's pose at each time at which the tracker was valid."""

    valid: np.ndarray  # one flag for each row of every file of positions
    time_s: np.ndarray  # from the first sample
    origin_m: np.ndarray
    rotation: np.ndarray

    def sees(self, path: Path, prefix: str = "") -> np.ndarray:
        """A file's tracked point from the array, in our axes: (time, 3), in metres."""
        world_m = _tracked(path, [prefix + axis for axis in "xyz"], self.valid)
        return np.einsum("tji,tj->ti", self.rotation, world_m - self.origin_m) @ _TO_OURS


def credit(path: Path) -> Credit:
    """Who made the recording."""
    who = "the organisers of the IEEE-AASP LOCATA challenge"
    return Credit(what="LOCATA", who=who, licence="ODC-BY 1.0")


def receiver(path: Path) -> dict[str, Any]:
    """The ``[receiver]`` table of a recording, from the tracked places of its microphones."""
    name, array = path.parent.name, _array(path.parent)
    positions = path.with_name(f"position_array_{name}.txt")
    numbers = range(1, audio.probe(path).channels + 1)
    mics_m = np.array([np.nanmedian(array.sees(positions, f"mic{n}_"), axis=0) for n in numbers])
    table: dict[str, Any] = {"mics_m": (mics_m.round(3) + 0.0).tolist()}
    on_sphere = np.allclose(np.linalg.norm(mics_m, axis=1), _EIGENMIKE_RADIUS_M, atol=0.001)
    if name == "eigenmike" and on_sphere:
        table["baffle_radius_m"] = _EIGENMIKE_RADIUS_M
    return table


def read(files: Mapping[str, Path], frame_s: float) -> Iterator[Recording | Problem]:
    """The recordings of one array, less the stretches in which the tracker lost something."""
    for name, path in files.items():
        (found,) = PATH.finditer(path.as_posix())
        try:
            positions, tracked = _labels(path, frame_s)
        except UserError as error:
            yield Problem(str(error), unpaired=True)
            continue
        whole = Recording(
            name,
            (path,),
            positions,
            kind=found["task"],
            group=found["take"],
            split=_SPLITS[found["part"]],
            frame_s=frame_s,
        )
        if tracked.all():
            yield whole
            continue
        lost_s = (~tracked).sum() * frame_s
        log.warning("%s: %.1f s have no valid positions, and are left out.", name, lost_s)
        edges = np.flatnonzero(np.diff(tracked, prepend=False, append=False)) * frame_s
        for start_s, end_s in edges.reshape(-1, 2).tolist():
            yield replace(whole, start_s=start_s, end_s=end_s)


def _labels(path: Path, frame_s: float) -> tuple[Positions, np.ndarray]:
    """The sources (frame, source) at each frame's middle, and which frames know them all."""
    folder, info, array = path.parent, audio.probe(path), _array(path.parent)
    prefixes = "position_source_", f"VAD_{folder.name}_"
    sources = sorted(
        {file.stem.removeprefix(p) for p in prefixes for file in folder.glob(f"{p}*.txt")}
    )
    if not sources:
        raise UserError(f"{folder} has no position_source_*.txt. Use the final release of 2020.")
    middles_s = (
        np.arange(frames.frames_in(info.frames / info.sample_rate, frame_s)) + 0.5
    ) * frame_s
    samples = np.minimum(middles_s * info.sample_rate, info.frames - 1).astype(int)
    offsets_m = np.empty((len(middles_s), len(sources), 3))
    active, tracked = np.empty(offsets_m.shape[:2], bool), np.ones(len(middles_s), bool)
    for slot, source in enumerate(sources):
        positions, vad = (folder / f"{prefix}{source}.txt" for prefix in prefixes)
        seen_m = array.sees(positions)
        known = np.isfinite(seen_m).all(axis=1)
        if not known.any():
            raise UserError(f"{positions}: none of its positions is valid.")
        time_s = array.time_s[known]
        offsets_m[:, slot] = np.transpose(
            [np.interp(middles_s, time_s, x) for x in seen_m[known].T]
        )
        before, after = np.searchsorted(time_s, [middles_s - _BRIDGED_S, middles_s + _BRIDGED_S])
        tracked &= before < after
        active[:, slot] = _rows(vad, ["VAD"], info.frames)[samples, 0]
    if not tracked.any():
        raise UserError(f"{folder}: its positions and its audio have no time in common.")
    place = angles.azimuth_of(offsets_m), angles.elevation_of(offsets_m)
    return Positions(*place, np.linalg.norm(offsets_m, axis=2), active, by_frame=True), tracked


def _array(folder: Path) -> _Array:
    required = _columns(folder / "required_time.txt", [*_TIME, "valid_flag"])
    valid = required[:, -1] == 1
    if not valid.any():
        raise UserError(f"{folder / 'required_time.txt'}: none of its times is valid.")
    start = _columns(folder / f"audio_array_timestamps_{folder.name}.txt", _TIME, max_rows=1)
    pose = _tracked(folder / f"position_array_{folder.name}.txt", [*"xyz", *_ROTATION], valid)
    time_s = (required[valid, :-1] - start) @ _SECONDS
    return _Array(valid, time_s, pose[:, :3], pose[:, 3:].reshape(-1, 3, 3))


def _tracked(path: Path, names: Sequence[str], valid: np.ndarray) -> np.ndarray:
    return _rows(path, names, len(valid))[valid]


def _rows(path: Path, names: Sequence[str], count: int) -> np.ndarray:
    table = _columns(path, names)
    if len(table) != count:
        raise UserError(f"{path}: found {len(table):,} rows; expected {count:,}. Unpack it again.")
    return table


def _columns(path: Path, names: Sequence[str], max_rows: int | None = None) -> np.ndarray:
    """Some columns of a table with tabs and a header, as (row, column)."""
    if not path.is_file():
        raise UserError(f"{path} is missing. Unpack the whole of the final release of 2020.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            header = file.readline().split()
            if lacking := [name for name in names if name not in header]:
                raise ValueError(f"it has no column {lacking[0]}")
            places = [header.index(name) for name in names]
            return np.loadtxt(file, usecols=places, max_rows=max_rows, ndmin=2)
    except ValueError as error:
        raise UserError(f"{path} is not as LOCATA has it: {error}. Unpack it again.") from None
