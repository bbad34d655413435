"""Faults in the wiring of any receiver: channels that are dead, doubled, reversed or out of order.

`numbers` are the channels' own in their file, counted from 0, in the order of the receiver's.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sslbench.core.words import listed
from sslbench.corpora.advice import setting
from sslbench.corpora.levels import DEAD_DB
from sslbench.corpora.matching import Templates

_NULL_DB = -20.0  # a channel that should be this much weaker than another may well be silent
_SAME, _DISTINCT = 1e-6, 1e-2  # one less the squared correlation of two channels
_LEAST_MATCH = 0.3
_LUCK = 0.45  # what the best of many changes may add to one recording's match by chance
_LEAST_GAIN = 0.25  # of the match, for the pairs of channels that a change bears on
_MOVE_COST = 0.05  # of the match, if all channels move: the simplest order that fits is named
_FURTHER = 3  # channels' worth of gain, by which another order must beat a single exchange
_RESTARTS = 160  # channels, over all the searches that start from a random order


def channel_faults(
    sound: np.ndarray, numbers: Sequence[int], expected: np.ndarray | None = None
) -> list[str]:
    """The channels of (channel, sample) audio that are dead or doubled, in words.

    `expected` (direction, channel, tap) is the receiver's response to where the sources are. A null
    there excuses a silent channel, and a symmetry excuses two that are alike.
    """
    energy, unlike = _compare(sound - sound.mean(axis=1, keepdims=True))
    dead = energy <= energy.max() * 10 ** (DEAD_DB / 10)
    doubled = np.triu(unlike < _SAME, 1) & ~dead & ~dead[:, None]
    if expected is not None:
        energy, unlike = _compare(np.hstack(list(expected)))
        dead &= energy > energy.max() * 10 ** (_NULL_DB / 10)
        doubled &= unlike > _DISTINCT
    faults = [f"channel {numbers[n]} is dead" for n in np.flatnonzero(dead).tolist()]
    for copy in np.flatnonzero(doubled.any(axis=0)).tolist():
        first = int(doubled[:, copy].argmax())
        faults.append(f"channel {numbers[copy]} doubles channel {numbers[first]}")
    return faults


def alike_channels(expected: np.ndarray, numbers: Sequence[int]) -> list[str]:
    """The pairs, in words, that have the same responses (direction, channel, tap) throughout."""
    sound = np.hstack(list(expected))
    energy = np.square(sound).sum(axis=1)
    return [
        f"{numbers[one]} and {numbers[other]}"
        for one, other in itertools.combinations(range(len(sound)), 2)
        if np.square(sound[one] - sound[other]).sum() < _DISTINCT * energy[one]
    ]


def _compare(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's energy, and one less the squared correlation of each pair."""
    wide = sound.astype(np.float64)
    products = wide @ wide.T
    energy = np.diag(products)
    return energy, 1 - products**2 / (np.outer(energy, energy) + 1e-300)


@dataclass(frozen=True)
class Rewiring:
    """The channels taken in another `order`, or with those in `inverted` turned back."""

    order: tuple[int, ...]
    inverted: tuple[int, ...] = ()
    match: float = 0.0  # the recordings' mean, once that is done

    def apply(self, covariance: np.ndarray) -> np.ndarray:
        """The (band, channel, channel) covariance that the audio would then have."""
        signs = np.where(np.isin(self.order, self.inverted), -1, 1).astype(np.float32)
        return covariance[:, self.order][:, :, self.order] * np.outer(signs, signs)

    @property
    def share(self) -> float:
        """The share of the pairs of channels that it bears on."""
        count = len(self.order)
        kept = sum(n == old and n not in self.inverted for n, old in enumerate(self.order))
        return 1 - kept * (kept - 1) / (count * (count - 1))

    def describe(
        self, numbers: Sequence[int], invert_channel: int | None, *, flag: bool, key: bool = True
    ) -> str:
        """The fault and its remedy. `flag` and `key` name the command's option and recipe's key."""
        if not self.inverted:
            order = [numbers[n] for n in self.order]
            moved = sorted(new for new, old in zip(order, numbers, strict=True) if new != old)
            fault = "are exchanged" if len(moved) == 2 else "are in the wrong order"
            remedy = setting("channels", order, flag=flag, key=key)
            return f"Channels {listed(moved)} {fault}: the audio fits with {remedy}."
        wrong = [numbers[n] for n in self.inverted]
        if wrong == [invert_channel]:
            remedy = f"Leave out {setting('invert_channel', wrong[0], flag=flag, key=key)}"
        elif len(wrong) == 1 and invert_channel is None:
            remedy = f"Use {setting('invert_channel', wrong[0], flag=flag, key=key)}"
        else:
            remedy = "Turn back all but one in an editor"
        which = "channel" if len(wrong) == 1 else "channels"
        return f"The polarity of {which} {listed(wrong)} is opposite to the others'. {remedy}."


