"""The user's own sound files, in groups (speakers, pieces) that no two splits share."""

import logging
import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.core.grouping import first_connected
from sslbench.sounds import audio, excerpts, faults, passages
from sslbench.sounds.digests import content, remembered_contents
from sslbench.sounds.finding import composed, match, suffix

log = logging.getLogger(__name__)

SMALL_FILES, SMALL_BYTES = 2_000, 2**26  # a corpus within both is decoded when it is planned

_MOST_NAMED = 50


@dataclass(frozen=True)
class Corpus:
    """Sound files in groups. It holds no audio, and is cheap to send to another process.

    Attributes
    ----------
    groups
        Sorted names, the same on every machine.
    group_ids
        For each group, where it is on this machine: equal for two corpora that share the group.
    identity
        A hash of the groups and of their files' names and bytes, the same on every machine.
        It also covers which files are read otherwise than by release 0.1.0.
    loose
        With `group_by` "folder": the files that lie in no folder, so that each is a group.
    """

    groups: tuple[str, ...]
    group_ids: tuple[str, ...] = field(repr=False)
    identity: str
    loose: tuple[str, ...] = field(repr=False)
    _base: str = field(repr=False)
    _members: tuple[str, ...] = field(repr=False)  # a group's paths after the base, joined by NUL
    _digests: tuple[bytes, ...] = field(repr=False)  # 8 bytes for each of a group's files

    @property
    def files(self) -> list[Path]:
        """Every file's absolute path, group by group."""
        names = dict.fromkeys(name for members in self._members for name in members.split("\0"))
        return [Path(self._base + name) for name in names]

    def identities(self, group: str) -> list[str]:
        """Short hashes of the group's files and, last, of where it is on this machine.

        Groups that have one in common are one speaker or piece, though their corpora be grouped
        differently, hold copies under other names, or take different files from one folder.
        """
        index = self._index(group)
        place = xxhash.xxh3_64_digest(os.fsencode(self.group_ids[index]))
        digests = self._digests[index] + place
        return [digests[start : start + 6].hex() for start in range(0, len(digests), 8)]

    def excerpt(
        self, group: str, clip_key: int, sample_rate: int, before: int, after: int
    ) -> np.ndarray:
        """Part of one of the group's files, with sound beginning or going on at index `before`.

        Returns
        -------
        float32, (before + after,), mono at `sample_rate`, and zero where the file does not reach.
        """
        draws = seeds.Draws(seeds.key("excerpt", clip_key))
        name = draws.choice(self._members[self._index(group)].split("\0"))
        return excerpts.excerpt(Path(self._base + name), draws, sample_rate, before, after)

    def passage(self, group: str, draws: seeds.Draws, sample_rate: int, length: int) -> np.ndarray:
        """Up to `length` samples from anywhere in one of the group's files: mono float32."""
        index = self._index(group)
        names = self._members[index].split("\0")
        number = draws.integer(len(names))
        digest = self._digests[index][8 * number : 8 * number + 8]
        file = passages.FileVersion(self._base + names[number], digest)
        return passages.passage(file, draws, sample_rate, length)

    def _index(self, group: str) -> int:
        index = bisect_left(self.groups, group)
        if self.groups[index : index + 1] != (group,):
            raise KeyError(group)
        return index


class _File(NamedTuple):
    group: str
    name: str  # below its pattern's root
    path: str
    group_id: str
    loose: bool


def find_sounds(pattern: str | Path | Sequence[str | Path], group_by: str = "folder") -> Corpus:
    """Find and group sound files, and refuse all the bad ones that can be told cheaply.

    Parameters
    ----------
    pattern
        A glob pattern, a folder or a file, or a list of them.
    group_by
        "folder": the first folder below the pattern's fixed root. "file": each file alone. Or a
        regular expression whose one capture group is searched for in the path below that root.
    """
    patterns = [pattern] if isinstance(pattern, str | Path) else list(pattern)
    if not patterns:
        raise UserError("The list of sound files is empty; expected a pattern, folder or file.")
    found, problems = _gather(patterns, group_by)
    paths = list(dict.fromkeys(file.path for file in found))
    sizes = {path: _size(path) for path in paths}
    small = len(paths) <= SMALL_FILES and sum(sizes.values()) <= SMALL_BYTES
    problems += _bad_files(sizes, decode=small)
    refuse(f"Some sounds in {', '.join(map(str, patterns))} cannot be used", problems, _MOST_NAMED)

    contents = {path: content(path) for path in paths} if small else remembered_contents(paths)
    digests = {path: own.digest for path, own in contents.items()}
    leaders = _merge_copies(found, digests)
    groups: dict[str, list[_File]] = defaultdict(list)
    # The digest settles the order of namesakes from different roots, wherever those are.
    for file in sorted(found, key=lambda f: (leaders[f.group], f.group, f.name, digests[f.path])):
        groups[leaders[file.group]].append(file)
    identity = xxhash.xxh3_128()
    for group, members in groups.items():
        for file in members:
            identity.update(f"{group}\0{file.name}\0".encode(errors="surrogateescape"))
            identity.update(digests[file.path])
            if contents[file.path].was_read_short:
                identity.update(b"read whole")
    base = os.path.commonprefix(paths)  # noqa: RUF071 (only shortens the strings)
    return Corpus(
        tuple(groups),
        tuple(members[0].group_id for members in groups.values()),
        identity.hexdigest(),
        tuple(file.name for file in found if file.loose),
        base,
        tuple("\0".join(f.path[len(base) :] for f in members) for members in groups.values()),
        tuple(b"".join(digests[f.path] for f in members) for members in groups.values()),
    )


