"""The mix: from one scene to one clip. It knows nothing of splits, shards or workers."""

import math
from typing import NamedTuple

import numpy as np

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.simulation.augmentation import Microphones
from sslbench.simulation.propagation import Heard, hear
from sslbench.simulation.scene import Scene
from sslbench.sounds.activity import active_power

_PEAK = 0.99


class Rendered(NamedTuple):
    """A clip (channel, sample), each of its sources as heard alone, and its SNR."""

    audio: np.ndarray
    sources: list[Heard]
    snr_db: float
    gains: list[float]  # of each source in the clip
    mics: Microphones | None


def render(scene: Scene) -> Rendered:
    """Play a scene's sounds through its room, add its noise, and set its level.

    Ratios hold of what the microphones give out, and the level of what reaches them.
    """
    rate, mics = scene.receiver.sample_rate, None
    if scene.augmentation:
        mics = Microphones(scene.augmentation, scene.receiver, seeds.key(scene.key, "ears"))

    def filtered(audio: np.ndarray) -> np.ndarray:
        return mics.filtered(audio) if mics else audio

    sources = [hear(scene, slot) for slot in range(len(scene.emitters))]
    powers = [active_power(filtered(source.audio), rate) for source in sources]
    if not all(power > 0 for power in powers):
        raise UserError("A source is silent throughout a clip, so it can have no label or SNR.")
    clean = targets = sources[0].audio
    power, gains = powers[0], [1.0]
    for slot, emitter in enumerate(scene.emitters[1:], start=1):
        gain = math.sqrt(powers[0] / powers[slot] * 10 ** (emitter.ratio_db / 10))
        gains.append(gain)
        clean = clean + gain * sources[slot].audio
        if emitter.is_target:  # interferers come last, and count for neither SNR nor level
            targets, power = clean, active_power(filtered(clean), rate)

    audio, snr_db = clean, math.inf
    if scene.noise:
        snr_db, key = scene.noise.snr_db, seeds.key(scene.key, "noise")
        noise = scene.noise.heard(scene.receiver, scene.room, scene.samples, key)
        noise *= math.sqrt(power / _mean_power(filtered(noise)) / 10 ** (snr_db / 10))
        audio = np.add(noise, clean, out=noise)
    if mics:
        audio, snr_db = _record(mics, audio, clean, targets, power, snr_db)
        power = active_power(targets, rate)

    if math.isnan(scene.level_db):
        level = scene.amplitude
    else:
        peak = float(max(audio.max(), -audio.min()))
        level = min(10 ** (scene.level_db / 20) / math.sqrt(power), _PEAK / peak)
    return Rendered(audio * level, sources, snr_db, [level * gain for gain in gains], mics)


def _record(
    mics: Microphones,
    audio: np.ndarray,
    clean: np.ndarray,
    targets: np.ndarray,
    power: float,
    snr_db: float,
) -> tuple[np.ndarray, float]:
    """The recording of `audio`, and its SNR with the microphones' own noise and clipping counted.

    `clean` is the audio without noise, `targets` also without interferers, and `power` theirs.
    """
    sensor_snr_db = mics.augmentation.sensor_snr_db
    if sensor_snr_db < math.inf:
        audio = audio + mics.hiss(audio.shape, power)
        snr_db = round(-10 * math.log10(10 ** (-snr_db / 10) + 10 ** (-sensor_snr_db / 10)), 1)
    audio = mics.filtered(audio)
    limit = mics.limit(audio)
    audio = audio.clip(-limit, limit)
    if mics.augmentation.clipping_db and snr_db < math.inf:
        clean, targets = (mics.filtered(part).clip(-limit, limit) for part in (clean, targets))
        if noise_power := _mean_power(audio - clean):
            snr_db = round(10 * math.log10(active_power(targets, mics.rate) / noise_power), 1)
    return audio, snr_db


def _mean_power(audio: np.ndarray) -> float:
    return float(np.vecdot(audio, audio).mean()) / audio.shape[1]
