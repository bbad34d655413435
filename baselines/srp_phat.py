"""Steered response power with the phase transform, steered by the receiver's own responses.

``--option by_coherence=true`` favours the bands in which a faint source lies.
"""

from collections.abc import Callable

import numpy as np

from sslbench.core.errors import UserError
from sslbench.cues import steering
from sslbench.models.setup import Setup

BAND_HZ = (100.0, 5000.0)
FLOORS = (0.15, 0.2)  # the least fit that counts as a first source, and as a further one
APART_DEG = 15.0


def load(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    band = steering.usable_band(BAND_HZ, setup.sample_rate)
    view = steering.in_view(setup.field_of_view, setup.fold_axis_deg)
    by_coherence = setup.options.get("by_coherence", False)
    if not isinstance(by_coherence, bool):
        raise UserError(f"srp-phat: by_coherence is {by_coherence!r}; expected true or false.")
    responses = setup.steering_responses()
    power = steering.SteeredPower(responses, setup.sample_rate, view, band, by_coherence)

    def predict(audio: np.ndarray) -> dict[str, np.ndarray]:
        fit, weights = power(audio)
        if setup.several:
            found = power.strongest_peaks(fit, weights, setup.max_sources, FLOORS, APART_DEG)
        else:
            found = power.azimuths_deg[fit.argmax(axis=1)]
        return {"azimuth_deg": found, "confidence": fit.max(axis=1).clip(0, 1)}

    return predict