def _bad_files(sizes: dict[str, int], decode: bool) -> Iterator[str]:
    """What is wrong with these files. Of very many, only the suspect ones are opened."""
    for path, size in sizes.items():
        try:
            if decode:
                excerpts.check(Path(path))
            elif len(sizes) <= SMALL_FILES or size < 128 or suffix(path) not in faults.SUFFIXES:
                audio.probe(path)
        except UserError as error:
            yield str(error)


def _gather(patterns: Sequence[str | Path], group_by: str) -> tuple[list[_File], list[str]]:
    expression = None if group_by in ("folder", "file") else _expression(group_by)
    matches, problems = [], []
    for pattern in patterns:
        try:
            matches.append(match(pattern))
        except UserError as error:
            problems.append(str(error))
    # ["ann/*.wav", "bob/*.wav"] names two speakers, though each one's files lie in its root.
    several = len({root for root, _ in matches}) > 1
    found = []
    for root, names in matches:
        real, top = str(root.resolve()), f"{root}{os.sep}"
        places: dict[str, str] = {}
        for stored in names:
            name = composed(stored)
            if expression:
                captured = expression.search(name)
                if not captured or not captured[1]:
                    problems.append(
                        f"{top}{stored}: group_by {group_by!r} finds no group in {name!r}. "
                        "Change group_by, or leave the file out of the pattern."
                    )
                    continue
                group, place = captured[1], f"{real}::{captured[1]}"
            elif group_by == "folder" and several and "/" not in name:
                group, place = composed(Path(real).name), real
            else:
                head = stored if group_by == "file" else stored.partition("/")[0]
                if head not in places:
                    place = os.path.join(real, head)  # noqa: PTH118 (pathlib is 10 times slower)
                    places[head] = os.path.realpath(place) if os.path.islink(place) else place  # noqa: PTH114
                group, place = composed(head), places[head]
            loose = group_by == "folder" and not several and "/" not in name
            found.append(_File(group, name, top + stored, place, loose))
    return list(dict.fromkeys(found)), problems


def _expression(group_by: str) -> re.Pattern[str]:
    try:
        expression = re.compile(composed(group_by))
    except re.error as error:
        fault = f"is not a regular expression ({error})"
    else:
        if expression.groups == 1:
            return expression
        fault = f"has {expression.groups} capture groups"
    raise UserError(
        f'group_by {group_by!r} {fault}; expected "folder", "file" or a regular expression with '
        r"one capture group, such as '(p\d+)_' for p225_001.wav."
    )


def _size(path: str) -> int:
    """0 for a file that cannot be read, which `audio.probe` then names."""
    try:
        return os.stat(path).st_size if os.access(path, os.R_OK) else 0  # noqa: PTH116
    except OSError:
        return 0


def _merge_copies(found: list[_File], digests: dict[str, bytes]) -> dict[str, str]:
    """For each group, the first by name of all those that identical files tie it to."""
    copies = []
    first_with: dict[bytes, _File] = {}
    held: dict[str, list[bytes]] = defaultdict(list)
    for file in found:
        held[file.group].append(digests[file.path])
        first = first_with.setdefault(digests[file.path], file)
        if first.group != file.group:
            copies.append(f"{first.name} and {file.name}")
    if not copies:
        return {group: group for group in held}
    log.warning(
        "Groups that hold identical files count as one (copies found: %d, such as %s)",
        len(copies),
        copies[0],
    )
    groups = sorted(held)
    firsts = first_connected(held[group] for group in groups)
    return {group: groups[first] for group, first in zip(groups, firsts, strict=True)}
