"""Scoring one model on one split."""

import hashlib
import json
import platform
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sslbench import __version__
from sslbench.build.cache import dataset_for
from sslbench.build.replanning import frame_elevations_deg
from sslbench.core.errors import UserError
from sslbench.core.files import expand_home, sha256
from sslbench.dataset.reader import StoredSplit, open_dataset
from sslbench.models.loading import Model, ModelSource, load_model, model_name
from sslbench.models.setup import parse_options
from sslbench.scoring import result as results
from sslbench.scoring.dcase import CLASS_NOTE, FRAME_S, dcase_files
from sslbench.scoring.finished import Finished, find_finished
from sslbench.scoring.labels import align
from sslbench.scoring.leakage import check_overlap
from sslbench.scoring.result import DatasetInfo, ModelInfo, Result
from sslbench.scoring.running import run, samples_played, setup_for
from sslbench.scoring.scores import score
from sslbench.scoring.tracks import track_of, unofficial_note

_LIBRARIES = ("numpy", "scipy", "torch", "pyroomacoustics", "jax", "tensorflow", "onnxruntime")


def evaluate(
    model: ModelSource,
    data: Any = None,
    *,
    split: str | None = None,
    output: str | Path | None = None,
    overrides: Sequence[str] | Mapping[str, Any] = (),
    options: Sequence[str] | Mapping[str, Any] = (),
    device: str = "cpu",
    batch_size: int | None = None,
    window_s: float | None = None,
    causal: bool = False,
    name: str | None = None,
    dcase: bool = False,
    replace: bool = False,
    allow_overlap: bool = False,
    order_seed: int | None = None,
) -> Result:
    """Score a model. This runs the model's code.

    Parameters
    ----------
    model : a baseline's name, a ``.py`` file, a folder that ``train`` wrote, a CSV of predictions,
        a result's folder, a folder of DCASE files, or a function of audio.
    data : a dataset's folder, or a recipe, whose split is made once and kept in the cache. The
        default is ``front10`` for a model, and its own for a result. Other predictions need it.
    split : "test" by default, and its own for a result.
    output : a folder for the result. An earlier one of this name and data is overwritten.
    overrides : changes to the recipe.
    options : for the model's ``setup.options``, as a mapping or as "KEY=VALUE" strings.
    batch_size : clips a call. The default is at most 64, and fewer if they are long.
    window_s : with frame labels, how much a one-answer model hears at a time.
    causal : with frame labels, let no answer hear past its frame's end. A whole-clip model is
        tested for that.
    name : for tables, in place of the file's name.
    dcase : also write frame labels and predictions as DCASE files, under `output`.
    replace : also write over a result of another model, or on other data.
    allow_overlap : score a model that was trained on sounds, rooms or heads of the test split.
    order_seed : shuffles the clips. By default each split has one fixed order.
    """
    options = parse_options(options)
    finished = find_finished(model)
    earlier = finished.result if finished else None
    # First, as a mistyped name or a wrong -o should not cost the making of a dataset.
    own_name = finished.name if finished else model_name(model)
    name = name or own_name
    if output is not None:
        output = expand_home(output).absolute()  # the model may change directory
        results.check_output(output)
    elif dcase:
        raise UserError("--dcase writes files into the result's folder; name one with -o.")
    if finished:
        _check_finished(finished, output, options, window_s, causal)
        if data is None and not overrides:
            data = finished.own_data()
    if not split:
        split = earlier.dataset.split if earlier else "test"

    stored = open_dataset(dataset_for(data, [split], overrides), split)
    about = DatasetInfo.of(stored)
    uses_dcase = dcase or bool(finished and finished.path.is_dir())
    _check_frames(about, uses_dcase, window_s, causal)
    if finished:
        finished.check_data(about)
    if output is not None:
        title = results.title_of(name, causal=causal)
        results.check_replacing(output, title, about, replace=replace)
    if dcase:
        elevation_deg = frame_elevations_deg(stored)[stored.labels["clip_id"].argsort()]

    if finished:
        predictions, notes = finished.read(about.task, stored.labels, options)
        files = {path.name: sha256(path) for path in finished.files()}
        info = ModelInfo(name=name, files=files, hash=_hash(files, options), options=options)
        overlap = earlier.allowed_overlap if earlier else []
    else:
        setup = setup_for(stored, device=device, options=options)
        loaded = load_model(model, setup, window_s=window_s)
        check_overlap(loaded.files().values(), stored, allow=allow_overlap)
        predictions = run(loaded, stored, batch_size, order_seed, causal=causal)
        # Again, as some models read their weights only when they are called.
        overlap, notes = check_overlap(loaded.files().values(), stored, allow=allow_overlap)
        info = _model_info(loaded, name, stored, options, causal)
        notes = _model_notes(loaded) + notes

    labels, predictions = align(stored.labels, predictions)
    scores = score(labels, stored.manifest, predictions)
    track, version = track_of(about.fingerprint) if split == "test" else (None, None)
    notes += scores.notes
    if uses_dcase:
        notes.append(CLASS_NOTE)
    if not track:
        notes.append(unofficial_note(about.name, split))
    result = Result(
        **dict(scores.model_copy(update={"notes": notes})),
        format_version=results.FORMAT_VERSION,
        model=info,
        dataset=about,
        track=track,
        track_version=version,
        versions=_versions(),
        allowed_overlap=overlap,
    ).holding(labels, predictions)
    if output is not None:
        beside = dcase_files(labels, elevation_deg, predictions) if dcase else {}
        result.save(output, replace=replace, beside=beside)
    return result


