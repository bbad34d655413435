"""Training and measuring the networks of Amouyal and Rainton (1995)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import clip_azimuths_deg
from sslbench.cues.atr import HEIGHT, ITD, AtrCues
from sslbench.cues.correlation import peak_lag
from sslbench.dataset.reader import StoredSplit, open_dataset, read_manifest
from sslbench.metrics.direction import error_deg, nearest_position_credit, within
from sslbench.papers.measurements import Arrays, Reproduction
from sslbench.training.atr import CueLocaliser
from sslbench.training.batches import stored_features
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


class WindowSweep:
    """The two splits of a dataset, seen window by window. Data that does not suit is refused."""

    def __init__(self, dataset: Path) -> None:
        self.dataset = dataset
        self.data = data = read_manifest(dataset)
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
        self.train, self.test = open_dataset(dataset, "train"), open_dataset(dataset, "test")
        # Windows a clip: the report's ten, or one where the import has cut round ten peaks already.
        self.frames = 1 if data.recipe.get("recordings", {}).get("cut") == "peaks" else 10
        self._fold_deg = data.fold_axis_deg if data.field_of_view == "lateral" else None

    def measure(self, folder: Reproduction, budget: AtrBudget) -> None:
        """Train each network at each window, and test it at all."""
        runs = list(product(WINDOWS_MS, NETWORKS))
        for window_ms, network in tqdm(runs, "Networks", disable=None):
            name = name_of(network, window_ms)
            if folder.has(name):
                continue
            options = {"schedule": budget.schedule, "window_s": window_ms / 1000}
            options |= {"frames": self.frames, "threshold": THRESHOLD}
            trained = folder.train(name, network, self.dataset, options=options, steps=budget.steps)
            model = CueLocaliser(read_weights(trained / WEIGHTS_FILE))
            arrays = self._counts(model)
            if network == "itd-mlp":
                arrays["peak_hits"] = self._peak_hits(window_ms, model.azimuths_deg)
            folder.store(name, arrays, trained)

    @cached_property
    def _test_rows(self) -> dict[int, np.ndarray]:
        # Kept here: with a large dataset the trainer's cues would crowd them out of its cache.
        return {window_ms: self._rows(self.test, window_ms) for window_ms in WINDOWS_MS}

    def _rows(self, split: StoredSplit, window_ms: int) -> np.ndarray:
        """The cues, shaped (clip, window, cue)."""
        cues = AtrCues(self.data.sample_rate, window_ms / 1000, self.frames)
        rows = stored_features(split, cues).reshape(len(split), -1, cues.size)
        if not _detected(rows).any():
            raise UserError(
                f"No window of {window_ms} ms in the {split.split} split of {self.data.name} "
                "passes the detection threshold: the two channels do not hear the same sound. "
                "Look at the data with `sslbench inspect`."
            )
        return rows

    def _counts(self, model: CueLocaliser) -> Arrays:
        """The windows that are detected, and those answered rightly: (test window, clip)."""
        detected, hits = [], []
        for rows in self._test_rows.values():
            detected.append(_detected(rows).sum(axis=1))
            hits.append(self._hits(rows, model.azimuths_deg[model.outputs(rows).argmax(axis=-1)]))
        return {"detected": np.stack(detected), "hits": np.stack(hits)}

    def _hits(self, rows: np.ndarray, answers_deg: np.ndarray) -> np.ndarray:
        """How many of each test clip's detected windows have the right answer (clip, window)."""
        truth_deg = clip_azimuths_deg(self.test.labels)[:, None]
        positions = self.data.azimuths_deg
        if positions is None:
            right = within(error_deg(truth_deg, answers_deg, self._fold_deg), TOLERANCE_DEG)
        else:
            right = nearest_position_credit(truth_deg, answers_deg, positions, self._fold_deg)
        return (right * _detected(rows)).sum(axis=1, dtype=np.float64)

    def _peak_hits(self, window_ms: int, positions_deg: np.ndarray) -> np.ndarray:
        """`_hits` of the position whose usual lag is nearest to the cross-correlation's peak.

        A position's usual lag is the median over its training windows, so peak picking knows what
        the networks know, and needs no model of the head.
        """
        train_rows, rows = self._rows(self.train, window_ms), self._test_rows[window_ms]
        truth_deg = clip_azimuths_deg(self.train.labels)
        place = error_deg(truth_deg[:, None], positions_deg, self._fold_deg).argmin(axis=1)
        detected = _detected(train_rows)
        lags, place = peak_lag(train_rows[..., ITD][detected]), place[np.nonzero(detected)[0]]
        heard = np.unique(place)
        usual = np.array([np.median(lags[place == one]) for one in heard])
        away = np.abs(peak_lag(rows[..., ITD])[..., None] - usual)
        return self._hits(rows, positions_deg[heard][away.argmin(axis=-1)])


def _detected(rows: np.ndarray) -> np.ndarray:
    return rows[..., HEIGHT] >= THRESHOLD
