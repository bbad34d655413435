"""A rigid sphere with ears at ±90°."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.directions import triangulate
from sslbench.acoustics.receivers.heads import Head
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables, prepare_head
from sslbench.core import angles

_EARS = ((0.0, 1.0, 0.0), (0.0, -1.0, 0.0))


@dataclass(frozen=True)
class Sphere(Receiver):
    """The head called "sphere"."""

    radius_m: float = 0.0875
    info = ReceiverInfo(kind="head", name="sphere")
    channels = 2
    mirror_axis_deg = 90.0
    elevation_fold = "cone"

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        return prepare_head(on_sphere(self.radius_m, _EARS, sample_rate), sample_rate, scale)


@lru_cache(maxsize=8)
def on_sphere(
    radius_m: float,
    microphones: tuple[tuple[float, float, float], ...],
    sample_rate: int,
    directions: int | None = None,
) -> Head:
    """What microphones on a rigid sphere hear of plane waves, by Rayleigh's series.

    `microphones` are unit vectors from the centre, one a channel. `tables.prepare_head` turns the
    result into the renderer's form. It has that many `directions`, or else rings 10° apart.
    """
    from scipy.special import spherical_jn, spherical_yn

    vectors = _rings() if directions is None else angles.spiral(directions)
    cosine = np.clip(vectors @ np.transpose(microphones), -1, 1)

    # At twice the rate the spectrum can fade out above the band that will be heard.
    rate, crossing_s = 2 * sample_rate, radius_m / SPEED_OF_SOUND
    centre_s = crossing_s + 16 / rate
    size = 2 * int((2 * centre_s + 10 * crossing_s) * rate / 2 + 1)
    frequency = np.fft.rfftfreq(size, 1 / rate)[1:]
    ka = 2 * np.pi * frequency * crossing_s
    order = np.arange(int(1.2 * ka[-1]) + 20)[:, None]
    with np.errstate(all="ignore"):  # high orders overflow at low frequencies, and add nothing
        slope = spherical_jn(order, ka, True) - 1j * spherical_yn(order, ka, True)
        modes = np.nan_to_num(1j ** ((order - 1) % 4) * (2 * order + 1) / (ka**2 * slope))
    spectra = np.polynomial.legendre.legvander(cosine, len(order) - 1) @ modes
    fade = np.cos(np.pi / 2 * np.clip(4 * frequency / rate - 1, 0, 1)) ** 2
    spectra *= fade * np.exp(-2j * np.pi * frequency * centre_s)
    responses = np.fft.irfft(np.pad(spectra, [(0, 0), (0, 0), (1, 0)], constant_values=1))
    # The ray's path: straight to a lit ear, round the surface to a shaded one.
    path = np.where(cosine > 0, -cosine, np.arccos(cosine) - np.pi / 2)
    onsets_s = centre_s + crossing_s * path
    grid, ears_m = triangulate(vectors), radius_m * np.array(microphones)
    return Head(responses.astype(np.float32), rate, grid, onsets_s, "sphere", {}, ears_m)


def _rings() -> np.ndarray:
    rings = [np.array([[0.0, 0.0, 1.0], [0.0, 0.0, -1.0]])]
    for elevation in range(-80, 90, 10):
        count = 4 * round(18 * np.cos(np.radians(elevation)))
        if elevation == 0:
            count *= 2
        rings.append(angles.direction(np.arange(count) * 360 / count, elevation))
    return np.concatenate(rings)
