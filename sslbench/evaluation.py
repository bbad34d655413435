"""Scoring one model on one split."""

import hashlib
import json
import platform
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sslbench import __version__
from sslbench.dataset.manifest import Description
from sslbench.dataset.reader import StoredSplit, open_dataset
from sslbench.errors import UserError
from sslbench.files import expand_home
from sslbench.making.cache import dataset_for
from sslbench.scoring import dcase as dcase_files
from sslbench.scoring import result as results
from sslbench.scoring.model import ModelSource, baseline_names, load_model, model_file
from sslbench.scoring.model_code import sha256
from sslbench.scoring.predictions import read_predictions
from sslbench.scoring.result import DatasetInfo, ModelInfo, Result
from sslbench.scoring.running import run, setup_for
from sslbench.scoring.scores import align, score
from sslbench.scoring.setup import parse_options
from sslbench.scoring.tallies import Columns, active_azimuths
from sslbench.scoring.tracks import track_of, unofficial_note

_LIBRARIES = ("numpy", "scipy", "torch", "pyroomacoustics", "jax", "tensorflow", "onnxruntime")


def evaluate(
    model: ModelSource,
    data: Any = None,
    *,
    split: str = "test",
    output: str | Path | None = None,
    overrides: Sequence[str] | Mapping[str, Any] = (),
    options: Sequence[str] | Mapping[str, Any] = (),
    device: str = "cpu",
    batch_size: int | None = None,
    window_s: float | None = None,
    name: str | None = None,
    dcase: bool = False,
    order_seed: int | None = None,
) -> Result:
    """Score a model. This runs the model's code.

    Parameters
    ----------
    model : a baseline's name, a ``.py`` file, a folder that ``train`` wrote, a CSV of predictions,
        a folder of DCASE files, or a function of audio.
    data : a dataset's folder, or a recipe, whose split is made once and kept in the cache. The
        default is ``front10``.
    output : a folder for the result. Only an earlier result is overwritten.
    overrides : changes to the recipe.
    options : for the model's ``setup.options``, as a mapping or as "KEY=VALUE" strings.
    batch_size : clips a call. The default is at most 64, and fewer if they are long.
    window_s : with frame labels, how much a one-answer model hears at a time.
    name : for tables, in place of the file's name.
    dcase : also write frame labels and predictions as DCASE files, under `output`.
    order_seed : shuffles the clips. By default each split has one fixed order.
    """
    options = parse_options(options)
    sheets = _sheets(model)
    if sheets and (options or window_s):
        raise UserError(f"{model} holds finished predictions, so it takes no --option or window.")
    if not sheets and not callable(model):
        model_file(model)  # a mistyped name should not cost the making of a dataset
    if output is not None:
        output = expand_home(output).absolute()  # the model may change directory
        results.check_output(output)
        if sheets and sheets.resolve().is_relative_to(output.resolve()):
            raise UserError(
                f"-o {output} holds the predictions to be scored, and writing there would lose "
                "the record of the model that gave them. Give -o a new folder."
            )
    elif dcase:
        raise UserError("--dcase writes files into the result's folder; name one with -o.")

    stored = open_dataset(dataset_for(data, [split], overrides), split)
    manifest = stored.manifest
    if (dcase or (sheets and sheets.is_dir())) and manifest.frame_s != dcase_files.FRAME_S:
        raise UserError(
            f"DCASE files go with labels every {dcase_files.FRAME_S} s, as `--data tracking` has "
            f"them, but {manifest.name} has {manifest.frame_s or 'no frame labels'}."
        )
    if window_s is not None and manifest.frame_s is None:
        raise UserError(f"--window-s needs a dataset with frame labels; {manifest.name} has none.")
    if sheets:
        predictions, info, notes = _read(sheets, stored.labels)
    else:
        predictions, info, notes = _run(
            model, stored, options, device, batch_size, window_s, order_seed
        )

    labels, predictions = align(stored.labels, predictions)
    scores = score(labels, manifest, predictions)
    fingerprint = manifest.splits[split].fingerprint
    track, version = track_of(fingerprint) if split == "test" else (None, None)
    notes += scores.notes + ([] if track else [unofficial_note(manifest.name, split)])
    result = Result(
        **dict(scores.model_copy(update={"notes": notes})),
        format_version=results.FORMAT_VERSION,
        model=info.model_copy(update={"name": name or info.name}),
        dataset=DatasetInfo(
            **{field: getattr(manifest, field) for field in Description.model_fields},
            split=split,
            fingerprint=fingerprint,
            clips=len(stored),
            location=str(stored.folder),
        ),
        track=track,
        track_version=version,
        versions={"sslbench": __version__, "python": platform.python_version()}
        | {lib: str(sys.modules[lib].__version__) for lib in _LIBRARIES if lib in sys.modules},
    ).holding(labels, predictions)
    if output is not None:
        result.save(output)
        if dcase:
            folder, ids = output / results.DCASE, labels["clip_id"]
            dcase_files.write_dcase(folder / "labels", ids, active_azimuths(labels))
            dcase_files.write_dcase(folder / "predictions", ids, predictions["frame_azimuth_deg"])
    return result


def _sheets(model: ModelSource) -> Path | None:
    """The path of `model`, if it is predictions instead of code."""
    if callable(model) or (isinstance(model, str) and model in baseline_names()):
        return None
    path = expand_home(model)
    if not path.is_dir():
        return path if path.suffix.lower() in (".csv", ".tsv", ".txt") else None
    if (path / "model.py").exists():
        return None
    if (path / results.PREDICTIONS).is_file():
        return path / results.PREDICTIONS
    return path if any(path.glob("*.csv")) else None


def _read(path: Path, labels: Columns) -> tuple[Columns, ModelInfo, list[str]]:
    if path.is_dir():
        predictions, paths = dcase_files.read_dcase(path, labels), sorted(path.glob("[!.]*.csv"))
    else:
        predictions, paths = read_predictions(path, labels), [path]
    files = {each.name: sha256(each) for each in paths}
    name = path.resolve().parent.name if path.stem == "predictions" else path.resolve().stem
    return predictions, ModelInfo(name=name, files=files, hash=_hash(files, {})), []


def _run(
    source: ModelSource,
    data: StoredSplit,
    options: dict[str, Any],
    device: str,
    batch_size: int | None,
    window_s: float | None,
    order_seed: int | None,
) -> tuple[Columns, ModelInfo, list[str]]:
    manifest = data.manifest
    model = load_model(source, setup_for(data, device=device, options=options), window_s=window_s)
    predictions = run(model, data, batch_size, order_seed)
    notes = list(model.notes)
    if unread := model.unread_options():
        notes.append(f"{model.name} never read the option {', '.join(unread)}; check the spelling.")
    files, told = model.hashes(), json.loads(json.dumps(options, default=str))
    slid = manifest.frame_s is not None and not model.frame_wise
    info = ModelInfo(
        name=model.name,
        files=files,
        hash=_hash(files, told) if files else None,
        options=told,
        parameters=model.parameters,
        seconds_per_audio_s=model.seconds * manifest.sample_rate / (len(data) * manifest.samples),
        device=model.setup.device,
        sample_rate=model.setup.sample_rate,
        window_s=model.window_s if slid else None,
    )
    return predictions, info, notes


def _hash(files: dict[str, str], options: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([files, options], sort_keys=True).encode()).hexdigest()
