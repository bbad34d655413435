"""Synthetic hand claps: a burst of noise through the resonances of the hands."""

import numpy as np

from sslbench.core import seeds
from sslbench.sounds.resonators import strike


def add_claps(sound: np.ndarray, group: int, clip: seeds.Draws, rate: float, before: int) -> None:
    """Add a train of claps, one of which starts at index `before`."""
    hands = seeds.Draws(group)
    cavity_hz = 420 * 5 ** hands.uniform()  # low for cupped hands, high for flat ones
    sharpness = hands.uniform(2, 6)
    slap_hz, slap = cavity_hz * hands.uniform(1.5, 2.6), hands.uniform(0.15, 0.7)
    crack_hz, crack = hands.uniform(4000, 7500), 0.03 * 6 ** hands.uniform()
    attack_s, decay_s = hands.uniform(1e-4, 5e-4), hands.uniform(0.0015, 0.006)
    tail_s, tail = hands.uniform(0.008, 0.025), hands.uniform(0.03, 0.2)
    period = rate * hands.uniform(0.2, 0.55) * clip.uniform(0.8, 1.3)

    starts = [before]
    for direction in (-1, 1):
        start = before
        while -0.1 * rate < start < len(sound):
            rest = clip.uniform(1.8, 3.5) if clip.uniform() < 0.12 else clip.uniform(0.9, 1.1)
            start += direction * int(period * rest)
            starts.append(start)
    length = int(6 * tail_s * rate)
    starts = [start for start in starts if -length < start < len(sound)]
    noises = seeds.white(clip.key(), len(starts) * length).reshape(-1, length)
    for start, noise in zip(starts, noises, strict=True):
        pitch, level = clip.uniform(0.85, 1.18), clip.uniform(0.55, 1.0)
        modes = (
            (cavity_hz * pitch, cavity_hz / sharpness, 1.0),
            (slap_hz * pitch, slap_hz / 2.5, slap * clip.uniform(0.6, 1.4)),
            (crack_hz, crack_hz, crack * level * clip.uniform(0.8, 1.6)),
        )
        envelope = (attack_s, decay_s * clip.uniform(0.8, 1.25), tail_s, tail)
        strike(sound, start, noise, rate, 0.7 * level, modes, envelope)
