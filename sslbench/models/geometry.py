"""Keeping trained weights to the geometry that they learnt."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.core.errors import UserError
from sslbench.models.setup import Setup

WEIGHTS_FILE = "weights.safetensors"
RECORD_FILE = "training.json"
NOTE_KEY = "sslbench"  # in the header of the weights

_SAME_PLACE = 0.02  # of an array's radius: about 1° of direction


def difference(learnt: ReceiverInfo, heard: ReceiverInfo) -> str | None:
    """How `heard` has another geometry than `learnt`, if it does. All heads are one geometry."""
    if learnt.kind == heard.kind == "head" and learnt.name != heard.name:
        return None
    if (learnt.kind, learnt.name) != (heard.kind, heard.name):  # an array's name gives its type
        return f"it learnt from {learnt.name}, and this audio is from {heard.name}"
    if learnt.channels != heard.channels:
        chosen = [list(each.channels) if each.channels else "all" for each in (learnt, heard)]
        return f"of {learnt.name}'s channels it learnt from {chosen[0]}, and hears {chosen[1]}"
    if learnt.mics_m is None or heard.mics_m is None:
        return None
    old, new = _places_m(learnt), _places_m(heard)
    if len(old) != len(new):
        return f"it learnt from {len(old)} microphones, and hears {len(new)}"
    moved_m = np.linalg.norm(new - old, axis=1)
    if moved_m.max() <= _SAME_PLACE * np.linalg.norm(old, axis=1).max():
        return None
    worst = int(moved_m.argmax())
    return (
        f"it learnt with microphone {worst} at {list(learnt.mics_m[worst])}, "
        f"and here that is at {list(heard.mics_m[worst])}"
    )


def _places_m(array: ReceiverInfo) -> np.ndarray:
    """Omnidirectional microphones in the open hear the same wherever the origin is."""
    places = np.array(array.mics_m)
    if array.pattern or array.baffle_radius_m:
        return places
    return places - places.mean(axis=0)


def check_geometry(weights: Path, setup: Setup, model: str) -> None:
    """Refuse a receiver unlike all that `weights` were trained on, if `train` wrote them."""
    learnt = _trained_on(weights)
    differences = [difference(each, setup.receiver) for each in learnt]
    if not learnt or None in differences:
        return
    if not any(each.assumed for each in [*learnt, setup.receiver]):
        raise UserError(
            f"{model} was trained on another geometry: {differences[0]}. Train it on this "
            "receiver with `sslbench train MODEL --data DIR_OR_RECIPE`, or use srp-phat, which "
            "takes any."
        )
    note = (
        f"{model} was trained on {learnt[0].name} and heard {setup.receiver.name}, one of which is "
        "only assumed. If the real receivers differ, expect large errors."
    )
    if note not in setup.notes:
        setup.notes.append(note)


def _trained_on(weights: Path) -> list[ReceiverInfo]:
    try:
        with safe_open(weights, "numpy") as file:
            note = json.loads((file.metadata() or {})[NOTE_KEY])
        if "receivers" in note:
            return [ReceiverInfo.model_validate(each) for each in note["receivers"]]
        receivers = [ReceiverInfo.model_validate(note["data"]["receiver"])]
    except (SafetensorError, KeyError, ValueError):
        return []  # the user's own file, or a damaged one, which fails when it is loaded
    # Of a mix, 0.1.0 described the first receiver only. The others are in its record's recipes.
    record = weights.with_name(RECORD_FILE)
    if record.is_file():
        for source in json.loads(record.read_bytes()).get("trained_on", [])[1:]:
            table = source["recipe"].get("receiver") or source["recipe"].get("recordings", {})
            array = {key: table.get(key) for key in ("mics_m", "mic_spacing_m")}
            receivers.append(make_receiver("kemar", **array).info)
    return receivers
