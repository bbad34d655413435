"""A head's responses, and reading and checking them from a SOFA file."""

import hashlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from sslbench.acoustics.receivers.directions import Grid, triangulate
from sslbench.acoustics.receivers.near_field import FAR_M, moved
from sslbench.acoustics.receivers.onsets import find_onsets_s, fit_ears_m, nulls
from sslbench.acoustics.sofa import Measurements, read_sofa
from sslbench.core.errors import UserError

log = logging.getLogger(__name__)

KEMAR = Path(__file__).parent / "data" / "MIT_KEMAR_normal_pinna.sofa"
_MAX_RESPONSE_S = 0.1
_SHELL_GAP = 1.08  # the ratio of two distances that sets them on different shells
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
    ears_m : (channel, 3)
        The channels' places on a body, if there is one that changes near sources.
    has_pinnae
        Whether the channels are two measured ears.
    distance_m
        Of the sources that gave `responses`.
    nearer
        The same head as measured from within `FAR_M`, farthest first.
    ears_swapped
        Whether its file's two channels were exchanged unasked, on the file's own word.
    """

    responses: np.ndarray
    sample_rate: float
    grid: Grid
    onsets_s: np.ndarray
    identity: str
    attributes: dict[str, str]
    ears_m: np.ndarray | None = None
    has_pinnae: bool = False
    distance_m: float = math.inf
    nearer: tuple["Head", ...] = ()
    ears_swapped: bool = False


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
    kept, corrections = _far_shell(sofa), list(sofa.corrections)
    if not np.array_equal(kept, _one_for_each_direction(sofa, np.arange(len(sofa.directions)))):
        corrections.append("one shell")
    if _distance_m(sofa, kept) < FAR_M:
        corrections.append("moved out")
    if nulls(sofa.responses[kept]).any():
        corrections.append("nulls")
    identity = hashlib.sha256(path.read_bytes() + " ".join(corrections).encode()).hexdigest()[:16]
    if mirrored:
        sofa = replace(sofa, directions=sofa.directions * (1, -1, 1))
    if swapped and sofa.responses.shape[1] > 2:
        raise UserError(
            f"{path} has {sofa.responses.shape[1]} channels, and swap_channels is for two ears. "
            "List them in their right order as `channels` under [receiver]."
        )
    if swapped:
        sofa = replace(sofa, responses=sofa.responses[:, ::-1].copy())
    return checked_head(sofa, str(path), identity, settled=mirrored or swapped)


def checked_head(sofa: Measurements, name: str, identity: str, settled: bool = False) -> Head:
    """The head in some measurements. `settled` says that the user has given their conventions."""
    head = _shell(sofa, _far_shell(sofa), name, identity)
    if head.responses.shape[1] == 2:
        if _opposite_polarity(head):
            raise UserError(
                f"{name}: its ears have opposite polarity. Invert one channel of Data.IR."
            )
        if _right_ear_first(head.grid.vectors, head.onsets_s):
            declared_so = sofa.receivers_m[0, 1] < sofa.receivers_m[-1, 1]
            _report_swapped(name, declared_so and not settled)
            sofa = replace(sofa, responses=sofa.responses[:, ::-1])
            head = replace(_shell(sofa, _far_shell(sofa), name, identity), ears_swapped=True)
    if head.distance_m < FAR_M:
        log.warning(
            "%s was measured no farther than %g m. A rigid sphere gives its responses beyond that.",
            name,
            head.distance_m,
        )
        head = _moved_out(head)
    elif len(shells(sofa)) > 1:
        log.info("%s: from 1 m outwards, using the responses from %g m.", name, head.distance_m)
    return replace(head, nearer=tuple(_nearer(sofa, head, name)))


def _report_swapped(name: str, declared_so: bool) -> None:
    if not declared_so:
        raise UserError(
            f"{name}: sources on the left reach channel 1 first, but channel 0 should be the "
            'left ear. Under [receiver], set azimuth_positive = "right" if its azimuths run '
            "the other way, or swap_channels = true if its ears are swapped (one, not both)."
        )
    log.warning(
        "%s: its two channels were swapped, as it declares receiver 0 on the right and sources "
        "on the left reach channel 1 first. If instead its azimuths run the other way, set "
        'azimuth_positive = "right" under [receiver]; if not, swap_channels = true ends this '
        "warning.",
        name,
    )


def _shell(sofa: Measurements, kept: np.ndarray, name: str, identity: str) -> Head:
    """The head that the measurements with these indices make."""
    vectors, responses, rate = sofa.directions[kept], sofa.responses[kept], sofa.sample_rate
    try:
        grid = triangulate(vectors)
    except ValueError as error:
        raise UserError(f"{name} cannot serve as a head: {error}.") from error
    if _has_dropouts(responses, rate, grid):
        raise UserError(f"{name} has a silent channel in some direction. Repair or replace it.")
    onsets_s = find_onsets_s(responses, rate, vectors)
    ears_m = fit_ears_m(onsets_s, vectors)
    has_pinnae = len(ears_m) == 2 and bool(ears_m[0] @ ears_m[1] < 0)
    if has_pinnae:  # people seldom sit in the very middle of the loudspeakers
        ears_m -= ears_m.mean(axis=0)
    near_field = ears_m, has_pinnae, _distance_m(sofa, kept)
    return Head(responses, rate, grid, onsets_s, identity, sofa.attributes, *near_field)


def _has_dropouts(responses: np.ndarray, sample_rate: float, grid: Grid) -> bool:
    """Whether a silence is a fault of the measurement, and no microphone's null."""
    silent = np.count_nonzero(responses, axis=-1) == 0
    if silent.all(axis=0).any():
        return True
    if silent.shape[1] > 2:
        return bool(silent.all(axis=1).any())
    # Round a null, long waves are faint or of both signs. Round a dropout they are as anywhere.
    gains = _long_wave_gains(responses, sample_rate)
    typical = np.abs(gains).mean(axis=0)
    for direction, channel in np.argwhere(silent):
        around = grid.neighbours[grid.first[direction] : grid.first[direction + 1]]
        if abs(gains[around, channel].sum()) > 0.4 * len(around) * typical[channel]:
            return True
    return False


