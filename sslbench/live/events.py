"""From an answer every hop to a list of sounds, each with one direction."""

import math
from dataclasses import dataclass

import numpy as np

from sslbench.core import angles
from sslbench.models.windows import Estimate

PAUSE_S = 0.3  # a longer silence ends a sound
TURN_DEG, TURN_S = 20.0, 0.3  # and so does a direction that is this different for this long
MIRROR_S = 1.0  # but this long if it only swaps front and back, as models often do by mistake
HEADERS = ("Start (s)", "End (s)", "Azimuth (°)", "Side", "Peak (dBFS)")

_NEAR = np.arange(-10, 11)  # degrees round a direction that vote for it
_SLACK_S = 1e-6


@dataclass(frozen=True)
class Event:
    """One sound. Its direction is the one that most of its loud and confident hops gave."""

    start_s: float
    end_s: float
    azimuth_deg: float
    peak_db: float  # the level of its loudest hop

    def cells(self) -> tuple[str, ...]:
        """Its row under `HEADERS`."""
        times = f"{self.start_s:.2f}", f"{self.end_s:.2f}"
        azimuth = int(angles.wrap(round(self.azimuth_deg)))
        return *times, f"{azimuth:+d}" if azimuth else "0", side(azimuth), f"{self.peak_db:.0f}"


def side(azimuth_deg: float) -> str:
    """A direction in words."""
    hand = "left" if azimuth_deg > 0 else "right"
    words = ("ahead", f"front {hand}", hand, f"back {hand}", "behind")
    return words[int(abs(azimuth_deg) / 45 + 0.5)]


class _Sound:
    """The votes of one sound's hops, in memory that does not grow with its length."""

    def __init__(self, hop_s: float) -> None:
        self.hop_s, self.hops = hop_s, 0
        self.start_s, self.end_s, self.peak_db = math.inf, -math.inf, -math.inf
        self._votes = np.zeros(360, complex)  # the sum of the votes near each whole degree

    def add(self, estimate: Estimate) -> None:
        azimuth, confidence = estimate.sources_deg[0], estimate.confidence
        trust = 1.0 if confidence is None else max(confidence, 1e-3)
        vote = trust * 10 ** (estimate.level_db / 20) * np.exp(1j * math.radians(azimuth))
        self._votes[(round(azimuth) + _NEAR) % 360] += vote
        self.hops += 1
        self.start_s = min(self.start_s, round(estimate.hop * self.hop_s, 9))
        self.end_s = round((estimate.hop + 1) * self.hop_s, 9)
        self.peak_db = max(self.peak_db, estimate.level_db)

    @property
    def azimuth_deg(self) -> float:
        return float(angles.wrap(np.angle(self._votes[np.abs(self._votes).argmax()], deg=True)))

    def event(self) -> Event:
        return Event(self.start_s, self.end_s, self.azimuth_deg, self.peak_db)


class EventFinder:
    """Feed it estimates in order. It gives each sound once that has ended."""

    def __init__(self, hop_s: float) -> None:
        self._hop_s = hop_s
        self._sound = _Sound(hop_s)
        self._strays: list[Estimate] = []  # the latest hops, if they agree on another direction
        self._detached = False  # whether silence came just before them
        self._silent = 0
        self._ended_deg: float | None = None

    @property
    def azimuth_deg(self) -> float | None:
        """The direction of the sound so far or, once it has ended, the one that it was given."""
        return self._sound.azimuth_deg if self._sound.hops else self._ended_deg

    def feed(self, estimate: Estimate) -> list[Event]:
        """The sounds that have ended with this hop."""
        azimuth = estimate.azimuth_deg
        if azimuth is None:
            self._silent += 1
            has_ended = self._silent * self._hop_s > PAUSE_S + _SLACK_S
            return self.finish() if has_ended else self._pause()
        if self._strays and _apart(self._strays[0].sources_deg[0], azimuth):
            self._absorb()
        if not self._strays:
            self._detached = self._silent > 0 and self._sound.hops > 0
        self._silent = 0
        settled = self._detached or self._lasts(self._sound.hops, TURN_S)
        if settled and _apart(self._sound.azimuth_deg, azimuth):
            self._strays.append(estimate)
            return self._end() if self._lasts(len(self._strays), self._patience_s()) else []
        self._absorb()
        self._sound.add(estimate)
        return []

    def finish(self) -> list[Event]:
        """End the sound that is going on, if there is one."""
        return self._pause() + self._end()

    def _pause(self) -> list[Event]:
        # Between two silences even a moment is a sound of its own, as a clap is.
        if self._strays and self._detached and self._patience_s() == TURN_S:
            return self._end()
        self._absorb()
        return []

    def _end(self) -> list[Event]:
        """End the sound, and begin the next with the strays."""
        ended, self._sound = self._sound, _Sound(self._hop_s)
        self._absorb()
        if not ended.hops:
            return []
        self._ended_deg = ended.azimuth_deg
        return [ended.event()]

    def _patience_s(self) -> float:
        folded = angles.fold([self._sound.azimuth_deg, self._strays[0].sources_deg[0]])
        return TURN_S if _apart(*folded) else MIRROR_S

    def _lasts(self, hops: int, seconds: float) -> bool:
        return hops * self._hop_s > seconds - _SLACK_S

    def _absorb(self) -> None:
        for stray in self._strays:
            self._sound.add(stray)
        self._strays = []


def _apart(one_deg: float, other_deg: float) -> bool:
    return bool(abs(angles.difference(one_deg, other_deg)) > TURN_DEG)
