"""Guess without listening: one of the dataset's positions, or any angle in the field of view."""

from collections.abc import Callable

import numpy as np

from sslbench.core import angles, seeds
from sslbench.models.setup import Setup

RANDOM = True


def load(setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
    key = seeds.key("chance", setup.options.get("seed", 0))
    heard = 0

    def guess(audio: np.ndarray) -> np.ndarray:
        nonlocal heard
        draws = seeds.uniforms(key, heard + np.arange(len(audio)))
        heard += len(audio)
        if setup.azimuths_deg:
            return np.take(setup.azimuths_deg, (draws * len(setup.azimuths_deg)).astype(int))
        return angles.wrap((draws - 0.5) * (180 if setup.field_of_view == "front" else 360))

    return guess
