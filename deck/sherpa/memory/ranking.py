"""How well a memory answers a query: its best passage's cosine, a little BM25, and its context.

Scores are added instead of ranks being fused, so that keywords have no effect when the query is in
another language and matches none. Every constant here is in units of cosine.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from deck.sherpa.memory import conversations
from deck.sherpa.memory.codes import codes
from deck.sherpa.memory.conversations import REACH, Turn
from deck.sherpa.memory.terms import (
    NAME_WEIGHT,
    WEIGHT_UNIT,
    QueryTerms,
    Word,
    only_translated,
    query_words,
)
from media.text.folding import fold
from media.text.keywords import stems, words
from media.text.passages import Span

KEYWORD_SHARE = 0.03
NAMED = 0.4
"""For a memory whose title, file name, speakers or tags have all the query's words."""
ALL_WORDS = (0.4, 0.27, 0.13)
"""For the only memory with all the words of a query of one, two or three. Several gain less each.

A name or a rare word says little to the model, so its cosines are mostly chance. A longer query's
words are all in many a long document, far apart.
"""
HAS_CODE = 0.5
"""For the only memory with the query's amounts and references. Several gain less each."""
HAS_NAME = 0.1
"""Likewise for a query's names, if nothing is close in meaning: the rest then tells little."""
MEANING_OF_CODES = 0.2
"""The part of a cosine that counts if the query has only codes, which are alike to a model."""
IN_PERIOD = 0.3
"""For a memory from the days that the query names, or that names them too."""

NEIGHBOUR_SHARE = 0.5
"""A turn rises this part of the way to a better turn within two of it."""
CONTEXT_SHARE = 0.4
"""A query word that only the turns around have counts this much of a turn's own."""
ANSWER_SHARE = 0.3
"""A turn after a question gains this part of what the question scores above the usual."""
SPEAKER_NAMED = 0.18
TELLS_WHEN = 0.15
BREVITY = 0.1
"""What a turn loses for being e times shorter than most: "Wow, nice!" tells nothing."""
FULL_TURN_WORDS = 40

CLOSE = 0.36
COVERAGE_SHARE = 0.45
"""A memory is close if its cosine, plus this times its share of the query's words, is CLOSE."""

_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-ÖØ-Þ][^\W\d_]{2,}")
_YEAR = re.compile(r"(?:19|20)\d\d")
_ASKS_WHEN = re.compile(
    r"^\W*(?:when|cuando)\b|\b(?:how long|cuanto tiempo|hace cuanto|desde cuando"
    r"|(?:what|which|que) (?:day|date|month|year|dia|fecha|mes|ano))\b"
)
_TELLS_WHEN = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|(?:day|week|weekend|month|year)s?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|ayer|anoche|anteayer|hoy|manana|pasad[oa]"
    r"|proxim[oa]|(?:dia|semana|ano)s?|mes(?:es)?|finde|lunes|martes|miercoles|jueves|viernes"
    r"|sabado|domingo|(?:19|20)\d\d)\b"
)

Scores = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Candidate(NamedTuple):
    """A memory that a search may give, with what its score is computed from."""

    memory_id: UUID
    place: int
    time: float
    session_id: UUID | None
    opening: str
    """The start of its content."""
    weights: list[int]
    is_note: bool = True
    is_whole: bool = True
    """Whether `opening` is all of it."""
    in_period: bool = False
    similarity: float | None = None
    meaning: float | None = None
    """That cosine, less what it owes to the model's not understanding the texts."""
    nearest: Span | None = None
    """The passage that has them."""
    score: float = 0
    close: bool = False
    updates: UUID | None = None
    """An older memory that it seems to bring up to date."""


@dataclass(frozen=True)
class Question:
    text: str
    terms: QueryTerms
    date: str = ""
    """The words of a date in it."""


