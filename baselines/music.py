"""pyroomacoustics's MUSIC (Schmidt, 1986), for open microphone arrays."""

from collections.abc import Callable

import numpy as np

from sslbench.core.errors import UserError
from sslbench.cues import steering
from sslbench.cues.whitening import fade_cuts
from sslbench.models.setup import Setup

BAND_HZ = (300.0, 3500.0)


def load(setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
    if setup.receiver.mics_m is None:
        raise UserError(
            f"music needs open microphones at known places, but the receiver is a head "
            f"({setup.receiver.name}), which bends and shadows sound. Use srp-phat, or give the "
            "microphones' places: receiver.mics_m in a recipe, --mic-spacing for a recording."
        )
    from pyroomacoustics.doa import MUSIC

    length = steering.frame_length(setup.sample_rate, setup.steering_responses())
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
        heard = bins[steering.heard_bins(spectra[..., bins])]
        if len(heard) == 0:  # silence
            return azimuths[0]
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit divides by zero
            music.locate_sources(spectra.swapaxes(1, 2).astype(np.complex128), freq_bins=heard)
        # Its own peak finder takes the grid for a whole circle, which a field of view is not.
        return np.degrees(music.grid.azimuth[music.grid.values.argmax()])

    return lambda audio: np.array([locate(clip) for clip in fade_cuts(audio, setup.sample_rate)])
