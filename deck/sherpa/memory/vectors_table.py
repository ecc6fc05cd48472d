"""The `memory_vectors` and `spaces` tables, and the vectors of events."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from deck.sherpa.handling import Labelled
from deck.sherpa.models import Space
from ledger.db.database import Transaction
from media.text.passages import Span

Role = Literal["current", "next"]
"""Searches use the current space, while re-embedding fills the next."""


@dataclass(frozen=True)
class LiveSpace:
    space_id: int
    space: Space


class TextToEmbed(Labelled):
    chore_id: int
    kind: str
    memory_id: UUID | None
    """None for an event."""
    text: str
    embedded: set[int]
    """Where the passages start that have their vectors already."""


async def live_spaces(transaction: Transaction) -> dict[Role, LiveSpace]:
    return {
        row["role"]: LiveSpace(row["space_id"], Space(row["name"], row["dimensions"]))
        for row in await transaction.all("live_spaces")
    }


async def lock_spaces(transaction: Transaction, *, shared: bool = False) -> dict[Role, LiveSpace]:
    """The live spaces. Whoever saves vectors takes the lock `shared`, so that they stay live."""
    await transaction.run("hold_spaces" if shared else "lock_spaces")
    return await live_spaces(transaction)


async def assign_space(transaction: Transaction, space: Space, role: Role) -> None:
    await transaction.run("assign_space", role=role, **vars(space))


async def drop_next_space(transaction: Transaction) -> None:
    await transaction.run("drop_reembedding")
    await transaction.run("retire_space", role="next")


async def promote_next_space(transaction: Transaction) -> None:
    await transaction.run("retire_space", role="current")
    await transaction.run("promote_space")


async def queue_missing(transaction: Transaction, role: Role, kind: str) -> None:
    await transaction.run("queue_reembedding", role=role, kind=kind)


async def texts_to_embed(
    transaction: Transaction, chore_ids: list[int], space_id: int | None
) -> list[TextToEmbed]:
    return await transaction.rows(
        TextToEmbed, "texts_to_embed", chore_ids=chore_ids, space_id=space_id
    )


async def save(
    transaction: Transaction,
    user_id: UUID,
    space_id: int,
    parts: list[tuple[TextToEmbed, Span]],
    vectors: list[str],
) -> None:
    memory_ids = list({item.memory_id for item, _ in parts} - {None})
    await transaction.run("hold_memories", user_id=user_id, memory_ids=memory_ids)
    await transaction.run(
        "save_vectors",
        space_id=space_id,
        chore_ids=[item.chore_id for item, _ in parts],
        starts=[span.start for _, span in parts],
        ends=[span.end for _, span in parts],
        vectors=vectors,
    )