def is_better(before: np.ndarray, after: np.ndarray, share: float = 1.0) -> bool:
    """Whether a change raises the recordings' matches (recording,) by more than rooms do."""
    gain = after - before
    chance = (0.2 + 2 * gain.std()) / np.sqrt(len(gain))
    needed = max(_LEAST_GAIN * after.mean(), chance) * share
    least = _LEAST_MATCH + _LUCK / np.sqrt(len(gain))
    return bool(after.mean() >= least and gain.mean() > needed)


def rewirings(
    templates: Templates,
    covariances: Sequence[np.ndarray],
    near: Sequence[np.ndarray] | None = None,
) -> list[Rewiring]:
    """The changes of polarity and of order under which the audio fits clearly better, best first.

    Parameters
    ----------
    covariances
        Of each recording, from `templates.covariance`.
    near
        For each recording, the indices of the directions that its label allows, the nearest first.
        Without labels no order is sought, as many orders sound like a source somewhere else.
    """
    as_given = tuple(range(templates.channels))
    among = near or [np.arange(len(templates.directions))] * len(covariances)

    def matches(change: Rewiring) -> np.ndarray:
        pairs = zip(covariances, among, strict=True)
        return np.array([templates.match(change.apply(one), own).max() for one, own in pairs])

    before = matches(Rewiring(as_given))
    reversal, best = Rewiring(as_given), before.mean()
    while len(reversal.inverted) < len(as_given) // 2:
        rest = sorted({*as_given} - {*reversal.inverted}, reverse=True)
        trials = [Rewiring(as_given, tuple(sorted([*reversal.inverted, n]))) for n in rest]
        means = [matches(trial).mean() for trial in trials]
        if max(means) <= best + _MOVE_COST / len(as_given):
            break
        reversal, best = trials[int(np.argmax(means))], max(means)
    changes = [reversal]
    if near:
        exchange, order = map(Rewiring, _orders(templates, covariances, [own[0] for own in near]))
        simpler = matches(exchange)
        suffices = is_better(before, simpler, exchange.share) and not is_better(
            simpler, matches(order), _FURTHER / len(as_given)
        )
        changes.append(exchange if suffices else order)
    found = []
    for change in changes:
        after = matches(change)
        if change.share and is_better(before, after, change.share):
            found.append(Rewiring(change.order, change.inverted, float(after.mean())))
    return sorted(found, key=lambda change: -change.match)


def _orders(
    templates: Templates, covariances: Sequence[np.ndarray], directions: Sequence[int]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The best exchange of two channels, and the best of any order.

    That is found by exchanging for as long as it helps, from the given order and from random ones.
    """
    count = templates.channels
    pairings = zip(*map(templates.pairings, covariances, directions), strict=True)
    heard, expected = (np.reshape(each, (-1, count**2)) for each in pairings)
    # How well each pair of the file's channels would do as each pair of the receiver's.
    suits = (heard.T @ expected.conj()).real / len(covariances)
    as_given = np.arange(count)
    moves = np.tile(as_given, (1 + count * (count - 1) // 2, 1))  # the first changes nothing
    for move, (one, other) in zip(moves[1:], itertools.combinations(as_given, 2), strict=True):
        move[[one, other]] = other, one

    def score(orders: np.ndarray) -> np.ndarray:
        pairs = (count * orders[:, :, None] + orders[:, None]).reshape(len(orders), -1)
        moved = (orders != as_given).mean(axis=1)
        return suits[pairs, np.arange(count**2)].sum(axis=1) - _MOVE_COST * moved

    def climb(order: np.ndarray) -> tuple[float, tuple[int, ...]]:
        while (scores := score(order[moves])).argmax():
            order = order[moves[scores.argmax()]]
        return scores[0], tuple(order.tolist())

    random = np.random.default_rng(0)
    starts = [as_given, *(random.permutation(count) for _ in range(_RESTARTS // count))]
    return tuple(moves[score(moves).argmax()].tolist()), max(map(climb, starts))[1]
