"""One clip with every random choice made."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sslbench.acoustics.motion import Path
from sslbench.acoustics.receivers.receiver import Receiver
from sslbench.acoustics.rooms.images import Pose
from sslbench.acoustics.rooms.shoebox import Room
from sslbench.simulation.augmentation import Augmentation


@dataclass(frozen=True)
class Emitter:
    """One source.

    Attributes
    ----------
    sound
        Gives `before + after` dry samples, with sound at index `before`.
    onset_s
        When that sound leaves the source if `from_emission`, and else when it arrives.
    ratio_db
        Its level at the receiver, against the first source's.
    """

    sound: Callable[[int, int], np.ndarray]
    path: Path
    onset_s: float
    from_emission: bool
    ratio_db: float
    is_target: bool


@dataclass(frozen=True)
class MeasuredResponse:
    """A (channel, tap) response in place of room and receiver. `arrival` is its direct sound."""

    taps: np.ndarray
    arrival: int
    distance_m: float
    rt60_s: float


@dataclass(frozen=True)
class Scene:
    """What `render` needs. `level_db` is NaN where the sound keeps its physical `amplitude`."""

    key: int
    samples: int
    receiver: Receiver
    room: Room | MeasuredResponse | None
    pose: Pose
    turn_deg_s: float
    emitters: tuple[Emitter, ...]
    level_db: float
    amplitude: float
    snr_db: float
    tilt_db_per_octave: float
    variation: Augmentation | None = None
