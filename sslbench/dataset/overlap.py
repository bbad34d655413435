"""Whether a test split holds sounds, rooms or heads that a model was trained on."""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sslbench.core.words import first_names
from sslbench.dataset.manifest import Member

_NOUNS = {"sounds": "groups of sounds", "rooms": "rooms", "heads": "heads"}


class Overlap(NamedTuple):
    """The members that were trained on and are tested on, as each side calls them."""

    trained: list[Member]
    tested: list[Member]

    @property
    def names(self) -> list[str]:
        """What overlaps, for a result's record: ``["sounds: p225", "heads: H3.sofa"]``."""
        return [f"{member.what}: {member.name}" for member in self.tested]

    def message(self, track: str | None = None) -> str:
        """Name the overlap, and show the recipe key that leaves it out of training.

        `track` is the built-in recipe that is tested on, if it is one.
        """
        found = []
        for what, noun in _NOUNS.items():
            if names := [member.name for member in self.tested if member.what == what]:
                found.append(f"{len(names):,} of its {noun} ({first_names(names)})")
        if track:
            key = f"leave_out.tracks = {json.dumps([track])}"
        else:
            trained = sorted({member.name for member in self.trained})
            key = f"leave_out.groups = {json.dumps(trained, ensure_ascii=False)}"
        return (
            f"The test split overlaps the training data in {' and '.join(found)}. Train again "
            f"with this line at the top of the training recipe:\n  {key}"
        )


def find_overlap(
    trained: Iterable[Member], tested: Iterable[Member], held_out: Collection[str]
) -> Overlap | None:
    """What was trained on and is tested on, by content; None if nothing is.

    Only what the test's dataset holds out counts: a head that is in all its splits is no overlap.
    """
    trained, tested = list(trained), [member for member in tested if member.what in held_out]
    overlap = Overlap(_sharing(trained, tested), _sharing(tested, trained))
    return overlap if overlap.tested else None


def _sharing(members: list[Member], others: list[Member]) -> list[Member]:
    known = {(other.what, identity) for other in others for identity in other.identities}
    return [m for m in members if any((m.what, identity) in known for identity in m.identities)]
