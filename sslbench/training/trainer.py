"""`train`: from a model file and data to a folder that is a model."""

import hashlib
import json
import logging
import math
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from sslbench import __version__
from sslbench.core import files, outputs, seeds
from sslbench.core.errors import UserError, refuse
from sslbench.models.setup import parse_options
from sslbench.recipe.loading import Overrides
from sslbench.training import batches, hardware, trained_folder
from sslbench.training.data import Clips, TrainingData, all_members, describe, open_sources
from sslbench.training.hook import Training, TrainingTask
from sslbench.training.loop import Budget, Run
from sslbench.training.model_file import Trainable
from sslbench.training.weights import FORMAT_VERSION, WEIGHTS_FILE, write_tensors

MAX_BATCH_SIZE = 65_536
MAX_WORKERS = 256

log = logging.getLogger(__name__)


def train(
    model: str | Path,
    data: Any = None,
    output: str | Path | None = None,
    *,
    overrides: Overrides = (),
    options: Sequence[str] | Mapping[str, Any] = (),
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    float32: bool = False,
) -> Path:
    """Train a model, and return the folder that is the trained model.

    The same call goes on with an interrupted run, and returns at once after a finished one.

    Parameters
    ----------
    model
        A baseline's name, or a model file with a ``training`` hook (see `hook.Training`).
    data
        A dataset's folder, a recipe, or a list of them to mix. The default is the file's
        ``TRAINING_DATA``, or else ``front10``.
    output
        A new or empty folder. The default is ``trained/<model>``.
    overrides
        Changes to every recipe in `data`, as for `load_recipe`.
    options
        Keyword arguments of the hook, as a dict or as "KEY=VALUE" strings.
    steps, minutes
        Either replaces the model's own length of run; with both, the first to run out ends it. The
        learning rate's schedule is stretched to fit.
    batch_size
        Replaces the model's own.
    device
        "auto" (CUDA, then MPS, then the CPU), or a device as torch names it.
    workers
        Processes that render or read clips; 0 for none. It never changes the result.
    float32
        Use no bfloat16, even where the model and the hardware allow it.
    """
    trainable = Trainable(model)
    options = trainable.options(parse_options(options))
    output = Path("trained", trainable.name) if output is None else files.expand_home(output)
    trained_folder.refuse_foreign(output)
    place = hardware.choose_device(device)
    sources = open_sources(data or trainable.default_data, overrides)
    task = TrainingTask(describe(sources), lambda: batches.sample(Clips(sources, "train")))
    members = [member.model_dump() for member in all_members(sources)]

    with hardware.prepared(place, seeds.key("training", seed)):
        training = trainable.training(task, options)
        if batch_size is not None:
            training = replace(training, batch_size=batch_size)
        if training.light:
            torch.set_num_threads(1)
        workers = hardware.default_workers(place, training.light) if workers is None else workers
        _check(training, steps, minutes, workers)
        endless = training.passes is None and all(source.endless for source in sources)
        if not endless:
            sources = [source.stored() for source in sources]
        code, trained_on = trainable.files(), [source.record() for source in sources]
        asked = {
            "code": {name: hashlib.sha256(text).hexdigest() for name, text in code.items()},
            "data": [{key: one[key] for key in ("endless", "fingerprints")} for one in trained_on],
            "options": options,
            "seed": seed,
            "steps": steps,
            "minutes": minutes,
            "batch_size": training.batch_size,
            "float32": float32,
        }
        with trained_folder.claimed(output, asked) as finished:
            if finished:
                log.info("%s is trained already.", output)
                return output
            bfloat16 = training.bfloat16 and not float32 and hardware.has_bfloat16(place)
            with trainable.code.running("in training"):
                validation = batches.validation_batches(Clips(sources, "val"), training, place)
                run = Run(training, validation, place, bfloat16)
                clips = Clips(sources, "train")
                feed = batches.training_batches(
                    clips, training, endless=endless, seed=seed, workers=workers, device=place
                )
                if steps is None and minutes is None:
                    steps = training.steps
                    if training.passes is not None:
                        steps = math.ceil(training.passes * feed.examples / training.batch_size)
                run.fit(feed, Budget(steps, minutes), output / trained_folder.CHECKPOINT_FILE)
            record = {"model": trainable.name, "asked": asked, "trained_on": trained_on}
            _finish(output, run, task, code, record | {"members": members}, sources)
    return output


def _check(training: Training, steps: int | None, minutes: float | None, workers: int) -> None:
    problems = [
        f"{name} is {value!r}; expected a whole number from {low} to {high:,}"
        for name, value, low, high in [
            ("steps", training.steps if steps is None else steps, 1, batches.MAX_STEPS),
            ("passes", training.passes, 1, 1_000_000),
            ("the batch size", training.batch_size, 1, MAX_BATCH_SIZE),
            ("workers", workers, 0, MAX_WORKERS),
        ]
        if value is not None and not (isinstance(value, int) and low <= value <= high)
    ]
    if minutes is not None and not 0 < minutes < math.inf:
        problems.append(f"minutes is {minutes}; expected a number above 0")
    refuse("Training cannot start", problems)
    try:
        json.dumps(dict(training.settings))
    except (TypeError, ValueError) as error:
        raise UserError(f"The model's settings must be fit for JSON: {error}.") from error


def _finish(
    output: Path,
    run: Run,
    task: TrainingTask,
    code: Mapping[str, bytes],
    record: Mapping[str, Any],
    sources: Sequence[TrainingData],
) -> None:
    """Write the model. The record comes last, so a kill before it leaves a run to go on with."""
    note = {
        "settings": dict(run.training.settings),
        "data": task.data.model_dump() | {"recipe": {}},
        "receivers": [source.description.receiver.model_dump() for source in sources],
        "asked": record["asked"],
    }
    write_tensors(output / WEIGHTS_FILE, run.kept, json.loads(json.dumps(note, default=str)))
    outputs.write_files(output, code)
    trained_folder.plot_loss(
        output / trained_folder.PLOT_FILE, run.progress, run.training.score is not None
    )
    progress = asdict(run.progress)
    del progress["validated_at"]
    versions = {"sslbench": __version__, "python": platform.python_version()}
    about = {
        "parameters": sum(tensor.numel() for tensor in run.network.parameters()),
        "device": hardware.device_name(run.device),
        "precision": "bfloat16" if run.bfloat16 else "float32",
        "versions": versions | {name: version(name) for name in ("torch", "numpy")},
    }
    head = {"format_version": FORMAT_VERSION, "finished": True}
    trained_folder.write_record(output, {**head, **record, **about, **progress})
    (output / trained_folder.CHECKPOINT_FILE).unlink(missing_ok=True)
