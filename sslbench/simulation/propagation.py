"""One source of a scene, from its dry sound to the receiver."""

import math
from typing import NamedTuple

import numpy as np

from sslbench.acoustics.filters import LEAD, SPEED_OF_SOUND, convolve
from sslbench.acoustics.motion import convolve_moving
from sslbench.acoustics.response import impulse_response, through_air
from sslbench.acoustics.rooms.room import Room
from sslbench.core import seeds
from sslbench.simulation.augmentation import coloured, reshape_head
from sslbench.simulation.scene import Scene
from sslbench.simulation.spaces import MeasuredResponse

_CONTEXT_S = 0.4  # of sound before the clip, at most, whose reverberation reaches into it


class Heard(NamedTuple):
    """One source at the receiver, before the mix sets its level."""

    audio: np.ndarray  # (channel, sample)
    response: np.ndarray  # (channel, tap), in the middle of the clip
    dry: np.ndarray  # (sample,), timed as it arrives
    emission: int  # the response's tap at which the sound leaves the source
    sound: np.ndarray  # all that was played; through `response`, it gives `audio` from `start` on
    start: int


def hear(scene: Scene, slot: int) -> Heard:
    """Play the source at index `slot` of the scene's emitters."""
    room, receiver, emitter = scene.room, scene.receiver, scene.emitters[slot]
    rate, samples = receiver.sample_rate, scene.samples
    if isinstance(room, MeasuredResponse):
        response, emission, arrival = room.taps, 0, room.arrival
    else:
        offset_m = emitter.path.at(0.0)
        response, emission = _response(scene, slot, room, offset_m), LEAD
        arrival = LEAD + receiver.latency + round(math.hypot(*offset_m) * rate / SPEED_OF_SOUND)

    onset = round(emitter.onset_s * rate)
    if emitter.from_emission:
        start = emission
        sound = np.concatenate([np.zeros(onset, "f4"), emitter.sound(0, start + samples - onset)])
    else:
        context = min((response.shape[1] - arrival) // 2, round(_CONTEXT_S * rate))
        start = context + arrival
        sound = emitter.sound(context + onset, arrival + samples - onset)
    if scene.augmentation:
        sound = coloured(sound, scene.augmentation, seeds.key(scene.key, "colour", slot), rate)

    if isinstance(room, MeasuredResponse):
        audio = convolve(sound, response, start, samples)
    else:
        audio = _play(scene, slot, room, sound, response, start)
    late = arrival - start
    dry = sound[-late:] if late <= 0 else np.concatenate([np.zeros(late, "f4"), sound])
    return Heard(audio, response, dry[:samples], emission, sound, start)


def hear_directly(scene: Scene, slot: int, heard: Heard) -> np.ndarray:
    """The part of a simulated source's `heard.audio` that has met no wall: (channel, sample)."""
    room, offset_m = scene.room, scene.emitters[slot].path.at(0.0)
    response = _response(scene, slot, None, offset_m)
    audio = _play(scene, slot, None, heard.sound, response, heard.start)
    if not isinstance(room, Room):
        return audio
    return through_air(audio, room, math.hypot(*offset_m), scene.receiver.sample_rate)


def _response(scene: Scene, slot: int, room: Room | None, offset_m: np.ndarray) -> np.ndarray:
    receiver, pose, emitter = scene.receiver, scene.pose, scene.emitters[slot]
    source_m = pose.position_m + offset_m @ pose.rotation
    key = seeds.key(scene.key, slot)
    response = impulse_response(room, receiver, pose, source_m, key, emitter.aim)
    if scene.augmentation:
        key = seeds.key(scene.key, "head", slot)
        reshape_head(response, receiver, offset_m, emitter.aim, scene.augmentation, key)
    return response


def _play(
    scene: Scene, slot: int, room: Room | None, sound: np.ndarray, response: np.ndarray, start: int
) -> np.ndarray:
    path, aim, turn_deg_s = scene.emitters[slot].path, scene.emitters[slot].aim, scene.turn_deg_s
    if not any((turn_deg_s, path.arc_m_s, path.line_m_s)):
        return convolve(sound, response, start, scene.samples)
    place = room, scene.receiver, scene.pose
    return convolve_moving(sound, response, start, scene.samples, *place, path, turn_deg_s, aim)
