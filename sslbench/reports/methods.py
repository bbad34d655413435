"""A methods paragraph for a paper. It says only what the result's own record and labels show."""

from collections.abc import Sequence

import numpy as np

from sslbench.scoring.result import Result
from sslbench.scoring.tallies import Columns, active_azimuths


def methods(result: Result) -> str:
    """The data, the scoring, the intervals and the credits, as plain text."""
    data, labels = result.dataset, result.labels
    source = f"version {result.track_version} of the official track {result.track}"
    receiver = data.receiver
    if receiver.assumed:
        heard = f"{data.channels} channels"
    elif receiver.kind == "head":
        heard = f"{data.channels} channels, heard by the head {receiver.name}"
    else:
        heard = f"{data.channels} open microphones"
    alone = sum(map(bool, data.recipe.get("splits", {}).values())) == 1
    held_out = [] if alone else data.held_out
    sentences = [
        f"{result.model.name} was evaluated with sslbench {result.versions.get('sslbench', '')} on "
        f"the {data.split} split of {source if result.track else f'the dataset {data.name}'} "
        f"(fingerprint {data.fingerprint[:12]}): {data.clips:,} clips of "
        f"{data.samples / data.sample_rate:.3g} s at {data.sample_rate / 1000:g} kHz, on {heard}.",
        _content(result),
        _conditions(labels),
        f"No two splits share {_listed(held_out, 'or')}." if held_out else "",
        _scoring(result),
        result.uncertainty.sentence(),
        *(f"{credit.what}: {credit.who}; licence: {credit.licence}." for credit in data.credits),
    ]
    return " ".join(filter(None, sentences))


def _content(result: Result) -> str:
    data, labels = result.dataset, result.labels
    kinds = [kind for kind in np.unique(labels.get("kind", [])).tolist() if kind]
    sounds = f"{_listed(kinds) if len(kinds) <= 6 else f'{len(kinds)} kinds'} " * bool(kinds)
    rooms = len(set(labels["room"].tolist()) - {""}) if "room" in labels else 0
    azimuths_deg = labels["azimuth_deg"] if data.frame_s is None else active_azimuths(labels)
    span = _span(azimuths_deg.round(), "°")
    where = f"azimuths from {span}" if " to " in span else f"an azimuth of {span}"
    if data.azimuths_deg and " to " in span:
        where = f"{len(data.azimuths_deg)} {where}"
    groups = result.uncertainty.groups
    made = (
        "measured " if data.recipe.get("measured_rooms") else "simulated " * ("room" in data.recipe)
    )
    tables = data.recipe.get("sounds", [])
    sounds = "synthetic " * bool(tables and not any(t.get("files") for t in tables)) + sounds
    return (
        f"They hold {sounds}sounds from {groups:,} sound group{'s' * (groups > 1)}"
        + f", in {rooms:,} {made}room{'s' * (rooms > 1)}" * bool(rooms)
        + f", at {where} (0° ahead, positive to the left)."
    )


def _conditions(labels: Columns) -> str:
    parts = [
        f"{title} {span}"
        for name, title, unit in [
            ("distance_m", "the distance is", " m"),
            ("rt60_s", "RT60 is", " s"),
            ("snr_db", "the SNR is", " dB"),
        ]
        if name in labels and (span := _span(labels[name], unit))
    ]
    if not parts:
        return ""
    clean = np.mean(labels.get("snr_db", np.zeros(1)) == np.inf)
    text = _listed(parts) + f"; {100 * clean:.0f} % of the clips have no added noise" * bool(clean)
    return f"{text[0].upper()}{text[1:]}."


def _scoring(result: Result) -> str:
    data = result.dataset
    folded = ", after front and back are folded together" * (data.field_of_view == "lateral")
    if data.frame_s is None:
        return (
            "A clip's error is the shorter way round the circle from the true azimuth to the "
            f"answer{folded}, and every clip counts."
        )
    window_s = result.model.window_s
    most = result.labels["frame_active"].sum(axis=2).max()
    return (
        f"Directions are scored every {1000 * data.frame_s:g} ms, with answers matched optimally "
        f"to the active sources (up to {most} at once){folded}; OSPA has a cut-off of 30°."
        + (f" The model heard {window_s:g} s centred on each frame." if window_s else "")
    )


def _span(values: np.ndarray, unit: str) -> str:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return ""
    low, high = (f"{x:z.{2 if abs(x) < 100 else 3}g}" for x in (finite.min(), finite.max()))
    return (low if low == high else f"{low} to {high}").replace("-", "−") + unit


def _listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
