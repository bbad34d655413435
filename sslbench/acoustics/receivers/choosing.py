"""The one place where a user's words decide the kind of receiver. A new kind gets a line here."""

from collections.abc import Sequence
from pathlib import Path

from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.measured import Kemar, MeasuredHead
from sslbench.acoustics.receivers.open_array import OpenArray
from sslbench.acoustics.receivers.sphere import Sphere

BUILT_IN_HEADS = ("kemar", "sphere")


def make_receiver(
    head: str | Path | None = None,
    *,
    mics_m: Sequence[Sequence[float]] | None = None,
    mic_spacing_m: float | None = None,
    radius_m: float | None = None,
    mirrored: bool = False,
    swapped: bool = False,
) -> Receiver:
    """The receiver that a recipe's keys or a command's options name. If none does, assume KEMAR.

    Parameters
    ----------
    head : "kemar", "sphere" or a SOFA file.
    mics_m : (channel, 3) places of open microphones, in place of a head.
    mic_spacing_m : two open microphones this far apart, the left one first.
    radius_m : of the sphere.
    mirrored : the SOFA file's azimuths are positive to the right.
    swapped : the SOFA file's first channel is the right ear.
    """
    if mic_spacing_m is not None:
        mics_m = [(0.0, mic_spacing_m / 2, 0.0), (0.0, -mic_spacing_m / 2, 0.0)]
    if mics_m is not None:
        return OpenArray(tuple((x, y, z) for x, y, z in mics_m))
    if head == "sphere":
        return Sphere() if radius_m is None else Sphere(radius_m)
    if not head or head == "kemar":
        return Kemar(assumed=not head)
    return MeasuredHead(Path(head), mirrored, swapped)
