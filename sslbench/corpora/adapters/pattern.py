"""Recordings whose labels stand in their paths."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sslbench.core.positions import COORDINATES
from sslbench.corpora.patterns import Pattern
from sslbench.corpora.recording import UNPLACED, Problem, Recording, still_source, text_fields


def read(files: Mapping[str, Path], pattern: Pattern) -> Iterator[Recording | Problem]:
    """A recording for each of `files`, or for each left and right one if there is an ``{ear}``."""
    pairs: dict[str, list[tuple[str, Recording]]] = defaultdict(list)
    for name, path in files.items():
        try:
            fields = pattern.match(name)
            if fields is None:
                text = f"{name}: no label, as it does not fit {pattern.text!r}."
                yield Problem(text, unpaired=True)
                continue
            place = {
                name: float(fields[field]) for field, name in COORDINATES.items() if field in fields
            }
            positions = still_source(**place) if "azimuth" in fields else UNPLACED
            recording = Recording(name, (path,), positions, **text_fields(fields))
        except ValueError as error:
            yield Problem(f"{name}: {error}")
            continue
        if "ear" in fields:
            pairs[fields["pair"].casefold()].append((fields["ear"][0].lower(), recording))
        else:
            yield recording
    yield from map(_both_ears, pairs.values())


def _both_ears(pair: list[tuple[str, Recording]]) -> Recording | Problem:
    ears = dict(pair)
    if len(pair) == len(ears) == 2:
        return replace(ears["l"], paths=ears["l"].paths + ears["r"].paths)
    names = ", ".join(recording.name for _, recording in pair)
    return Problem(f"{names}: expected one left and one right file of this name.", unpaired=True)
