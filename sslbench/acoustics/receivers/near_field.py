"""How a body changes what its channels hear of a source that comes near.

The change is that on a rigid sphere (Duda and Martens, 1998), as a function of the source's
nearness: the sphere's radius over the distance from its centre.
"""

from functools import cache

import numpy as np
import scipy.fft

from sslbench.acoustics.filters import SPEED_OF_SOUND, fast_size

FAR_M = 1.0  # from here outwards, a head's responses do not depend on distance

_NEARNESS = np.linspace(0, 0.9, 46)
_ANGLES = np.linspace(0, np.pi, 73)  # between the source and the channel
_ROOT_KA = np.linspace(0, 7, 99)  # the root of wavenumber times radius
_ORDERS = 120
_RINGS_S = 0.004


def moved(
    responses: np.ndarray,
    sample_rate: float,
    ears_m: np.ndarray,
    sources_m: np.ndarray,
    from_m: np.ndarray,
) -> np.ndarray:
    """Responses (n, channel, tap) that hold `from_m` (n,) away, changed to hold at `sources_m`.

    `sources_m` is (n, 3), and `ears_m` (channel, 3) are the channels' places on the body. The gain
    and delay on the way to the body's centre are left as they are.
    """
    from scipy.ndimage import map_coordinates

    taps = responses.shape[-1]
    size = fast_size(taps + round(_RINGS_S * sample_rate))
    radius_m = np.maximum(np.linalg.norm(ears_m, axis=1), 1e-9)
    to_m = np.linalg.norm(sources_m, axis=1)
    angle = np.arccos(np.clip(sources_m @ ears_m.T / np.outer(to_m, radius_m), -1, 1))
    ka = np.outer(radius_m, 2 * np.pi * np.fft.rfftfreq(size, SPEED_OF_SOUND / sample_rate))

    def pressure(distance_m: np.ndarray) -> np.ndarray:
        nearness = radius_m / distance_m[:, None]
        place = np.broadcast_arrays(
            nearness[..., None] / _NEARNESS[1],
            angle[..., None] / _ANGLES[1],
            np.sqrt(ka) / _ROOT_KA[1],
        )
        return map_coordinates(_against_plane_wave(), place, order=1, mode="nearest")

    spectra = scipy.fft.rfft(responses, size) * pressure(to_m) / pressure(from_m)
    return scipy.fft.irfft(spectra, size)[..., :taps]


@cache
def _against_plane_wave() -> np.ndarray:
    """The pressure on the sphere over that from a distant source: (nearness, angle, ka)."""
    ka = np.maximum(_ROOT_KA**2, 1e-3)
    order = np.arange(_ORDERS)[:, None]
    with np.errstate(all="ignore"):  # high orders overflow at low frequencies, and add nothing
        at_source = _hankel(_NEARNESS[:, None] / ka)[:, 1:]
        (at_surface,) = _hankel(1 / ka[None])
        slope = at_surface[:-1] - (order + 1) / ka * at_surface[1:]
        modes = (2 * order + 1) * (at_source / slope)
    modes[~np.isfinite(modes)] = 0
    pressure = np.polynomial.legendre.legvander(np.cos(_ANGLES), _ORDERS - 1) @ modes
    return (pressure / pressure[0]).astype(np.complex64)


def _hankel(inverse_x: np.ndarray) -> np.ndarray:
    """Outgoing spherical Hankel functions times x·exp(ix), from order −1: (n, order, ka).

    In this form they are polynomials in 1/x, so a plane wave is the case 1/x = 0.
    """
    values = [np.full(inverse_x.shape, 1 + 0j), np.full(inverse_x.shape, 1j)]
    for order in range(_ORDERS - 1):
        values.append((2 * order + 1) * inverse_x * values[-1] - values[-2])
    return np.stack(values, axis=1)
