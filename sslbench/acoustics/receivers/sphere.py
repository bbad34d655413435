"""A rigid sphere with ears at ±90°."""

from dataclasses import dataclass

from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.heads import SPHERE_RADIUS_M, sphere_head
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.receiver import Receiver as ReceiverTables
from sslbench.acoustics.receivers.receiver import prepare_head


@dataclass(frozen=True)
class Sphere(Receiver):
    """The head called "sphere"."""

    radius_m: float = SPHERE_RADIUS_M
    info = ReceiverInfo(kind="head", name="sphere")
    channels = 2
    mirror_axis_deg = 90.0

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return prepare_head(sphere_head(self.radius_m, sample_rate), sample_rate, scale)
