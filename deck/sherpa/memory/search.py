"""Searching memories: candidates by meaning and by keyword, then one exact score for each."""

import asyncio
import bisect
from dataclasses import dataclass
from typing import Any

from contract.errors import DeckError, LedgerUnavailable
from deck.sherpa.care import Care
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Query
from deck.sherpa.memory import memories, ranking
from deck.sherpa.memory.embedder import live_spaces, space_of
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Row, Transaction
from media.text.passages import Span, passages, sentences

QUERY_TTL_MS = 10_000
CATCH_UP_S = 60
BREADTH = 100
"""Candidates from each index, beyond those asked for."""
DEPTH = 2000
"""Memories read for each term."""


@dataclass(frozen=True)
class Meaning:
    vector: str | None = None
    space_id: int | None = None
    space: str | None = None


async def search(
    sherpa: Sherpa, subject: Subject, asked: Query, patience_s: int = CATCH_UP_S
) -> dict[str, Any]:
    """Past `patience_s`, it does without the vectors that it is waiting for."""
    meaning, warnings = await _meaning(sherpa, subject, asked, patience_s)
    async with sherpa.database.transaction(subject.user_id, limit_s=60) as transaction:
        wanted, notes = await memories.narrowing(transaction, subject, asked)
        hits, question = await best_hits(transaction, wanted, asked, meaning)
        rows = await transaction.all("memories_at", places=list(hits), **wanted)
    found = await asyncio.to_thread(
        lambda: [_shown(row, hits[row["place"]], question) for row in rows]
    )
    return {
        "memories": found,
        "search_mode": "hybrid" if meaning.vector else "keyword",
        "space": meaning.space,
        "withheld": notes["withheld"],
        "warnings": warnings + notes["warnings"],
    }


async def best_hits(
    transaction: Transaction, wanted: Row, asked: Query, meaning: Meaning
) -> tuple[dict[int, Row], ranking.Question]:
    """The best memories' evidence and scores by place, best first."""
    words = ranking.query_words(asked.query)
    counts = await transaction.all("term_counts", terms=ranking.terms_of(words), **wanted)
    question = ranking.Question.of(words, counts)
    values = wanted | vars(meaning) | {"terms": question.terms, "breadth": BREADTH + asked.limit}
    seeds = await transaction.all(
        "places_by_words", rarities=question.rarities, depth=DEPTH, **values
    )
    if meaning.vector:
        seeds += await transaction.all("places_by_meaning", **values)
    places = {seed["place"] for seed in seeds}
    evidence = await _evidence(transaction, places, values)
    # No turn rises above the one that lifts it, so only the best few can bring in others.
    best = ranking.scored(question, evidence, asked.limit)[: asked.limit]
    if beside := {place for hit in best for place in ranking.around(hit)} - places:
        evidence += await _evidence(transaction, beside, values)
    hits = ranking.in_context(ranking.scored(question, evidence, asked.limit))
    return {hit["place"]: hit for hit in hits[: asked.limit]}, question


async def _evidence(transaction: Transaction, places: set[int], values: Row) -> list[Row]:
    rows = await transaction.all("evidence", places=list(places), **values)
    nearest = {}
    if values["vector"]:
        found = await transaction.all("nearest_passages", places=list(places), **values)
        nearest = {each["place"]: each for each in found}
    return [row | nearest.get(row["place"], {"similarity": None}) for row in rows]


async def _meaning(
    sherpa: Sherpa, subject: Subject, asked: Query, patience_s: int
) -> tuple[Meaning, list[Row]]:
    """The query's vector, from a model whose vectors the memories have, or why there is none."""
    user, embedder = subject.user, sherpa.embedder
    async with sherpa.database.transaction(user.user_id) as transaction:
        live = await live_spaces(transaction)
        if await transaction.all("vectors_are_locked"):
            message = "Searched by keyword only, because the vectors' files are being rewritten"
            return Meaning(), [{"code": "KEYWORD_ONLY", "message": message}]
    cause, ttl_ms = "", min(QUERY_TTL_MS, patience_s * 1000)
    for role in ("current", "next") if "next" in live else ("current",):
        space = space_of(live[role]) if live else None
        try:
            embedded = await sherpa.models.embed(
                user, [asked.query], Care.asked(asked), space, "query", ttl_ms
            )
        except LedgerUnavailable:
            raise
        except DeckError as error:
            cause = cause or error.message
            continue
        if not live:
            live = await embedder.adopt(embedded.space)
        if space_of(live[role]) != embedded.space:
            continue
        meaning = Meaning(embedded.vectors[0], live[role]["space_id"], embedded.space.name)
        product = subject.key["product"]
        if role == "current" and await embedder.catch_up(user, product, patience_s):
            return meaning, []
        message = "Some memories have no vector from this model, so only keywords find them"
        return meaning, [{"code": "PARTLY_EMBEDDED", "message": message}]
    message = f"Searched by keyword only, because the query could not be embedded: {cause}"
    return Meaning(), [{"code": "KEYWORD_ONLY", "message": message}]


def _shown(row: Row, hit: Row, question: ranking.Question) -> Row:
    """With the passage that matched and, in a recording, when it was said."""
    content, timeline = row["content"], row["timeline"]
    spans = passages(content)
    nearest = Span(hit["starts_at"], hit["ends_at"]) if hit["similarity"] is not None else None
    passage = question.best_of(content, spans, nearest) if spans[1:] else spans[0]
    offset_s = None
    if timeline:
        said = [
            Span(passage.start + start, passage.start + end)
            for start, end in sentences(passage.of(content))
        ]
        start = question.best_of(content, said, None).start
        offset_s = timeline[bisect.bisect_right(timeline, start, key=lambda mark: mark[0]) - 1][1]
    return memories.shown(row) | {
        "similarity": hit["similarity"],
        "score": hit["score"],
        "passage": passage.of(content),
        "offset_s": offset_s,
    }
