"""Methods for a paper. They say only what the result, its labels and its dataset show."""

from collections.abc import Iterator
from pathlib import PureWindowsPath

import numpy as np

from sslbench.core.errors import UserError
from sslbench.core.positions import Columns, Positions
from sslbench.core.words import counted, exact, examples, listed, number, span
from sslbench.dataset.manifest import SPLITS
from sslbench.dataset.reader import StoredSplit, open_dataset
from sslbench.reports import holdout, physics
from sslbench.reports.quantities import DISTANCE, ELEVATION, HEAD_SCALE, RT60, SNR
from sslbench.reports.settings import settings
from sslbench.scoring.result import Result
from sslbench.scoring.tracks import official_tracks

_MOST_LISTED = 6
_OFF_DEFAULT = "The recipe, for all splits together, has its default settings but for these."


def methods(result: Result, stored: StoredSplit | None = None) -> str:
    """The data, the recipe, the scoring and the credits, as paragraphs of plain text.

    `stored` is the split that was scored. It has labels that a result lacks, such as the heads.
    """
    labels = stored.labels if stored else result.labels
    heads = _heads(result, labels)
    paragraphs = [
        [*_opening(result, heads), _content(result), _conditions(labels)],
        list(physics.sentences(result.dataset, labels)),
        [*_held_out(result, stored), *overlap_allowed(result)],
        [_OFF_DEFAULT, *settings(result.dataset.recipe), *_swapped(result)],
        [*_scoring(result), result.uncertainty.sentence()],
        list(_credits(result, heads)),
    ]
    return "\n\n".join(" ".join(filter(None, each)) for each in paragraphs if any(each))


def overlap_allowed(result: Result) -> Iterator[str]:
    """A sentence, if the model was trained on some of what it was tested on."""
    if overlap := result.allowed_overlap:
        yield (
            f"The model's training data overlaps this split ({examples(set(overlap))}; "
            f"{len(overlap):,} in all). The overlap was allowed, so the scores may flatter it."
        )


def _swapped(result: Result) -> Iterator[str]:
    if heads := result.dataset.swapped_heads:
        yield f"Channels were swapped in heads that declare the right ear first: {listed(heads)}."


def _opening(result: Result, heads: list[str]) -> Iterator[str]:
    data = result.dataset
    source = f"the dataset {data.name}"
    if result.track:
        source = f"version {result.track_version} of the official track {result.track}"
    version = result.versions.get("sslbench", "")
    yield (
        f"{result.model.title} was evaluated with sslbench {version} on "
        f"the {data.split} split of {source} (the split's fingerprint is {data.fingerprint[:12]}): "
        f"{counted(data.clips, 'clip')} of {number(data.samples / data.sample_rate)} s at "
        f"{exact(data.sample_rate / 1000)} kHz, {_receiver(result, heads)}."
    )
    if swapped := set(data.swapped_heads):
        yield f"The ears of {examples(swapped)} were exchanged, as the right is declared first."
    if result.track:
        return
    if data.name in official_tracks():
        yield f"Despite its name, this is not the test split of the official track {data.name}."
    else:
        yield "This is not an official track's test split."


def _named_heads(result: Result) -> list[str]:
    paths = result.dataset.recipe.get("receiver", {}).get("head", [])
    return [PureWindowsPath(path).name for path in paths]  # it takes / and \ alike


def _heads(result: Result, labels: Columns) -> list[str]:
    """The heads of the split that was scored; none if only the dataset could tell."""
    if heard := holdout.names(labels, "head"):
        return sorted(heard)
    # The description names the head that models are told of, which may be another split's.
    named = _named_heads(result)
    several = len(named) > 1 or "sadie" in named or "*" in "".join(named)
    return [] if several else [result.dataset.receiver.name]


