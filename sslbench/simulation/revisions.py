"""Which parts of the renderer give a recipe other audio or labels than release 0.1.0 did."""

import numpy as np

from sslbench.acoustics.receivers.receiver import find_head, open_array
from sslbench.recipe.fields import Bands
from sslbench.recipe.schema import Recipe


def audio_revisions(recipe: Recipe) -> dict[str, int]:
    """The revision of each revised part that the recipe uses. It goes into the fingerprint.

    Raise a part's number with any change to what it renders. Heads and measured rooms are not
    listed, as their own identities change with the way that they are read.
    """
    varied = set(recipe.variety.model_dump(exclude_defaults=True)) if recipe.variety else set()
    room, revisions = recipe.room, {}
    if _ratios_depend_on(varied, recipe):
        revisions["variety.ratios"] = 1
    sided = varied & {"ear_gain_db", "ear_delay_s", "head_db", "head_delay_s"}
    if sided and not _evenly_from_left_to_right(recipe):
        revisions["variety.sides"] = 1
    if room and room.max_order is not None and not isinstance(room.rt60_s, Bands | None):
        revisions["room.rt60_label"] = 1
    return revisions


def _evenly_from_left_to_right(recipe: Recipe) -> bool:
    """Whether the channels' sides follow from their numbers."""
    table, rate = recipe.receiver, recipe.sample_rate
    if table.mics_m:
        sides = open_array(table.mics_m, rate).sides
        return np.allclose(sides, np.linspace(0.5, -0.5, len(sides)))
    mirrored = table.azimuth_positive == "right"
    head = find_head(table.heads[0], rate, mirrored=mirrored, swapped=table.swap_channels)
    return head.responses.shape[1] == 2


def _ratios_depend_on(varied: set[str], recipe: Recipe) -> bool:
    """Whether these keys of `[variety]` bear on an SNR, or on a ratio between sources."""
    if recipe.noise and varied & {"sensor_snr_db", "clipping_db"}:
        return True
    several = recipe.interferers or max(recipe.source.count) > 1
    mixed = recipe.noise or several or "sensor_snr_db" in varied
    return bool(mixed and varied & {"ear_gain_db", "ear_delay_s", "ear_colour_db", "low_pass_hz"})
