"""How often the paired test tells apart models that are equally good, and finds a true gap."""

from collections.abc import Iterator
from itertools import combinations

import click
import numpy as np

from sslbench.core.tables import render
from sslbench.metrics import intervals, paired
from sslbench.scoring.ranking import gap_intervals
from sslbench.scoring.tallies import Tally

# Sound groups, rooms, and whether each sound is heard in every room.
DESIGNS = {
    "40 groups": (40, 1, False),
    "120 groups in 40 rooms": (120, 40, False),
    "30 groups crossed with 20 rooms": (30, 20, True),
    "8 groups": (8, 1, False),
    "20 groups crossed with 6 rooms": (20, 6, True),
}
# The first and the last entry's spread of log errors.
ALIKE, UNLIKE, FAR_APART = (0.8, 0.8), (0.4, 0.8), (0.3, 1.0)


def clips_of(groups: int, rooms: int, crossed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's group and room. The largest group has ten times the clips of the smallest."""
    group = np.repeat(np.arange(groups), np.geomspace(2, 20, groups).round().astype(int))
    if crossed:
        return np.repeat(group, rooms), np.tile(np.arange(rooms), len(group))
    return group, group * rooms // groups


def log_normal(rng: np.random.Generator, spread: float, unit: np.ndarray) -> np.ndarray:
    """A factor with mean 1 for each unit, by clip."""
    if not unit.any():
        return np.ones(len(unit))
    return rng.lognormal(-(spread**2) / 2, spread, unit.max() + 1)[unit]


def verdicts(
    design: str, spreads: np.ndarray, boards: int, handicap: float = 1.0, seed: int = 0
) -> Iterator[bool]:
    """For each simulated board, whether any two entries were told apart.

    An error is a product of log-normal factors: how hard its group is for all, and how the entry
    fares with the group, the room and the clip. All entries have the same expected error, but for
    the last one's `handicap`.
    """
    group, room = clips_of(*DESIGNS[design])
    draws, rng = intervals.resampling(group, room), np.random.default_rng(seed)
    halves, pairs = paired.halves(draws), list(combinations(range(len(spreads)), 2))
    units = group, room, np.arange(len(group))
    for _ in range(boards):
        hard = 5 * log_normal(rng, 0.5, group)
        errors = [hard * np.prod([log_normal(rng, s, u) for u in units], axis=0) for s in spreads]
        errors[-1] *= handicap
        counted = [Tally("mae_deg", each, np.ones(len(group))) for each in errors]
        found = gap_intervals(counted, pairs, halves)
        yield any(ends is not None and ends[0] * ends[1] > 0 for ends in found)


@click.command()
@click.option("--boards", default=1000, show_default=True, help="For each cell of the table.")
def main(boards: int) -> None:
    """Print the share of boards on which any two entries are told apart."""
    columns = {
        "2 alike": (np.linspace(*ALIKE, 2), 1),
        "15 alike": (np.linspace(*ALIKE, 15), 1),
        "2 unlike": (np.linspace(*UNLIKE, 2), 1),
        "15 unlike": (np.linspace(*UNLIKE, 15), 1),
        "2 far apart": (np.linspace(*FAR_APART, 2), 1),
        "One twice as bad": (np.linspace(*ALIKE, 2), 2),
    }
    rows = []
    for design in DESIGNS:
        shares = [np.mean([*verdicts(design, s, boards, times)]) for s, times in columns.values()]
        rows.append([design, *(f"{100 * share:.1f} %" for share in shares)])
    print(render(["Test set", *columns], rows, "markdown"))


if __name__ == "__main__":
    main()
