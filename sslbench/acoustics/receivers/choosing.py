"""The one place where a user's words decide the kind of receiver. A new kind gets a line here."""

import math
from collections.abc import Sequence
from pathlib import Path

from sslbench.acoustics.receivers.ambisonics import Ambisonics
from sslbench.acoustics.receivers.chosen import ChosenOfHead, check_chosen
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.measured import Kemar, MeasuredHead
from sslbench.acoustics.receivers.open_array import BaffledArray, OpenArray
from sslbench.acoustics.receivers.sadie import SPLIT_OF, Sadie
from sslbench.acoustics.receivers.sphere import Sphere
from sslbench.core.errors import UserError

BUILT_IN_HEADS = ("kemar", "sphere", "sadie", *SPLIT_OF)


def make_receiver(
    head: str | Path | None = None,
    *,
    mics_m: Sequence[Sequence[float]] | None = None,
    mic_spacing_m: float | None = None,
    radius_m: float | None = None,
    mirrored: bool = False,
    swapped: bool = False,
    pattern: str | None = None,
    baffle_radius_m: float | None = None,
    ambisonics: int | None = None,
    channels: Sequence[int] | None = None,
) -> Receiver:
    """The receiver that a recipe's keys or a command's options name. If none does, assume KEMAR.

    Parameters
    ----------
    head : "kemar", "sphere", a person such as "sadie-003", or a SOFA file.
    mics_m : (channel, 3) places of open microphones, in place of a head.
    mic_spacing_m : two open microphones this far apart, the left one first.
    radius_m : of the sphere.
    mirrored : the SOFA file's azimuths are positive to the right.
    swapped : the SOFA file's first channel is the right ear.
    pattern : of the microphones, which point away from the origin.
    baffle_radius_m : of a rigid sphere that holds the microphones.
    ambisonics : the order, in place of a head.
    channels : those to keep, in this order.
    """
    chosen = None if channels is None else tuple(channels)
    if ambisonics is not None:
        if chosen:
            check_chosen(chosen, (ambisonics + 1) ** 2, f"order {ambisonics}")
            order = max(1, math.isqrt(max(chosen)))  # higher orders hold the lower ones
            whole_order = chosen == tuple(range((order + 1) ** 2))
            return Ambisonics(order, None if whole_order else chosen)
        return Ambisonics(ambisonics)
    if mic_spacing_m is not None:
        mics_m = [(0.0, mic_spacing_m / 2, 0.0), (0.0, -mic_spacing_m / 2, 0.0)]
    if mics_m is not None:
        if chosen:
            check_chosen(chosen, len(mics_m), "the array")
            mics_m = [mics_m[channel] for channel in chosen]
        places = tuple((x, y, z) for x, y, z in mics_m)
        if baffle_radius_m is not None:
            return BaffledArray(places, baffle_radius_m)
        return OpenArray(places, None if pattern == "omni" else pattern)
    whole = _head(head, radius_m, mirrored, swapped)
    return whole if chosen is None else ChosenOfHead(whole, chosen)


def described_by(info: ReceiverInfo) -> Receiver | None:
    """The array that `info` describes; None for a head, whose responses it does not hold."""
    if info.mics_m is None and info.ambisonics is None:
        return None
    keys = {"mics_m", "pattern", "baffle_radius_m", "ambisonics", "channels"}
    return make_receiver(**info.model_dump(include=keys))


def _head(
    head: str | Path | None, radius_m: float | None, mirrored: bool, swapped: bool
) -> Receiver:
    if head == "sphere":
        return Sphere() if radius_m is None else Sphere(radius_m)
    if not head or head == "kemar":
        return Kemar(assumed=not head)
    if head == "sadie":
        raise UserError('"sadie" is 18 people. Name one here, from sadie-003 to sadie-020.')
    if head in SPLIT_OF:
        return Sadie(name=str(head))
    return MeasuredHead(Path(head), mirrored, swapped)
