"""Where a sound is active, and its power there: the signal's side of every SNR.

Audio is cut into frames of 10 ms that do not overlap; the last may be shorter. A frame is active if
its power, averaged over the channels, is within 30 dB of the loudest frame's.
"""

import numpy as np

FRAME_S = 0.01
THRESHOLD_DB = -30.0


def frame_length(sample_rate: float) -> int:
    """The samples in a frame."""
    return max(1, round(FRAME_S * sample_rate))


def frame_powers(audio: np.ndarray, sample_rate: float) -> np.ndarray:
    """Mean square of (channel, sample) or (sample,) audio in each frame, as float64 (frame,).

    A short last frame counts as padded with zeros, so that one stray sample cannot set the level.
    """
    audio = np.atleast_2d(audio)
    length = frame_length(sample_rate)
    whole, rest = divmod(audio.shape[1], length)
    frames = audio[:, : whole * length].reshape(len(audio), whole, length)
    energies = np.vecdot(frames, frames).sum(axis=0, dtype=np.float64)
    if rest:
        tail = audio[:, -rest:]
        energies = np.append(energies, np.vecdot(tail, tail).sum())
    return energies / (length * len(audio))


def active_frames(audio: np.ndarray, sample_rate: float) -> np.ndarray:
    """Which frames of (channel, sample) audio are active, as bool (frame,). In silence none is."""
    return _active(frame_powers(audio, sample_rate))


def active_power(audio: np.ndarray, sample_rate: float) -> float:
    """Mean square of (channel, sample) audio over its active frames and channels; 0 in silence."""
    powers = frame_powers(audio, sample_rate)
    active = _active(powers)
    count = np.count_nonzero(active)
    if not count:
        return 0.0
    length = frame_length(sample_rate)
    padding = -audio.shape[-1] % length if active[-1] else 0
    return float(powers @ active) / (count - padding / length)


def _active(powers: np.ndarray) -> np.ndarray:
    return powers > powers.max(initial=0.0) * 10 ** (THRESHOLD_DB / 10)
