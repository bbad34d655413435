"""Small recipes, SOFA files and measurements that tests share."""

import h5py
import numpy as np

from sslbench.build.planning import make_plan
from sslbench.recipe.loading import load_recipe
from sslbench.recipe.schema import Recipe

PAIR = [[0, 0.09, 0], [0, -0.09, 0]]
ROOM = {"length_m": 6, "width_m": 5, "height_m": 3, "rt60_s": 0.3}


def plan_for(kind="impulse", clips=4, **keys):
    """The plan of a test-only free-field recipe, with `keys` in place of its top-level ones."""
    bare = Recipe.model_validate({"splits": {"test": clips}, "sounds": [{"kind": kind}]})
    return make_plan(load_recipe(bare, {"seed": 1} | keys))


def clips_for(kind="impulse", clips=4, **keys):
    return list(plan_for(kind, clips, **keys).clips("test", 0, clips))


def planned(plan, split):
    """A split's labels as columns, without rendering."""
    rows = [labels for _, labels in plan.scenes(split, 0, plan.sizes[split])]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def itd_us(pair, rate):
    """The upsampled cross-correlation's peak at 200 to 1,500 Hz; positive if the left leads."""
    size = max(4096, 2 * pair.shape[-1])
    left, right = np.fft.rfft(np.asarray(pair, float), size)
    hz = np.fft.rfftfreq(size, 1 / rate)
    band = (hz >= 200) & (hz <= 1500)
    lags = np.arange(-1100, 1101)
    turns = np.exp(2j * np.pi * np.outer(lags * 1e-6, hz[band]))
    return lags[(turns @ (right * left.conj())[band]).real.argmax()]


def schroeder_t30(response, rate):
    energy = (np.atleast_2d(response).astype(float) ** 2).sum(axis=0)
    decay = 10 * np.log10(np.cumsum(energy[::-1])[::-1] / energy.sum() + 1e-30)
    fitted = np.flatnonzero((decay <= -5) & (decay > -35))
    return -60 / np.polyfit(fitted / rate, decay[fitted], 1)[0]


def error_db(reference, other):
    taps = max(reference.shape[-1], other.shape[-1])
    a, b = (np.pad(x, [(0, 0), (0, taps - x.shape[-1])]) for x in (reference, other))
    return 10 * np.log10(((a - b) ** 2).sum() / (a**2).sum() + 1e-30)


def write_sofa(path, responses, positions, rate, *, kind="spherical", attrs=(), **variables):
    """A minimal SOFA file. A variable given as (values, type) gets that coordinate type."""
    defaults = {
        "SourcePosition": (positions, kind),
        "ListenerPosition": ([[0, 0, 0]], "cartesian"),
        "ReceiverPosition": ([[[0], [0.09], [0]], [[0], [-0.09], [0]]], "cartesian"),
    }
    with h5py.File(path, "w") as file:
        file.attrs.update(
            {"Conventions": "SOFA", "Version": "9.9", "DataType": "FIR"} | dict(attrs)
        )
        file["Data.IR"], file["Data.SamplingRate"] = responses, [float(rate)]
        for name, value in (defaults | variables).items():
            values, coordinates = value if isinstance(value, tuple) else (value, None)
            variable = file.create_dataset(name.replace("_", "."), data=np.array(values, float))
            if coordinates:
                variable.attrs["Type"] = coordinates
    return path
