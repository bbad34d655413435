"""Training and measuring the networks of Van den Bergh (2019)."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.signal import find_peaks
from tqdm import tqdm

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers.choosing import described_by
from sslbench.build.planning import plan_of
from sslbench.build.stream import in_workers, render_batch
from sslbench.core import angles
from sslbench.core.positions import clip_azimuths_deg
from sslbench.cues.correlation import itd_s
from sslbench.dataset.plan import Plan
from sslbench.papers.measurements import Arrays, Reproduction
from sslbench.recipe.loading import AnyRecipe, load_recipe
from sslbench.training import hardware
from sslbench.training.thesis import Localiser
from sslbench.training.weights import WEIGHTS_FILE, read_weights

SAMPLE_RATE = 44_000
RADII_CM = (50, 500, 5000)
BANDS_HZ = {"low": (20, 1500), "medium": (1500, 3000), "high": (3000, 20_000)}
# The measurements that each experiment needs.
EXPERIMENTS = {
    1: ("coordinates", "angle", "dense"),
    2: (*(f"radius-{radius}" for radius in RADII_CM), "all-radii"),
    3: ("coordinates-bands", "head-bands"),
}

_CORNERED = Path(__file__).parent / "data" / "cornered.py"
_BLOCK = 50  # test clips rendered at once

log = logging.getLogger(__name__)


class Length(NamedTuple):
    """The size of a clip and of a run. `minutes` stops a slow machine before its steps are done."""

    samples: int
    steps: int
    batch_size: int
    minutes: float | None = None


@dataclass(frozen=True)
class ThesisBudget:
    """All that differs between budgets. `far` is for experiment 2, and `near` for the others."""

    schedule: str
    learning_rate: float
    width: float
    tone_s: float
    near: Length
    far: Length
    test_clips: int = 2000
    band_clips: int = 500
    steady: float = 1.0


_PAPER = Length(48_000, 7000, 64), Length(65_000, 12_000, 32)
_LONG = Length(48_000, 2500, 8), Length(65_000, 2500, 8)
_QUICK = Length(2100, 4000, 16, minutes=1.6), Length(8050, 4000, 16, minutes=2.6)
BUDGETS = {
    "paper": ThesisBudget("paper", 1e-3, 1.0, 1.0, *_PAPER, test_clips=10_000, band_clips=1500),
    "long": ThesisBudget("fast", 5e-4, 1.0, 1.0, *_LONG, steady=0.01),
    "quick": ThesisBudget("fast", 2e-3, 1 / 3, 0.04, *_QUICK),
}


@dataclass(frozen=True)
class Runs:
    """Makes the measurements of the thesis's experiments in one folder."""

    folder: Reproduction
    budget: ThesisBudget

    def measure(self, experiments: Iterable[int]) -> None:
        """Make every measurement of `experiments` that the folder lacks."""
        for experiment in experiments:
            make = {1: self._on_circle, 2: self._on_radii, 3: self._on_bands}[experiment]
            for name in EXPERIMENTS[experiment]:
                if not self.folder.has(name):
                    self.folder.store(name, *make(name))

    def _on_circle(self, name: str) -> tuple[Arrays, Path]:
        network = self._near_network(name)
        return self._answers(network, circle(self.budget, self.budget.near)), network

    def _on_radii(self, name: str) -> tuple[Arrays, Path]:
        far = self.budget.far
        recipes = {f"radius-{r}": circle(self.budget, far, radius_m=r / 100) for r in RADII_CM}
        if name in recipes:
            network = self._train(name, _CORNERED, recipes[name], far)
        else:
            # The fast schedule counts in the largest radius, and then learns the smallest alone.
            options = {"relative": True, "schedule": "paper", "learning_rate": None}
            network = self._train(name, "cnn", list(recipes.values()), far, **options)
        return _stacked([self._answers(network, recipe) for recipe in recipes.values()]), network

    def _on_bands(self, name: str) -> tuple[Arrays, Path]:
        head = name == "head-bands"
        network = self._near_network(name.removesuffix("-bands"))
        recipes = [
            circle(self.budget, self.budget.near, head=head, band_hz=band)
            for band in BANDS_HZ.values()
        ]
        return _stacked([self._answers(network, one, cues=True) for one in recipes]), network

    def _near_network(self, name: str) -> Path:
        near = self.budget.near
        options = {"baseline": "dense", "steady": 1.0} if name == "dense" else {}
        model = "cnn-angle" if name == "angle" else _CORNERED
        recipe = circle(self.budget, near, head=name == "head")
        return self._train(name, model, recipe, near, **options)

    def _train(self, name: str, model: str | Path, data: Any, run: Length, **options: Any) -> Path:
        log.info("Network: %s", name)
        keys = ("schedule", "learning_rate", "width", "steady")
        options = {key: getattr(self.budget, key) for key in keys} | options
        length = {"steps": run.steps, "minutes": run.minutes, "batch_size": run.batch_size}
        return self.folder.train(name, model, data, options=options, **length)

    def _answers(self, network: Path, recipe: AnyRecipe, cues: bool = False) -> Arrays:
        """The truth and the answer for each test clip; with `cues`, what experiment 3 needs too."""
        device, workers = hardware.choose_device(self.folder.device), self.folder.workers
        if workers is None:
            workers = hardware.default_workers(device)
        model = Localiser(read_weights(network / WEIGHTS_FILE)).to(device)
        plan = plan_of(recipe, ())
        starts = range(0, plan.sizes["test"], _BLOCK)
        blocks = in_workers(partial(_test_block, plan, cues), starts, workers)
        parts = []
        for audio, known in tqdm(blocks, "Testing", len(starts), leave=False, disable=None):
            part = known | model(audio)
            part.setdefault("distance_m", part["true_distance_m"])  # an angle lies on the circle
            if cues:
                part["activation"] = model.activations(audio).mean(dim=1).cpu().numpy()
            parts.append(part)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def circle(
    budget: ThesisBudget,
    length: Length,
    *,
    radius_m: float = 0.5,
    head: bool = False,
    band_hz: tuple[int, int] | None = None,
) -> AnyRecipe:
    """The `circle` recipe as one experiment needs it."""
    overrides: dict[str, Any] = {
        "clip_s": length.samples / SAMPLE_RATE,
        "sounds.0.duration_s": budget.tone_s,
        "room.length_m": 2 * radius_m,
        "room.width_m": 2 * radius_m,
        "source.distance_m": radius_m,
        "splits.val": min(500, budget.test_clips),
        "splits.test": budget.band_clips if band_hz else budget.test_clips,
    }
    if head:
        overrides["receiver.head"] = "kemar"
    if band_hz:
        overrides["sounds.0.frequency_hz"] = {"min": band_hz[0], "max": band_hz[1], "step": 1}
    return load_recipe("circle", overrides)


