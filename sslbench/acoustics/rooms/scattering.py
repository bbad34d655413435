"""The diffuse part of the early reflections: noise with the energy that the mirror paths lose."""

import numba
import numpy as np

from sslbench.acoustics import diffuse
from sslbench.acoustics.filters import LEAD, SPEED_OF_SOUND, band_weights
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.images import GAINS, OFFSET, ORDER
from sslbench.acoustics.rooms.room import Pose, Room
from sslbench.core import seeds

_SPREAD_S = 0.003  # scattered sound takes detours, so it dies away after its mirror path
_STEEPEST = 60.0  # nepers a second: about the most that frames of noise can follow


def with_scattered(
    early: np.ndarray,
    room: Room,
    receiver: ReceiverTables,
    pose: Pose,
    source_m: np.ndarray,
    reach_m: float,
    key: int,
    radiated: np.ndarray | None = None,
) -> np.ndarray:
    """Add to a (channel, tap) response what the walls scatter from its paths: see `with_tail`."""
    if not room.scattering:
        return early
    rate = receiver.sample_rate
    axes = room.unscattered(pose, source_m, reach_m)
    # The band that rings longest gives the envelope, and the others decay under it.
    longest = int(room.decay.argmin())
    by_band, envelope = _lost(*axes, room.scattering, room.air, reach_m, rate, longest)
    decay = np.minimum(room.decay - room.decay[longest], _STEEPEST)
    left = np.exp(np.outer(-decay / rate, np.arange(len(envelope)))) @ envelope**2
    to_bins = band_weights(room.bands_hz, diffuse.frame_size(rate), rate)
    gain = np.sqrt(by_band / np.maximum(left, 1e-30)) @ to_bins
    if radiated is not None:
        gain *= np.sqrt(radiated)
    key = seeds.key(key, "scattered")
    noise = diffuse.noise(receiver, key, len(envelope), gain, decay @ to_bins, room.dimensions)
    heard = early[:, LEAD + receiver.latency :][:, : len(envelope)]
    heard += (noise * envelope)[:, : heard.shape[1]]
    return early


@numba.njit(cache=True, fastmath=True)
def _lost(
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    scattering: float,
    air: np.ndarray,
    reach_m: float,
    rate: int,
    shown: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The scattered energy in each band, and band `shown`'s envelope (sample,) with energy 1."""
    by_band, power = np.zeros(len(air)), np.zeros(int(reach_m / SPEED_OF_SOUND * rate) + 1)
    for i in range(len(xs)):
        for j in range(len(ys)):
            for k in range(len(zs)):
                length_m = np.sqrt(xs[i, OFFSET] ** 2 + ys[j, OFFSET] ** 2 + zs[k, OFFSET] ** 2)
                order = int(xs[i, ORDER] + ys[j, ORDER] + zs[k, ORDER])
                if length_m >= reach_m or order == 0:
                    continue
                share = (1 - (1 - scattering) ** order) / length_m**2
                for band in range(len(air)):
                    gain = xs[i, GAINS + band] * ys[j, GAINS + band] * zs[k, GAINS + band]
                    energy = share * gain**2
                    if air[band] > 0:
                        energy *= np.exp(-air[band] * length_m)
                    by_band[band] += energy
                    if band == shown:
                        power[int(length_m / SPEED_OF_SOUND * rate)] += energy
    kept = np.exp(-1 / (_SPREAD_S * rate))
    for n in range(1, len(power)):
        power[n] += kept * power[n - 1]
    return by_band, np.sqrt(power / max(power.sum(), 1e-30)).astype(np.float32)
