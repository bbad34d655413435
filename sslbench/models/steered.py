"""What the steered baselines share: where to search, and the form of their answers."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.core.positions import Positions
from sslbench.cues import steering
from sslbench.cues.beams import Beams
from sslbench.cues.search import FINEST_DEG, FINEST_IN_DEPTH_DEG, Region, Steering, is_coincident
from sslbench.models.answers import Answers
from sslbench.models.setup import Setup

_ALL_ROUND_DEG = 20.0
_DELAYS_STEP_DEG = 10.0  # a sum of squared delays has one broad peak
_NEAREST_M, _NEAREST_RADII = 0.5, 1.5  # no source is sought nearer than either
_BULGE_M = 0.017  # of a wavefront across the array, that matters: a quarter of a wave at 5 kHz
_MOST_DISTANCES = 15


def region_of(setup: Setup, *, by_delays: bool = False) -> Region:
    """Where the sources may be, as far as the receiver, or its delays alone, can tell."""
    one_delay = by_delays and setup.channels == 2
    axis_deg = None
    if setup.field_of_view == "front":
        axis_deg = 90.0
    elif setup.field_of_view == "lateral" or one_delay:
        axis_deg = setup.fold_axis_deg
    horizon, region = Region(0.0, 0.0, axis_deg), Region(*setup.elevations_deg, axis_deg)
    if not (region.is_level or setup.knows_sphere):
        setup.notes.append(
            "Sources leave the horizon, but the dataset holds the receiver's responses only on "
            "it, so the model searched only there. Make the dataset again to correct that."
        )
        return horizon
    if setup.fold_elevation == "cone" and "elevation" in setup.scored:
        return horizon  # which crosses every cone
    if setup.fold_elevation == "cone" or (one_delay and setup.receiver.kind == "head"):
        return region.middle()
    return region.one_side() if setup.fold_elevation == "mirror" else region


def is_directional(setup: Setup) -> bool:
    """Whether the channels have patterns, so that the direction lies in their levels."""
    return setup.receiver.pattern is not None or is_coincident(setup.steering_responses())


def nearer_steerings(setup: Setup, region: Region) -> list[Steering]:
    """The steering at each distance worth trying besides plane waves, in even steps of curvature.

    There are none for a small array, nor for one with too few delays to tell a distance as well.
    """
    unknowns = 2 if region.low_deg == region.high_deg else 3
    if setup.heard_by is None or len(points_m := setup.heard_by.points_m) <= unknowns:
        return []
    own_radius_m = np.linalg.norm(points_m - points_m.mean(axis=0), axis=1).max()
    if own_radius_m**2 / (2 * _NEAREST_M) < _BULGE_M:
        return []
    radius_m = np.linalg.norm(points_m, axis=1).max()  # directions are seen from the origin
    nearest_m = max(_NEAREST_M, _NEAREST_RADII * radius_m)
    count = min(math.ceil(radius_m**2 / (2 * nearest_m) / _BULGE_M), _MOST_DISTANCES)
    tables = setup.heard_by.tables(setup.sample_rate)

    def steer(distance_m: float, directions: np.ndarray) -> np.ndarray:
        return direct_paths(tables, distance_m * directions)[1]

    return [partial(steer, nearest_m * count / step) for step in range(1, count + 1)]


def beams_for(setup: Setup, region: Region, band_hz: tuple[float, float], **how: bool) -> Beams:
    """`Beams` for the setup's receiver; `how` are further keyword arguments."""
    known = Region() if setup.knows_sphere else region
    all_round = setup.steering(known.grid(_ALL_ROUND_DEG))
    how["directional"] = is_directional(setup)
    how["detailed"] = setup.receiver.kind == "head"
    nearer = nearer_steerings(setup, region)
    if nearer:
        region = replace(region, finest_deg=FINEST_IN_DEPTH_DEG)
    return Beams(setup.steering, all_round, setup.sample_rate, region, band_hz, nearer, **how)


def answers_at(directions: np.ndarray, region: Region) -> Answers:
    """A model's answer for unit vectors (clip, ..., 3). On the horizon it claims no elevation."""
    towards = directions[..., None, None, :]
    elevation_deg = None if region.is_level else angles.elevation_of(towards)
    return Positions(angles.azimuth_of(towards), elevation_deg).columns()


def delay_matcher(
    name: str, setup: Setup, delays_of: Callable[[np.ndarray, int], np.ndarray]
) -> Callable[[np.ndarray], Answers]:
    """A model that answers with the direction whose own delays are nearest to those of the audio.

    `delays_of` measures the delay in pairs of channels (..., 2, sample), up to so many samples. The
    responses are measured in the same way as the audio, so no formula for the receiver is needed.
    """
    responses = setup.steering_responses()
    if is_coincident(responses):
        raise UserError(
            f"{name} measures delays, but the channels of this receiver ({setup.receiver.name}) "
            "lie at one point and have none. Use srp-phat or music."
        )
    region = region_of(setup, by_delays=True)
    nearer = nearer_steerings(setup, region)
    if nearer:
        region = replace(region, finest_deg=FINEST_IN_DEPTH_DEG)
    by_table = region.is_level and not nearer
    if by_table:
        view = steering.in_view_of_delays(setup.field_of_view, setup.fold_axis_deg, setup.channels)
        max_lag, responses = steering.longest_lag(responses), responses[view]
    else:
        grid = region.grid(_DELAYS_STEP_DEG)
        responses = setup.steering(grid)
        max_lag = steering.longest_lag(responses)

    def measure(audio: np.ndarray) -> np.ndarray:
        return delays_of(steering.against_first(audio), max_lag)

    def own_delays(responses: np.ndarray) -> np.ndarray:
        measured = np.abs(responses).max(axis=(1, 2)) > 0
        return np.where(measured[:, None], measure(responses), np.inf)

    def fit(steer: Steering, delays: np.ndarray, vectors: np.ndarray, _step: float) -> np.ndarray:
        return -np.square(delays - own_delays(steer(vectors))).sum(axis=-1)

    steerings = [setup.steering, *nearer]
    tables = np.array([own_delays(responses), *(own_delays(steer(grid)) for steer in nearer)])

    def peak(delays: np.ndarray, starts: np.ndarray) -> np.ndarray:
        peaks = [
            region.climb(partial(fit, steer, delays), start, _DELAYS_STEP_DEG)
            for steer, start in zip(steerings, starts, strict=True)
        ]
        distant, best = peaks[0], max(peaks, key=lambda peak: peak[1])
        # Few microphones can trade direction for distance, so a plane wave wins a tie.
        slack = np.square(delays * math.radians(FINEST_DEG)).sum()
        return distant[0] if distant[1] >= best[1] - slack else best[0]

    def predict(audio: np.ndarray) -> Answers:
        delays = measure(audio)
        nearest = np.square(delays[:, None, None] - tables).sum(axis=-1).argmin(axis=2)
        if by_table:
            return Positions(steering.AZIMUTHS_DEG[view][nearest, None]).columns()
        return answers_at(np.array(list(map(peak, delays, grid[nearest]))), region)

    return predict
