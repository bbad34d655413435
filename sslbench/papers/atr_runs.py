"""Training and measuring the networks of Amouyal and Rainton (1995)."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sslbench.core.errors import UserError, refuse
from sslbench.cues.atr import HEIGHT, ITD, AtrCues
from sslbench.cues.correlation import peak_lag
from sslbench.dataset.manifest import Manifest
from sslbench.dataset.reader import StoredSplit, open_dataset
from sslbench.metrics.direction import error_deg, nearest_position_credit, within
from sslbench.papers.measurements import Arrays, Folder
from sslbench.training.atr import Localiser
from sslbench.training.batches import stored_features
from sslbench.training.trainer import train
from sslbench.training.weights import WEIGHTS_FILE, read_weights

WINDOWS_MS = (20, 40, 85, 170, 340, 680)
NETWORKS = ("iad-mlp", "itd-mlp", "itd-iad-mlp")
THRESHOLD = 0.05
TOLERANCE_DEG = 5.0  # for data whose azimuths are continuous


@dataclass(frozen=True)
class AtrBudget:
    """A schedule of `training.atr`. `steps` replaces its passes, whatever the size of the data."""

    schedule: str
    steps: int | None = None


BUDGETS = {"paper": AtrBudget("paper"), "quick": AtrBudget("fast", 1000)}


def name_of(network: str, window_ms: int) -> str:
    """The name of a network's folder and of its measurement."""
    return f"{network}-{window_ms}ms"


def frames_of(data: Manifest) -> int:
    """Windows a clip: the report's ten, or one where the import has cut round ten peaks already."""
    return 1 if data.recipe.get("recordings", {}).get("cut") == "peaks" else 10


def check(data: Manifest) -> None:
    """Refuse data that the sweep cannot run on."""
    problems = [
        f"it has no {split} split; the sweep trains on one split and tests on another"
        for split in ("train", "test")
        if split not in data.splits
    ]
    if data.channels != 2:
        problems.append(f"it has {data.channels} channels; the cues need 2")
    if data.frame_s is not None:
        problems.append("it has a label for each frame; the sweep needs one direction a clip")
    refuse(f"The window sweep cannot run on {data.name}", problems)


def measure(
    folder: Folder, data: Path, budget: AtrBudget, seed: int, device: str, workers: int | None
) -> None:
    """Train each network at each window, and test it at all."""
    sweep = Sweep(open_dataset(data, "train"), open_dataset(data, "test"))
    # Computed once here: with a large dataset the trainer's cues would crowd them out of its cache.
    test_rows = cache(partial(sweep.rows, sweep.test))

    def make(network: str, window_ms: int) -> tuple[Arrays, Path]:
        options = {"schedule": budget.schedule, "window_s": window_ms / 1000}
        options |= {"frames": frames_of(sweep.test.manifest), "threshold": THRESHOLD}
        trained = train(
            network,
            data,
            folder.network(name_of(network, window_ms)),
            options=options,
            steps=budget.steps,
            seed=seed,
            device=device,
            workers=workers,
        )
        model = Localiser(read_weights(trained / WEIGHTS_FILE))
        cues = [test_rows(length) for length in WINDOWS_MS]
        answers = [model.azimuths_deg[model.outputs(rows).argmax(axis=-1)] for rows in cues]
        arrays = {
            "detected": np.stack([_detected(rows).sum(axis=1) for rows in cues]),
            "hits": np.stack([sweep.hits(*pair) for pair in zip(cues, answers, strict=True)]),
        }
        if network == "itd-mlp":
            rows = test_rows(window_ms)
            picked = sweep.pick_peaks(sweep.rows(sweep.train, window_ms), rows, model.azimuths_deg)
            arrays["peak_hits"] = sweep.hits(rows, picked)
        return arrays, trained

    runs = list(product(WINDOWS_MS, NETWORKS))
    for window_ms, network in tqdm(runs, "Networks", disable=None):
        folder.measure(name_of(network, window_ms), partial(make, network, window_ms))


@dataclass(frozen=True)
class Sweep:
    """The two splits of the data, seen window by window."""

    train: StoredSplit
    test: StoredSplit

    def rows(self, split: StoredSplit, window_ms: int) -> np.ndarray:
        """The cues, shaped (clip, window, cue)."""
        data = split.manifest
        cues = AtrCues(data.sample_rate, window_ms / 1000, frames_of(data))
        rows = stored_features(split, cues).reshape(len(split), -1, cues.size)
        if not _detected(rows).any():
            raise UserError(
                f"No window of {window_ms} ms in the {split.split} split of {data.name} passes the "
                "detection threshold: the two channels do not hear the same sound. Look at the "
                "data with `sslbench inspect`."
            )
        return rows

    def hits(self, rows: np.ndarray, answers_deg: np.ndarray) -> np.ndarray:
        """How many of each test clip's detected windows have the right answer (clip, window)."""
        truth_deg, positions = (
            self.test.labels["azimuth_deg"][:, None],
            self.test.manifest.azimuths_deg,
        )
        if positions is None:
            right = within(error_deg(truth_deg, answers_deg, self._fold_deg), TOLERANCE_DEG)
        else:
            right = nearest_position_credit(truth_deg, answers_deg, positions, self._fold_deg)
        return (right * _detected(rows)).sum(axis=1, dtype=np.float64)

    def pick_peaks(
        self, train_rows: np.ndarray, rows: np.ndarray, positions_deg: np.ndarray
    ) -> np.ndarray:
        """The position whose usual lag is nearest to each window's cross-correlation peak.

        A position's usual lag is the median over its training windows, so peak picking knows what
        the networks know, and needs no model of the head.
        """
        truth_deg = self.train.labels["azimuth_deg"]
        place = error_deg(truth_deg[:, None], positions_deg, self._fold_deg).argmin(axis=1)
        detected = _detected(train_rows)
        lags, place = peak_lag(train_rows[..., ITD][detected]), place[np.nonzero(detected)[0]]
        heard = np.unique(place)
        usual = np.array([np.median(lags[place == one]) for one in heard])
        away = np.abs(peak_lag(rows[..., ITD])[..., None] - usual)
        return positions_deg[heard][away.argmin(axis=-1)]

    @property
    def _fold_deg(self) -> float | None:
        data = self.test.manifest
        return data.fold_axis_deg if data.field_of_view == "lateral" else None


def _detected(rows: np.ndarray) -> np.ndarray:
    return rows[..., HEIGHT] >= THRESHOLD
