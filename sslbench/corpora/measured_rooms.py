"""A real room's impulse responses, from SOFA files or from a folder of sound files."""

import hashlib
import itertools
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sslbench.acoustics.decay import t30, t30_above_noise
from sslbench.acoustics.filters import wrapped_taps
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.sofa import read_sofa
from sslbench.core import angles, limits
from sslbench.core.errors import UserError, refuse
from sslbench.corpora import delays, polarity
from sslbench.corpora.audio_files import choose_channels, open_audio_file
from sslbench.corpora.label_check import Heard, check_labels, convert, longest_delay_s
from sslbench.corpora.levels import DEAD_DB
from sslbench.corpora.listing import list_recordings
from sslbench.recipe.fields import SOFA_SUFFIXES, Quantity
from sslbench.recipe.recordings import MeasuredRoom
from sslbench.sounds import audio
from sslbench.sounds.finding import find_files

log = logging.getLogger(__name__)

_MAX_ELEVATION_DEG = 15.0  # of the ring that stands for the horizontal plane
_RING_DEG = 2.0
_MARGIN_S = 0.004  # room for a resampler's ringing
_DIRECT_S = 0.004
_ASKEW = 0.1  # the most that a pair side by side is offset in other directions, as a share
_POLARITY_RESPONSES = 8
_SHORTEST_ROOM_S = 0.1
_SAME_RT60 = 0.05  # the least difference that is heard (ISO 3382)


@dataclass(frozen=True, eq=False)
class RoomResponses:
    """The responses of one room in the horizontal plane, by rising azimuth.

    Attributes
    ----------
    azimuth_deg, distance_m : (n,)
        A distance that is not known is NaN.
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
    distance_m: float
    response: np.ndarray  # (channel, tap)
    sample_rate: float


def read_room(
    table: MeasuredRoom,
    sample_rate: int,
    receiver: Receiver | ArrayLike | None = None,
    elevation_deg: Quantity | None = 0.0,
) -> RoomResponses:
    """Read a room's responses at `sample_rate`, and check their labels against their delays.

    `points_m` (point, 3) is the receiver's. Without a point for each, two channels are a head's.
    """
    points_m = receiver.points_m if isinstance(receiver, Receiver) else receiver
    found, problems = _from_sofa(table) if table.sofa else _from_folder(table)
    if len(counts := {len(one.response) for one in found}) > 1:
        problems.append(f"found files of {sorted(counts)} channels; choose some with `channels`.")
    live = []
    for one in found:
        energy = np.square(one.response, dtype=np.float64).sum(axis=1)
        if energy.min() <= energy.max() * 10 ** (DEAD_DB / 10):
            problems.append(
                f"{one.name}: channel {energy.argmin()} is silent. Repair or remove it."
            )
        else:
            live.append(one)
    if live and len(counts) == 1:
        miswired = _reversed_in_array(live, table)  # which would make the delays false
        problems += miswired if miswired else _opposed_labels(live, table, points_m)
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
    rt60_s = _rt60_s(resampled, sample_rate, t30)
    above_noise_s = _rt60_s(resampled, sample_rate, t30_above_noise)
    if not np.isclose(rt60_s, above_noise_s, rtol=_SAME_RT60, equal_nan=True):
        rt60_s = above_noise_s
        settings.append("noise floor")
    return RoomResponses(
        name=table.name,
        azimuth_deg=azimuth_deg,
        elevation_deg=np.zeros(len(found)),
        distance_m=distance_m,
        responses=responses,
        arrival=np.array([_arrival(response) for response in responses]),
        rt60_s=rt60_s,
        identity=hashlib.sha256(repr((facts, tuple(settings))).encode()).hexdigest()[:16],
    )


def _opposed_labels(
    found: list[_Measured], table: MeasuredRoom, points_m: ArrayLike | None
) -> list[str]:
    """The label check, on a head's ears or on an array's widest pair from left to right."""
    channels, points = len(found[0].response), np.asarray(points_m, float)
    pairs: dict[float | None, tuple[int, int]] = {}  # by their spacing
    if points.shape == (channels, 3):
        for left, right in itertools.permutations(range(channels), 2):
            x, y, z = points[left] - points[right]
            if math.hypot(x, z) < _ASKEW * y:
                pairs[y] = left, right
    elif channels == 2:
        pairs[None] = 0, 1
    if not pairs:
        log.warning("%s: labels are checked only where two channels lie side by side.", table.name)
        return []
    spacing_m = max(pairs, key=lambda spacing: spacing or 0)
    heard = [
        Heard(
            one.name,
            one.label_deg,
            _delay(one, pairs[spacing_m], spacing_m),
            (one.file_hash, str(Path(one.name).parent)),
        )
        for one in found
    ]
    return check_labels(heard, table, table.name, spacing_m=spacing_m)


def _reversed_in_array(found: list[_Measured], table: MeasuredRoom) -> list[str]:
    """Of more than two channels, those whose polarity opposes the rest's."""
    count = len(found[0].response)
    if count == 2:  # the label check looks at those
        return []
    some = found[:: math.ceil(len(found) / _POLARITY_RESPONSES)]
    opposed = np.zeros(count, bool)
    for n in range(1, count):
        flipped = polarity.is_reversed(*(_delay(one, (n - 1, n)).polarity for one in some))
        opposed[n] = opposed[n - 1] != flipped
    fewer = opposed if opposed.mean() <= 0.5 else ~opposed
    numbers = np.array(choose_channels("", max([count - 1, *(table.channels or [])]) + 1, table))
    return [
        f"Channel {number}'s polarity is opposite to the others'. "
        f"{'Leave out' if number == table.invert_channel else 'Use'} invert_channel = {number}."
        for number in numbers[fewer]
    ]