def _receiver(result: Result, heads: list[str]) -> str:
    data = result.dataset
    channels = f"on {counted(data.channels, 'channel')}"
    if data.receiver.kind == "array":
        return f"on {physics.array_name(data)}"
    if data.receiver.assumed:
        return f"{channels}, heard by a receiver that the recipe does not name"
    if data.recipe.get("measured_rooms"):
        return f"{channels}, heard by the rooms' own receiver"
    if not heads:
        return f"{channels}, heard by some of the recipe's heads (only the dataset says which)"
    if len(heads) > _MOST_LISTED:
        return f"{channels}, heard by {len(heads)} heads ({examples(set(heads))})"
    return f"{channels}, heard by the {'head' if len(heads) == 1 else 'heads'} {listed(heads)}"


def _content(result: Result) -> str:
    data, labels = result.dataset, result.labels
    synthetic = {t["kind"] for t in data.recipe.get("sounds", []) if not t.get("files")}
    from_files = {t["kind"] for t in data.recipe.get("sounds", []) if t.get("files")}
    kinds = holdout.names(labels, "kind")
    origins = {
        "recordings of {}": kinds - synthetic - from_files - {"recording"},
        "synthetic {}": kinds & synthetic,
        "{} from sound files": kinds & from_files,
    }
    sounds = [form.format(_some(own, "kind")) for form, own in origins.items() if own]
    parts = [
        f"They hold {', and '.join(sounds) if sounds else 'recordings'}",
        f"in {counted(result.uncertainty.groups, 'sound group')}",
    ]
    rooms = holdout.names(labels, "room")
    if data.recipe.get("measured_rooms"):
        parts.append(f"in {counted(len(rooms), 'measured room')} ({examples(rooms)})")
    elif "room" in data.recipe:
        parts.append(f"in {counted(len(rooms), 'simulated room')}")
    elif "sounds" in data.recipe:
        parts.append("in simulated free field")
    azimuths_deg = Positions.of(labels).active_azimuth_deg
    distinct = np.unique(azimuths_deg[np.isfinite(azimuths_deg)])
    if len(distinct) == 1:
        parts.append(f"at an azimuth of {span(distinct, '°')}")
    elif len(distinct):
        count = f"{len(distinct)} " if data.azimuths_deg else ""
        parts.append(f"at {count}azimuths from {span(distinct, '°')}")
    return f"{', '.join(parts)} (0° ahead, positive to the left)."


def _some(names: set[str], noun: str) -> str:
    return listed(sorted(names)) if len(names) <= _MOST_LISTED else counted(len(names), noun)


def _conditions(labels: Columns) -> str:
    parts = [
        f"{quantity.singular} is {extent}"
        for quantity in (ELEVATION, DISTANCE, HEAD_SCALE, RT60, SNR)
        if (extent := span(quantity.known(labels), quantity.unit))
    ]
    if clean := np.count_nonzero(SNR.known(labels) == np.inf):
        parts.append(f"no noise is added to {counted(clean, 'clip')}")
    if scenes := holdout.names(labels, "scene"):
        parts.insert(0, f"the clips are versions of {counted(len(scenes), 'scene')}")
    if not parts:
        return ""
    truth = Positions.of(labels)
    by_clip = [
        quantity.plural
        for quantity, by_frame in [(ELEVATION, truth.elevation_deg), (DISTANCE, truth.distance_m)]
        if by_frame is None and len(quantity.known(labels))
    ]
    if by_clip:
        parts[-1] += f" ({listed(by_clip)} are those of each clip's first source)"
    return f"In this split, {listed(parts)}."


def _held_out(result: Result, stored: StoredSplit | None) -> list[str]:
    data = result.dataset
    if stored and len(stored.manifest.splits) > 1:
        try:
            labels = {s: open_dataset(stored.folder, s).labels for s in stored.manifest.splits}
        except UserError:
            pass  # a split has been deleted since
        else:
            found = holdout.check(stored.manifest, labels)
            leaks = [f"The splits leak: {leak}" for leak in found.leaks]
            return [*leaks, *found.apart, *found.notes]
    sizes = data.recipe.get("splits", {})
    if "recordings" in data.recipe:
        alone = stored is not None or data.recipe["recordings"].get("test_only")
    else:
        alone = sum(bool(sizes.get(split)) for split in SPLITS) == 1
    if alone:
        return ["The dataset has no other split."]
    # Groups are never split. A dataset that lists no members may call one room by two names.
    said = [*holdout.sounds_apart(data, {data.split: result.labels}), *holdout.noise_apart(data)]
    spaces = [what for what in data.held_out if what != "sounds"]
    has_members = stored and stored.manifest.splits[data.split].members is not None
    if spaces and (result.track or has_members):
        said.append(f"No two splits share {listed(spaces, 'or')}.")
    elif spaces:
        said.append(f"Whether splits share {listed(spaces, 'or')} was not checked.")
    return said