def _check_finished(
    finished: Finished,
    output: Path | None,
    options: dict[str, Any],
    window_s: float | None,
    causal: bool,
) -> None:
    path = finished.path
    if causal:
        raise UserError(
            f"{path} holds finished predictions, so nothing can show what they heard. Give "
            "--causal the model itself, or leave it out."
        )
    allowed = {"columns"} if path.is_dir() else set()
    if window_s or set(options) - allowed:
        raise UserError(f"{path} holds finished predictions, so it takes no such option or window.")
    if output is not None and path.resolve().is_relative_to(output.resolve()):
        raise UserError(
            f"-o {output} holds the predictions to be scored, and writing there would lose "
            "the record of the model that gave them. Give -o a new folder."
        )


def _check_frames(
    data: DatasetInfo, uses_dcase: bool, window_s: float | None, causal: bool
) -> None:
    if uses_dcase and data.frame_s != FRAME_S:
        raise UserError(
            f"DCASE files go with labels every {FRAME_S} s, as `--data tracking` has them, but "
            f"{data.name} has {data.frame_s or 'no frame labels'}."
        )
    if window_s is not None and not data.task.by_frame:
        raise UserError(f"--window-s needs a dataset with frame labels; {data.name} has none.")
    if causal and not data.task.by_frame:
        raise UserError(
            f"--causal needs a dataset with frame labels, such as `--data tracking`. {data.name} "
            "has one answer a clip, given when the clip has ended, so leave --causal out."
        )


def _model_info(
    model: Model, name: str, data: StoredSplit, options: dict[str, Any], causal: bool
) -> ModelInfo:
    files, told = model.hashes(), json.loads(json.dumps(options, default=str))
    slid = data.manifest.frame_s is not None and not model.frame_wise
    return ModelInfo(
        name=name,
        files=files,
        hash=_hash(files, told) if files else None,
        options=told,
        parameters=model.parameters,
        seconds_per_audio_s=model.seconds * model.input_rate / samples_played(model, data).sum(),
        device=model.setup.device,
        sample_rate=model.setup.sample_rate,
        window_s=model.window_s if slid else None,
        causal=causal,
    )


def _model_notes(model: Model) -> list[str]:
    notes = list(model.notes)
    if unread := model.unread_options():
        notes.append(f"{model.name} never read the option {', '.join(unread)}; check the spelling.")
    return notes


def _versions() -> dict[str, str]:
    loaded = {lib: str(sys.modules[lib].__version__) for lib in _LIBRARIES if lib in sys.modules}
    return {"sslbench": __version__, "python": platform.python_version(), **loaded}


def _hash(files: dict[str, str], options: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([files, options], sort_keys=True).encode()).hexdigest()
