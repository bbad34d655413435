"""Placing analysis windows on the loudest moments of a clip."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def peak_windows(audio: np.ndarray, length: int, frames: int = 1) -> np.ndarray:
    """Cut each clip into equal frames, and centre a window on each frame's largest sample.

    The largest sample is taken over all channels (Amouyal and Rainton 1995, section 1.5). A window
    may reach beyond its frame, and is moved inwards where it would reach beyond the clip.

    Parameters
    ----------
    audio : (clip, channel, sample)
    length : of the window, in samples. A clip that is shorter is taken whole.
    frames : how many, at most one a sample.

    Returns
    -------
    (clip, frame, channel, sample)
    """
    clips, _, samples = audio.shape
    length = min(length, samples)
    frames = min(frames, samples)
    size = np.abs(audio).max(axis=1)
    edges = np.arange(frames + 1) * samples // frames
    peaks = np.stack([a + size[:, a:b].argmax(axis=1) for a, b in pairwise(edges)], axis=1)
    starts = np.clip(peaks - length // 2, 0, samples - length)
    return sliding_window_view(audio, length, axis=-1)[np.arange(clips)[:, None], :, starts]
