"""One source of a scene, from its dry sound to the receiver."""

import math
from typing import NamedTuple

import numpy as np

from sslbench.acoustics.filters import LEAD, SPEED_OF_SOUND, convolve
from sslbench.acoustics.motion import convolve_moving
from sslbench.acoustics.response import impulse_response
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


def hear(scene: Scene, slot: int) -> Heard:
    """Play the source at index `slot` of the scene's emitters."""
    room, receiver, pose, emitter = scene.room, scene.receiver, scene.pose, scene.emitters[slot]
    rate, samples, path = receiver.sample_rate, scene.samples, emitter.path
    if isinstance(room, MeasuredResponse):
        response, emission, arrival = room.taps, 0, room.arrival
    else:
        offset_m = path.at(0.0)
        source_m = pose.position_m + offset_m @ pose.rotation
        response = impulse_response(room, receiver, pose, source_m, seeds.key(scene.key, slot))
        if scene.augmentation:
            key = seeds.key(scene.key, "head", slot)
            reshape_head(response, receiver, offset_m, scene.augmentation, key)
        emission = LEAD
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

    moves = any((scene.turn_deg_s, path.arc_m_s, path.line_m_s))
    if moves and not isinstance(room, MeasuredResponse):
        audio = convolve_moving(
            sound, response, start, samples, room, receiver, pose, path, scene.turn_deg_s
        )
    else:
        audio = convolve(sound, response, start, samples)
    late = arrival - start
    dry = sound[-late:] if late <= 0 else np.concatenate([np.zeros(late, "f4"), sound])
    return Heard(audio, response, dry[:samples])
