"""The report on one result: a page that stands alone, and its figures as SVG and PDF."""

import hashlib
import io
import json
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from sslbench.build.cache import dataset_for
from sslbench.core import angles, outputs, words
from sslbench.core.errors import UserError
from sslbench.core.files import expand_home
from sslbench.core.positions import Columns, Positions
from sslbench.dataset.manifest import Description
from sslbench.dataset.reader import StoredSplit, open_dataset
from sslbench.metrics.sphere import lateral_angle_deg
from sslbench.models.loading import ModelSource, model_file
from sslbench.reports import crops, listening, pages, result_figures, sphere_figures
from sslbench.reports.methods import methods, overlap_allowed
from sslbench.reports.parts import scored_part
from sslbench.reports.quantities import clip_conditions, place
from sslbench.scoring.comparison import compare
from sslbench.scoring.labels import CONDITIONS
from sslbench.scoring.result import REPORT, Result
from sslbench.scoring.scores import BreakdownRow
from sslbench.scoring.summary import data_title
from sslbench.scoring.tallies import METRICS

log = logging.getLogger(__name__)

PAGE, METHODS = "index.html", "methods.txt"
_RECORD = ".report.json"  # what the report is about, and what it holds
_WORST, _PLAYER_S, _MOST_POINTS = 6, 10.0, 24
_AGAINST = {
    "snr_db": "SNR",
    "rt60_s": "RT60",
    "elevation_deg": "elevation",
    "distance_m": "distance",
    "kind": "the kind of sound",
    "head": "the head",
    "noise": "the recording of noise",
}
_SHOWN_TRACKS = {
    "best": 0.0,
    "better": 0.25,
    "median": 0.5,
    "worse": 0.75,
    "bad": 0.9,
    "worst": 1.0,
}


class DrawnPlot(NamedTuple):
    """A figure, inline for the page and as the two files ``figures/NAME.*``."""

    name: str
    caption: str
    inline: Markup
    pdf: bytes


def report(
    result: str | Path | Result,
    output: str | Path | None = None,
    *,
    model: ModelSource | None = None,
    data: Any = None,
    device: str = "cpu",
    replace: bool = False,
) -> Path:
    """Write a result's report, and return the page's path.

    Parameters
    ----------
    result : a folder that ``evaluate -o`` wrote, or what `evaluate` returned.
    output : a new folder or an earlier report; by default ``report`` in the result's folder.
    model : the model that gave the result. Only if it is named is any model's code run, on shorter
        crops, for the figure of error against clip length.
    data : the dataset's folder or recipe, if it is no longer where it was. Without the dataset
        the page has no clips to listen to.
    replace : overwrite a report on another result, or one of which something would be lost.
    """
    result = compare([result]).results[0]  # scored again from its predictions
    if output is None and result.folder is None:
        raise UserError("The result was not saved, so the report needs a folder: give `output`.")
    folder = expand_home(output or (result.folder or Path()) / REPORT)
    outputs.check_folder(folder, "report")
    task = result.dataset.task
    if model is not None and task.by_frame:
        raise UserError(
            f"{result.dataset.name} is scored frame by frame, so it has no error against clip "
            "length. Leave out --model, and vary `sslbench evaluate --window-s` instead."
        )
    if model is not None and not callable(model):
        model_file(model)
    stored = _dataset(result, data)
    if model is not None and stored is None:
        raise UserError("--model needs the dataset. Name its folder or its recipe with --data.")
    if not replace:
        _check_earlier(folder, result, has_model=model is not None, has_audio=stored is not None)
    sweep = crops.sweep(result, stored, model, device) if stored and model is not None else None

    tally = task.tallies(result.labels, result.predictions)[result.headline]
    errors_deg = tally.top / tally.bottom
    plots = list(_plots(result, errors_deg, sweep))
    tracks = list(_tracks(result, errors_deg)) if task.by_frame else []
    text = methods(result, stored) + "\n"
    page = pages.render(
        "result.html",
        result=result,
        title=data_title(result),
        metrics=METRICS,
        conditions=CONDITIONS,
        parts=noise_parts(result.labels, result.dataset, result.predictions),
        plots=plots,
        tracks=tracks,
        sweep=sweep,
        worst=list(_worst(result, errors_deg, stored)),
        played=listening.stereo(stored).words if stored else None,
        most_frames=sphere_figures.MOST_FRAMES,
        overlap=list(overlap_allowed(result)),
        methods=text,
    )
    record = _subject(result) | {"audio": stored is not None, METHODS: _hash(text.encode())}
    files: dict[str, str | bytes] = {PAGE: page, METHODS: text, _RECORD: json.dumps(record)}
    for plot in plots + tracks:
        files |= {f"figures/{plot.name}.svg": plot.inline, f"figures/{plot.name}.pdf": plot.pdf}
    outputs.write_folder(folder, "report", files)
    return folder / PAGE


