"""Level differences between the ears."""

import math

import numpy as np
from scipy import fft

# Added to each band's power, as a share of the window's: an empty band gives 0, not 0/0.
_FLOOR = 1e-10


def iad(audio: np.ndarray, bands: int = 32) -> np.ndarray:
    """The interaural amplitude difference: ln(left power / right power) in each band.

    The bands are equally wide and reach from 0 to the Nyquist frequency (Amouyal and Rainton 1995,
    equation 5). Silence gives 0.

    Parameters
    ----------
    audio : (..., 2, sample)

    Returns
    -------
    (..., bands), float32. Positive where the left ear is louder.
    """
    per_band = fft.next_fast_len(math.ceil(audio.shape[-1] / (2 * bands)), real=True)
    spectrum = fft.rfft(audio, 2 * bands * per_band)[..., :-1]
    power = spectrum.real**2 + spectrum.imag**2
    power = power.reshape(*power.shape[:-1], bands, per_band).sum(axis=-1, dtype=np.float64)
    power += _FLOOR * power.sum(axis=(-2, -1), keepdims=True) + np.finfo(np.float64).tiny
    return np.log(power[..., 0, :] / power[..., 1, :]).astype(np.float32)
