"""The network inputs of Amouyal and Rainton (1995), for training, scoring and live use alike."""

from dataclasses import dataclass

import numpy as np

from sslbench.cues.correlation import cross_correlation
from sslbench.cues.level import iad
from sslbench.cues.windows import peak_windows

BANDS = 32
MAX_LAG_S = 55 / 48_000

# Where each cue lies on the last axis of what `AtrCues` gives.
HEIGHT = 0
IAD = slice(1, 1 + BANDS)
ITD = slice(1 + BANDS, None)

_VALUES_AT_ONCE = 2**20  # windows overlap, so all of a batch's together can be many times its size


@dataclass(frozen=True)
class AtrCues:
    """Call it with audio (clip, 2, sample) for float32 cues shaped (clip · frame, cue).

    Each clip is cut into `frames` frames with one window each (`peak_windows`), and gives that many
    consecutive rows. No cue depends on the clip's level. A row holds:

    HEIGHT
        The peak of the cross-correlation, as a share of the energy of the clip's loudest window.
        It is near 1 for a loud window that both ears hear alike, and near 0 for a pause or for
        unrelated noise. The report detects sound by a threshold on it.
    IAD
        ln(left power / right power) in 32 bands.
    ITD
        The cross-correlation within ±1.15 ms, divided by its largest size: 111 lags at 48 kHz.
    """

    sample_rate: int
    window_s: float
    frames: int = 10

    @property
    def max_lag(self) -> int:
        """The largest lag of the ITD cue, in samples."""
        return round(MAX_LAG_S * self.sample_rate)

    @property
    def size(self) -> int:
        """The length of a row."""
        return 1 + BANDS + 2 * self.max_lag + 1

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        length = max(1, round(self.window_s * self.sample_rate))
        step = max(1, _VALUES_AT_ONCE // (2 * self.frames * length))
        parts = [self._of(audio[at : at + step], length) for at in range(0, len(audio), step)]
        return np.concatenate(parts).reshape(-1, self.size)

    def _of(self, audio: np.ndarray, length: int) -> np.ndarray:
        windows = peak_windows(audio, length, self.frames)
        # At full scale, products of very quiet or very loud audio stay within float32.
        windows = _share(windows, np.abs(windows).max(axis=(1, 2, 3), keepdims=True))
        correlation = cross_correlation(windows, self.max_lag)
        energy = np.sqrt(np.einsum("cfes,cfes->cfe", windows, windows).prod(axis=-1, keepdims=True))
        height = _share(correlation.max(axis=-1, keepdims=True), energy.max(axis=1, keepdims=True))
        itd = _share(correlation, np.abs(correlation).max(axis=-1, keepdims=True))
        return np.concatenate([height, iad(windows, BANDS), itd], axis=-1, dtype=np.float32)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """part / whole, and 0 in silence."""
    return part / np.where(whole > 0, whole, np.inf)
