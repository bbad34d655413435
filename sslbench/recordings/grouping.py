"""Which recordings hold the same sentence, piece or take, and so belong in one split."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import PurePosixPath

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sslbench.errors import UserError, refuse
from sslbench.recordings import sameness
from sslbench.recordings.delays import RATE
from sslbench.recordings.listing import Entry
from sslbench.recordings.survey import Take
from sslbench.sounds import audio

log = logging.getLogger(__name__)

MAX_COMPARED = 2000  # at worst, every two are compared
_MAX_COMPARED_IN_TEST = 500  # with one split, groups decide only the error bars
NAME_GROUPS = "Name the speaker, piece or take with {group} in the pattern or a group column"

_NUMBER = re.compile(
    r"(?:[-+−–]|(?<![a-z])(?:minus|plus|neg|pos|left|right|[mplr])_?|(?<=az)[mp])?"
    r"(?<!\d)(\d+(?:[.,]\d+)?)(?:_?(?:left|right|[lr])(?![a-z]))?"
)
_Links = list[tuple[int, int]]


def find_groups(takes: Sequence[Take], test_only: bool) -> tuple[list[str], list[str]]:
    """Each take's group, and its block: a group, or several that must not be parted.

    Groups that the user gave stand. Without them, takes are of one group if they come from one
    file, if their paths differ only in the angle, or if they sound the same.
    """
    entries = [take.entry for take in takes]
    copies = _sharing([(take.identity, take.entry.start_s)] for take in takes)
    has_splits = bool(entries[0].split) and not test_only
    compared = len(takes) <= (_MAX_COMPARED_IN_TEST if test_only else MAX_COMPARED)
    if entries[0].group:
        groups = [entry.group for entry in entries]
        if has_splits:
            _refuse_parted(entries, groups, "the group {}")
            _refuse_parted(entries, _named(copies, [[e.name] for e in entries]), "a copy of {}")
        if has_splits or test_only:
            return groups, groups
        links = copies + _sharing([group] for group in groups)
        # Groups that keep to one angle may be file names, with the angle still in them.
        if single := np.flatnonzero(_at_one_angle(takes, groups)).tolist():
            as_files = [replace(entries[n], name=f"{groups[n]}.wav") for n in single]
            among = _sharing(map(_without_angle, as_files))
            if len(single) <= MAX_COMPARED:
                among += _sounding_alike([takes[n] for n in single])[0]
            links += [(single[first], single[second]) for first, second in among]
        return groups, _named(links, [[group] for group in groups])

    if not (compared or test_only):
        raise UserError(
            f"Found {len(takes):,} recordings and no groups, which are worked out for at most "
            f"{MAX_COMPARED:,}. {NAME_GROUPS}, or use --test-only."
        )
    alike, brief = _sounding_alike(takes) if compared else ([], [])
    links, names = copies + alike, [_without_angle(entry) for entry in entries]
    if has_splits:
        _refuse_parted(entries, _named(links, names), "what sounds like one recording, {},")
        names = [[f"{e.split}/{n}" for n in own] for e, own in zip(entries, names, strict=True)]
    links += _sharing(names) + _sharing([(e.name, has_splits and e.split)] for e in entries)
    if not (has_splits or test_only):
        # Nothing shows whether these are one clap played again, so they are not parted.
        lone = _at_one_angle(takes, _named(links, names))
        links += _sharing([e.kind] * (lone[n] and brief[n]) for n, e in enumerate(entries))
    groups = _named(links, names)
    log.info(
        "No groups were given. Going by names and sound, the number of different sentences, pieces "
        "or takes is %d. One speaker's different sentences are not seen as related.",
        len(set(groups)),
    )
    return groups, groups


def _at_one_angle(takes: Sequence[Take], groups: Sequence[str]) -> list[bool]:
    """For each take, whether its whole group lies at one azimuth."""
    placed = {(group, take.azimuth_deg) for take, group in zip(takes, groups, strict=True)}
    count = Counter(group for group, _ in placed)
    return [count[group] == 1 for group in groups]


def _without_angle(entry: Entry) -> list[str]:
    """The path with * for its angle, for each number in it that may be the angle."""
    path = PurePosixPath(entry.name.casefold())
    name = str(path.with_suffix(""))
    sizes = {abs(entry.azimuth_deg), entry.azimuth_deg % 360, -entry.azimuth_deg % 360}
    spans = [m.span() for m in _NUMBER.finditer(name) if float(m[1].replace(",", ".")) in sizes]
    if not spans:  # folders may be named for the place: "left", "position-a"
        return [f"{entry.kind}/{path.stem}".removeprefix("/")]
    choices = [[span] for span in spans]
    in_folder = [span for span in spans if span[0] < name.rfind("/")]
    choices += [[in_folder[-1], span] for span in spans if in_folder and span not in in_folder]
    names = []
    for chosen in choices:
        text = name
        for start, stop in reversed(chosen):
            text = f"{text[:start]}*{text[stop:]}"
        # Some write a sign only when it is a minus, and it may follow a dash: "a-30", "a--30".
        names.append(re.sub(r"[-_ ]+\*", "*", text))
    return names


def _sharing(marks: Iterable[Iterable[Hashable]]) -> _Links:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(mark, n), n) for n, own in enumerate(marks) for mark in own]


def _sounding_alike(takes: Sequence[Take]) -> tuple[_Links, list[bool]]:
    """Links between takes of one sound, and which takes are too brief to tell."""
    prints = [sameness.Print(sound) for sound in _openings(takes)]
    links = sameness.same_sounds(prints, [take.azimuth_deg for take in takes])
    return list(links), [bool(one.brief) for one in prints]


def _openings(takes: Sequence[Take]) -> Iterator[np.ndarray]:
    for track, own in groupby(takes, lambda take: take.track):
        most = round(sameness.LISTENED_S * track.sample_rate)
        spans = [(t.clips[0][0], min(t.clips[0][0] + most, t.clips[-1][1])) for t in own]
        yield from (audio.resample(x, track.sample_rate, RATE) for x in track.excerpts(spans))


def _named(links: _Links, names: Sequence[Sequence[str]]) -> list[str]:
    """For each take, the commonest of the names that it and all linked to it go by."""
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(names),) * 2)
    _, cluster = connected_components(graph, directed=False)
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for number, own in zip(cluster, names, strict=True):
        counts[number].update(own)
    chosen, used = {}, Counter[str]()
    for number, count in counts.items():
        name = min(count, key=lambda name: (-count[name], name))
        used[name] += 1
        chosen[number] = name if used[name] == 1 else f"{name} ({used[name]})"
    return [chosen[number] for number in cluster]


def _refuse_parted(entries: Sequence[Entry], groups: Sequence[str], what: str) -> None:
    places: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry, group in zip(entries, groups, strict=True):
        places[group].setdefault(entry.split, entry)
    refuse(
        "The given splits leak: a model would be tested on what it was trained on. Put each group "
        "in one split, or leave the splits out to have them dealt",
        [
            f"{what.format(repr(group))} is in "
            + " and ".join(f"{split} ({entry})" for split, entry in splits.items())
            for group, splits in places.items()
            if len(splits) > 1
        ],
    )
