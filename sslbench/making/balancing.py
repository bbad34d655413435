"""Dealing groups of recordings into splits, with each kind and angle spread as groups allow."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sslbench import seeds
from sslbench.making.splitting import SHARES

_FIRST_SERVED = ("test", "train", "val")


def deal(
    groups: Sequence[str], kinds: Sequence[str], azimuths_deg: Sequence[float], seed: int
) -> dict[str, str]:
    """The split of each group, given each recording's group, kind and azimuth.

    Each group goes to a split that lacks its kinds, and else to the one that is furthest below its
    share (7:1:2) of such groups. Groups count alike whatever their length, so that cutting
    recordings another way moves none to another split.
    """
    holds: dict[str, set[tuple[str, float | None]]] = defaultdict(set)
    for group, kind, azimuth in zip(groups, kinds, azimuths_deg, strict=True):
        holds[group] |= {(kind, None), (kind, azimuth), ("", azimuth), ("", None)}
    total = Counter(trait for traits in holds.values() for trait in traits)
    has: dict[str, Counter[tuple[str, float | None]]] = {split: Counter() for split in SHARES}

    def fullness(split: str, group: str) -> tuple[bool, int, float]:
        # What fewer groups hold than there are splits cannot be spread.
        traits = [trait for trait in holds[group] if total[trait] >= len(SHARES)]
        known_kinds = sum(has[split][trait] > 0 for trait in traits if trait[1] is None)
        shares = sorted(has[split][trait] / total[trait] / SHARES[split] for trait in traits)
        return bool(has[split]), known_kinds, round(sum(shares), 12)

    dealt = {}
    for group in sorted(holds, key=lambda g: (-len(holds[g]), seeds.key(seed, "split", g))):
        dealt[group] = min(_FIRST_SERVED, key=lambda split: fullness(split, group))
        has[dealt[group]].update(holds[group])
    return dealt
