"""What a manifest stores of a receiver, and a model is told."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

# What cannot be told apart: up from down, or all directions at one angle from the fold's axis.
ElevationFold = Literal["mirror", "cone"]

_STORED_IF_SET = ("pattern", "baffle_radius_m", "ambisonics", "channels")


class ReceiverInfo(BaseModel):
    """What heard the clips."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["head", "array"]
    name: str  # "kemar", "sphere", a SOFA file's name, or "open microphones"
    mics_m: list[tuple[float, float, float]] | None = None  # for arrays
    assumed: bool = False  # the real head is unknown, and `name` stands in for it
    pattern: str | None = None  # of microphones that point outwards
    baffle_radius_m: float | None = None  # of the rigid sphere that holds the microphones
    ambisonics: int | None = None  # the order
    channels: tuple[int, ...] | None = None  # those chosen of a head's, or of ambisonics

    @model_serializer(mode="wrap")
    def _as_stored(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Unused fields are left out, so that adding one changes no dataset's identity."""
        fields = serialize(self).items()
        return {k: value for k, value in fields if value is not None or k not in _STORED_IF_SET}

    @property
    def spacing_m(self) -> float | None:
        """Between channels 0 and 1, if they are open microphones."""
        if self.mics_m is None or len(self.mics_m) < 2 or self.baffle_radius_m:
            return None
        return math.dist(*self.mics_m[:2])
