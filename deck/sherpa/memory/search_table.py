"""The queries that search the keyword index (`memory_terms`, `vocabulary`) and the vectors."""

from collections.abc import Collection
from dataclasses import dataclass

from deck.sherpa.memory.memories_table import Filter
from deck.sherpa.memory.ranking import Candidate
from deck.sherpa.memory.terms import QueryTerms, TermCount, query_words, terms_of
from ledger.db.database import Transaction
from media.text.passages import Span

MEMORIES_PER_TERM = 2000
OPENING_CHARACTERS = 500


@dataclass(frozen=True)
class QueryVector:
    vector: str
    space_id: int
    space: str
    understood: str
    """Less what the model does not understand of it, as in chance.py. Memories are ranked by it."""


async def vectors_are_locked(transaction: Transaction) -> bool:
    return bool(await transaction.all("vectors_are_locked"))


async def terms_in(
    transaction: Transaction, wanted: Filter, text: str, at_most: int | None = None
) -> QueryTerms:
    """The text's words, less those that more than `at_most` memories have."""
    words = query_words(text)
    counts = await transaction.rows(
        TermCount,
        "term_counts",
        terms=terms_of(words),
        withheld=wanted.withheld,
        **wanted.parameters,
    )
    return QueryTerms.of(
        words, [row for row in counts if not at_most or row["memories"] <= at_most]
    )


async def by_words(
    transaction: Transaction, wanted: Filter, terms: QueryTerms, breadth: int
) -> set[int]:
    rows = await transaction.all(
        "places_by_words",
        terms=terms.terms,
        rarities=terms.rarities,
        depth=max(breadth, MEMORIES_PER_TERM),
        breadth=breadth,
        **wanted.parameters,
    )
    return {row["place"] for row in rows}


async def by_meaning(
    transaction: Transaction, wanted: Filter, vector: QueryVector, breadth: int
) -> set[int]:
    values = wanted.parameters | vars(vector)
    return {
        row["place"]
        for row in await transaction.all("places_by_meaning", breadth=breadth, **values)
    }


async def newest(transaction: Transaction, wanted: Filter, breadth: int) -> set[int]:
    since, until = wanted.added or (None, None)
    values = {"breadth": breadth, "since": since, "until": until}
    rows = await transaction.all("newest_places", **values, **wanted.parameters)
    return {row["place"] for row in rows}


async def some(transaction: Transaction, wanted: Filter, most: int) -> set[int]:
    rows = await transaction.all("some_places", most=most, **wanted.parameters)
    return {row["place"] for row in rows}


async def matching(transaction: Transaction, wanted: Filter, places: Collection[int]) -> set[int]:
    rows = await transaction.all("places_matching", places=list(places), **wanted.parameters)
    return {row["place"] for row in rows}


async def candidates(
    transaction: Transaction,
    wanted: Filter,
    terms: QueryTerms,
    vector: QueryVector | None,
    places: Collection[int],
) -> list[Candidate]:
    if not places:
        return []
    values = wanted.parameters | {"places": sorted(places)}
    nearest = {}
    if vector:
        for row in await transaction.all("nearest_passages", **vars(vector), **values):
            span = Span(row["starts_at"], row["ends_at"])
            nearest[row["place"]] = {
                "similarity": row["similarity"],
                "meaning": row["meaning"],
                "nearest": span,
            }
    rows = await transaction.all(
        "evidence", terms=terms.terms, opening=OPENING_CHARACTERS, **values
    )
    return [Candidate(**row, **nearest.get(row["place"], {})) for row in rows]


async def similarities(
    transaction: Transaction, wanted: Filter, space_id: int, place: int, others: list[int]
) -> dict[int, float | None]:
    """Between one memory and each of the others, by their nearest passages."""
    rows = await transaction.all(
        "similarities", space_id=space_id, place=place, others=others, **wanted.parameters
    )
    return {row["place"]: row["similarity"] for row in rows}


async def digests(transaction: Transaction, wanted: Filter, places: list[int]) -> dict[int, bytes]:
    rows = await transaction.all("content_digests", places=places, **wanted.parameters)
    return {row["place"]: row["digest"] for row in rows}
