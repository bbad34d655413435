"""A head's responses, and reading and checking them from a SOFA file."""

import hashlib
import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy.fft

from sslbench.acoustics.receivers.directions import Grid, triangulate
from sslbench.acoustics.sofa import Measurements, read_sofa
from sslbench.core.errors import UserError

log = logging.getLogger(__name__)

KEMAR = Path(__file__).parent / "data" / "MIT_KEMAR_normal_pinna.sofa"
_MAX_RESPONSE_S = 0.1
_SHELL_GAP = 1.08  # the ratio of two distances that sets them on different shells
_FAR_FIELD_M = 1.0
_LONG_WAVE_HZ = 250.0


@dataclass(frozen=True, eq=False)
class Head:
    """Free-field responses, with all channels referred to the head's centre.

    Attributes
    ----------
    responses : (direction, channel, tap)
    onsets_s : (direction, channel)
    identity
        The same for the same measurements, whatever the file is called, if they are read alike.
    """

    responses: np.ndarray
    sample_rate: float
    grid: Grid
    onsets_s: np.ndarray
    identity: str
    attributes: dict[str, str]


def measured_head(path: Path, mirrored: bool = False, swapped: bool = False) -> Head:
    """Read a head, and check from its audio that channel 0 is the left ear.

    Parameters
    ----------
    mirrored
        The file's azimuths are positive to the right.
    swapped
        The file's first channel is the right ear.
    """
    changed = path.stat().st_mtime_ns if path.exists() else 0
    return _measured_head(path, changed, mirrored, swapped)


@lru_cache(maxsize=256)
def _measured_head(path: Path, _changed: int, mirrored: bool, swapped: bool) -> Head:
    sofa = read_sofa(path)
    seconds = sofa.responses.shape[-1] / sofa.sample_rate
    if seconds > _MAX_RESPONSE_S:
        raise UserError(
            f"{path} holds responses of {seconds:.2f} s; a head's last at most {_MAX_RESPONSE_S} "
            "s. If they were measured in a room, name the file under [[measured_rooms]] instead."
        )
    kept, corrections = _far_shell(sofa), sofa.corrections
    if not np.array_equal(kept, _one_for_each_direction(sofa, np.arange(len(sofa.directions)))):
        corrections = [*corrections, "one shell"]
    metres = np.fmax.reduce(sofa.distance_m[kept]).round(3)
    if metres < _FAR_FIELD_M:
        log.warning("%s: sources at every distance get its near-field cues of %g m.", path, metres)
    elif len(shells(sofa)) > 1:
        log.info("%s: of its several distances, using the responses from %g m.", path, metres)
    vectors, responses = sofa.directions[kept], sofa.responses[kept]
    if mirrored:
        vectors = vectors * (1, -1, 1)
    if swapped:
        responses = responses[:, ::-1].copy()
    if not responses.any(axis=-1).all():
        raise UserError(f"{path} has a silent channel in some direction. Repair or replace it.")
    if responses.shape[1] == 2 and _opposite_polarity(responses, sofa.sample_rate):
        raise UserError(f"{path}: its ears have opposite polarity. Invert one channel of Data.IR.")
    onsets_s = _onsets_s(responses, sofa.sample_rate)
    if responses.shape[1] == 2 and _right_ear_first(vectors, onsets_s):
        declared_so = sofa.receivers_m[0, 1] < sofa.receivers_m[-1, 1]
        if mirrored or swapped or not declared_so:
            raise UserError(
                f"{path}: sources on the left reach channel 1 first, but channel 0 should be the "
                'left ear. Under [receiver], set azimuth_positive = "right" if its azimuths run '
                "the other way, or swap_channels = true if its ears are swapped (one, not both)."
            )
        log.warning(
            "%s: its two channels were swapped, as it declares receiver 0 on the right and sources "
            "on the left reach channel 1 first. If instead its azimuths run the other way, set "
            'azimuth_positive = "right" under [receiver]; if not, swap_channels = true ends this '
            "warning.",
            path,
        )
        responses, onsets_s = responses[:, ::-1], onsets_s[:, ::-1]
    try:
        grid = triangulate(vectors)
    except ValueError as error:
        raise UserError(f"{path} cannot serve as a head: {error}.") from error
    identity = hashlib.sha256(path.read_bytes() + " ".join(corrections).encode()).hexdigest()[:16]
    return Head(responses, sofa.sample_rate, grid, onsets_s, identity, sofa.attributes)


def shells(sofa: Measurements) -> list[np.ndarray]:
    """For each distance, nearest first, the indices of one measurement in each direction.

    Distances that differ only as measured places do are one shell. Unknown ones join the farthest.
    """
    order = np.argsort(sofa.distance_m)
    metres = sofa.distance_m[order]
    starts = np.flatnonzero(metres[1:] > _SHELL_GAP * metres[:-1]) + 1
    return [_one_for_each_direction(sofa, np.sort(shell)) for shell in np.split(order, starts)]


def _far_shell(sofa: Measurements) -> np.ndarray:
    """The farthest shell, passing over a few stray directions beyond a full one."""
    every = shells(sofa)
    far = [shell for shell in every if (sofa.distance_m[shell].round(3) >= _FAR_FIELD_M).any()]
    usable = far if far else every
    fullest = max(map(len, usable))
    return [shell for shell in usable if len(shell) >= fullest / 4][-1]


def _one_for_each_direction(sofa: Measurements, among: np.ndarray) -> np.ndarray:
    """Of the indices `among`, those of the farthest measurement in each direction."""
    order = among[np.argsort(-sofa.distance_m[among].round(3), kind="stable")]
    _, first = np.unique(sofa.directions[order].round(4) + 0.0, axis=0, return_index=True)
    return np.sort(order[first])


def _opposite_polarity(responses: np.ndarray, sample_rate: float) -> bool:
    """At wavelengths far longer than a head, both ears hear much the same from any direction."""
    time_s = np.arange(responses.shape[-1]) / sample_rate
    left, right = (responses @ np.exp(-2j * np.pi * _LONG_WAVE_HZ * time_s)).T
    return bool(np.vdot(left, right).real < -0.5 * np.linalg.norm(left) * np.linalg.norm(right))


def _right_ear_first(vectors: np.ndarray, onsets_s: np.ndarray) -> bool:
    side = vectors[:, 1]
    left_lead_s = (onsets_s[:, 1] - onsets_s[:, 0]) @ side / max(side @ side, 1e-9)
    return bool(left_lead_s < -50e-6)


def _onsets_s(responses: np.ndarray, sample_rate: float) -> np.ndarray:
    """When each response, smoothed to about 3 kHz, first reaches a third of its peak."""
    margin = round(sample_rate / 1000)
    padded = np.pad(responses, [(0, 0), (0, 0), (margin, margin)])
    size = scipy.fft.next_fast_len(padded.shape[-1], real=True)
    smooth = np.exp(-((np.fft.rfftfreq(size, 1 / sample_rate) / 3500) ** 2)).astype(np.float32)
    fine = size * int(np.ceil(44100 / sample_rate))
    level = np.abs(scipy.fft.irfft(scipy.fft.rfft(padded, size) * smooth, fine))
    level /= level.max(axis=-1, keepdims=True) / 3
    index = np.maximum((level >= 1).argmax(axis=-1, keepdims=True), 1)
    above, below = (np.take_along_axis(level, i, axis=-1) for i in (index, index - 1))
    crossing = index - np.clip((above - 1) / np.maximum(above - below, 1e-9), 0, 1)
    return (crossing[..., 0] * size / fine - margin) / sample_rate
