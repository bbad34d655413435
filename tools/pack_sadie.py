"""Store the SADIE I heads for the package: `python tools/pack_sadie.py FOLDER`.

FOLDER holds the database's files SADIE_003_DFC_256_order_fir_48000.sofa to SADIE_020_….
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.acoustics.receivers.heads import measured_head
from sslbench.acoustics.receivers.sadie import FILE, FULL_SCALE, SPLIT_OF
from sslbench.acoustics.sofa import read_sofa

SHARED = ("sample_rate", "directions", "distance_m", "receivers_m")


def pack(folder: Path) -> None:
    """Write each person's responses in 16 bits, and the geometry that all share once."""
    arrays: dict[str, Any] = {}
    for name in SPLIT_OF:
        path = folder / f"SADIE_{name[-3:]}_DFC_256_order_fir_48000.sofa"
        sofa = read_sofa(path)
        for key in SHARED:
            first = arrays.setdefault(key, getattr(sofa, key))
            np.testing.assert_array_equal(getattr(sofa, key), first)
        steps = np.rint(sofa.responses * FULL_SCALE)
        np.testing.assert_array_less(np.abs(steps), FULL_SCALE)
        arrays[name] = steps.astype("<i2")
        arrays[f"{name}.identity"] = measured_head(path).identity
    np.savez_compressed(FILE, **arrays)


if __name__ == "__main__":
    pack(Path(sys.argv[1]))
