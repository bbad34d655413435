import numpy as np
import pytest
from scipy import signal

from sslbench.cues.stft import stft


@pytest.mark.parametrize("symmetric", [False, True])
def test_spectra_are_scipys_of_the_frames_inside_the_audio(symmetric):
    audio = np.random.default_rng(0).standard_normal((3, 2, 1000), np.float32)
    window = signal.get_window("hann", 256, fftbins=not symmetric)
    theirs = signal.ShortTimeFFT(window, hop=64, fs=1, phase_shift=None).stft(audio, 2, 14)
    ours = stft(audio, 256, 64, symmetric=symmetric)
    assert ours.dtype == np.complex64
    np.testing.assert_allclose(ours, theirs.mT, atol=1e-4)
