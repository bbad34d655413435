"""Steered response power with the phase transform, steered by the receiver's own responses.

It searches elevation too where sources leave the horizon, and distance for a wide array.
Directional microphones and ambisonic channels are whitened together, because their direction lies
in their levels.

``--option by_coherence=true`` favours the bands in which a faint source lies.
"""

from collections.abc import Callable

import numpy as np

from sslbench.core.errors import UserError
from sslbench.cues import steering
from sslbench.models import steered
from sslbench.models.setup import Setup

BAND_HZ = (100.0, 5000.0)
FLOORS = (0.15, 0.2)  # the least fit that counts as a first source, and as a further one
APART_DEG = 15.0


def load(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """From audio (clip, channel, sample) to directions in degrees, with a confidence."""
    band, rate = steering.usable_band(BAND_HZ, setup.sample_rate), setup.sample_rate
    by_coherence = setup.options.get("by_coherence", False)
    if not isinstance(by_coherence, bool):
        raise UserError(f"srp-phat: by_coherence is {by_coherence!r}; expected true or false.")
    responses, region = setup.steering_responses(), steered.region_of(setup)

    def on_the_horizon(audio: np.ndarray) -> dict[str, np.ndarray]:
        fit, weights = power(audio)
        if setup.several:
            found = power.strongest_peaks(fit, weights, setup.max_sources, FLOORS, APART_DEG)
        else:
            found = power.azimuths_deg[fit.argmax(axis=1)]
        return {"azimuth_deg": found, "confidence": fit.max(axis=1).clip(0, 1)}

    def on_the_sphere(audio: np.ndarray) -> dict[str, np.ndarray]:
        limits = (setup.max_sources, FLOORS, APART_DEG) if setup.several else ()
        peaks = [
            beams.strongest_peaks(beams.whitened(spectra, weights), weights, *limits)
            for spectra, weights in beams.analysis.each(audio)
        ]
        directions, fits = zip(*peaks, strict=True)
        answers = steered.answers_at(np.array(directions), region)
        return answers | {"confidence": np.clip(fits, 0, 1)}

    phase_only = not steered.is_directional(setup)
    if region.is_level and phase_only and not steered.nearer_steerings(setup, region):
        view = steering.in_view(setup.field_of_view, setup.fold_axis_deg)
        power = steering.SteeredPower(responses, rate, view, band, by_coherence)
        return on_the_horizon
    beams = steered.beams_for(setup, region, band, phase_only=phase_only, by_coherence=by_coherence)
    return on_the_sphere
