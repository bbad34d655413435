"""`[noise]`: the background."""

from typing import Annotated

from sslbench.recipe.fields import Check, Quantity, Table, within


class NoiseTable(Table):
    """Diffuse background noise."""

    snr_db: Annotated[Quantity, within(-60, 120, or_inf=True)]
    tilt_db_per_octave: Annotated[Quantity, within(-12, 12)] = -3.0


CHECKS: list[Check] = []