def peak_difference(audio: np.ndarray) -> float:
    """The thesis's IID of one clip (2, sample): the mean of its left peaks less its right peaks.

    The channel with more peaks loses its first ones. Peaks 100 dB below the clip's largest are
    rounding noise in the silence round the tone, and do not count.
    """
    floor = 1e-5 * np.abs(audio).max()
    left, right = (ear[find_peaks(np.where(np.abs(ear) > floor, ear, 0))[0]] for ear in audio)
    count = min(len(left), len(right))
    return float(np.mean(left[-count:] - right[-count:], dtype=np.float64)) if count else 0.0


def arrival_difference_s(plan: Plan, azimuth_deg: np.ndarray, distance_m: np.ndarray) -> np.ndarray:
    """The thesis's ITD: how much later the direct sound reaches the left than the right.

    That is the sign of its words and its figure 8. Its formula, like sslbench, has the other.
    """
    data = plan.description
    array = described_by(data.receiver)
    if array is None or not array.is_open:
        delays = -itd_s(plan.responses(), data.sample_rate)
        return np.interp(azimuth_deg, np.arange(-179, 181), delays, period=360)
    source_m = angles.direction(azimuth_deg) * distance_m[:, None]
    left, right = (np.linalg.norm(source_m - mic, axis=1) for mic in array.points_m)
    return (left - right) / SPEED_OF_SOUND


def _test_block(plan: Plan, cues: bool, start: int) -> tuple[torch.Tensor, Arrays]:
    """Some test clips and their truth, rendered when asked for: stored, they take gigabytes."""
    indices = np.arange(start, min(start + _BLOCK, plan.sizes["test"]))
    audio, labels = render_batch(plan, "test", indices)
    azimuth_deg, distance_m = clip_azimuths_deg(labels), labels["distance_m"]
    known = {"true_azimuth_deg": azimuth_deg, "true_distance_m": distance_m}
    if cues:
        known["itd_s"] = arrival_difference_s(plan, azimuth_deg, distance_m)
        known["iid"] = np.array([peak_difference(clip) for clip in audio])
    return torch.from_numpy(audio), known


def _stacked(parts: list[Arrays]) -> Arrays:
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}
