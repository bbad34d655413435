"""From one scene to one clip. It knows nothing of splits, shards or workers."""

import math
from typing import NamedTuple

import numpy as np

from sslbench.acoustics import diffuse
from sslbench.acoustics.filters import LEAD, SPEED_OF_SOUND, convolve
from sslbench.acoustics.motion import convolve_moving
from sslbench.acoustics.response import impulse_response
from sslbench.acoustics.rooms.shoebox import Room
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.simulation import augmentation
from sslbench.simulation.scene import Emitter, MeasuredResponse, Scene
from sslbench.sounds.activity import active_power

_CONTEXT_S = 0.4  # of sound before the clip, at most, whose reverberation reaches into it
_PEAK = 0.99


class Rendered(NamedTuple):
    """A clip (channel, sample), its first source's response, each target heard dry, and its SNR."""

    audio: np.ndarray
    response: np.ndarray
    dry: list[np.ndarray]
    snr_db: float


def render(scene: Scene) -> Rendered:
    """Play a scene's sounds through its room, add its noise, and set its level.

    Ratios hold of what the microphones give out, and the level of what reaches them.
    """
    rate, mics = scene.receiver.sample_rate, None
    if scene.variation:
        mics = augmentation.Microphones(
            scene.variation, scene.receiver, seeds.key(scene.key, "ears")
        )

    def filtered(audio: np.ndarray) -> np.ndarray:
        return mics.filtered(audio) if mics else audio

    heard = [_hear(scene, emitter, slot) for slot, emitter in enumerate(scene.emitters)]
    powers = [active_power(filtered(audio), rate) for audio, _, _ in heard]
    if not all(power > 0 for power in powers):
        raise UserError("A source is silent throughout a clip, so it can have no label or SNR.")
    (targets, response, _), power = heard[0], powers[0]
    sounds = targets
    for emitter, (other, _, _), own in zip(scene.emitters[1:], heard[1:], powers[1:], strict=True):
        sounds = sounds + other * math.sqrt(powers[0] / own * 10 ** (emitter.ratio_db / 10))
        if emitter.is_target:  # interferers come last, and count for neither SNR nor level
            targets, power = sounds, active_power(filtered(sounds), rate)
    audio, snr_db = sounds, scene.snr_db
    if snr_db < math.inf:
        dimensions = len(scene.room.size_m) if isinstance(scene.room, Room) else 3
        key = seeds.key(scene.key, "noise")
        noise = diffuse.background(
            scene.receiver, key, scene.samples, scene.tilt_db_per_octave, dimensions
        )
        noise *= math.sqrt(power / _mean_power(filtered(noise)) / 10 ** (snr_db / 10))
        audio = np.add(noise, sounds, out=noise)
    if mics:
        audio, snr_db = _record(scene, mics, audio, sounds, targets, power)
        power = active_power(targets, rate)
    if math.isnan(scene.level_db):
        audio *= scene.amplitude
    else:
        peak = float(max(audio.max(), -audio.min()))
        audio *= min(10 ** (scene.level_db / 20) / math.sqrt(power), _PEAK / peak)
    dry = [h[2] for h, emitter in zip(heard, scene.emitters, strict=True) if emitter.is_target]
    return Rendered(audio, response, dry, snr_db)


def _record(
    scene: Scene,
    mics: augmentation.Microphones,
    audio: np.ndarray,
    sounds: np.ndarray,
    targets: np.ndarray,
    power: float,
) -> tuple[np.ndarray, float]:
    """The recording of `audio`, and its SNR with the microphones' own noise and clipping counted.

    `sounds` is the audio without noise, `targets` also without interferers, and `power` theirs.
    """
    snr_db, sensor_snr_db = scene.snr_db, mics.variation.sensor_snr_db
    if sensor_snr_db < math.inf:
        audio = audio + mics.hiss(audio.shape, power)
        snr_db = round(-10 * math.log10(10 ** (-snr_db / 10) + 10 ** (-sensor_snr_db / 10)), 1)
    audio = mics.filtered(audio)
    limit = mics.limit(audio)
    audio = audio.clip(-limit, limit)
    if mics.variation.clipping_db and snr_db < math.inf:
        sounds, targets = (mics.filtered(part).clip(-limit, limit) for part in (sounds, targets))
        power = active_power(targets, scene.receiver.sample_rate)
        if noise_power := _mean_power(audio - sounds):
            snr_db = round(10 * math.log10(power / noise_power), 1)
    return audio, snr_db


def _mean_power(audio: np.ndarray) -> float:
    return float(np.vecdot(audio, audio).mean()) / audio.shape[1]


def _hear(scene: Scene, emitter: Emitter, slot: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One source at the receiver, its response, and its dry sound as it arrives in the clip."""
    room, receiver, pose, path = scene.room, scene.receiver, scene.pose, emitter.path
    rate, samples = receiver.sample_rate, scene.samples
    if isinstance(room, MeasuredResponse):
        response, emission, arrival = room.taps, 0, room.arrival
    else:
        offset_m = path.at(0.0)
        source_m = pose.position_m + offset_m @ pose.rotation
        response = impulse_response(room, receiver, pose, source_m, seeds.key(scene.key, slot))
        if scene.variation:
            key = seeds.key(scene.key, "head", slot)
            augmentation.reshape_head(response, receiver, offset_m, scene.variation, key)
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
    if scene.variation:
        sound = augmentation.coloured(
            sound, scene.variation, seeds.key(scene.key, "colour", slot), rate
        )

    moves = scene.turn_deg_s or path.arc_m_s or path.line_m_s
    if moves and not isinstance(room, MeasuredResponse):
        audio = convolve_moving(
            sound, response, start, samples, room, receiver, pose, path, scene.turn_deg_s
        )
    else:
        audio = convolve(sound, response, start, samples)
    late = arrival - start
    dry = sound[-late:] if late <= 0 else np.concatenate([np.zeros(late, "f4"), sound])
    return audio, response, dry[:samples]
