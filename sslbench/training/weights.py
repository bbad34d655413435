"""Files of weights: tensors in safetensors, with one JSON note in the header. Never a pickle."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import replacing
from sslbench.dataset.manifest import Description
from sslbench.models.geometry import NOTE_KEY
from sslbench.models.geometry import WEIGHTS_FILE as WEIGHTS_FILE  # model files import it here
from sslbench.models.setup import Setup

FORMAT_VERSION = 1

_SAME_ANGLE_DEG = 0.01


def write_tensors(path: Path, tensors: Mapping[str, Tensor], note: Mapping[str, Any]) -> None:
    """Write the file whole or not at all."""
    # Copies, because safetensors refuses tied weights and any layout but the plain one.
    copies = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    header = {NOTE_KEY: json.dumps({"format_version": FORMAT_VERSION, **note})}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(copies, header))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the note that `write_tensors` wrote."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            note = json.loads((file.metadata() or {})[NOTE_KEY])
            version = note["format_version"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise UserError(
            f"{path} is damaged, or `sslbench train` did not write it ({error}). "
            "Copy it again, or delete it and train again."
        ) from error
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}; this sslbench reads up to {FORMAT_VERSION}. Upgrade it."
        )
    return tensors, note


@dataclass(frozen=True)
class Weights:
    """A trained network's `state_dict`, with what is needed to use it."""

    path: Path
    state: dict[str, Tensor]
    settings: dict[str, Any]  # the hook's `Training.settings`
    data: Description  # of the training data, without its recipe


def read_weights(path: str | Path) -> Weights:
    """Read a ``weights.safetensors``."""
    state, note = read_tensors(Path(path))
    return Weights(Path(path), state, note["settings"], Description.model_validate(note["data"]))


def find_weights(setup: Setup, baseline: str) -> Weights:
    """The weights beside a baseline's file: those of a trained folder, or else the shipped ones."""
    for name in (WEIGHTS_FILE, f"{baseline.replace('-', '_')}.safetensors"):
        if (setup.folder / name).is_file():
            return read_weights(setup.path(name))
    raise UserError(f"{baseline} has no weights. {_how_to_train(baseline)}")


def check_fit(
    weights: Weights,
    setup: Setup,
    baseline: str,
    *,
    answers_deg: Sequence[float] | None = None,
    fixed_length: bool = False,
) -> None:
    """Refuse audio that the weights cannot answer for, and name the command that makes others.

    Audio at a higher rate passes, for the caller to resample.

    Parameters
    ----------
    answers_deg
        All that the network can answer, if it was trained on discrete positions.
    fixed_length
        Whether the network takes only clips as long as those that it was trained on.
    """
    data, problems = weights.data, []
    if setup.channels != data.channels:
        problems.append(f"the audio has {setup.channels} channels, and they take {data.channels}")
    if setup.sample_rate < data.sample_rate:
        problems.append(
            f"the audio is sampled at {setup.sample_rate} Hz, and lacks the upper frequencies of "
            f"the {data.sample_rate} Hz that they were trained on"
        )
    clip_s = data.samples / data.sample_rate
    if setup.samples is None:
        if fixed_length:
            problems.append(f"they take whole clips of {clip_s:g} s, and cannot follow a stream")
    else:
        found_s = setup.samples / setup.sample_rate
        if fixed_length and abs(found_s - clip_s) * data.sample_rate >= 1:
            problems.append(f"the clips last {found_s:g} s, and they take {clip_s:g} s")
        problems += _lacking_angles(data, setup, answers_deg)
    if problems:
        heading = f"The weights of {baseline}, trained on {data.name}, do not fit"
        refuse(heading, [*problems, _how_to_train(baseline)])


def _lacking_angles(
    data: Description, setup: Setup, answers_deg: Sequence[float] | None
) -> list[str]:
    if setup.azimuths_deg is not None:
        wanted = np.array(setup.azimuths_deg)
    else:
        wanted = (
            np.arange(-90.0, 91.0) if setup.field_of_view == "front" else np.arange(-179, 181.0)
        )
    if answers_deg is not None:
        known, tolerance = np.array(answers_deg), _SAME_ANGLE_DEG
        learnt = f"only {len(known)} positions"
    else:
        known, tolerance = view_deg(data, 1.0), 0.5 + _SAME_ANGLE_DEG
        learnt = f"only a {data.field_of_view} field of view"
    if setup.field_of_view == "lateral":
        wanted, known = (angles.fold(some, setup.fold_axis_deg) for some in (wanted, known))
    gaps = np.abs(angles.difference(wanted[:, None], known)).min(axis=1)
    if (gaps <= tolerance).all():
        return []
    return [f"the data has directions such as {wanted[gaps.argmax()]:g}°, and they know {learnt}"]


def view_deg(data: Description, step_deg: float) -> np.ndarray:
    """Directions about `step_deg` apart that cover the field of view."""
    steps = max(1, round(180 / step_deg))
    if data.field_of_view == "full":
        return np.linspace(-180, 180, 2 * steps + 1)[1:]
    centre = 0.0 if data.field_of_view == "front" else data.fold_axis_deg - 90
    return angles.wrap(centre + np.linspace(-90, 90, steps + 1))


def _how_to_train(baseline: str) -> str:
    folder = shlex.quote(f"my-{baseline}")
    return (
        f"Train it with `sslbench train {shlex.quote(baseline)} --data DIR_OR_RECIPE -o {folder}`, "
        f"naming your data or a recipe like it, then use {folder} as the model."
    )
