"""The part of a memory that matched a query."""

import bisect
from typing import NamedTuple

from deck.sherpa.memory.terms import QueryTerms, Word
from media.text.passages import Span, passages, sentence_ends, sentences

PHRASE_CHARACTERS = 160
"""Words that are further apart than this do not match together."""
TELLING_SHARE = 0.25
"""Fewer of the query's words than this say less about the place than its meaning does."""
_LEAD_CHARACTERS = 120
_PASSAGE_CHARACTERS = 2000
_CLAUSE_WORDS = 20

Found = list[tuple[Span, Word]]


class Excerpt(NamedTuple):
    passage: Span
    highlights: list[Span]
    matched_at: int | None
    """Where the words that matched begin. None if only the passage's meaning did."""


class _Phrase(NamedTuple):
    share: float
    """Of the query's words, by rarity."""
    span: Span


def excerpt(content: str, terms: QueryTerms, nearest: Span | None) -> Excerpt:
    """`nearest` is the passage nearest in meaning, which only one with more words displaces."""
    found = terms.found_in(content)
    phrase = _best_phrase(terms, found)
    if (
        nearest
        and phrase.share - _best_phrase(terms, _within(nearest, found)).share < TELLING_SHARE
    ):
        passage = nearest
    else:
        passage = _passage_at(content, phrase.span.start)
    found = _within(passage, found)
    phrase = _best_phrase(terms, found)
    matched_at = phrase.span.start if phrase.share >= TELLING_SHARE else None
    return Excerpt(passage, list(dict.fromkeys(span for span, _ in found)), matched_at)


def clauses(content: str, passage: Span) -> list[Span]:
    """The passage's sentences, with a long one in parts."""
    said = (_moved(each, passage.start) for each in sentences(passage.of(content)))
    return [
        _moved(part, each.start)
        for each in said
        for part in passages(each.of(content), _CLAUSE_WORDS)
    ]


def _moved(span: Span, by: int) -> Span:
    return Span(span.start + by, span.end + by)


def _within(passage: Span, found: Found) -> Found:
    return [each for each in found if passage.start <= each[0].start and each[0].end <= passage.end]


def _best_phrase(terms: QueryTerms, found: Found) -> _Phrase:
    """The shortest stretch with most of the query's words."""
    starts = [span.start for span, _ in found]
    phrases = [_Phrase(0, Span(0, 0))]
    for first, start in enumerate(starts):
        ends: dict[Word, int] = {}
        for span, word in found[first : bisect.bisect(starts, start + PHRASE_CHARACTERS)]:
            ends.setdefault(word, span.end)
        share = round(sum(terms.rarity[word] for word in ends) / terms.total, 6)
        phrases.append(_Phrase(share, Span(start, max(ends.values()))))
    return max(phrases, key=lambda each: (each.share, each.span.start - each.span.end))


def _passage_at(content: str, character: int) -> Span:
    """It opens with the character's sentence. Only the text around is read, for speed."""
    start = max(0, character - _LEAD_CHARACTERS)
    if start:
        lead = content[start : character + 1]
        start += [lead.find(" ") + 1, *sentence_ends(lead)][-1]
    cut = [_moved(each, start) for each in passages(content[start : start + _PASSAGE_CHARACTERS])]
    return next((each for each in cut if character < each.end), Span(start, start))
