"""The fit of the voice's directivity: in each octave, the cap on a sphere nearest to measurements.

It prints the radii that `directivity.CAPS_M` holds, and how far they miss.
"""

from itertools import product

import numpy as np
from tabulate import tabulate

from sslbench.acoustics.directivity import BANDS_HZ, cap_on_sphere

# Monson, Hunter and Story (2012), normal speech: dB against straight ahead, in `BANDS_HZ`.
LEVELS_DB = {
    30: [-0.1, -0.2, 0.1, -0.7, -0.1, -0.7, -1.7, -0.5],
    60: [-0.6, -0.8, -0.1, -1.5, -2.5, -3.9, -5.8, -4.4],
    90: [-1.6, -2.3, -1.6, -1.6, -7.0, -6.3, -8.7, -7.2],
}
INDEX_DB = [1.5, 2.6, 1.5, 1.4, 3.9, 4.0, 4.1, np.nan]  # Chu and Warnock (2002)
SPHERES_M = np.arange(20, 301, 10) / 1000  # from the lips to a torso
CAPS_M = np.arange(1, 50, 0.5) / 1000
TOLERANCES_DB = [2, 2, 2, 1.5]
NODES, WEIGHTS = np.polynomial.legendre.leggauss(64)


def misses_db(band: int, sphere_m: float, cap_m: float) -> np.ndarray:
    """The model less the measurements: at each angle, and then in the directivity index."""
    cosines = np.concatenate([np.cos(np.radians(list(LEVELS_DB))), NODES])
    front, around = np.split(cap_on_sphere(sphere_m, cap_m, BANDS_HZ[band], cosines), [3])
    model = [*20 * np.log10(front), -10 * np.log10(WEIGHTS @ around**2 / 2)]
    return np.subtract(model, [*(levels[band] for levels in LEVELS_DB.values()), INDEX_DB[band]])


def main() -> None:
    """Print the radii whose worst miss is least, and their misses in dB."""
    candidates = [(sphere, cap) for sphere, cap in product(SPHERES_M, CAPS_M) if cap < sphere]
    rows = []
    for band, hz in enumerate(BANDS_HZ):
        misses = {radii: misses_db(band, *radii) for radii in candidates}
        worst = {radii: np.nanmax(abs(miss) / TOLERANCES_DB) for radii, miss in misses.items()}
        best = min(worst, key=worst.__getitem__)
        rows.append([hz, *best, *misses[best].round(2)])
    print(tabulate(rows, ["Hz", "Sphere, m", "Cap, m", "30°", "60°", "90°", "Index"], "github"))


if __name__ == "__main__":
    main()
