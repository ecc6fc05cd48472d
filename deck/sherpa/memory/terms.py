"""Keywords: their BM25 weights in a memory, and their rarity in a query."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from deck.sherpa.memory.codes import codes
from deck.sherpa.memory.translations import equivalents
from media.text.folding import fold
from media.text.keywords import keywords, languages, occurrences, stems, words, written_words
from media.text.passages import Span

MOST_QUERY_WORDS = 32

# BM25 against a fixed length, so that a stored weight never changes. Past the longest length a
# memory loses nothing more, which keeps a long one findable by a word that it says once.
_SATURATION, _USUAL_LENGTH, _LONGEST_LENGTH = 1.2, 20, 100
WEIGHT_UNIT = 100
NAME_WEIGHT = 250
"""More than any word of the content can weigh, which is 220."""
# Rarity is computed as if there were this many memories. Among a handful, no word would be rare.
_SMALLEST_SHELF = 100

_JOINT = re.compile(r"(?<=[a-zà-ÿ])(?=[A-ZÀ-Þ\d])")

Word = frozenset[str]
"""The stems of a query word and its translations, since its language may not be the memory's."""


class TermCount(TypedDict):
    term: str
    memories: int
    """How many memories have the term."""
    among: int


def term_weights(content: str, names: Iterable[str] = ()) -> dict[str, int]:
    """`names` are what the memory is called by: its title, file name, speakers and tags."""
    spoken = languages(content)
    found = keywords(content, spoken)
    damping = _SATURATION * (1 + min(len(found), _LONGEST_LENGTH) / _USUAL_LENGTH) / 2
    counts = Counter(term for word in stems(found, spoken) for term in word)
    counts |= Counter(form for _, forms in codes(content) for form in forms)
    return {
        term: round(WEIGHT_UNIT * count * (_SATURATION + 1) / (count + damping))
        for term, count in counts.items()
    } | {term: NAME_WEIGHT for name in names for term in _name_terms(name)}


def _name_terms(name: str) -> set[str]:
    """A file called MarchReport is also found by either word."""
    found = _telling(name) + _telling(_JOINT.sub(" ", name))
    return {form for _, forms in codes(name) for form in forms}.union(*stems(found))


def _telling(text: str) -> list[str]:
    return keywords(text, languages(text)) or words(text)


def query_words(query: str) -> list[Word]:
    found, spoken = _telling(query), languages(query)
    plain = (own | equivalents(word, spoken) for word, own in zip(found, stems(found), strict=True))
    return list(dict.fromkeys([*plain, *(Word(forms[:1]) for _, forms in codes(query))]))


def only_translated(query: str) -> set[str]:
    """The terms that a query has from translations, and not as it was typed."""
    found, spoken = _telling(query), languages(query)
    return {term for word in found for term in equivalents(word, spoken)}.difference(*stems(found))


def terms_of(asked: list[Word]) -> list[str]:
    return sorted(set().union(*asked))


def _rarity(count: int, among: int) -> float:
    return math.log(1 + (among - count + 0.5) / (count + 0.5))


@dataclass(frozen=True)
class QueryTerms:
    """The query's words that occur in the user's memories, and how rare each is there."""

    rarity: dict[Word, float]
    total: float
    """The sum of the rarities, with the words that no memory has counted as the rarest."""

    @classmethod
    def of(cls, asked: list[Word], counts: list[TermCount]) -> Self:
        having = {row["term"]: row["memories"] for row in counts}
        among = max([_SMALLEST_SHELF, *(row["among"] for row in counts)])
        rarity, unknown = {}, 0
        for word in asked:
            if known := frozenset(word & having.keys()):
                rarity[known] = _rarity(max(having[term] for term in known), among)
            else:
                unknown += 1
        rarest = sorted(rarity, key=lambda word: -rarity[word])[:MOST_QUERY_WORDS]
        kept = {word: rarity[word] for word in rarest}
        return cls(kept, sum(kept.values()) + unknown * _rarity(1, among) or 1)

    @property
    def terms(self) -> list[str]:
        return [term for word in self.rarity for term in sorted(word)]

    @property
    def rarities(self) -> list[float]:
        """One for each of `terms`."""
        return [rarity for word, rarity in self.rarity.items() for _ in word]

    def by_word(
        self, weights: list[list[int]], without: Container[str] = ()
    ) -> NDArray[np.float64]:
        """Given each memory's weight for each of `terms`, its weight for each word."""
        by_term = np.array(weights, float).reshape(len(weights), len(self.terms))
        by_term *= [term not in without for term in self.terms]
        firsts = np.cumsum([0, *map(len, self.rarity)])[:-1]
        return np.maximum.reduceat(by_term, firsts, axis=1) if self.rarity else by_term

    def weigh(self, by_word: NDArray[np.float64] | NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(by_word @ np.array(list(self.rarity.values()), float))

    def share(self, has_word: NDArray[np.bool_]) -> NDArray[np.float64]:
        """How much of the query each memory has, by rarity."""
        return self.weigh(has_word) / self.total

    def found_in(self, text: str) -> list[tuple[Span, Word]]:
        """Each place where the text has one of the query's words, and which one it is."""
        word_of = {term: word for word in self.rarity for term in word}
        # Stemming changes only a word's end, and takes most of the time in a long text.
        starts = tuple({term[: max(1, min(4, len(term) - 2))] for term in word_of})
        distinct = [each for each in set(written_words(text)) if fold(each).startswith(starts)]
        matched = {
            written: word_of[min(shared)]
            for written, stemmed in zip(distinct, stems(list(map(fold, distinct))), strict=True)
            if (shared := stemmed & word_of.keys())
        }
        found = [(Span(*each.span()), matched[each[0]]) for each in occurrences(matched, text)]
        if all(map(str.isalpha, word_of)):
            return found
        # An amount or a reference is one match, in place of its parts.
        whole = [
            (span, word_of[form])
            for span, forms in codes(text)
            for form in forms
            if form in word_of and not form.isalpha()
        ]
        spans = {at: span for span, _ in whole for at in range(*span)}
        return sorted({(spans.get(span.start, span), word) for span, word in found + whole})


NO_TERMS = QueryTerms.of([], [])
