"""A real room's impulse responses, from SOFA files or from a folder of sound files."""

import hashlib
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sslbench.acoustics.decay import t30, t30_above_noise
from sslbench.acoustics.filters import wrapped_taps
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.sofa import read_sofa
from sslbench.core import angles, limits
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import sha256
from sslbench.corpora import polarity
from sslbench.corpora.audio_files import choose_channels, open_audio_file
from sslbench.corpora.checking import LabelCheck
from sslbench.corpora.label_check import Label, convert, longest_delay_s
from sslbench.corpora.listing import list_recordings
from sslbench.recipe.fields import SOFA_SUFFIXES, Quantity, Range
from sslbench.recipe.recordings import MeasuredRoom
from sslbench.sounds import audio
from sslbench.sounds.finding import find_files

log = logging.getLogger(__name__)

_MAX_ELEVATION_DEG = 15.0  # of the ring that stands for the horizontal plane
_RING_DEG = 2.0
_MARGIN_S = 0.004  # room for a resampler's ringing
_DIRECT_S = 0.004
_SAME_DEG = 0.5
_CHECK_RATE = 16_000
_SHORTEST_ROOM_S = 0.1
_SAME_RT60 = 0.05  # the least difference that is heard (ISO 3382)


@dataclass(frozen=True, eq=False)
class RoomResponses:
    """The responses of one room, by rising azimuth.

    Attributes
    ----------
    azimuth_deg, elevation_deg, distance_m : (n,)
        An elevation or a distance that is not known is NaN.
    responses : (n, channel, tap) float32
    arrival : (n,)
        The tap at which the direct sound first arrives.
    rt60_s
        The median T30 of the responses; NaN if they are too short or too noisy to show one.
    identity
        The same for the same files and settings, wherever they lie.
    """

    name: str
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray
    distance_m: np.ndarray
    responses: np.ndarray
    arrival: np.ndarray
    rt60_s: float
    identity: str


@dataclass(frozen=True)
class _Measured:
    name: str
    file_hash: str
    label_deg: float
    elevation_deg: float | None
    distance_m: float
    channels: Sequence[int]  # their numbers in the file
    response: np.ndarray  # (channel, tap)
    sample_rate: float


def read_room(
    table: MeasuredRoom,
    sample_rate: int,
    receiver: Receiver | None = None,
    elevation_deg: Quantity | None = 0.0,
) -> RoomResponses:
    """Read a room's responses at `sample_rate`, and check their labels against their audio.

    Parameters
    ----------
    receiver
        What they were measured with. The default is a head.
    elevation_deg
        Which to take. 0 is the ring nearest the horizon, and None is all.
    """
    if receiver is None:
        receiver = make_receiver()
    found, problems = _from_sofa(table) if table.sofa else _from_folder(table)
    try:
        found = _at_elevation(found, elevation_deg, table.name)
    except ValueError as error:
        problems.append(str(error))
    if len(counts := {len(one.response) for one in found}) > 1:
        problems.append(f"found files of {sorted(counts)} channels; choose some with `channels`.")
    elif counts == {receiver.channels}:  # another number is refused with the recipe's other faults
        problems += _opposed_labels(found, table, receiver)
    refuse(f"The measured room {table.name!r} cannot be used", problems)

    found.sort(key=lambda one: float(convert(one.label_deg, table)))
    azimuth_deg = convert([one.label_deg for one in found], table)
    distance_m = np.array([table.distance_m or one.distance_m for one in found])
    resampled = [_resample(one, sample_rate) for one in found]
    responses = np.zeros((len(found), *max(each.shape for each in resampled)), np.float32)
    for row, response in zip(responses, resampled, strict=True):
        row[:, : response.shape[1]] = response
    facts = [(one.file_hash, one.label_deg) for one in found], azimuth_deg.tolist()
    settings = [distance_m.tolist(), table.channels, table.swap_channels]
    elevations = np.array([one.elevation_deg for one in found], float)
    if np.nan_to_num(elevations).any():
        settings.append(elevations.tolist())
    rt60_s = _rt60_s(resampled, sample_rate, t30)
    above_noise_s = _rt60_s(resampled, sample_rate, t30_above_noise)
    if not np.isclose(rt60_s, above_noise_s, rtol=_SAME_RT60, equal_nan=True):
        rt60_s = above_noise_s
        settings.append("noise floor")
    return RoomResponses(
        name=table.name,
        azimuth_deg=azimuth_deg,
        elevation_deg=elevations,
        distance_m=distance_m,
        responses=responses,
        arrival=np.array([_arrival(response) for response in responses]),
        rt60_s=rt60_s,
        identity=hashlib.sha256(repr((facts, tuple(settings))).encode()).hexdigest()[:16],
    )


def _at_elevation(found: list[_Measured], asked: Quantity | None, name: str) -> list[_Measured]:
    """The responses at the `asked` elevations. Raises ValueError if there are none."""
    if not found or (asked == 0 and found[0].elevation_deg is None):
        return found
    if found[0].elevation_deg is None:
        raise ValueError(
            "its labels give no elevations, so none can be scored or chosen. Add a column "
            "elevation_deg, or {elevation} to the pattern."
        )
    if asked is None:
        return found
    up = np.array([one.elevation_deg for one in found])
    if asked == 0:
        taken = np.abs(up) <= np.abs(up).min() + _RING_DEG
        enough = np.abs(up).min() <= _MAX_ELEVATION_DEG
    elif isinstance(asked, Range):
        taken = (up >= asked.min - _SAME_DEG) & (up <= asked.max + _SAME_DEG)
        enough = taken.any()
    else:
        matches = np.abs(np.atleast_1d(asked)[:, None] - up) <= _SAME_DEG
        taken, enough = matches.any(axis=0), matches.any(axis=1).all()
    if not enough:
        lack = "in the horizontal plane" if asked == 0 else "at some of the elevations asked for"
        has = ", ".join(f"{each:g}" for each in np.unique(up.round() + 0.0))
        raise ValueError(f"no source is {lack}. With source.elevation_deg, choose among {has}.")
    if asked == 0 and not taken.all():
        note = "%s: using the %d of its %d responses that are in the horizontal plane. %s"
        log.info(note, name, taken.sum(), len(found), "source.elevation_deg chooses others.")
    return [one for one, take in zip(found, taken, strict=True) if take]


