"""Guess without listening: one of the dataset's positions, or any angle in the field of view.

Where sources leave the horizon, guesses are spread evenly over the area between their elevations.
"""

from collections.abc import Callable

import numpy as np

from sslbench.core import angles, seeds
from sslbench.models.setup import Setup

RANDOM = True


def load(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """From audio (clip, channel, sample) to a guess in degrees for each clip."""
    key = seeds.key("chance", setup.options.get("seed", 0))
    elevation_key = seeds.key("chance", setup.options.get("seed", 0), "elevation")
    low, high = np.sin(np.radians(setup.elevations_deg))
    heard = 0

    def azimuths_deg(draws: np.ndarray) -> np.ndarray:
        if setup.azimuths_deg:
            return np.take(setup.azimuths_deg, (draws * len(setup.azimuths_deg)).astype(int))
        return angles.wrap((draws - 0.5) * (180 if setup.field_of_view == "front" else 360))

    def guess(audio: np.ndarray) -> dict[str, np.ndarray]:
        nonlocal heard
        clips = heard + np.arange(len(audio))
        heard += len(audio)
        answers = {"azimuth_deg": azimuths_deg(seeds.uniforms(key, clips))}
        if low != 0 or high != 0:
            heights = low + (high - low) * seeds.uniforms(elevation_key, clips)
            answers["elevation_deg"] = np.degrees(np.arcsin(heights))
        return answers

    return guess
