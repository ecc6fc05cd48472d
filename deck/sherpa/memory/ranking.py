"""How well a memory answers a query: its best passage's cosine, plus a little BM25.

Scores are added instead of ranks being fused, so that keywords have no effect when the query is in
another language and matches none.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypedDict

from media.text.keywords import keywords, languages, stems, words
from media.text.passages import Span

KEYWORD_SHARE = 0.03
TURN_LIFT = 0.5
"""A turn of a conversation rises this part of the way to a better turn beside it."""
NEIGHBOURS = 2
"""On each side."""
SAME_CONVERSATION_S = 3600
MOST_QUERY_WORDS = 32

# BM25 against a fixed length, so that a stored weight never changes. Past the longest length a
# memory loses nothing more, which keeps a long one findable by a word that it says once.
_SATURATION, _USUAL_LENGTH, _LONGEST_LENGTH = 1.2, 20, 100
WEIGHT_UNIT = 100
NAME_WEIGHT = 250
"""More than any word of the content can weigh, which is 220."""
# Rarity is computed as if there were this many memories. Among a handful, no word would be rare.
_SMALLEST_SHELF = 100
_SPEAKER = re.compile(r"[^\n.?!]{0,60}?\b[A-ZÁÉÍÓÚÑ]\w*[\])]?: ")

Word = frozenset[str]
"""A query word's stems, since its language may not be the memory's."""


class TermCount(TypedDict):
    term: str
    memories: int
    """How many memories have the term."""
    among: int


class Candidate(NamedTuple):
    """A memory that a search may give, with what its score is computed from."""

    place: int
    is_turn: bool
    time: float
    weights: list[int]
    similarity: float | None = None
    nearest: Span | None = None
    """The passage that has that similarity."""
    score: float = 0


def is_turn(content: str) -> bool:
    return _SPEAKER.match(content[:100]) is not None


def term_weights(content: str, names: Iterable[str] = ()) -> dict[str, int]:
    """`names` are what the memory is called by: its title, file name, speakers and tags."""
    spoken = languages(content)
    found = keywords(content, spoken)
    damping = _SATURATION * (1 + min(len(found), _LONGEST_LENGTH) / _USUAL_LENGTH) / 2
    counts = Counter(term for word in stems(found, spoken) for term in word)
    return {
        term: round(WEIGHT_UNIT * count * (_SATURATION + 1) / (count + damping))
        for term, count in counts.items()
    } | {term: NAME_WEIGHT for word in stems(words(" ".join(names))) for term in word}


def query_words(query: str) -> list[Word]:
    return list(dict.fromkeys(stems(keywords(query, languages(query)) or words(query))))


def terms_of(asked: list[Word]) -> list[str]:
    return sorted(set().union(*asked))


@dataclass(frozen=True)
class QueryTerms:
    """The query's words that occur in the user's memories, and how rare each is there."""

    rarity: dict[Word, float]

    @classmethod
    def of(cls, asked: list[Word], counts: list[TermCount]) -> Self:
        having = {row["term"]: row["memories"] for row in counts}
        among = max([_SMALLEST_SHELF, *(row["among"] for row in counts)])
        rarity = {}
        for word in asked:
            if known := frozenset(word & having.keys()):
                count = max(having[term] for term in known)
                rarity[known] = math.log(1 + (among - count + 0.5) / (count + 0.5))
        rarest = sorted(rarity, key=lambda word: -rarity[word])[:MOST_QUERY_WORDS]
        return cls({word: rarity[word] for word in rarest})

    @property
    def terms(self) -> list[str]:
        return [term for word in self.rarity for term in sorted(word)]

    @property
    def rarities(self) -> list[float]:
        return [rarity for word, rarity in self.rarity.items() for _ in word]

    def keyword_score(self, weights: list[int]) -> float:
        """`weights` are a memory's, one for each of `terms`."""
        total, first = 0.0, 0
        for word, rarity in self.rarity.items():
            total += rarity * max(weights[first : first + len(word)])
            first += len(word)
        return KEYWORD_SHARE * total / WEIGHT_UNIT

    def best_of(self, content: str, spans: list[Span], nearest: Span | None) -> Span:
        """The span with most of the query's rare words. `nearest` wins if it has half as much."""

        def overlap(span: Span) -> float:
            said = set().union(*stems(words(span.of(content))))
            return sum(rarity for word, rarity in self.rarity.items() if word & said)

        if not self.rarity:
            return nearest or spans[0]
        best = max(spans, key=overlap)
        return nearest if nearest and 2 * overlap(nearest) >= overlap(best) else best


def scored(query_terms: QueryTerms, candidates: list[Candidate], limit: int) -> list[Candidate]:
    """Best first. A memory with no vector gets the lowest similarity of the top `limit`."""
    known = [each.similarity for each in candidates if each.similarity is not None]
    assumed = min(sorted(known, reverse=True)[:limit], default=0)
    hits = []
    for each in candidates:
        by_words, by_meaning = query_terms.keyword_score(each.weights), each.similarity
        if by_words or by_meaning is not None:
            score = by_words + (assumed if by_meaning is None else by_meaning)
            hits.append(each._replace(score=score))
    return _best_first(hits)


def neighbours(hit: Candidate) -> list[int]:
    steps = range(-NEIGHBOURS, NEIGHBOURS + 1) if hit.is_turn else []
    return [hit.place + step for step in steps if step]


def lifted_by_neighbours(hits: list[Candidate]) -> list[Candidate]:
    """An answer seldom repeats the question's words, but it stands next to the turn that does."""
    by_place = {hit.place: hit for hit in hits if hit.is_turn}

    def lifted(hit: Candidate) -> Candidate:
        beside = (by_place[place] for place in neighbours(hit) if place in by_place)
        scores = [each.score for each in beside if abs(each.time - hit.time) <= SAME_CONVERSATION_S]
        best = max([hit.score, *scores])
        return hit._replace(score=hit.score + TURN_LIFT * (best - hit.score))

    return _best_first(list(map(lifted, hits)))


def _best_first(hits: list[Candidate]) -> list[Candidate]:
    return sorted(hits, key=lambda hit: (-hit.score, -hit.place))
