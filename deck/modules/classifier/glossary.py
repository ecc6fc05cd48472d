"""What texts with a common label are like, in the default embedding model's space.

A label's name lies far from its texts: no junk mail says "spam". So its vector is moved towards the
texts of the glossary's entries of that name, and in the way that all names differ from their texts.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from media.text.keywords import STOP_WORDS, stems, words

VECTORS_FILE = Path(__file__).with_name("glossary.npz")

Array = NDArray[np.float64]

# A name counts as an entry's not at all at the first cosine, and fully at the second.
_SYNONYM = (0.75, 0.95)
_TEMPERATURE, _RIDGE, _SHIFT = 0.05, 3, 0.5


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled


def word_stems(text: str) -> frozenset[str]:
    found = [each for each in words(text) if not any(each in stop for stop in STOP_WORDS.values())]
    return frozenset().union(*stems(found))


class Glossary:
    def __init__(
        self, names: Array, entries: NDArray[np.intp], centres: Array, written: Iterable[str]
    ) -> None:
        """`entries` has each name's entry, in order. An entry has a centre and written names."""
        self._stems = [word_stems(each) for each in written]
        self._names, self._centres = names.astype(float), centres.astype(float)
        self._first_names = np.unique(entries, return_index=True)[1]
        gaps, self._mean_name = self._centres[entries] - self._names, self._names.mean(axis=0)
        spread, self._mean_gap = self._names - self._mean_name, gaps.mean(axis=0)
        ridge = _RIDGE * np.eye(names.shape[1])
        self._slopes = np.linalg.solve(spread.T @ spread + ridge, spread.T @ gaps)

    def as_texts(self, names: Array) -> Array:
        gaps = (names - self._mean_name) @ self._slopes + self._mean_gap
        weights = self._weights(names)
        known = weights @ self._centres / weights.sum(axis=1, keepdims=True).clip(1)
        return unit(unit(names + _SHIFT * gaps) + known)

    def synonyms(self, names: Array) -> dict[str, float]:
        """The stems of the other names of a label's entries, each with how surely it is one."""
        weights = self._weights(names).max(axis=0)
        surest_last = (each for each in np.argsort(weights) if weights[each])
        return {stem: float(weights[each]) for each in surest_last for stem in self._stems[each]}

    def _weights(self, names: Array) -> Array:
        cosines = np.maximum.reduceat(names @ self._names.T, self._first_names, axis=1)
        nearest = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / _TEMPERATURE)
        weights: Array = np.interp(cosines, _SYNONYM, (0, 1)) * nearest
        return weights

    def best_cosine(self, text: Array) -> float:
        """How near the text comes to any entry."""
        return float((self._centres @ text).max())


@cache
def glossary() -> Glossary:
    with np.load(VECTORS_FILE) as saved:
        return Glossary(**saved)
