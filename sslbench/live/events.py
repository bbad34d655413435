"""From an answer every hop to a list of sounds, each with one direction."""

import math
from dataclasses import dataclass

import numpy as np

from sslbench.core import angles
from sslbench.models.windows import Estimate

PAUSE_S = 0.3  # a longer silence ends a sound
TURN_DEG, TURN_S = 20.0, 0.3  # and so does a direction that is this different for this long
MIRROR_S = 1.0  # but this long if it only swaps front and back, as models often do by mistake

_NEAR = np.arange(-10, 11)  # degrees round a direction that vote for it
_SLACK_S = 1e-6

_Direction = tuple[float, float | None]  # azimuth and elevation, in degrees


@dataclass(frozen=True)
class Event:
    """One sound. Its direction is the one that most of its loud and confident hops gave."""

    start_s: float
    end_s: float
    azimuth_deg: float
    peak_db: float  # the level of its loudest hop
    elevation_deg: float | None = None  # if the model gives one

    def cells(self) -> dict[str, str]:
        """Its row in a table, by heading."""
        azimuth = int(angles.wrap(round(self.azimuth_deg)))
        cells = {
            "Start (s)": f"{self.start_s:.2f}",
            "End (s)": f"{self.end_s:.2f}",
            "Azimuth (°)": _signed(azimuth),
            "Side": side(azimuth),
            "Peak (dBFS)": f"{self.peak_db:.0f}",
        }
        if self.elevation_deg is not None:
            cells["Elevation (°)"] = _signed(round(self.elevation_deg))
        return cells


def _signed(degrees: int) -> str:
    return f"{degrees:+d}" if degrees else "0"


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
        self._rises = np.zeros(360, complex)  # the same votes, turned by their elevations

    def add(self, estimate: Estimate) -> None:
        azimuth, confidence = estimate.sources_deg[0], estimate.confidence
        trust = 1.0 if confidence is None else max(confidence, 1e-3)
        weight, near = trust * 10 ** (estimate.level_db / 20), (round(azimuth) + _NEAR) % 360
        self._votes[near] += weight * np.exp(1j * math.radians(azimuth))
        if estimate.elevation_deg is not None:
            self._rises[near] += weight * np.exp(1j * math.radians(estimate.elevation_deg))
        self.hops += 1
        self.start_s = min(self.start_s, round(estimate.hop * self.hop_s, 9))
        self.end_s = round((estimate.hop + 1) * self.hop_s, 9)
        self.peak_db = max(self.peak_db, estimate.level_db)

    @property
    def direction(self) -> _Direction:
        best = np.abs(self._votes).argmax()
        azimuth, elevation = np.angle([self._votes[best], self._rises[best]], deg=True).tolist()
        return float(angles.wrap(azimuth)), elevation if self._rises[best] else None

    def event(self) -> Event:
        azimuth, elevation = self.direction
        return Event(self.start_s, self.end_s, azimuth, self.peak_db, elevation)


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
        return self._sound.direction[0] if self._sound.hops else self._ended_deg

    def feed(self, estimate: Estimate) -> list[Event]:
        """The sounds that have ended with this hop."""
        if not estimate.sources_deg:
            self._silent += 1
            has_ended = self._silent * self._hop_s > PAUSE_S + _SLACK_S
            return self.finish() if has_ended else self._pause()
        if self._strays and _apart(_direction(self._strays[0]), _direction(estimate)):
            self._absorb()
        if not self._strays:
            self._detached = self._silent > 0 and self._sound.hops > 0
        self._silent = 0
        settled = self._detached or self._lasts(self._sound.hops, TURN_S)
        if settled and _apart(self._sound.direction, _direction(estimate)):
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
        self._ended_deg = ended.direction[0]
        return [ended.event()]

    def _patience_s(self) -> float:
        both = self._sound.direction, _direction(self._strays[0])
        folded = [(float(angles.fold(azimuth)), elevation) for azimuth, elevation in both]
        return TURN_S if _apart(*folded) else MIRROR_S

    def _lasts(self, hops: int, seconds: float) -> bool:
        return hops * self._hop_s > seconds - _SLACK_S

    def _absorb(self) -> None:
        for stray in self._strays:
            self._sound.add(stray)
        self._strays = []


def _direction(estimate: Estimate) -> _Direction:
    return estimate.sources_deg[0], estimate.elevation_deg


def _apart(one: _Direction, other: _Direction) -> bool:
    if one[1] is None or other[1] is None:
        return bool(abs(angles.difference(one[0], other[0])) > TURN_DEG)
    return bool(angles.great_circle_deg(*angles.direction(*np.transpose([one, other]))) > TURN_DEG)
