"""Finding a channel whose polarity is reversed, as by a miswired cable, and turning it back.

The audio cannot show which of two channels it is. Inverting either gives the same cues.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sslbench.core.errors import UserError
from sslbench.corpora import delays
from sslbench.corpora.advice import setting
from sslbench.sounds import audio

# Limits on `Delay.polarity`. Rightly wired heads in real rooms give 0.2 to 0.6, and noise about 0.
_REVERSED = -0.27  # for one recording; its random part shrinks with the root of their number
_LEANING = -0.12  # for any number


def polarity(excerpts: Iterable[np.ndarray], sample_rate: float, max_s: float = 1.5e-3) -> float:
    """`Delay.polarity` of (2, sample) excerpts whose channels are at most `max_s` seconds apart."""
    sounds = (audio.resample(excerpt, sample_rate, delays.RATE) for excerpt in excerpts)
    return delays.direct_delay(sounds, max_s).polarity


def is_reversed(*polarities: float) -> bool:
    """Whether one recording, or most of several, clearly has a reversed channel."""
    if not polarities:
        return False
    return bool(np.median(polarities) < min(_REVERSED / len(polarities) ** 0.5, _LEANING))


def describe(channel: int, invert_channel: int | None, *, flag: bool, key: bool) -> str:
    """The fault and its remedy, in words.

    Parameters
    ----------
    channel
        Either of the pair, by its number in the file.
    invert_channel
        The channel that the user has inverted already, if any.
    flag, key
        Whether to name the command's option, and the recipe's key.
    """
    number = channel if invert_channel is None else invert_channel
    remedy = setting("invert_channel", number, flag=flag, key=key)
    return (
        "the two channels have opposite polarity, as when one microphone is wired the wrong way "
        "round, so their delay points to a wrong direction. "
        f"{'Use' if invert_channel is None else 'Leave out'} {remedy}."
    )


def signs(channels: Sequence[int], invert_channel: int | None, where: str) -> np.ndarray:
    """Float32 (channel, 1), by which to multiply the audio of a file's chosen `channels`."""
    if invert_channel is not None and invert_channel not in channels:
        raise UserError(
            f"{where}: channel {invert_channel} cannot be inverted, as those in use are "
            f"{' and '.join(map(str, channels))}. Channels are counted from 0."
        )
    return np.array([[-1 if each == invert_channel else 1] for each in channels], np.float32)
