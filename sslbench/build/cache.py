"""Datasets that are made on first use and kept in the user's cache."""

import logging
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from filelock import FileLock

from sslbench.build import claims
from sslbench.build.making import build, split_fingerprints, stored_bytes
from sslbench.build.planning import plan_of
from sslbench.core import files
from sslbench.core.errors import UserError
from sslbench.dataset import steering
from sslbench.dataset.manifest import MANIFEST_FILE
from sslbench.dataset.plan import Plan
from sslbench.dataset.reader import open_dataset, read_manifest
from sslbench.dataset.space import check_space
from sslbench.recipe.loading import Overrides

log = logging.getLogger(__name__)


def dataset_for(data: Any, splits: str | Sequence[str], overrides: Overrides = ()) -> Path:
    """The folder of a dataset that is given as a folder or as a recipe.

    Of a recipe, those of `splits` that it has are made once, exactly as ``make-dataset`` would.
    """
    if isinstance(data, str | Path) and is_dataset(data):
        if overrides:
            raise UserError(f"--set changes a recipe, but {data} is a finished dataset.")
        read_manifest(data)
        return Path(data)
    return cached(plan_of(data, overrides), [splits] if isinstance(splits, str) else splits)


def is_dataset(data: str | Path) -> bool:
    """Whether `data` means a folder. A results folder named like a built-in recipe does not."""
    path = Path(data)
    if not path.is_dir():
        return False
    built_in = resources.files("sslbench.recipes") / f"{path.name}.toml"
    names_a_recipe = str(data) == path.name and built_in.is_file()
    return (path / MANIFEST_FILE).exists() or not names_a_recipe


def cached(plan: Plan, splits: Sequence[str]) -> Path:
    """The folder in the cache that holds the plan's `splits`, made or repaired if need be."""
    present = [split for split in splits if split in plan.sizes]
    if not present:
        raise UserError(
            f"The recipe {plan.description.name!r} has no {' or '.join(splits)} split. "
            f"It has: {', '.join(plan.sizes)}."
        )
    root = files.cache_dir() / "datasets"
    root.mkdir(parents=True, exist_ok=True)
    # Ask first whether the disk could hold it at all: a huge recipe's fingerprint takes long.
    held = sum(map(claims.shard_bytes, root.iterdir()))
    check_space(root, stored_bytes(plan, present) - held, "Set $SSLBENCH_CACHE to a larger disk.")
    folder = root / claims.identity(plan.description, split_fingerprints(plan, present)[1])
    if not _whole(folder, present):
        with FileLock(folder.with_suffix(".lock")):  # only to spare a second run the same work
            if not _whole(folder, present):
                names = " and ".join(present)
                log.info("Making %s (%s) once, in %s", plan.description.name, names, folder)
                build(plan, folder, splits=present)
    return folder


def _whole(folder: Path, splits: Sequence[str]) -> bool:
    """Whether every file matches its checksum, and the manifest lists the splits' members."""
    try:
        for split in splits:
            stored = open_dataset(folder, split)
            stored.responses()
        steering.receiver_of(stored)
    except UserError:
        return False
    if steering.is_needed(stored.manifest) and stored.manifest.steering_checksum is None:
        return False
    return all(split.members is not None for split in stored.manifest.splits.values())
