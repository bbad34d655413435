"""Whether a model's answer to a clip depends on that clip alone.

The model is asked again with half of the batch replaced. The batch keeps its shape and every other
clip its place, so a sound model does the same arithmetic for them and even rounds alike.
"""

from collections.abc import Callable

import numpy as np

from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.models.answers import MAX_DIRECTIONS, Answers

_ENOUGH = 32  # answers to compare; one in as many may tip over a near tie
_SAME = 0.01  # degrees, or metres


class Trial:
    """Checks a model's first calls. `ask` is the model, and must leave its audio as it is."""

    def __init__(self, name: str, ask: Callable[[np.ndarray], Answers]) -> None:
        self._name, self._ask = name, ask
        self._compared = self._changed = 0

    @property
    def passed(self) -> bool:
        """Whether enough answers have stayed the same."""
        return self._compared >= _ENOUGH

    def check(self, audio: np.ndarray, answers: Answers) -> None:
        """Stop a model that does not repeat its `answers` to `audio` (clip, channel, sample)."""
        # The quietest clip stands in for the louder half, which moves any statistic of the batch.
        by_level = np.abs(audio).max(axis=(1, 2)).argsort()
        kept, replaced = np.array_split(by_level, 2)
        others = audio.copy()
        others[replaced] = audio[by_level[0]]
        changed = _differ(answers, self._ask(others))[kept]
        self._compared += changed.size
        self._changed += int(changed.sum())
        if self._changed <= max(1, self._compared // _ENOUGH):
            return
        if len(audio) == 1 or _differ(answers, self._ask(audio)).any():
            when, cause = "on a second call", "Dropout, random numbers or state kept between calls"
        else:
            when, cause = "with its neighbours in the batch", "BatchNorm or scaling over the batch"
        raise UserError(
            f"{self._name} cannot be scored: its answer to a clip changes {when} ({self._changed} "
            f"of {self._compared} answers did). Look for {cause}.\n"
            "If it wraps a network, add to load:  network.eval()\n"
            "If it is meant to be random, add to its file:  RANDOM = True"
        )


def _differ(first: Answers, second: Answers) -> np.ndarray:
    """Whether the azimuths or elevations differ, for each clip or each (clip, frame)."""
    azimuths, elevations = tables_differ(_directions(first), _directions(second))
    return azimuths | elevations


def _directions(answers: Answers) -> np.ndarray:
    """Azimuths and elevations: (coordinate, ..., source)."""
    if "sources_deg" in answers:
        azimuths, elevations = answers["sources_deg"], answers.get("sources_elevation_deg")
    else:
        azimuths, elevations = answers["frame_azimuth_deg"], answers.get("frame_elevation_deg")
    if elevations is None:
        elevations = np.full_like(azimuths, np.nan)
    return np.stack([azimuths, elevations])


def tables_differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether two calls' answers (..., source) differ, in a value or in their number: (...)."""
    both = np.full((2, *one.shape[:-1], MAX_DIRECTIONS), np.nan)
    both[0, ..., : one.shape[-1]], both[1, ..., : other.shape[-1]] = one, other
    moved = np.abs(angles.difference(*both)) > _SAME
    return (moved | (np.isnan(both[0]) != np.isnan(both[1]))).any(axis=-1)
