"""Keeping trained weights to the geometry and the sample rate that they learnt."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.core.errors import UserError
from sslbench.cues.correlation import cross_correlation, peak_lag
from sslbench.models.setup import Setup

WEIGHTS_FILE = "weights.safetensors"
RECORD_FILE = "training.json"
NOTE_KEY = "sslbench"  # in the header of the weights

_SAME_PLACE = 0.02  # of an array's radius: about 1° of direction
_FAR_LEFT = 80 + 179  # the row of the responses for 80°
_LEAST_LEAD_S = 0.3e-3  # of a left ear over a right one, there


def difference(learnt: ReceiverInfo, heard: ReceiverInfo) -> str | None:
    """How `heard` has another geometry than `learnt`, if it does. All heads are one geometry."""
    if learnt.kind == heard.kind == "head" and learnt.name != heard.name:
        chosen_once = not (learnt.channels and heard.channels)
        listed = list(learnt.channels or heard.channels or ())
        if chosen_once and listed == sorted(listed):  # the other file may hold just those
            return None
    elif (learnt.kind, learnt.name) != (heard.kind, heard.name):  # an array's name gives its type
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


def _in_channels(learnt: ReceiverInfo, count: int, setup: Setup) -> str | None:
    """How a device of another name differs from `learnt`, which had `count` channels."""
    if count != setup.channels:
        return f"it learnt from {count} channels, and hears {setup.channels}"
    heard = setup.receiver
    if count == 2 and heard.kind == "head" and heard.channels and not learnt.channels:
        responses = heard.responses[_FAR_LEFT]
        lead_s = peak_lag(cross_correlation(responses, responses.shape[1])) / setup.sample_rate
        if lead_s < _LEAST_LEAD_S:
            return (
                f"it learnt from a left and a right ear, which channels {list(heard.channels)} of "
                f"{heard.name} are not"
            )
    return None


def learnt_rate(weights: Path, sample_rate: int, model: str) -> int:
    """The rate at which `weights` should hear audio of `sample_rate`. A lower one is refused."""
    learnt: int = _note(weights).get("data", {}).get("sample_rate", sample_rate)
    if learnt > sample_rate:
        raise UserError(
            f"{model} was trained at {learnt} Hz, and audio at {sample_rate} Hz lacks its upper "
            "frequencies. Train it at this rate with `sslbench train MODEL --data DIR_OR_RECIPE` "
            f"or, to upsample, write SAMPLE_RATE = {learnt} in its model.py."
        )
    return learnt


def check_geometry(weights: Path, setup: Setup, model: str) -> None:
    """Refuse a receiver unlike all that `weights` were trained on, if `train` wrote them."""
    learnt = _trained_on(weights)
    if not learnt:
        return
    count = _note(weights)["data"]["channels"]
    differences = [
        difference(each, setup.receiver) or _in_channels(each, count, setup) for each in learnt
    ]
    if None in differences:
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


def _note(weights: Path) -> dict[str, Any]:
    """What `train` wrote in the header."""
    try:
        with safe_open(weights, "numpy") as file:
            return dict(json.loads((file.metadata() or {})[NOTE_KEY]))
    except (SafetensorError, KeyError, ValueError):
        return {}  # the user's own file, or a damaged one, which fails when it is loaded


def _trained_on(weights: Path) -> list[ReceiverInfo]:
    note = _note(weights)
    try:
        if "receivers" in note:
            return [ReceiverInfo.model_validate(each) for each in note["receivers"]]
        receivers = [ReceiverInfo.model_validate(note["data"]["receiver"])]
    except (KeyError, ValueError):
        return []
    # Of a mix, 0.1.0 described the first receiver only. The others are in its record's recipes.
    record = weights.with_name(RECORD_FILE)
    if record.is_file():
        for source in json.loads(record.read_bytes()).get("trained_on", [])[1:]:
            table = source["recipe"].get("receiver") or source["recipe"].get("recordings", {})
            array = {key: table.get(key) for key in ("mics_m", "mic_spacing_m")}
            receivers.append(make_receiver("kemar", **array).info)
    return receivers