def _subject(result: Result) -> dict[str, Any]:
    return {
        "model": result.model.title,
        "model's hash": result.model.hash,
        "data": result.dataset.fingerprint[:12],
        "score": round(result.metrics[result.headline], 6),
    }


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _check_earlier(folder: Path, result: Result, *, has_model: bool, has_audio: bool) -> None:
    """Refuse to write over a report on another result, or to lose anything of this one's."""
    if not (folder / PAGE).is_file():
        return
    try:
        earlier = json.loads((folder / _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        # `evaluate` takes the report in a result's folder away with the result.
        in_result = result.folder and folder.resolve() == (result.folder / REPORT).resolve()
        earlier = _subject(result) if in_result else {}
    outputs.check_same(folder, "a report", earlier, _subject(result), replace=False)
    lost = []
    if (folder / "figures/length.svg").exists() and not has_model:
        lost.append("the figure of error against clip length (give --model again)")
    if earlier.get("audio") and not has_audio:
        lost.append("the clips to listen to (give --data)")
    text = folder / METHODS
    if METHODS in earlier and text.exists() and _hash(text.read_bytes()) != earlier[METHODS]:
        lost.append(f"your changes to {METHODS} (move it elsewhere)")
    if lost:
        raise UserError(
            f"{folder} holds an earlier report, and a new one would lose {words.listed(lost)}. "
            "Nothing is overwritten; to write it anyway, add --replace."
        )


def noise_parts(
    labels: Columns, description: Description, predictions: Columns
) -> list[BreakdownRow]:
    """The scores of the clean and of the noisy clips, if there are both. Columns are aligned."""
    snr_db = labels.get("snr_db", np.zeros(0))
    parts = {"clean": snr_db == np.inf, "noisy": np.isfinite(snr_db)}
    if not all(among.any() for among in parts.values()):
        return []
    rows = []
    for name, among in parts.items():
        truth, answers = ({k: v[among] for k, v in c.items()} for c in (labels, predictions))
        rows.append(scored_part(name, None, truth, description, answers))
    return rows


def _dataset(result: Result, data: Any) -> StoredSplit | None:
    """The split that was scored. Only data that the user names must be there."""
    about = result.dataset
    try:
        folder = about.location if data is None else dataset_for(data, about.split)
        stored = open_dataset(folder, about.split)
        if stored.manifest.splits[about.split].fingerprint != about.fingerprint:
            raise UserError(
                f"{data or folder} is not the data that was scored ({data_title(result)}, "
                f"fingerprint {about.fingerprint[:12]}). Give --data that dataset or its recipe."
            )
    except UserError:
        if data is not None:
            raise
        log.info("%s no longer holds the dataset; --data brings back the audio.", about.location)
        return None
    return stored


def _plot(name: str, caption: str, draw: Callable[..., Any], *values: Any) -> DrawnPlot:
    with pages.figure(4.2, 3.3) as drawing:
        draw(drawing, *values)
        inline, pdf = pages.svg(drawing, caption), io.BytesIO()
        drawing.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return DrawnPlot(name, caption, inline, pdf.getvalue())


def _plots(
    result: Result, errors_deg: np.ndarray, sweep: crops.Sweep | None
) -> Iterator[DrawnPlot]:
    metric, about = result.headline, result.dataset
    if not about.task.by_frame:
        caption = "Mean error by direction, seen from above with the front at the top."
        yield _plot("polar", caption, result_figures.polar, result, errors_deg)
        caption = "Confusion matrix. Answers go to the nearest position or sector."
        if about.field_of_view == "lateral":
            caption += " Directions that the receiver cannot tell apart are folded together."
        yield _plot("confusion", caption, result_figures.confusion, result)
        caption = "The share of clips that are answered within each tolerance."
        yield _plot("tolerance", caption, result_figures.cumulative, errors_deg)
    if len(about.scored) > 1:
        yield from _beyond_azimuth(result)
    swept = {key: f"{key}, on the same scenes" for key in result.breakdowns.keys() - CONDITIONS}
    for name, noun in (swept | _AGAINST).items():
        if 0 < len(rows := result.breakdowns.get(name, [])) <= _MOST_POINTS:
            caption = (
                f"Error against {noun}, with 95 % intervals. A hollow point has too few units."
            )
            draw = partial(result_figures.against, metric=metric, title=CONDITIONS[name])
            if about.task.by_frame and name in ("elevation_deg", "distance_m"):
                caption += " A clip counts at its sources' mean."
            yield _plot("sweep" if name in swept else name.partition("_")[0], caption, draw, rows)
    if sweep and len(sweep.rows) > 1:
        caption = (
            "Error against clip length. Each crop holds its clip's clearest onset, which is kinder "
            "than a crop at a random moment. With other sources, recorded noise or babble, that "
            "onset may be theirs."
        )
        yield _plot("length", caption, result_figures.against_length, sweep.rows, metric)


def _beyond_azimuth(result: Result) -> Iterator[DrawnPlot]:
    task, matched = result.dataset.task, sphere_figures.pairs(result)
    if not len(matched.truth):
        return
    both, agreement = np.stack([matched.truth, matched.answer]), sphere_figures.agreement
    if task.on_sphere:
        caption = "Mean error over the sphere. A white cell has no source."
        yield _plot("sphere", caption, sphere_figures.error_map, matched)
    if "elevation_mae_deg" in result.metrics:
        caption = "Answered against true elevation."
        if task.fold_elevation:
            caption += " Below the horizon is folded onto above."
        yield _plot("elevations", caption, agreement, *angles.elevation_of(both), "elevation (°)")
    if "lateral_rmse_deg" in result.metrics:
        caption = "Answered against true angle from the median plane."
        yield _plot("lateral", caption, agreement, *lateral_angle_deg(both), "lateral angle (°)")
    if "quadrant_error_rate" in result.metrics:
        caption = (
            "Polar angles of the answers within 30° of the median plane: 0° is in front, 90° above "
            "and 180° behind. Quadrant errors lie in the shade."
        )
        yield _plot("quadrants", caption, sphere_figures.polar_angles, matched)
    if "distance_m" in task.coordinates and matched.distances_m is not None:
        caption = "Answered against true distance."
        yield _plot("distances", caption, agreement, *matched.distances_m, "distance (m)")


def _tracks(result: Result, errors_deg: np.ndarray) -> Iterator[DrawnPlot]:
    """Clips from across the range of errors, so that the picture neither flatters nor maligns."""
    order = np.argsort(errors_deg, kind="stable")
    places = {round(share * (len(order) - 1)): name for name, share in _SHOWN_TRACKS.items()}
    for rank, name in places.items():
        clip = int(order[rank])
        caption = (
            f"{result.labels['clip_id'][clip]}: OSPA {errors_deg[clip]:.1f}°, ranked {rank + 1:,} "
            f"of {len(order):,} clips."
        )
        yield _plot(f"tracks-{name}", caption, result_figures.tracks, result, clip)


def _worst(
    result: Result, errors_deg: np.ndarray, stored: StoredSplit | None
) -> Iterator[dict[str, Any]]:
    labels, rate = result.labels, result.dataset.sample_rate
    for clip in np.argsort(-errors_deg, kind="stable")[:_WORST]:
        clip_id, player = str(labels["clip_id"][clip]), None
        if stored:
            audio = stored.read(np.flatnonzero(stored.labels["clip_id"] == clip_id))[0]
            heard = listening.stereo(stored).mix @ audio[:, : round(_PLAYER_S * rate)]
            player = pages.audio_tag(heard, rate, clip_id)
        own = {name: column[clip] for name, column in labels.items()}
        facts = [clip_id, str(own.get("kind", "")), *clip_conditions(own)]
        if result.dataset.task.by_frame:
            verdict = f"OSPA {errors_deg[clip]:.1f}°"
        else:
            answered = {name: column[clip] for name, column in result.predictions.items()}
            scored = result.dataset.task.coordinates
            truth, answer = (place(Positions.of(each), scored) for each in (own, answered))
            verdict = f"{errors_deg[clip]:.0f}° off: truth {truth}; answer {answer}"
        yield {"verdict": verdict, "facts": list(filter(None, facts)), "player": player}