def _moved_out(head: Head) -> Head:
    """A head that was measured in its near field, as it would answer from `FAR_M`."""
    assert head.ears_m is not None
    from_m = np.full(len(head.responses), head.distance_m)
    far = moved(head.responses, head.sample_rate, head.ears_m, FAR_M * head.grid.vectors, from_m)
    return replace(head, responses=far, distance_m=FAR_M)


def _nearer(sofa: Measurements, far: Head, name: str) -> Iterator[Head]:
    """The shells within `FAR_M` that have all of `far`'s directions, farthest first.

    Some files keep the gain and delay of the distance and some do not, so each takes `far`'s.
    """
    for kept in reversed(shells(sofa)):
        if not _distance_m(sofa, kept) < FAR_M:
            continue
        try:
            near = _shell(sofa, kept, name, far.identity)
            usable = bool(near.grid.covers(far.grid.vectors).all())
        except UserError:
            usable = False
        if not usable:
            log.warning(
                "%s: not using its incomplete shell at %g m.", name, _distance_m(sofa, kept)
            )
            continue
        same = (far.grid.vectors @ near.grid.vectors.T).argmax(axis=1)
        gain = np.exp(_mean_log_level(far.responses) - _mean_log_level(near.responses[same]))
        lag = round((far.onsets_s - near.onsets_s[same]).mean() * far.sample_rate)
        responses = np.pad(near.responses, [(0, 0), (0, 0), (max(lag, 0), 0)])[..., max(-lag, 0) :]
        onsets_s = near.onsets_s + lag / far.sample_rate
        yield replace(near, responses=gain * responses, onsets_s=onsets_s)


def _mean_log_level(responses: np.ndarray) -> np.float32:
    return np.log(np.linalg.norm(responses, axis=-1)[~nulls(responses)]).mean()


def _distance_m(sofa: Measurements, kept: np.ndarray) -> float:
    """Of a shell. One whose distance is unknown counts as just far."""
    return float(np.nan_to_num(np.fmax.reduce(sofa.distance_m[kept]).round(3), nan=FAR_M))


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
    far = [shell for shell in every if (sofa.distance_m[shell].round(3) >= FAR_M).any()]
    usable = far if far else every
    fullest = max(map(len, usable))
    return [shell for shell in usable if len(shell) >= fullest / 4][-1]


def _one_for_each_direction(sofa: Measurements, among: np.ndarray) -> np.ndarray:
    """Of the indices `among`, those of the farthest measurement in each direction."""
    order = among[np.argsort(-sofa.distance_m[among].round(3), kind="stable")]
    _, first = np.unique(sofa.directions[order].round(4) + 0.0, axis=0, return_index=True)
    return np.sort(order[first])


def _long_wave_gains(responses: np.ndarray, sample_rate: float) -> np.ndarray:
    time_s = np.arange(responses.shape[-1]) / sample_rate
    return responses @ np.exp(-2j * np.pi * _LONG_WAVE_HZ * time_s)


def _opposite_polarity(head: Head) -> bool:
    """At wavelengths far longer than a head, both ears hear much the same from any direction."""
    left, right = _long_wave_gains(head.responses, head.sample_rate).T
    return bool(np.vdot(left, right).real < -0.5 * np.linalg.norm(left) * np.linalg.norm(right))


def _right_ear_first(vectors: np.ndarray, onsets_s: np.ndarray) -> bool:
    side = vectors[:, 1]
    left_lead_s = (onsets_s[:, 1] - onsets_s[:, 0]) @ side / max(side @ side, 1e-9)
    return bool(left_lead_s < -50e-6)