def _scoring(result: Result) -> Iterator[str]:
    data, model = result.dataset, result.model
    task = data.task
    if task.by_frame:
        what = "Azimuth and elevation" if task.on_sphere else "Azimuths"
        most = result.labels["frame_active"].sum(axis=2).max()
        frame_ms = number(1000 * (task.frame_s or 0))
        yield (
            f"{what} are scored every {frame_ms} ms, with answers matched "
            f"optimally to the active sources (up to {most} at once); OSPA has a cut-off of 30°."
        )
    elif not task.on_sphere:
        yield (
            "A clip's error is the shorter way round the circle from the true azimuth to the "
            "answer, and every clip counts."
        )
    yield from _beyond_azimuth(result)
    if data.field_of_view == "lateral":
        axis = number(data.fold_axis_deg)
        yield f"Directions that mirror each other about the line through {axis}° count as one."
    elif data.field_of_view == "front":
        yield "The dataset tells models that all sources are in front."
    if task.by_frame:
        yield model.look_ahead_sentence(data)
    if "follow_rate" in result.metrics:
        yield "A new source counts as followed once an answer is within 20° of it, within 2 s."
    if padding := np.count_nonzero(~task.scored_frames(result.labels)):
        yield f"Padding after the recordings' ends ({counted(padding, 'frame')}) is not scored."
    if model.sample_rate not in (None, data.sample_rate):
        yield f"The model heard the clips resampled to {model.sample_rate:,} Hz."
    if model.options:
        yield f"Its options were {listed([f'{k} = {v}' for k, v in model.options.items()])}."


def _beyond_azimuth(result: Result) -> Iterator[str]:
    task = result.dataset.task
    if task.fold_elevation == "cone":
        yield (
            "The receiver hears only a direction's angle from one line, so an error is the "
            "difference in that angle."
        )
    elif task.on_sphere:
        yield "An error is the great-circle angle between the true direction and the answer."
    elif result.dataset.leaves_plane:
        yield "Sources leave the horizontal plane, but elevation is not scored."
    if task.fold_elevation == "mirror":
        yield "The receiver cannot tell up from down, so the two count as one."
    answered = Positions.of(result.predictions).elevation_deg
    if "elevation_mae_deg" in result.metrics and (answered is None or np.isnan(answered).all()):
        yield "The model gave no elevations, so its answers were scored on the horizon."
    if "lateral_rmse_deg" in result.metrics:
        yield (
            "Following Middlebrooks (1999), the lateral RMS error is of answers within 60° of the "
            "median plane; of those within 30°, one whose polar angle is over 90° off is a "
            "quadrant error, and the others give the local polar RMS error."
        )
    if "distance_m" in task.coordinates and "distance_mae_m" in result.metrics:
        yield "Distance is scored apart from direction, by its mean absolute error."
    elif "distance_m" in task.coordinates:
        yield "The dataset scores distance, but the model did not give it with every answer."


def _credits(result: Result, heads: list[str]) -> Iterator[str]:
    heard = {PureWindowsPath(head).name for head in heads}
    others = set(_named_heads(result)) - heard if heard else set()
    works: dict[tuple[str, str], list[str]] = {}
    for credit in result.dataset.credits:
        what, _, file = credit.what.partition(" in ")
        what = f"{what} that this split does not use" if file in others else credit.what
        works.setdefault((credit.who, credit.licence.rstrip(".")), []).append(what)
    for (who, licence), whats in works.items():
        yield f"{'; '.join(dict.fromkeys(whats))}: {who}; licence: {licence}."