def ranked(question: Question, candidates: list[Candidate]) -> list[Candidate]:
    """Best first, less those that nothing connects with the question."""
    terms = question.terms
    weights = terms.by_word([each.weights for each in candidates])
    by_words = KEYWORD_SHARE * terms.weigh(weights) / WEIGHT_UNIT
    trust = MEANING_OF_CODES if _has_only_codes(question.text) else 1
    by_meaning = trust * _meanings(candidates)
    own = by_meaning + by_words
    scores = own + NAMED * terms.share(weights == NAME_WEIGHT) ** 2
    scores += IN_PERIOD * (
        np.array([each.in_period for each in candidates], bool) | _has_date(question, weights)
    )
    turns = conversations.turns(each for each in candidates if each.is_note)
    scores += _from_conversations(question, candidates, turns, own, weights)
    coverage = terms.share(weights > 0)
    if 0 < len(terms.rarity) <= len(ALL_WORDS):
        scores += ALL_WORDS[len(terms.rarity) - 1] * _for_all_words(question, candidates, coverage)
    for_codes = _for_having(_with_codes(question, candidates, weights), len(candidates))
    for_names = _for_having(_with_names(question, weights), len(candidates))
    scores += HAS_CODE * for_codes + HAS_NAME * for_names * (by_meaning.max(initial=0) < CLOSE)

    covered = dict(zip((each.place for each in candidates), coverage.tolist(), strict=True))
    close = {
        each.place
        for each, is_meant in zip(candidates, (for_codes > 0) | (for_names > 0.5), strict=True)
        if is_meant or _is_close(each.meaning and trust * each.meaning, covered[each.place])
    }
    # "El alternador" is close to nothing, but answers the turn before it.
    close |= {place + step for place in close & turns.keys() for step in (1, 2)} & turns.keys()
    hits = [
        each._replace(score=score, close=each.place in close)
        for each, score in zip(candidates, scores.tolist(), strict=True)
        if covered[each.place] or each.similarity is not None
    ]
    return sorted(hits, key=lambda hit: (-round(hit.score, 6), -hit.time, -hit.place))


def is_named_by(hit: Candidate, terms: QueryTerms) -> bool:
    """Whether its title, file name, speakers and tags have all the query's words."""
    return bool(np.isclose(terms.share(terms.by_word([hit.weights]) == NAME_WEIGHT), 1).all())


def _for_all_words(question: Question, candidates: list[Candidate], coverage: Scores) -> Scores:
    """Memories with the words as typed share their gain apart, since a translation is looser."""
    terms, size = question.terms, len(candidates)
    typed = terms.by_word([each.weights for each in candidates], only_translated(question.text))
    in_any_form = _for_having([np.isclose(coverage, 1)], size)
    as_typed = _for_having([np.isclose(terms.share(typed > 0), 1)], size)
    return np.asarray(np.maximum(in_any_form, as_typed))


def _has_date(question: Question, weights: Scores) -> Flags:
    """A note that says "el 3 de mayo" is meant as much as one from that day."""
    date = query_words(question.date)
    columns = [any(word & part for part in date) for word in question.terms.rarity]
    return np.asarray((weights[:, columns] > 0).sum(axis=1) >= max(1, len(date)))


def _has_only_codes(query: str) -> bool:
    coded = {word for span, _ in codes(query) for word in words(span.of(query))}
    return bool(coded) and coded.issuperset(words(query))


def _with_codes(question: Question, candidates: list[Candidate], weights: Scores) -> list[Flags]:
    """For each, which memories have it. A date, a year or a small count is in too many to tell."""
    text, found = question.text, []
    are_notes = np.array([each.is_note for each in candidates], bool)
    coded = {span: forms[0] for span, forms in codes(text)}
    for span, plain in coded.items():
        written = span.of(text)
        is_part = any(
            each.start <= span.start and span.end <= each.end for each in coded.keys() - {span}
        )
        if is_part or len(written) <= 2 or _YEAR.fullmatch(written) or written in question.date:
            continue
        has = _with_word(Word([plain]), question.terms, weights)
        if not has.any():
            # A note may have it with spaces, or be from when only its parts were indexed.
            parts = [_with_word(part, question.terms, weights) for part in stems(words(written))]
            has = are_notes & np.all(parts, axis=0)
        found.append(has)
    return found


def _with_names(question: Question, weights: Scores) -> list[Flags]:
    names = {fold(name) for name in _NAME.findall(question.text) if name not in question.date}
    return [_with_word(name, question.terms, weights) for name in stems(sorted(names))]


