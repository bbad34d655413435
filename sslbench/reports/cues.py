"""The ITD and ILD of a sample of a dataset's clips, and what they say of its labels."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import signal

from sslbench.core import seeds
from sslbench.core.positions import clip_azimuths_deg
from sslbench.core.words import counted
from sslbench.cues.correlation import MAX_ITD_S, itd_s
from sslbench.dataset.reader import StoredSplit

GRID_DEG = np.arange(-179, 181)  # the azimuths of a dataset's stored responses
LOWEST_HZ = 200  # below this, rumble is as loud at both ears and hides the ILD
NEARLY_ALL = 0.95  # of the clips that can be checked must fit their labels

_MOST_CLIPS, _MOST_VALUES = 600, 40_000_000  # values are samples, over all clips and channels
_SLOWEST_SOUND_M_S = 300.0
_SETTLING_S = 0.02  # of the high-pass filter
_LEAST = np.array([[40.0], [1.0]])  # the ITD in µs and the ILD in dB that show a side


class Cues(NamedTuple):
    """ITD in µs and ILD in dB, of channel 0 against channel 1."""

    azimuth_deg: np.ndarray  # (clip,), as labelled
    kinds: np.ndarray  # (clip,)
    heard: np.ndarray  # (2, clip)
    expected: np.ndarray  # (2, 360): the receiver's own, in free field, at `GRID_DEG`


class Verdict(NamedTuple):
    """Whether the labels fit the audio."""

    tone: str  # "good", "warning" or "bad"
    words: str


def sample(size: int, count: int) -> np.ndarray:
    """Up to `count` indices below `size`, the same on every run."""
    return seeds.permutation(seeds.key("inspect"), size)[:count]


def sampled_clips(splits: Mapping[str, StoredSplit], most: int) -> list[dict[str, Any]]:
    """About `most` clips from all splits, or fewer if they are large."""
    manifest, total = next(iter(splits.values())).manifest, sum(map(len, splits.values()))
    count = min(most, max(1, _MOST_VALUES // (manifest.channels * manifest.samples)))
    return [
        split[index]
        for split in splits.values()
        for index in sample(len(split), math.ceil(count * len(split) / total))
    ]


def measure(splits: Mapping[str, StoredSplit]) -> Cues:
    """The cues of clips that are drawn at random from all splits."""
    first = next(iter(splits.values()))
    manifest = first.manifest
    rate, max_s = manifest.sample_rate, MAX_ITD_S
    if spacing_m := manifest.receiver.spacing_m:
        max_s = min(max(max_s, spacing_m / _SLOWEST_SOUND_M_S), 0.1)
    picked = sampled_clips(splits, _MOST_CLIPS)
    margin = round(2 * _SETTLING_S * rate)  # so that the filter's ringing is kept whole
    responses = np.pad(first.responses()[:, :2], [(0, 0), (0, 0), (margin, margin)])
    return Cues(
        np.array([clip_azimuths_deg(clip) for clip in picked]),
        np.array([clip["kind"] for clip in picked]),
        np.transpose([interaural(clip["audio"], rate, max_s) for clip in picked]),
        interaural(responses, rate, max_s),
    )


def interaural(audio: np.ndarray, rate: int, max_s: float = MAX_ITD_S) -> np.ndarray:
    """ITD in µs and ILD in dB above `LOWEST_HZ`: (2, ...), from (..., channel, sample)."""
    high_pass = signal.butter(4, LOWEST_HZ, "highpass", fs=rate, output="sos")
    padding = min(round(_SETTLING_S * rate), audio.shape[-1] - 1)
    pair = signal.sosfiltfilt(high_pass, audio[..., :2, :], padlen=padding)
    energy = np.square(pair).sum(axis=-1) + 1e-30
    ild_db = 10 * np.log10(energy[..., 0] / energy[..., 1])
    return np.stack([1e6 * itd_s(pair, rate, max_s), ild_db])


def verdict(cues: Cues) -> Verdict:
    """Count the clips whose cues point to their label's side, and those that point away."""
    expected = np.array(
        [np.interp(cues.azimuth_deg, GRID_DEG, c, period=360) for c in cues.expected]
    )
    lateral = np.abs(expected) > 2 * _LEAST
    shown = lateral & (np.abs(cues.heard) > _LEAST)
    # Where the two cues oppose each other their votes cancel, and the clip says nothing.
    votes = np.where(shown, np.sign(expected * cues.heard), 0).sum(axis=0)
    fitting, opposed = np.count_nonzero(votes > 0), np.count_nonzero(votes < 0)
    clear, to_a_side = fitting + opposed, np.count_nonzero(lateral.any(axis=0))
    if clear <= to_a_side / 2:
        return Verdict(
            "warning",
            f"The labels could not be checked: of {counted(to_a_side, 'clip')} labelled to one "
            f"side, {clear:,} show a clear side.",
        )
    among = f"of the {counted(clear, 'clip')} whose cues show a clear side"
    if fitting >= NEARLY_ALL * clear:
        return Verdict(
            "good",
            f"The labels' sides fit the audio in {fitting:,} {among}. Front against back, "
            "elevations and the exact angles were not checked.",
        )
    if opposed > 3 * fitting:
        return Verdict(
            "bad",
            f"The labels look mirrored, or the channels swapped: {opposed:,} {among} are heard on "
            "the other side.",
        )
    return Verdict(
        "warning",
        f"The labels fit only in part: {opposed:,} {among} are heard on the other side. Noise, "
        "reflections, motion or other sources can do that, and so can wrong labels.",
    )
