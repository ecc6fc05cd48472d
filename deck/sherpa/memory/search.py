"""Searching memories by meaning, by keyword and by the days that the query names."""

import asyncio
from dataclasses import replace
from typing import Literal
from uuid import UUID

import numpy as np
import orjson

from contract.base import Notice, Record
from contract.errors import DeckError, LedgerUnavailable
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, same_model
from deck.sherpa.handling import requested
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Query
from deck.sherpa.memory import (
    chance,
    memories,
    memories_table,
    query_dates,
    search_table,
    vectors_table,
)
from deck.sherpa.memory.excerpts import Excerpt, clauses, excerpt
from deck.sherpa.memory.memories_table import Filter, Memory
from deck.sherpa.memory.query_dates import DatedQuery, NamedPeriod
from deck.sherpa.memory.ranking import Question, is_named_by
from deck.sherpa.memory.retrieval import Result, Retrieval
from deck.sherpa.memory.search_table import QueryVector
from deck.sherpa.memory.terms import NO_TERMS
from deck.sherpa.memory.vectors_table import Role
from deck.sherpa.models import Space
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction

QUERY_TTL_MS = 10_000
CATCH_UP_S = 60
PINPOINTED = 3
"""How many of a page's recordings may each cost a call to the model, to find the sentence meant."""
PINPOINT_TTL_MS = 2000

_meaningless: dict[Space, chance.Vector] = {}


class MemoryMatch(Memory):
    similarity: float | None
    score: float
    close: bool
    """Whether it shares enough words or meaning with the query to be about it."""
    passage: str
    passage_start: int
    """Where the passage is in `content`."""
    highlights: list[tuple[int, int]]
    """The start and end, in `passage`, of each word that matched."""
    offset_s: float | None
    page: int | None
    copies: list[UUID]
    """Other memories with the same text."""
    updates: UUID | None
    """An older memory among the results that this one seems to bring up to date."""


class Matches(Record):
    memories: list[MemoryMatch]
    next_offset: int | None
    """Null on the last page."""
    nothing_close: bool
    """If true, `memories` are only the nearest."""
    period: NamedPeriod | None
    search_mode: Literal["hybrid", "keyword"]
    space: str | None
    withheld: int
    warnings: list[Notice]


