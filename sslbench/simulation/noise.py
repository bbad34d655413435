"""Background noise. A new kind is a class, a member of `Noise` and a case in `draw_noise`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import TypeAlias

import numpy as np

from sslbench.acoustics import diffuse
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.room import Room
from sslbench.recipe.noise import NoiseTable
from sslbench.simulation.sampling import Sampler, each
from sslbench.simulation.spaces import Space


@dataclass(frozen=True)
class SteadyNoise:
    """Diffuse noise whose spectrum is flat to 100 Hz and tilts above."""

    snr_db: float
    tilt_db_per_octave: float

    def heard(self, receiver: ReceiverTables, room: Space, samples: int, key: int) -> np.ndarray:
        """The noise at the receiver, float32 (channel, sample). The mix sets its level."""
        dimensions = len(room.size_m) if isinstance(room, Room) else 3
        return diffuse.background(receiver, key, samples, self.tilt_db_per_octave, dimensions)


Noise: TypeAlias = SteadyNoise  # every kind has `snr_db` and `heard`


def draw_noise(table: NoiseTable | None, sampler: Sampler) -> Iterator[Noise | None]:
    """Each clip's noise: None where its SNR is infinite."""
    if table is None:
        return repeat(None)
    noises = each(
        SteadyNoise,
        snr_db=sampler.value("snr_db"),
        tilt_db_per_octave=sampler.value("tilt_db_per_octave"),
    )
    return (noise if noise.snr_db < math.inf else None for noise in noises)