def _with_word(wanted: Word, terms: QueryTerms, weights: Scores) -> Flags:
    return np.asarray(weights[:, [bool(word & wanted) for word in terms.rarity]].any(axis=1))


def _for_having(having: list[Flags], size: int) -> Scores:
    """Up to 1, which is for the only memory that has them all."""
    gains = np.zeros(size)
    for has in having:
        gains += has / np.sqrt(max(1, has.sum())) / len(having)
    return gains


def _is_close(meaning: float | None, coverage: float) -> bool:
    if meaning is None:
        return coverage >= 1 / 3
    return max(meaning, 0) + COVERAGE_SHARE * coverage >= CLOSE


def _meanings(candidates: list[Candidate]) -> Scores:
    """A memory with no vector is taken to be as near as the fifth nearest."""
    known = [each.meaning for each in candidates if each.meaning is not None]
    assumed = min(sorted(known, reverse=True)[:5], default=0)
    return np.array([assumed if each.meaning is None else each.meaning for each in candidates])


def _from_conversations(
    question: Question,
    candidates: list[Candidate],
    turns: dict[int, Turn],
    own: Scores,
    weights: Scores,
) -> Scores:
    """An answer seldom repeats the question's words, but it stands near the turns that do."""
    rows = {each.place: row for row, each in enumerate(candidates) if each.place in turns}

    def beside(turn: Candidate, step: int) -> int:
        """The row of the turn that far away, or else its own."""
        row = rows.get(turn.place + step)
        if row is not None and conversations.are_near(turn, candidates[row]):
            return row
        return rows[turn.place]

    gains = np.zeros(len(candidates))
    if not rows:
        return gains
    at = np.array(list(rows.values()))
    around = np.array(
        [[beside(candidates[row], step) for step in range(-REACH, REACH + 1)] for row in at]
    )
    best_near = own[around[:, REACH - 2 : REACH + 3]].max(axis=1)
    borrowed = question.terms.weigh(weights[around].max(axis=1) - weights[at])
    asking = np.array(
        [_question_before(candidates, turns, row[REACH::-1]) for row in around.tolist()]
    )
    usual = np.quantile(own, 0.25)
    gains[at] = (
        NEIGHBOUR_SHARE * (best_near - own[at])
        + CONTEXT_SHARE * KEYWORD_SHARE * borrowed / WEIGHT_UNIT
        + ANSWER_SHARE * (asking != at) * np.maximum(0, own[asking] - usual)
        + _priors(question.text, [turns[place] for place in rows])
    )
    return gains


def _question_before(candidates: list[Candidate], turns: dict[int, Turn], rows: list[int]) -> int:
    """Given a turn's row and those before it, that of the question it answers, or else its own.

    In a chat, an answer may take several messages.
    """
    said = [(row, turns[candidates[row].place]) for row in rows]
    (own, turn), previous = said[:2]
    row, other = next((each for each in said if each[1].speaker != turn.speaker), previous)
    return row if "?" in other.said else own


def _priors(query: str, turns: list[Turn]) -> Scores:
    """What makes a turn likelier to be the answer, whatever its subject."""
    asked, asks_when = set(words(query)), _ASKS_WHEN.search(fold(query))
    speakers = {turn.speaker for turn in turns}
    named = {each for each in speakers if each and _is_named(words(each), asked)}
    lengths = np.array([min(len(turn.said.split()), FULL_TURN_WORDS) for turn in turns])
    return np.asarray(
        SPEAKER_NAMED * np.array([turn.speaker in named for turn in turns])
        + TELLS_WHEN
        * np.array([bool(asks_when and _TELLS_WHEN.search(fold(t.said))) for t in turns])
        + BREVITY * np.log((lengths + 1) / (np.median(lengths) + 1))
    )


def _is_named(speaker: list[str], asked: set[str]) -> bool:
    """A first name is enough, but "Speaker 2" needs its number."""
    if len(speaker[-1]) <= 2:
        return asked.issuperset(speaker)
    return any(word in asked for word in speaker if len(word) > 2)
