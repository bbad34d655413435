"""What a manifest stores of a receiver, and a model is told."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict


class ReceiverInfo(BaseModel):
    """What heard the clips."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["head", "array"]
    name: str  # "kemar", "sphere", a SOFA file's name, or "open microphones"
    mics_m: list[tuple[float, float, float]] | None = None  # for arrays
    assumed: bool = False  # the real head is unknown, and `name` stands in for it

    @property
    def spacing_m(self) -> float | None:
        """Between channels 0 and 1, if they are open microphones."""
        if self.mics_m is None or len(self.mics_m) < 2:
            return None
        return math.dist(*self.mics_m[:2])
