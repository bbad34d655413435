"""From a folder of recordings at known angles to a dataset."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from sslbench.build.making import build
from sslbench.build.planning import make_plan
from sslbench.core import files, outputs
from sslbench.core.errors import UserError
from sslbench.dataset.export import LABELS_FILE, SETTINGS_FILE
from sslbench.recipe.loading import AnyRecipe, Overrides, load_recipe
from sslbench.recipe.receiver_file import read_receiver_table
from sslbench.recipe.recordings import POSE, ImportRecipe, Recordings
from sslbench.sounds.finding import composed

log = logging.getLogger(__name__)

_LABELS = {"labels", "pattern", "frames", "corpus"}
_CORPUS_CLIP_S = 10.0
_HEADING = (
    "# To change the dataset, edit this file and run: sslbench make-dataset THIS_FILE -o NEW_DIR\n"
)


def import_recordings(
    folder: str | Path,
    output: str | Path,
    *,
    overrides: Overrides = (),
    workers: int | None = None,
    **settings: Any,
) -> Path:
    """Check, cut and split recordings, store them with their recipe, and return their folder.

    The same call again resumes or repairs the dataset. The recordings are only read.

    Parameters
    ----------
    settings
        Keys of the recipe or of its ``[recordings]`` table, such as ``clip_s=0.5`` and
        ``azimuth_positive="right"``. One of `labels` (a sheet), `pattern`, `frames` (a sheet) and
        `corpus` is needed, unless `folder` is an export. `receiver` is a SOFA file, or a TOML file
        with a ``[receiver]`` table.
    overrides
        Further changes to the recipe: ``["recordings.cut=onsets"]``.
    workers
        How many processes write shards. The default is one for each core.
    """
    recipe = _recipe(files.expand_home(folder).absolute(), settings, overrides)
    path = files.expand_home(output) / "recipe.toml"
    resuming = _holds(path, recipe)
    plan = make_plan(recipe)
    made = [place for place in path.parents if not place.exists()]
    try:
        if not resuming:
            table = recipe.model_dump(mode="json", exclude_none=True, exclude={"credits"})
            table |= recipe.model_dump(mode="json", include={"credits"}, exclude_defaults=True)
            files.write_text(path, _HEADING + tomli_w.dumps(table))
        return build(plan, path.parent, workers=workers)
    except BaseException:
        with suppress(OSError):  # with no shard to resume from, leave nothing in the way
            if not resuming and list(path.parent.iterdir()) == [path]:
                path.unlink()
                for place in made:
                    place.rmdir()
        raise


def _recipe(folder: Path, settings: dict[str, Any], overrides: Overrides) -> ImportRecipe:
    if re.search("[\ud800-\udfff]", str(folder)):
        raise UserError(f"{str(folder)!r} is not UTF-8, so no recipe can name it. Rename it.")
    given = {key: value for key, value in settings.items() if value is not None}
    for key in {"labels", "frames"} & given.keys():
        sheet = files.expand_home(given[key])
        inside = not sheet.exists() and (folder / sheet).exists()
        given[key] = str(folder / sheet if inside else sheet.absolute())
    if "receiver" in given:
        table = read_receiver_table(given["receiver"])
        given["receiver"] = table.model_dump(mode="json", exclude=POSE, exclude_defaults=True)
    if _is_export(folder, given):
        recipe, changes = _of_export(folder, given)
    elif {"labels", "pattern"} <= given.keys() or not _LABELS & given.keys():
        raise UserError(
            "Give one source of labels: --labels SHEET, or a pattern for the paths such as "
            "--pattern '{kind}/{azimuth}deg/{group}.wav'. Labels by frame go in --frames SHEET, "
            "and a public corpus is named with --corpus."
        )
    else:
        name = re.sub(r"^\W|[^\w .+()-]", "_", composed(folder.resolve().name))[:100]
        blank = Recordings(folder=str(folder), pattern="")
        recipe = ImportRecipe(name=name or "recordings", recordings=blank)
        changes = {"recordings.pattern": None}
        if "corpus" in given:
            changes["clip_s"] = _CORPUS_CLIP_S
    for key, value in given.items():
        changes[key if key in ImportRecipe.model_fields else f"recordings.{key}"] = value
    return load_recipe(load_recipe(recipe, changes), overrides)  # type: ignore[return-value]


def _is_export(folder: Path, given: dict[str, Any]) -> bool:
    """Whether `folder` was written by `export`, and is to be read by its own sheet."""
    own = folder / LABELS_FILE
    by_own_sheet = (
        "pattern" not in given and Path(given.get("labels", own)).resolve() == own.resolve()
    )
    return by_own_sheet and (folder / SETTINGS_FILE).is_file()


def _of_export(folder: Path, given: dict[str, Any]) -> tuple[ImportRecipe, dict[str, Any]]:
    """An export's settings, and the removal of those that the `given` ones replace."""
    log.info("Settings that are not given are taken from %s.", folder / SETTINGS_FILE)
    recipe = load_recipe(folder / SETTINGS_FILE)
    if not isinstance(recipe, ImportRecipe):
        raise UserError(f"{folder / SETTINGS_FILE} has no [recordings] table. Move it away.")
    changes: dict[str, Any] = {}
    if {"receiver", "head", "mic_spacing_m"} & given.keys():
        changes["receiver"] = None
    if given.get("clip_s", recipe.clip_s) != recipe.clip_s:
        changes["recordings.cut"] = None
    return recipe, changes


def _holds(path: Path, recipe: ImportRecipe) -> bool:
    """Whether this very import was begun beside `path`. Refuses a folder in any other use."""
    begun = path.is_file()
    outputs.check_folder(path.parent, "import", owned=[path.name] if begun else [])
    if begun:
        outputs.check_same(path.parent, "a recipe", _keys(load_recipe(path)), _keys(recipe))
    return begun


def _keys(recipe: AnyRecipe) -> dict[str, Any]:
    keys = recipe.model_dump(mode="json")
    recordings: dict[str, Any] = keys.pop("recordings", {})
    return keys | recordings
