"""Public corpora as their makers lay them out: the files of one array, and what recorded them.

An adapter has `PATH`, which matches a sound file and names its ``array``; `LAYOUT`, an example for
messages; `receiver` and `credit`, of a file; and `read`.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from sslbench.core.errors import UserError
from sslbench.corpora.adapters import locata, starss
from sslbench.corpora.recording import Problem, Recording
from sslbench.recipe.receiver import ReceiverTable
from sslbench.recipe.recordings import ImportRecipe, Recordings
from sslbench.sounds.finding import match

log = logging.getLogger(__name__)

_ADAPTERS = {"locata": locata, "starss": starss}
_FRAME_S = 0.1


def read(files: Mapping[str, Path], table: Recordings) -> Iterator[Recording | Problem]:
    """The recordings of the chosen array, among a folder's sound files."""
    adapter, own = _ADAPTERS[str(table.corpus)], _of_array(files, table)
    if others := len(files) - len(own):
        log.info("%d other sound files, such as other arrays', are passed over.", others)
    return adapter.read(own, table.frame_s or _FRAME_S)


def completed(recipe: ImportRecipe) -> ImportRecipe:
    """The recipe with its corpus's credit and, unless it gives them, its receiver and targets."""
    table = recipe.recordings
    root, names = match(Path(table.folder, "**/*.wav"))
    files = {name: root / name for name in names}
    adapter, paths = _ADAPTERS[str(table.corpus)], _of_array(files, table).values()
    credits = dict.fromkeys([*recipe.credits, *map(adapter.credit, paths)])
    recipe = recipe.model_copy(update={"credits": list(credits)})
    if not (recipe.receiver or table.head or table.mic_spacing_m):
        keys = adapter.receiver(min(paths))
        if table.channels:
            keys["channels"] = sorted(table.channels)
        try:
            recipe = recipe.model_copy(update={"receiver": ReceiverTable.model_validate(keys)})
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise UserError(
                f"The array of {min(paths)} cannot be used: {cause.rstrip('.')}. Check "
                "--channels, or describe the array with --receiver FILE."
            ) from None
    heard_by = recipe.heard_by
    if not (recipe.scored or heard_by.elevation_fold or heard_by.is_tilted):
        recipe = recipe.model_copy(update={"scored": ["azimuth", "elevation"]})
    return recipe


def _of_array(files: Mapping[str, Path], table: Recordings) -> dict[str, Path]:
    adapter = _ADAPTERS[str(table.corpus)]
    arrays: dict[str, dict[str, Path]] = defaultdict(dict)
    for name, given in files.items():
        path = Path(os.path.normpath(given))  # with no "..", but with links as they are named
        if found := adapter.PATH.search(path.as_posix()):
            arrays[found["array"]][name] = path
    if not arrays:
        raise UserError(
            f"{table.folder} is not laid out as {table.corpus} is. Expected files such as "
            f"{adapter.LAYOUT}."
        )
    if table.array is None and len(arrays) == 1:
        return arrays.popitem()[1]
    if table.array not in arrays:
        raise UserError(
            f"{table.folder} holds the recordings of {', '.join(sorted(arrays))}. Choose one with "
            "--array (in a recipe, array)."
        )
    return arrays[table.array]
