"""Deciding which voiceprints of a recording are one person's.

Two groups of voiceprints are merged when they resemble each other nearly as much as each resembles
itself. A fixed similarity would not do: a telephone line makes all voices more alike, and an echo
makes one voice less like itself.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float32]

_SAME_PERSON = 0.62
# Tried in turn until there are as many speakers as the caller said. Any stricter, and one voice
# is split in place of finding someone who barely spoke.
_STRICTER = (0.7, 0.8)
# What is assumed of a small group's likeness to itself, and how many pairs that counts for.
_USUAL_LIKENESS, _USUAL_PAIRS = 0.55, 4
# Without a floor, a group that wrongly holds two people would draw in all the others.
_LEAST_LIKENESS = 0.45
_CLEAR_S = 1
# Laughter, coughs and shouts make groups of their own, and more of them in a longer recording.
_LEAST_SHARE, _LEAST_S = 0.03, (_CLEAR_S, 10)
_MINOR_S, _MINOR_SHARE, _MINOR_SAME_PERSON = 20, 0.2, 0.5
# These bound the tables of similarities, whatever the recording's length.
_BLOCK, _MOST_GROUPS = 400, 800


@dataclass(frozen=True)
class Voiceprints:
    """A row for each turn."""

    vectors: Numbers
    seconds: Numbers
    clear_s: Numbers
    neighbours: Numbers
    """The mean voiceprint of the nearby turns that the segmentation gave the same person."""


@dataclass
class _Groups:
    sums: Numbers
    counts: Numbers
    seconds: Numbers

    def __getitem__(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "_Groups":
        return _Groups(self.sums[rows].copy(), self.counts[rows].copy(), self.seconds[rows].copy())

    def __len__(self) -> int:
        return len(self.counts)

    def absorb(self, into: int, other: int) -> None:
        for column in (self.sums, self.counts, self.seconds):
            column[into] += column[other]

    def scaled(self) -> Numbers:
        """The product of two rows is the groups' mean similarity, relative to their own."""
        counts = self.counts
        pairs = np.square(self.sums).sum(axis=1) - counts
        own = (pairs + _USUAL_PAIRS * _USUAL_LIKENESS) / (counts * (counts - 1) + _USUAL_PAIRS)
        rows: Numbers = self.sums / (counts * np.sqrt(own.clip(_LEAST_LIKENESS)))[:, None]
        return rows


def likeness(prints: Voiceprints, count: int | None = None) -> Numbers:
    """How like each turn is to each speaker: a column for each, and `count` of them at most."""
    turns = _clear_turns(prints)
    if not len(turns):
        return np.ones((len(prints.seconds), 1), np.float32)
    least_s = float(np.clip(_LEAST_SHARE * prints.seconds.sum(), *_LEAST_S))
    people = _without_minor(_sizeable(_clustered(turns, _SAME_PERSON), least_s))
    if count:
        for threshold in (_SAME_PERSON, *_STRICTER):
            if len(people) >= count:
                break
            found = _clustered(turns, threshold)
            people = max(people, _sizeable(found, least_s), key=len)
            # Someone who is known to be there may have said very little.
            if len(people) < count:
                people = max(people, _sizeable(found, _CLEAR_S), key=len)
        people = _reduced(people, count)
    centres = people.sums / np.linalg.norm(people.sums, axis=1, keepdims=True)
    table: Numbers = (2 * prints.vectors + prints.neighbours) / 3 @ centres.T
    return table


def _clear_turns(prints: Voiceprints) -> _Groups:
    """Short turns share a voiceprint, which must count once."""
    clear = prints.clear_s >= _CLEAR_S
    vectors = prints.vectors[clear]
    _, firsts, places = np.unique(vectors, axis=0, return_index=True, return_inverse=True)
    seconds = np.bincount(places, prints.seconds[clear]).astype(np.float32)
    return _Groups(vectors[firsts], np.ones_like(seconds), seconds)[firsts.argsort()]


def _clustered(turns: _Groups, threshold: float) -> _Groups:
    if len(turns) <= _BLOCK:
        return _merged(turns[:], threshold)
    # A stricter first round, since a wrong merge cannot be undone with the whole in view.
    blocks = [
        _merged(turns[first : first + _BLOCK], threshold + 0.1)
        for first in range(0, len(turns), _BLOCK)
    ]
    columns = zip(*((each.sums, each.counts, each.seconds) for each in blocks), strict=True)
    groups = _Groups(*map(np.concatenate, columns))
    return _merged(groups[np.argsort(-groups.seconds)[:_MOST_GROUPS]], threshold)


def _merged(groups: _Groups, threshold: float) -> _Groups:
    """Agglomerative clustering: the closest two are merged, until none are close enough."""
    rows, left = groups.scaled(), np.ones(len(groups), bool)
    table = rows @ rows.T
    np.fill_diagonal(table, -np.inf)
    while True:
        into, other = divmod(int(table.argmax()), len(table))
        if table[into, other] < threshold:
            return groups[left]
        groups.absorb(into, other)
        left[other] = False
        rows[into] = groups[into : into + 1].scaled()[0]
        table[into] = table[:, into] = np.where(left, rows @ rows[into], -np.inf)
        table[other] = table[:, other] = table[into, into] = -np.inf


def _sizeable(groups: _Groups, least_s: float) -> _Groups:
    return groups[groups.seconds >= min(least_s, groups.seconds.max())]


def _without_minor(groups: _Groups) -> _Groups:
    """A little speech that is fairly like someone who says much more is taken for theirs."""
    rows, seconds = groups.scaled(), groups.seconds
    smaller = seconds[:, None] < np.minimum(_MINOR_S, _MINOR_SHARE * seconds)
    return groups[~(smaller & (rows @ rows.T >= _MINOR_SAME_PERSON)).any(axis=1)]


def _reduced(groups: _Groups, count: int) -> _Groups:
    """By Ward's rule, which merges a small odd group before two large and similar ones."""
    groups = groups[np.argsort(-groups.seconds)[: 8 * count]]
    while len(groups) > count:
        rows, seconds = groups.scaled(), groups.seconds
        weights = np.outer(seconds, seconds) / np.add.outer(seconds, seconds)
        costs = weights * (1 - rows @ rows.T)
        np.fill_diagonal(costs, np.inf)
        into, other = divmod(int(costs.argmin()), len(costs))
        groups.absorb(into, other)
        groups = groups[np.arange(len(groups)) != other]
    return groups
