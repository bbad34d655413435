"""The short-time Fourier transform."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft


def stft(audio: np.ndarray, length: int, hop: int, *, symmetric: bool = False) -> np.ndarray:
    """The spectra (..., frame, bin) of Hann-windowed frames of audio (..., sample).

    Frames have `length` samples, begin every `hop` samples from the first, and lie wholly inside
    the audio: pad it to cover its ends. The window is periodic unless `symmetric`. float32 audio
    gives complex64.
    """
    # SciPy's ShortTimeFFT works in float64 and loops over frames: several times slower.
    window = np.hanning(length) if symmetric else np.hanning(length + 1)[:-1]
    frames = sliding_window_view(audio, length, axis=-1)[..., ::hop, :]
    return fft.rfft(frames * window.astype(np.float32), overwrite_x=True)
