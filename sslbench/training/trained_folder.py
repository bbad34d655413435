"""The folder that a run writes, and that is then a model."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from sslbench.core import files, outputs
from sslbench.core.errors import UserError
from sslbench.models.baselines import lasting_hash
from sslbench.models.geometry import RECORD_FILE
from sslbench.reports import pages
from sslbench.training.loop import Progress

if TYPE_CHECKING:
    from matplotlib.axis import Axis

CHECKPOINT_FILE = "checkpoint.safetensors"
PLOT_FILE = "loss.png"
LOCK_WAIT_S = 10.0  # the workers of a killed run hold its lock for up to 5 s more
_LOCK_FILE = ".training.lock"


def read_record(folder: str | Path) -> dict[str, Any]:
    """What a folder's model was trained on, and how. docs/training.md lists the keys."""
    path = Path(folder) / RECORD_FILE
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as a record of training: {error}") from error
    if not isinstance(record, dict) or not isinstance(record.get("asked"), dict):
        raise UserError(f"{path} was not written by `sslbench train`. Choose another folder.")
    return record


def write_record(folder: Path, record: Mapping[str, Any]) -> None:
    """Write ``training.json``."""
    files.write_text(folder / RECORD_FILE, json.dumps(record, indent=1, default=str) + "\n")


def refuse_foreign(folder: Path) -> None:
    """Refuse a folder that holds anything but a run of training, or that cannot be written."""
    ours = outputs.existing(folder / RECORD_FILE)
    if outputs.contents(folder) == [_LOCK_FILE]:  # a run was killed before it wrote its record
        ours = [_LOCK_FILE]
    outputs.check_folder(folder, "run of training", owned=ours)


@contextmanager
def claimed(folder: Path, asked: Mapping[str, Any]) -> Iterator[bool]:
    """Hold the folder for the run that `asked` describes, and yield whether that is finished."""
    asked = json.loads(json.dumps(asked, default=str))
    refuse_foreign(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE, timeout=LOCK_WAIT_S)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is training into {folder}. Wait, or change -o.") from None
    try:
        record = read_record(folder) if (folder / RECORD_FILE).exists() else None
        # A run that ended before its first checkpoint, as with a fault in the model, left nothing.
        if record is None or set(outputs.contents(folder)) <= {RECORD_FILE, _LOCK_FILE}:
            record = {"finished": False, "asked": asked}
            write_record(folder, record)
        held = "a trained model" if record.get("finished") else "an unfinished run"
        code = {name: lasting_hash(sha) for name, sha in record["asked"].get("code", {}).items()}
        outputs.check_same(folder, held, record["asked"] | {"code": code}, asked)
        for partial in folder.glob(f".*.safetensors.*{files.PARTIAL_SUFFIX}"):
            partial.unlink()
        yield bool(record.get("finished"))
    finally:
        lock.release()
        (folder / _LOCK_FILE).unlink(missing_ok=True)


def plot_loss(path: Path, progress: Progress, own_score: bool) -> None:
    """Draw the curves. A score that is not the loss gets a panel of its own."""
    panels = 2 if own_score and progress.val_score else 1
    with pages.figure(7, 1.5 + 2.2 * panels) as figure:
        axes = figure.subplots(panels, sharex=True, squeeze=False)[:, 0]
        axes[0].plot(*zip(*progress.train_loss, strict=True), lw=1, label="training")
        axes[0].set_ylabel("loss")
        if progress.val_score:
            axes[-1].plot(*zip(*progress.val_score, strict=True), "C1.-", label="validation")
            kept = [progress.kept_step], [progress.kept_score or 0.0]
            axes[-1].plot(*kept, "ko", fillstyle="none", ms=10, label="weights kept")
            axes[-1].set_ylabel("score" if own_score else "loss")
        for panel in axes:
            low, high = panel.dataLim.intervaly
            if 0 < 20 * low < high:
                panel.set_yscale("log")
                plain_ticks(panel.yaxis)
            if panel.lines:
                panel.legend()
        axes[-1].set_xlabel("step")
        with files.replacing(path) as partial:
            figure.savefig(partial, format="png", dpi=100)


def plain_ticks(axis: "Axis", pattern: str = "{x:g}") -> None:
    """Label a logarithmic axis with plain numbers, since the pages' style draws no formulas."""
    axis.set_major_formatter(pattern)
    axis.set_minor_formatter("")
