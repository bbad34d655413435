"""Beams steered in azimuth and elevation, by any receiver's own free-field responses."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from sslbench.cues.correlation import unit_magnitude
from sslbench.cues.search import Region, Steering, summits
from sslbench.cues.steering import Analysis, longest_lag

_COARSE_DEG = (4.0, 10.0)  # the least and the most step of the first grid
_COARSE_IN_DEPTH_DEG = 8.0  # the least, where the sphere's grid is held at several distances
_CYCLES = 0.75  # that the widest pair's phase may turn from one point of a grid to the next
# Of the best fit. Few microphones can trade direction for distance, so a plane wave wins a tie.
_AS_GOOD = 0.98
_LOADING = 0.02  # of a diffuse field's power, for the microphones' own noise
_TINY = np.finfo(np.float32).tiny


class Beams:
    """Finds the unit steering vectors a that make the sum over frequencies of aᴴ M a largest.

    With `whitened` covariances as M that is SRP-PHAT, and with `subspace` it is MUSIC. Either sum
    is 1 for a perfect fit and 0 for noise.

    Parameters
    ----------
    all_round : responses (direction, channel, tap) to directions spread evenly round the receiver.
    nearer : the steering at each distance that is tried besides `steering`'s.
    phase_only : leave out the channels' levels.
    directional : mix the channels so that a diffuse field is white in them. Otherwise what the
        broad patterns share would drown what tells directions apart.
    detailed : the responses change faster with direction than their delays do, as a pinna's do.
    """

    def __init__(
        self,
        steering: Steering,
        all_round: np.ndarray,
        sample_rate: int,
        region: Region,
        band_hz: tuple[float, float],
        nearer: Sequence[Steering] = (),
        *,
        phase_only: bool,
        directional: bool = False,
        detailed: bool = False,
        by_coherence: bool = False,
    ) -> None:
        self._steerings, self._region, self._phase_only = [steering, *nearer], region, phase_only
        pulses = np.abs(all_round) if directional else all_round  # a gain may be negative
        self.analysis = Analysis(pulses, sample_rate, band_hz, by_coherence and not directional)
        self._cycles_a_degree = np.radians(self.analysis.hz * longest_lag(pulses) / sample_rate)
        self._detailed = detailed
        wanted_deg = 0.0 if detailed else _CYCLES / self._cycles_a_degree[-1]
        self._step_deg = float(np.clip(wanted_deg, *_COARSE_DEG))
        if nearer and not region.is_level:
            self._step_deg = max(self._step_deg, _COARSE_IN_DEPTH_DEG)
        self._turns = np.empty((0, 0), np.complex64)  # (tap, bin), the transform of a response
        self._mix = None  # (bin, channel, channel)
        if directional:
            self._mix = _whitening(self._spectra(all_round, len(self.analysis.hz)))
        self._grid = region.grid(self._step_deg)
        self._grid_vectors = {
            each: self._vectors(each, self._grid, self._step_deg) for each in self._steerings
        }

    def whitened(self, spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """M (bin, channel, channel) for a clip's spectra (channel, frame, bin) and weights."""
        covariance = self._covariance(spectra)
        return _votes(unit_magnitude(covariance) if self._phase_only else covariance, weights)

    def subspace(self, spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """As `whitened`, from each bin's strongest eigenvector alone."""
        strongest = np.linalg.eigh(self._covariance(spectra)).eigenvectors[..., -1:]
        return _votes(strongest @ strongest.conj().mT, weights)

    def strongest_peaks(
        self,
        votes: np.ndarray,
        weights: np.ndarray,
        count: int = 1,
        floors: tuple[float, float] = (-math.inf, -math.inf),
        apart_deg: float = 0.0,
    ) -> tuple[np.ndarray, float]:
        """Up to `count` unit vectors (count, 3), with NaN for none, and the first one's fit.

        `votes` is M. The rest is as in `steering.SteeredPower.strongest_peaks`, for one clip.
        """
        found = np.full((count, 3), np.nan)
        found[0], first_height, steering = self._peak(votes, found, apart_deg)
        if first_height < floors[0]:
            return np.full((count, 3), np.nan), first_height
        lones = [first_height * self._lone(steering, found[0], weights)] if count > 1 else []
        steerings = [steering]
        for place in range(1, count):
            best, height, steering = self._peak(votes - sum(lones), found, apart_deg)
            if height < floors[1]:
                break
            found[place] = best
            lones.append(height * self._lone(steering, best, weights))
            steerings.append(steering)
        # Each peak was drawn towards the sources that were found after it.
        for place, lone in enumerate(lones[:-1]):
            others = np.delete(found, place, axis=0)
            fit = partial(self._fit, steerings[place], votes - sum(lones) + lone, others, apart_deg)
            found[place], _ = self._region.climb(fit, found[place], self._step_deg)
        return found, first_height

    def _peak(
        self, votes: np.ndarray, taken: np.ndarray, apart_deg: float
    ) -> tuple[np.ndarray, float, Steering]:
        """The best direction, its fit, and the steering of the distance at which it fits so."""
        peaks = [(*self._peak_by(each, votes, taken, apart_deg), each) for each in self._steerings]
        distant, best = peaks[0], max(peaks, key=lambda peak: peak[1])
        return distant if distant[1] >= _AS_GOOD * best[1] else best

    def _peak_by(
        self, steering: Steering, votes: np.ndarray, taken: np.ndarray, apart_deg: float
    ) -> tuple[np.ndarray, float]:
        fit = partial(self._fit, steering, votes, taken, apart_deg)
        step_deg = self._step_deg

        def highest(starts: np.ndarray) -> tuple[np.ndarray, float]:
            peaks = [self._region.climb(fit, start, step_deg) for start in starts]
            return max(peaks, key=lambda peak: peak[1])

        best, height = highest(summits(self._grid, fit(self._grid, step_deg), step_deg))
        if not self._detailed:
            return best, height
        around = self._region.patch(best, step_deg)  # its best points lie along the ridge
        return highest(around[np.argsort(-fit(around, step_deg), kind="stable")[:3]])

    def _fit(
        self,
        steering: Steering,
        votes: np.ndarray,
        taken: np.ndarray,
        apart_deg: float,
        directions: np.ndarray,
        step_deg: float,
    ) -> np.ndarray:
        """Of each direction; −inf near those `taken`, and where a head was not measured."""
        if directions is self._grid:
            vectors = self._grid_vectors[steering]
        else:
            vectors = self._vectors(steering, directions, step_deg)
        fits = np.vecdot(vectors, vectors @ votes[: len(vectors)].mT).real.sum(axis=0)
        near = (directions @ taken.T > math.cos(math.radians(apart_deg))).any(axis=1)
        return np.where(near | ~vectors[-1].any(axis=1), -np.inf, fits)

    def _lone(self, steering: Steering, direction: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """M for a lone source."""
        vector = self._vectors(steering, direction[None], 0.0)
        return _votes(vector.mT @ vector.conj(), weights)

    def _covariance(self, spectra: np.ndarray) -> np.ndarray:
        by_bin = np.ascontiguousarray(spectra.transpose(2, 0, 1))
        if self._mix is not None:
            by_bin = self._mix @ by_bin
        return by_bin @ by_bin.conj().mT

    def _vectors(self, steering: Steering, directions: np.ndarray, step_deg: float) -> np.ndarray:
        """(bin, direction, channel), in the bins whose peaks a grid of `step_deg` cannot miss."""
        bins = max(int(np.count_nonzero(self._cycles_a_degree * step_deg < 1)), 1)
        vectors = self._spectra(steering(directions), bins)
        if self._mix is not None:
            vectors = vectors @ self._mix[:bins].mT
        if self._phase_only:
            return unit_magnitude(vectors) * vectors.shape[2] ** -0.5
        return vectors / np.maximum(np.linalg.norm(vectors, axis=2, keepdims=True), _TINY)

    def _spectra(self, responses: np.ndarray, bins: int) -> np.ndarray:
        """(bin, direction, channel). Responses are so short that a product beats an FFT."""
        taps = responses.shape[2]
        if taps > len(self._turns):
            cycles = np.outer(np.arange(taps), self.analysis.hz / self.analysis.sample_rate)
            self._turns = np.exp(-2j * np.pi * cycles).astype(np.complex64)
        turns = self._turns[:taps, :bins].view(np.float32)
        spectra = (responses.reshape(-1, taps).astype(np.float32) @ turns).view(np.complex64)
        return np.ascontiguousarray(spectra.T).reshape(-1, *responses.shape[:2])


def _whitening(all_round: np.ndarray) -> np.ndarray:
    """The mixes (bin, channel, channel) that whiten spectra (bin, direction, channel)."""
    powers, axes = np.linalg.eigh(all_round.mT @ all_round.conj())
    shares = powers / powers.mean(axis=1, keepdims=True)
    return (axes / np.sqrt(shares + _LOADING)[:, None]).conj().mT


def _votes(matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Matrices (bin, channel, channel), weighted, and scaled to give 1 at best and 0 for noise."""
    channels = matrices.shape[1]
    traces = np.trace(matrices, axis1=1, axis2=2).real[:, None, None]
    contrast = channels * (matrices / np.maximum(traces, _TINY)) - np.eye(channels)
    shares = weights / max(weights.sum(), _TINY)
    return (contrast * shares[:, None, None] / (channels - 1)).astype(np.complex64)
