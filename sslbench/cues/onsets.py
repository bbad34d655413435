"""Stressing onsets, which reach the ears before any reflection does."""

import numpy as np


def peak_hold(audio: np.ndarray, sample_rate: int, decay_db_per_s: float = 200.0) -> np.ndarray:
    """Kaneda's peak hold, as Amouyal and Rainton (1995, section 3.1.8) describe it.

    The power of each sample goes to a holder whose level decays, and the holder's output is
    differenced. An echo that stays below the held level leaves no trace.

    Parameters
    ----------
    audio : (..., sample); the float32 result has the same shape.
    decay_db_per_s : how fast the held level falls. The report gives no figure; the default is the
        decay of a room with an RT60 of 0.3 s.
    """
    # held[n] = max(power[n], decay · held[n − 1]) is a running maximum once the decay is undone.
    fallen = np.arange(audio.shape[-1]) * (decay_db_per_s * np.log(10) / 10 / sample_rate)
    with np.errstate(divide="ignore"):
        log_power = np.log(np.square(audio, dtype=np.float64))
    held = np.exp(np.maximum.accumulate(log_power + fallen, axis=-1) - fallen)
    return np.diff(held, axis=-1, prepend=0.0).astype(np.float32)
