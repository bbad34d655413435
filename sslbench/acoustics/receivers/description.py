"""What every kind of receiver can say about itself. `choosing.make_receiver` makes one."""

from abc import ABC, abstractmethod

import numpy as np

from sslbench.acoustics.receivers import direct
from sslbench.acoustics.receivers.info import ElevationFold, ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core.credit import Credit


class Receiver(ABC):
    """A head or an array, at no particular sample rate. x is front, y left and z up.

    Code outside this package asks a receiver what it needs to know, and never which kind it is.

    Get one from
    - a recipe: ``recipe.receiver.first``, or ``recipe.receiver.named(head)`` of several;
    - an import: ``recipe.heard_by``;
    - ``--receiver``: ``recipe.receiver_file.read_receiver(path)``;
    - a stored dataset: ``dataset.steering.receiver_of(split)``;
    - ``--head`` and ``--mic-spacing``: ``make_receiver(head, mic_spacing_m=...)``.

    Then
    - render with `tables`, and steer a model with `steering` or `horizontal_responses`;
    - place it in a room by `points_m` and ``recipe.receiver.body_radius_m``;
    - check labels and wiring by `channels`, `is_open`, `points_m` and ``info.spacing_m``;
    - describe a dataset by `credits`, `identity`, `mirror_axis_deg`, `elevation_fold` and `info`,
      which is the manifest's ``receiver`` and has the fields of ``setup.receiver``.

    The renderer works on `tables`; `direct.direct_paths` gives their direct sound.
    A SOFA file is read only when something that it holds is asked for.
    """

    is_open = False  # no body stands between the channels, which lie at `points_m`

    @property
    @abstractmethod
    def info(self) -> ReceiverInfo:
        """Its kind and name, its microphones' places, and whether it is only assumed."""

    @property
    @abstractmethod
    def channels(self) -> int:
        """The number of channels."""

    @abstractmethod
    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        """The form that the renderer uses, with a head at `scale` times its size."""

    @property
    def points_m(self) -> np.ndarray:
        """Where it listens, (point, 3): each open microphone, or a body's centre."""
        return np.zeros((1, 3))

    @property
    def identity(self) -> str:
        """The same for the same head under any name. Only heads are held out by it."""
        return self.info.name

    @property
    def mirror_axis_deg(self) -> float | None:
        """The azimuth, in (0°, 180°], of the line whose two sides sound alike to it, if any."""
        return None

    @property
    def elevation_fold(self) -> ElevationFold | None:
        """Whether it confuses up and down ("mirror"), or all round `mirror_axis_deg` ("cone")."""
        return None

    @property
    def is_tilted(self) -> bool:
        """Whether it confuses directions in a way that neither fold describes."""
        return False

    @property
    def ears_swapped(self) -> bool:
        """Whether its file's two channels were exchanged without the user's asking."""
        return False

    @property
    def credits(self) -> list[Credit]:
        """Who measured it."""
        return []

    def covers(self, directions: np.ndarray) -> np.ndarray:
        """For (n, 3) unit vectors, whether its response to that direction is known: (n,)."""
        return np.ones(len(directions), bool)

    def steering(self, directions: np.ndarray, sample_rate: int) -> np.ndarray:
        """Responses to distant sources at (n, 3) unit vectors: (n, channel, tap), gain near one."""
        return direct.steering(self.tables(sample_rate), directions)

    def horizontal_responses(self, sample_rate: int) -> np.ndarray:
        """`steering` at azimuths −179°, −178°, … 180°: (360, channel, tap)."""
        return self.steering(direct.HORIZON, sample_rate)