async def search(
    sherpa: Sherpa,
    subject: Subject,
    asked: Query,
    patience_s: int = CATCH_UP_S,
    pinpointed: int = PINPOINTED,
) -> Matches:
    """It waits up to `patience_s` for new memories to get their vectors."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        wanted = await memories_table.filter_for(transaction, subject, asked)
        dated = await _dated(sherpa, transaction, wanted, asked)
    topic, in_period = (dated.topic, _narrowed(wanted, dated)) if dated else (asked.query, None)
    vector, warnings = None, list[Notice]()
    if topic:
        about = asked.model_copy(update={"query": topic})
        vector, warnings = await _embed_query(sherpa, subject, about, patience_s)

    end = asked.offset + asked.limit
    async with sherpa.database.transaction(subject.user_id, limit_s=60) as transaction:
        if topic:
            terms = await search_table.terms_in(transaction, wanted, topic)
            question = Question(topic, terms, dated.written if dated else "")
            retrieval = Retrieval(transaction, wanted, question, vector, in_period)
        else:
            retrieval = Retrieval(transaction, in_period or wanted, None)
            terms = NO_TERMS
        results = await retrieval.results(end + 1)
        page = {each.hit.place: each for each in results[asked.offset : end]}
        found = await memories_table.at_places(transaction, wanted, list(page))

    excerpts = await asyncio.to_thread(
        lambda: {m.place: excerpt(m.content, terms, page[m.place].hit.nearest) for m in found}
    )
    vague = [m for m in found if m.kind == "recording" and excerpts[m.place].matched_at is None]
    for memory in [m for m in vague if is_named_by(page[m.place].hit, terms)]:
        # It is found whole, by its title or a speaker, so no moment in it is meant.
        excerpts[memory.place] = excerpt(memory.content, NO_TERMS, None)
        vague.remove(memory)
    if vector:
        for memory in [m for m in vague if page[m.place].hit.close][:pinpointed]:
            part = excerpts[memory.place]
            excerpts[memory.place] = await _pinpoint(sherpa, subject, memory, part, vector)
    return Matches(
        memories=[_match(memory, page[memory.place], excerpts[memory.place]) for memory in found],
        next_offset=end if len(results) > end else None,
        nothing_close=not any(each.hit.close for each in results),
        period=dated.period if dated else None,
        search_mode="keyword" if topic and not vector else "hybrid",
        space=vector.space if vector else None,
        withheld=wanted.withheld,
        warnings=warnings + memories.withheld_warnings(wanted),
    )


async def _dated(
    sherpa: Sherpa, transaction: Transaction, wanted: Filter, asked: Query
) -> DatedQuery | None:
    """If no memory is from the days named, they are searched for as words like any others."""
    dated = query_dates.read(asked.query, sherpa.now(), asked.zone)
    if dated and (
        dated.topic is None or await search_table.some(transaction, _narrowed(wanted, dated), 1)
    ):
        return dated
    return None


def _narrowed(wanted: Filter, dated: DatedQuery) -> Filter:
    asked, period = wanted.asked, dated.period
    since = max(period.since, asked.since or period.since)
    until = min(period.until, asked.until or period.until)
    kind = asked.kind or (["recording"] if dated.of_recordings and not dated.topic else None)
    if dated.of_adding and not dated.topic:
        of_kind = asked.model_copy(update={"kind": kind})
        return replace(wanted, asked=of_kind, added=(period.since, period.until))
    narrower = {"kind": kind, "since": since, "until": until}
    return replace(wanted, asked=asked.model_copy(update=narrower))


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
        (plain,), used = embedded.vectors, embedded.space
        understood = await _understood(sherpa, subject, asked, plain, used, ttl_ms)
        vector = QueryVector(plain, live[role].space_id, used.name, understood)
        if role == "current" and await sherpa.embedder.catch_up(subject, patience_s):
            return vector, []
        message = "Some memories have no vector from this model, so only keywords find them"
        return vector, [Notice(code="PARTLY_EMBEDDED", message=message)]
    return None, [_keyword_only(f"the query could not be embedded: {cause}")]


async def _understood(
    sherpa: Sherpa, subject: Subject, asked: Query, vector: str, space: Space, ttl_ms: int
) -> str:
    if not same_model(space.name, DEFAULT_EMBEDDING_MODEL):
        return vector
    if space not in _meaningless:
        try:
            embedded = await sherpa.models.embed(
                subject.user, chance.MEANINGLESS, requested(asked), space, "query", ttl_ms
            )
        except LedgerUnavailable:
            raise
        except DeckError:
            return vector
        _meaningless[space] = np.array(list(map(orjson.loads, embedded.vectors)))
    rest = chance.understood(orjson.loads(vector), _meaningless[space])
    return orjson.dumps(rest.tolist()).decode()


def _keyword_only(reason: str) -> Notice:
    return Notice(code="KEYWORD_ONLY", message=f"Searched by keyword only, because {reason}")


async def _pinpoint(
    sherpa: Sherpa, subject: Subject, memory: Memory, part: Excerpt, query: QueryVector
) -> Excerpt:
    """A passage takes some 20 seconds to say, so its start is too rough a time for what matched."""
    spans = clauses(memory.content, part.passage)
    if len(spans) < 2:
        return part
    texts = [span.of(memory.content) for span in spans]
    try:
        embedded = await sherpa.models.embed(
            subject.user, texts, memory.handling, query.space, ttl_ms=PINPOINT_TTL_MS
        )
    except LedgerUnavailable:
        raise
    except DeckError:
        return part
    vectors = np.array(list(map(orjson.loads, embedded.vectors)))
    similarities = vectors @ orjson.loads(query.understood) / np.linalg.norm(vectors, axis=1)
    return part._replace(matched_at=spans[similarities.argmax()].start)


def _match(memory: Memory, result: Result, part: Excerpt) -> MemoryMatch:
    hit, start = result.hit, part.passage.start
    position = memory.position(start if part.matched_at is None else part.matched_at)
    return MemoryMatch(
        similarity=hit.similarity,
        score=hit.score,
        close=hit.close,
        passage=part.passage.of(memory.content),
        passage_start=start,
        highlights=[(span.start - start, span.end - start) for span in part.highlights],
        offset_s=position.offset_s,
        page=position.page,
        copies=[copy.memory_id for copy in result.copies],
        updates=hit.updates,
        **dict(memory),
    )
