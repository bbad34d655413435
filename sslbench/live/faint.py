"""Finding a steady source that is fainter than the noise, by listening for longer."""

import math

import numpy as np

SPAN_S = 1.0

_LEAST_SHARE = 0.18  # of a band's power, that must come with one delay
_LEAST_DEVIATIONS = 8.0  # of that share in unrelated noise; real room tone reaches 7


def cross_power(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cross-spectrum (bin) of spectra (2, frame, bin), and its size were they coherent."""
    ears = spectra.mT
    return np.vecdot(ears[0], ears[1]), np.sqrt(np.vecdot(ears, ears).real.prod(axis=0))


class FaintSource:
    """Matches the channels' coherence with that of each delay, in bands of two octaves.

    Only the imaginary part counts. A diffuse field and a recorder's crosstalk have a real
    coherence, as large as a faint source's.

    Parameters
    ----------
    hz : (bin), the frequencies of the spectra.
    turns : (delay, bin), the phase turns that undo each delay.
    """

    def __init__(self, hz: np.ndarray, turns: np.ndarray) -> None:
        lows_hz = hz[0] * 2 ** np.arange(0, math.log2(hz[-1] / hz[0]) - 1, 0.5)
        patterns = np.concatenate([-turns.imag * ((hz >= low) & (hz < 4 * low)) for low in lows_hz])
        bins = np.square(patterns).sum(axis=1)
        self._patterns, self._bins = patterns[bins >= 1], bins[bins >= 1]

    def is_in(self, spectra: np.ndarray, recent: np.ndarray) -> bool:
        """Whether `spectra` (2, frame, bin) hold a source that goes on in the `recent` frames."""
        shares = self._shares(spectra)
        deviations = shares * np.sqrt(spectra.shape[1] * self._bins)
        found = (shares > _LEAST_SHARE) & (deviations > _LEAST_DEVIATIONS)
        if not found.any():
            return False
        best = np.where(found, deviations, 0).argmax()
        return bool(self._shares(recent)[best] > shares[best] / 2)

    def _shares(self, spectra: np.ndarray) -> np.ndarray:
        cross, both = cross_power(spectra)
        coherence = cross / np.where(both > 0, both, np.inf)
        return self._patterns @ coherence.imag / self._bins
