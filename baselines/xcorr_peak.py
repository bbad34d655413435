"""The peak of the plain cross-correlation, turned into an angle by the receiver's own delays."""

from collections.abc import Callable

import numpy as np

from sslbench.cues.correlation import itd_s
from sslbench.models import steered
from sslbench.models.setup import Setup


def load(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """From audio (clip, channel, sample) to one direction a clip, in degrees."""

    def delays(pairs: np.ndarray, max_lag: int) -> np.ndarray:
        return itd_s(pairs, setup.sample_rate, max_lag / setup.sample_rate)

    return steered.delay_matcher("xcorr-peak", setup, delays)