def _from_sofa(table: MeasuredRoom) -> tuple[list[_Measured], list[str]]:
    pattern = table.sofa or ""
    found, problems, elevations = [], [], []
    for path in find_files(pattern, SOFA_SUFFIXES, "SOFA"):
        try:
            sofa = read_sofa(path)
            channels = list(choose_channels(str(path), sofa.responses.shape[1], table))
            signs = polarity.signs(channels, table.invert_channel, str(path))
        except UserError as error:
            problems.append(str(error))
            continue
        with path.open("rb") as file:
            file_hash = hashlib.file_digest(file, "sha256").hexdigest()
        if "unwrapped" in sofa.corrections:
            file_hash += " unwrapped"
        if table.invert_channel is not None:
            file_hash += f" inverted {table.invert_channel}"
        # Rounded, so that the last bit of a sine does not differ between machines.
        labels = angles.azimuth_of(sofa.directions).round(3) + 0.0
        elevations += np.degrees(np.arcsin(np.abs(sofa.directions[:, 2]).clip(0, 1))).tolist()
        for index, (label, metres) in enumerate(zip(labels, sofa.distance_m.round(3), strict=True)):
            name, response = f"{path.name}[{index}]", sofa.responses[index, channels] * signs
            found.append(
                _Measured(name, file_hash, float(label), float(metres), response, sofa.sample_rate)
            )
    if (lowest := min(elevations, default=0.0)) > _MAX_ELEVATION_DEG:
        problems.append(
            f"{pattern}: no source is in the horizontal plane, or within {lowest:.0f}°."
        )
    ring = [one for one, up in zip(found, elevations, strict=True) if up <= lowest + _RING_DEG]
    if len(ring) < len(found):
        note = "%s: using the %d of its %d responses that are in the horizontal plane."
        log.info(note, table.name, len(ring), len(found))
    return ring, problems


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
        label_deg = float(recording.positions.first_azimuth_deg)
        found.append(_Measured(str(recording), file_hash, label_deg, math.nan, response, rate))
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


def _delay(one: _Measured, pair: tuple[int, int], spacing_m: float | None = None) -> delays.Delay:
    response = _resample(replace(one, response=one.response[list(pair)]), delays.RATE)
    max_s = longest_delay_s(spacing_m)
    direct_s = _DIRECT_S + max_s - longest_delay_s()  # a wide pair's far channel hears it later
    direct = response[:, : _arrival(response) + round(direct_s * delays.RATE)]
    quiet = delays.RATE // 10
    return delays.direct_delay([np.pad(direct, [(0, 0), (quiet, quiet)])], max_s)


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
