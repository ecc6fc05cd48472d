"""Searching memories: candidates by meaning and by keyword, then one exact score for each."""

import asyncio
from datetime import datetime
from typing import Literal
from uuid import UUID

from contract.base import Notice, Record
from contract.errors import DeckError, LedgerUnavailable
from deck.sherpa.handling import requested
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Query
from deck.sherpa.memory import memories, memories_table, ranking, search_table, vectors_table
from deck.sherpa.memory.memories_table import Filter, Memory
from deck.sherpa.memory.ranking import Candidate, QueryTerms
from deck.sherpa.memory.search_table import QueryVector
from deck.sherpa.memory.vectors_table import Role
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction
from media.text.passages import Span, passages, sentences

QUERY_TTL_MS = 10_000
CATCH_UP_S = 60
EXTRA_CANDIDATES = 100
"""From each index, beyond the number of results asked for."""


class MemoryMatch(Memory):
    similarity: float | None
    score: float
    close: bool = True
    """Whether it shares enough words or meaning with the query to be about it."""
    passage: str
    passage_start: int
    """Where the passage is in `content`."""
    highlights: list[tuple[int, int]] = []
    """The start and end, in `passage`, of each word that matched."""
    offset_s: float | None
    page: int | None = None
    copies: list[UUID] = []
    """Other memories with the same text."""
    updates: UUID | None = None
    """An older memory, next in the results, that this one seems to bring up to date."""


class NamedPeriod(Record):
    """The days that a query names."""

    words: str
    since: datetime
    until: datetime


class Matches(Record):
    memories: list[MemoryMatch]
    next_offset: int | None
    """Null on the last page."""
    nothing_close: bool = False
    """If true, `memories` are only the nearest."""
    period: NamedPeriod | None = None
    search_mode: Literal["hybrid", "keyword"]
    space: str | None
    withheld: int
    warnings: list[Notice]


async def search(
    sherpa: Sherpa, subject: Subject, asked: Query, patience_s: int = CATCH_UP_S
) -> Matches:
    """It waits up to `patience_s` for new memories to get their vectors."""
    vector, warnings = await _embed_query(sherpa, subject, asked, patience_s)
    end = asked.offset + asked.limit
    async with sherpa.database.transaction(subject.user_id, limit_s=60) as transaction:
        wanted = await memories_table.filter_for(transaction, subject, asked)
        words = ranking.query_words(asked.query)
        counts = await search_table.term_counts(transaction, wanted, ranking.terms_of(words))
        query_terms = QueryTerms.of(words, counts)
        hits = await _best_hits(transaction, wanted, query_terms, vector, end + 1)
        found = await memories_table.at_places(transaction, wanted, list(hits)[asked.offset : end])
    matches = await asyncio.to_thread(
        lambda: [_match(memory, hits[memory.place], query_terms) for memory in found]
    )
    return Matches(
        memories=matches,
        next_offset=end if len(hits) > end else None,
        search_mode="hybrid" if vector else "keyword",
        space=vector.space if vector else None,
        withheld=wanted.withheld,
        warnings=warnings + memories.withheld_warnings(wanted),
    )


async def _best_hits(
    transaction: Transaction,
    wanted: Filter,
    query_terms: QueryTerms,
    vector: QueryVector | None,
    limit: int,
) -> dict[int, Candidate]:
    """By place, best first."""
    breadth = limit + EXTRA_CANDIDATES
    places = await search_table.likely_places(transaction, wanted, query_terms, vector, breadth)
    candidates = await search_table.candidates(transaction, wanted, query_terms, vector, places)
    # A hit boosts its neighbours, but never above itself, so only the best hits' are fetched.
    best = ranking.scored(query_terms, candidates, limit)[:limit]
    if beside := {place for hit in best for place in ranking.neighbours(hit)} - places:
        candidates += await search_table.candidates(
            transaction, wanted, query_terms, vector, beside
        )
    hits = ranking.lifted_by_neighbours(ranking.scored(query_terms, candidates, limit))
    return {hit.place: hit for hit in hits[:limit]}


async def _embed_query(
    sherpa: Sherpa, subject: Subject, asked: Query, patience_s: int
) -> tuple[QueryVector | None, list[Notice]]:
    """The query's vector, from a model whose vectors the memories have, or why there is none."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        live = await vectors_table.live_spaces(transaction)
        if await search_table.vectors_are_locked(transaction):
            return None, [_keyword_only("the vectors' files are being rewritten")]
    cause, ttl_ms = "", min(QUERY_TTL_MS, patience_s * 1000)
    roles: list[Role] = ["current", "next"] if "next" in live else ["current"]
    for role in roles:
        space = live[role].space if live else None
        try:
            embedded = await sherpa.models.embed(
                subject.user, [asked.query], requested(asked), space, "query", ttl_ms
            )
        except LedgerUnavailable:
            raise
        except DeckError as error:
            cause = cause or error.message
            continue
        if not live:
            live = await sherpa.embedder.adopt(embedded.space)
        if live[role].space != embedded.space:
            continue
        vector = QueryVector(embedded.vectors[0], live[role].space_id, embedded.space.name)
        if role == "current" and await sherpa.embedder.catch_up(subject, patience_s):
            return vector, []
        message = "Some memories have no vector from this model, so only keywords find them"
        return vector, [Notice(code="PARTLY_EMBEDDED", message=message)]
    return None, [_keyword_only(f"the query could not be embedded: {cause}")]


def _keyword_only(reason: str) -> Notice:
    return Notice(code="KEYWORD_ONLY", message=f"Searched by keyword only, because {reason}")


def _match(memory: Memory, hit: Candidate, query_terms: QueryTerms) -> MemoryMatch:
    """With the passage that matched and, in a recording, when it was said."""
    content = memory.content
    spans = passages(content) or [Span(0, 0)]
    passage = query_terms.best_of(content, spans, hit.nearest) if spans[1:] else spans[0]
    said = [
        Span(passage.start + start, passage.start + end)
        for start, end in sentences(passage.of(content))
    ]
    offset_s, page = memory.position(query_terms.best_of(content, said or spans, None).start)
    return MemoryMatch(
        similarity=hit.similarity,
        score=hit.score,
        passage=passage.of(content),
        passage_start=passage.start,
        offset_s=offset_s,
        page=page,
        **dict(memory),
    )
