"""The queries that search the keyword index (`memory_terms`, `vocabulary`) and the vectors."""

from dataclasses import dataclass

from deck.sherpa.memory.memories_table import Filter
from deck.sherpa.memory.ranking import Candidate, QueryTerms, TermCount
from ledger.db.database import Transaction
from media.text.passages import Span

MEMORIES_PER_TERM = 2000


@dataclass(frozen=True)
class QueryVector:
    vector: str
    space_id: int
    space: str


async def vectors_are_locked(transaction: Transaction) -> bool:
    return bool(await transaction.all("vectors_are_locked"))


async def term_counts(
    transaction: Transaction, wanted: Filter, terms: list[str]
) -> list[TermCount]:
    return await transaction.rows(TermCount, "term_counts", terms=terms, **wanted.parameters)


async def likely_places(
    transaction: Transaction,
    wanted: Filter,
    query_terms: QueryTerms,
    vector: QueryVector | None,
    breadth: int,
) -> set[int]:
    """Up to `breadth` memories from each of the two indexes."""
    values = wanted.parameters | {"breadth": breadth}
    words = {"terms": query_terms.terms, "rarities": query_terms.rarities}
    rows = await transaction.all("places_by_words", depth=MEMORIES_PER_TERM, **words, **values)
    if vector:
        rows += await transaction.all("places_by_meaning", **vars(vector), **values)
    return {row["place"] for row in rows}


async def candidates(
    transaction: Transaction,
    wanted: Filter,
    query_terms: QueryTerms,
    vector: QueryVector | None,
    places: set[int],
) -> list[Candidate]:
    values = wanted.parameters | {"places": list(places)}
    nearest = {}
    if vector:
        for row in await transaction.all("nearest_passages", **vars(vector), **values):
            span = Span(row["starts_at"], row["ends_at"])
            nearest[row["place"]] = {"similarity": row["similarity"], "nearest": span}
    rows = await transaction.all("evidence", terms=query_terms.terms, **values)
    return [Candidate(**row, **nearest.get(row["place"], {})) for row in rows]
