"""The peak of the whitened cross-correlation (Knapp and Carter, 1976), as an angle.

The delay is turned into an angle by the receiver's own delays.
"""

import math
from collections.abc import Callable

import numpy as np

from sslbench.cues import steering
from sslbench.cues.correlation import cross_correlation, peak_lag
from sslbench.cues.whitening import fade_cuts
from sslbench.models import steered
from sslbench.models.setup import Setup

BAND_HZ = (100.0, 5000.0)


def load(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """From audio (clip, channel, sample) to one direction a clip, in degrees."""
    rate = setup.sample_rate
    low_hz, high_hz = steering.usable_band(BAND_HZ, rate)
    band = (low_hz / rate, high_hz / rate)
    upsample = math.ceil(16 * band[1])

    def delays(pairs: np.ndarray, max_lag: int) -> np.ndarray:
        return peak_lag(
            cross_correlation(pairs, max_lag, upsample=upsample, band=band, whiten=True)
        )

    match = steered.delay_matcher("gcc-phat", setup, delays)
    return lambda audio: match(fade_cuts(audio, rate))
