"""The built-in synthetic sounds, by name."""

import numpy as np

from sslbench.core import seeds
from sslbench.core.errors import UserError, suggest

KINDS = ("speech", "clap", "music", "sine", "noise", "impulse")


def generate(
    kind: str,
    group_key: int,
    clip_key: int,
    sample_rate: int,
    before: int,
    after: int,
    frequency_hz: float | None = None,
) -> np.ndarray:
    """Make a dry sound that begins, or is going on, at index `before`.

    Parameters
    ----------
    group_key
        Fixes the voice, clapper, piece or colour of noise.
    clip_key
        Picks the utterance, train of claps, passage or sine.
    before, after
        Samples of context that lead up to the sound, and samples from there on.
    frequency_hz
        A sine's frequency; drawn if None.

    Returns
    -------
    float32, (before + after,). Sines and impulses have amplitude 1; other levels are arbitrary.
    """
    # Imported here so that reading a recipe, which needs only KINDS, does not load numba.
    from sslbench.sounds import claps, music, signals, speech

    if kind not in KINDS:
        raise UserError(
            f"There is no built-in sound {kind!r}; expected one of {', '.join(KINDS)}."
            f"{suggest(kind, KINDS)}"
        )
    sound = np.zeros(before + after, np.float32)
    group = seeds.key(kind, group_key)
    clip = seeds.Draws(seeds.key(kind, group_key, clip_key))
    if kind == "impulse":
        sound[before : before + 1] = 1
    elif kind == "sine":
        signals.add_sine(sound[before:], clip, sample_rate, frequency_hz)
    elif kind == "noise":
        signals.add_noise(sound[before:], group, clip, sample_rate)
    else:
        family = {"speech": speech.add_speech, "clap": claps.add_claps, "music": music.add_music}
        family[kind](sound, group, clip, float(sample_rate), int(before))
    return sound
