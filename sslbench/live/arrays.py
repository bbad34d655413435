"""Finding, without labels, that loud audio (channel, sample) does not fit its receiver."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import combinations

import numpy as np

from sslbench.acoustics.receivers.description import Receiver
from sslbench.corpora import polarity
from sslbench.corpora.label_check import longest_delay_s
from sslbench.cues import steering
from sslbench.cues.beams import Beams
from sslbench.cues.search import Region
from sslbench.live import pairs

_BAND_HZ = (300.0, 4000.0)
_SIGNED = ("supercardioid", "hypercardioid", "figure-eight")  # their rear lobes reverse a sound
_ORDERED = range(4, 9)  # fewer channels fit some direction in any order; more take too long to try
_CLEAR_FIT, _BETTER = 0.25, 1.15
_SN3D = (0.5, 1.6)  # the dipoles' power over the pressure's: 1 in SN3D, 2 in FuMa and 3 in N3D


def reversed_channel(
    stretches: Sequence[np.ndarray], sample_rate: int, receiver: Receiver
) -> int | None:
    """The place of a channel of reversed polarity, if any. Of a pair, it is the second."""
    if receiver.info.pattern in _SIGNED:
        return None
    spacing_m = receiver.info.spacing_m if receiver.channels == 2 else _width_m(receiver)
    max_s = longest_delay_s(spacing_m)
    opposed = []
    for other in range(1, receiver.channels):
        excerpts = [stretch[[0, other]] for stretch in stretches]
        if polarity.is_reversed(polarity.polarity(excerpts, sample_rate, max_s)):
            opposed.append(other)
    if len(opposed) > receiver.channels / 2:
        return 0
    return opposed[0] if opposed else None


def doubt(audio: np.ndarray, sample_rate: int, receiver: Receiver, numbers: Sequence[int]) -> str:
    """What seems wrong with the channels' order or scale, if anything. `numbers` name them."""
    if receiver.info.ambisonics:
        return "" if receiver.info.channels else _scale_doubt(audio, sample_rate)
    if receiver.channels not in _ORDERED:
        return ""
    beams = _beams(receiver, sample_rate)
    [(spectra, weights)] = beams.analysis.each(audio[None])
    votes = beams.whitened(spectra, weights)

    def fit(exchange: tuple[int, int]) -> float:
        order = np.arange(receiver.channels)
        order[list(exchange)] = exchange[::-1]
        return beams.strongest_peaks(votes[:, order[:, None], order], weights)[1]

    as_given = fit((0, 0))
    if as_given * _BETTER > 1:
        return ""
    one, other = max(combinations(range(receiver.channels), 2), key=fit)
    if fit((one, other)) < max(_CLEAR_FIT, _BETTER * as_given):
        return ""
    return (
        "its channels seem to be in another order than the receiver's, which gives wrong "
        f"directions: it fits better with, for one, channels {numbers[one]} and {numbers[other]} "
        "exchanged. Check the wiring, and give the order with --channels."
    )


def _scale_doubt(audio: np.ndarray, sample_rate: int) -> str:
    spectra = steering.spectrogram(audio[:4], sample_rate // 50)  # in bins of 50 Hz
    band = slice(*(round(hz / 50) for hz in _BAND_HZ))
    pressure, *dipoles = np.square(np.abs(spectra[..., band])).sum(axis=(1, 2))
    if _SN3D[0] * pressure <= sum(dipoles) <= _SN3D[1] * pressure:
        return ""
    return (
        f"its three dipoles hold {sum(dipoles) / pressure:.1f} times the power of its first "
        "channel; expected about 1, as in ACN and SN3D (AmbiX). FuMa gives 2; N3D and a "
        "microphone's raw capsules give 3. Convert those first, or the directions are wrong."
    )


@lru_cache(maxsize=1)
def _width_m(receiver: Receiver) -> float:
    return float(pairs.spacings_m(receiver).max())


@lru_cache(maxsize=1)
def _beams(receiver: Receiver, sample_rate: int) -> Beams:
    steer = partial(receiver.steering, sample_rate=sample_rate)
    band_hz = steering.usable_band(_BAND_HZ, sample_rate)
    return Beams(steer, steer(Region().grid(20)), sample_rate, Region(), band_hz, phase_only=True)