def _opposed_labels(found: list[_Measured], table: MeasuredRoom, receiver: Receiver) -> list[str]:
    """Faulty channels, and the label check on the direct sound of the other responses."""
    check, problems = LabelCheck(receiver, table), []
    across_m = np.linalg.norm(np.ptp(receiver.points_m, axis=0))
    # The far channels of a wide array hear the direct sound later.
    direct_s = _DIRECT_S + longest_delay_s(float(across_m)) - longest_delay_s()
    for one in found:
        sets = one.file_hash, str(Path(one.name).parent)
        label = Label(one.name, one.label_deg, one.elevation_deg, sets)
        response = _resample(one, _CHECK_RATE)
        if faults := check.faults([label], response, _CHECK_RATE, one.channels):
            problems.append(f"{one.name}: {'; '.join(faults)}. Repair or remove it.")
            continue
        direct = response[:, : _arrival(response) + round(direct_s * _CHECK_RATE)]
        check.hear(label, [np.pad(direct, [(0, 0), (_CHECK_RATE // 10,) * 2])], _CHECK_RATE)
    return problems + check.problems(table.name, found[0].channels)


def _from_sofa(table: MeasuredRoom) -> tuple[list[_Measured], list[str]]:
    pattern = table.sofa or ""
    found, problems = [], []
    for path in find_files(pattern, SOFA_SUFFIXES, "SOFA"):
        try:
            sofa = read_sofa(path)
            channels = list(choose_channels(str(path), sofa.responses.shape[1], table))
            signs = polarity.signs(channels, table.invert_channel, str(path))
        except UserError as error:
            problems.append(str(error))
            continue
        file_hash = sha256(path)
        if "unwrapped" in sofa.corrections:
            file_hash += " unwrapped"
        if table.invert_channel is not None:
            file_hash += f" inverted {table.invert_channel}"
        # Rounded, so that the last bit of a sine does not differ between machines.
        labels = angles.azimuth_of(sofa.directions).round(3) + 0.0
        elevations = angles.elevation_of(sofa.directions).round(3) + 0.0
        places = np.column_stack([labels, elevations, sofa.distance_m.round(3)]).tolist()
        for index, (label, up, metres) in enumerate(places):
            name, response = f"{path.name}[{index}]", sofa.responses[index, channels] * signs
            found.append(
                _Measured(name, file_hash, label, up, metres, channels, response, sofa.sample_rate)
            )
    return found, problems


def _from_folder(table: MeasuredRoom) -> tuple[list[_Measured], list[str]]:
    listing = list_recordings(Path(table.folder or ""), table)
    found, problems = [], listing.mistakes + listing.unpaired
    for recording in listing.recordings:
        try:
            file = open_audio_file(recording.paths, table)
            rate, longest_s = file.sample_rate, 2 * limits.MAX_RT60_S
            end_s = min(recording.end_s, recording.start_s + longest_s + 1)
            response = file.read(round(recording.start_s * rate), round(end_s * rate))
        except UserError as error:
            problems.append(str(error))
            continue
        if response.shape[1] > longest_s * rate:
            problems.append(
                f"{recording}: it lasts over {longest_s:g} s; expected an impulse response."
            )
            continue
        file_hash = f"{file.identity()} {recording.start_s} {recording.end_s}"
        if early := wrapped_taps(response, rate):
            response, file_hash = np.roll(response, early, axis=1), f"{file_hash} unwrapped"
        place = recording.positions
        up = None if place.elevation_deg is None else place.elevation_deg.item()
        metres = math.nan if place.distance_m is None else place.distance_m.item()
        where = place.azimuth_deg.item(), up, metres
        found.append(_Measured(str(recording), file_hash, *where, file.channels, response, rate))
    return found, problems


def _resample(one: _Measured, sample_rate: int) -> np.ndarray:
    if one.sample_rate == sample_rate:
        return one.response
    padded = np.pad(one.response, [(0, 0), (round(_MARGIN_S * one.sample_rate),) * 2])
    # A filter's gain is the sum of its taps, and their number changes with the rate.
    return audio.resample(padded, one.sample_rate, sample_rate) * (one.sample_rate / sample_rate)


def _arrival(response: np.ndarray) -> int:
    size = np.abs(response).max(axis=0)
    return int(np.argmax(size >= size.max() / 4))


def _rt60_s(
    responses: list[np.ndarray], sample_rate: int, measure: Callable[[np.ndarray, float], float]
) -> float:
    """The median over the responses that show a reverberation time."""
    times = []
    for response in responses:
        length_s = (response.shape[1] - _arrival(response)) / sample_rate
        time = measure(response, sample_rate)
        # T30 needs a fall of 35 dB, and a response that is cut short seems to fall at its end.
        if length_s >= _SHORTEST_ROOM_S and length_s >= time * 35 / 60:
            times.append(time)
    return round(float(np.median(times)), 3) if times else math.nan
