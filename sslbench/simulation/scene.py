"""One clip with every random choice made."""

from dataclasses import dataclass

from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.room import Pose
from sslbench.simulation.augmentation import Augmentation
from sslbench.simulation.noise import Noise
from sslbench.simulation.sources import Emitter
from sslbench.simulation.spaces import Space


@dataclass(frozen=True)
class Scene:
    """All that `render` needs, as plain data. Each part is drawn in the file that defines it."""

    key: int  # seeds all that is random in rendering
    samples: int
    receiver: ReceiverTables
    room: Space
    pose: Pose
    turn_deg_s: float
    emitters: tuple[Emitter, ...]  # the targets first, then the interferers
    noise: Noise | None
    augmentation: Augmentation | None
    level_db: float  # of the targets; NaN where they keep their physical `amplitude`
    amplitude: float
