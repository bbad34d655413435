"""Gains that depend on direction, as weights on the real spherical harmonics (ACN, SN3D)."""

import math

import numba
import numpy as np

HIGHEST_ORDER = 3
# A first-order microphone's gain is a + (1 − a) cos θ. These are the values of a.
PRESSURE_SHARES = {
    "omni": 1.0,
    "subcardioid": 0.7,
    "cardioid": 0.5,
    "supercardioid": (math.sqrt(3) - 1) / 2,
    "hypercardioid": 0.25,
    "figure-eight": 0.0,
}
OMNIDIRECTIONAL = np.zeros((0, 4))  # in place of weights, where no channel has a pattern


def first_order(pattern: str, axes: np.ndarray) -> np.ndarray:
    """Weights (microphone, 4) for microphones that point along (microphone, 3) unit vectors."""
    share = PRESSURE_SHARES[pattern]
    return np.column_stack([np.full(len(axes), share), (1 - share) * axes[:, [1, 2, 0]]])


@numba.njit(cache=True, fastmath=True)
def gain(weights: np.ndarray, channel: int, x: float, y: float, z: float) -> float:
    """A channel's gain for sound from the unit vector (x, y, z). `weights`: (channel, 4 or 16)."""
    w = weights[channel]
    total = w[0] + w[1] * y + w[2] * z + w[3] * x
    if len(w) == 4:
        return total
    xx, yy, zz = x * x, y * y, z * z
    total += math.sqrt(3) * (w[4] * x * y + w[5] * y * z + w[7] * x * z + w[8] * (xx - yy) / 2)
    total += w[6] * (3 * zz - 1) / 2
    total += math.sqrt(5 / 8) * (w[9] * y * (3 * xx - yy) + w[15] * x * (xx - 3 * yy))
    total += math.sqrt(15) * z * (w[10] * x * y + w[14] * (xx - yy) / 2)
    total += math.sqrt(3 / 8) * (5 * zz - 1) * (w[11] * y + w[13] * x)
    return total + w[12] * z * (5 * zz - 3) / 2


@numba.njit(cache=True)
def gains(weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Gains (n, channel) for (n, channel, 3) unit vectors: each channel has its own view."""
    out = np.empty(directions.shape[:2])
    for n in range(len(out)):
        for channel in range(len(weights)):
            x, y, z = directions[n, channel]
            out[n, channel] = gain(weights, channel, x, y, z)
    return out


def far_gains(weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Gains (n, channel) for distant sources at (n, 3) unit vectors."""
    return gains(weights, np.repeat(directions[:, None], len(weights), axis=1))


def diffuse_covariance(
    weights: np.ndarray, points_m: np.ndarray, wavenumbers: np.ndarray, dimensions: int
) -> np.ndarray:
    """Cross-spectra (bin, channel, channel) for unit power from all round, or all the horizon.

    A plane wave is a series in the angle from the line between two channels. The product of their
    patterns ends the series early, and a few directions integrate each term exactly.
    """
    from scipy.special import eval_chebyt, eval_legendre, jv, spherical_jn

    degree = 2 * (math.isqrt(weights.shape[1]) - 1)
    nodes, shares = _quadrature(degree, dimensions)
    heard = far_gains(weights, nodes)
    between = (points_m[:, None] - points_m)[..., :dimensions]
    spacing = np.linalg.norm(between, axis=-1)
    cosine = (between / np.maximum(spacing, 1e-12)[..., None]) @ nodes[:, :dimensions].T
    phase = wavenumbers[:, None, None] * spacing
    cross = np.zeros(phase.shape, complex)
    for n in range(degree + 1):
        if dimensions == 3:
            radial, angular = (2 * n + 1) * spherical_jn(n, phase), eval_legendre(n, cosine)
        else:
            radial, angular = min(n + 1, 2) * jv(n, phase), eval_chebyt(n, cosine)
        cross += 1j**n * radial * np.einsum("q,qa,qb,abq->ab", shares, heard, heard, angular)
    return cross


def _quadrature(degree: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors, and shares that average any polynomial of twice `degree` exactly."""
    count = 2 * degree + 1
    heights, shares = np.polynomial.legendre.leggauss(degree + 1 if dimensions == 3 else 1)
    z, azimuth = (a.ravel() for a in np.meshgrid(heights, 2 * np.pi * np.arange(count) / count))
    flat = np.sqrt(1 - z * z)
    nodes = np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), z])
    return nodes, np.tile(shares, count) / (2 * count)
