"""MUSIC (Schmidt, 1986), for one source.

For a small open array and level sources it is pyroomacoustics's. That knows no other receiver, and
tries every direction. Otherwise the receiver's own responses are searched, coarse to fine, for the
one that has the least power in the noise subspaces, summed over frequency.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sslbench.cues import steering
from sslbench.cues.whitening import fade_cuts
from sslbench.models import steered
from sslbench.models.setup import Setup

BAND_HZ = (300.0, 3500.0)


def load(setup: Setup) -> Callable[[np.ndarray], Any]:
    """From audio (clip, channel, sample) to one direction a clip, in degrees."""
    responses, region = setup.steering_responses(), steered.region_of(setup)
    receiver = setup.receiver
    is_plain = receiver.mics_m and not (receiver.pattern or receiver.baffle_radius_m)
    if region.is_level and is_plain and not steered.nearer_steerings(setup, region):
        return _on_the_horizon(setup, responses)
    band_hz = steering.usable_band(BAND_HZ, setup.sample_rate)
    beams = steered.beams_for(setup, region, band_hz, phase_only=False)

    def predict(audio: np.ndarray) -> dict[str, np.ndarray]:
        directions = [
            beams.strongest_peaks(beams.subspace(spectra, weights), weights)[0][0]
            for spectra, weights in beams.analysis.each(audio)
        ]
        return steered.answers_at(np.array(directions), region)

    return predict


def _on_the_horizon(setup: Setup, responses: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    from pyroomacoustics.doa import MUSIC

    length = steering.frame_length(setup.sample_rate, responses)
    length += length % 2  # pyroomacoustics takes only even lengths
    azimuths = steering.AZIMUTHS_DEG[steering.in_view(setup.field_of_view, setup.fold_axis_deg)]
    music = MUSIC(
        np.array(setup.receiver.mics_m).T,
        setup.sample_rate,
        length,
        azimuth=np.radians(azimuths),
        frequency_normalization=True,  # otherwise a few bins with a deep null outvote all others
    )
    band_hz = np.array(steering.usable_band(BAND_HZ, setup.sample_rate))
    bins = np.arange(*np.round(band_hz * length / setup.sample_rate).astype(int))

    def locate(clip: np.ndarray) -> float:
        spectra = steering.spectrogram(clip, length)
        heard = bins[steering.heard_bins(spectra.take(bins, axis=-1))]
        if len(heard) == 0:  # silence
            return azimuths[0]
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit divides by zero
            music.locate_sources(spectra.swapaxes(1, 2).astype(np.complex128), freq_bins=heard)
        # Its own peak finder takes the grid for a whole circle, which a field of view is not.
        return np.degrees(music.grid.azimuth[music.grid.values.argmax()])

    return lambda audio: np.array([locate(clip) for clip in fade_cuts(audio, setup.sample_rate)])
