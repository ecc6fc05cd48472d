"""Adding, listing and editing memories."""

import asyncio
from dataclasses import replace
from uuid import UUID

from contract.base import Notice, Record, Sensitivity
from contract.errors import NotFound
from deck.sherpa.events import sessions_table
from deck.sherpa.events.record import in_session
from deck.sherpa.handling import requested, storable
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import MemoryEdit, MemoryPage, NewMemory
from deck.sherpa.memory import memories_table, metadata, purging, ranking
from deck.sherpa.memory.memories_table import Analysis, Draft, Filter, Memory
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction
from media.text.passages import passages


class Memories(Record):
    memories: list[Memory]
    withheld: int
    warnings: list[Notice]


async def analyse(draft: Draft) -> Analysis:
    """In a thread, since it is slow for a long memory."""

    def of(text: str) -> Analysis:
        terms, count = ranking.term_weights(text), len(passages(text))
        return Analysis(metadata.extract(text), terms, ranking.is_turn(text), count)

    return await asyncio.to_thread(of, draft.content)


async def put(
    sherpa: Sherpa, transaction: Transaction, subject: Subject, draft: Draft, analysis: Analysis
) -> Memory:
    """Replaces any memory with the same id, in its place. Its old keywords and vectors go."""
    last_place = await memories_table.lock_shelf(transaction, subject)
    old_place = await memories_table.delete(transaction, subject.user_id, draft.memory_id)
    describe = sherpa.config.sherpa.describe_memories and "extracted_by" not in draft.given
    return await memories_table.add(
        transaction,
        subject,
        draft,
        analysis,
        place=last_place + 1 if old_place is None else old_place,
        now=sherpa.now(),
        chores=["embed", "describe"] if describe else ["embed"],
    )


async def save(sherpa: Sherpa, subject: Subject, draft: Draft) -> Memory:
    analysis = await analyse(draft)
    async with sherpa.database.transaction(subject.user_id, limit_s=120) as transaction:
        memory = await put(sherpa, transaction, subject, draft, analysis)
    await sherpa.wake("embed")
    return memory


async def add(sherpa: Sherpa, subject: Subject, body: NewMemory) -> Memory:
    subject, session = await in_session(sherpa, subject, body.source_session_id)
    draft = Draft(
        body.content,
        storable(requested(body, session), sherpa.config),
        sherpa.when(body.created_at, "created_at"),
        {"kind": "note"},
        body.memory_type,
        body.metadata,
        body.source_session_id,
    )
    return await save(sherpa, subject, draft)


async def get(sherpa: Sherpa, subject: Subject, memory_id: UUID) -> Memory:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        return await find(transaction, subject, memory_id)


async def find(transaction: Transaction, subject: Subject, memory_id: UUID) -> Memory:
    memory = await memories_table.get(transaction, subject.user_id, memory_id)
    hidden = memory and subject.withholds_high and memory.sensitivity is Sensitivity.HIGH
    if memory is None or hidden or not subject.reaches(memory.product):
        raise NotFound("That user has no such memory", code="MEMORY_NOT_FOUND")
    return memory


async def edit(sherpa: Sherpa, subject: Subject, memory_id: UUID, body: MemoryEdit) -> Memory:
    async with sherpa.database.transaction(subject.user_id, limit_s=120) as transaction:
        product = (await find(transaction, subject, memory_id)).product
        subject = replace(subject, named_product=product)
        await memories_table.lock_shelf(transaction, subject)
        # Read again, since it may have changed before the lock was granted.
        old = await find(transaction, subject, memory_id)
        content = body.content or old.content
        reworded = content != old.content
        given = old.given
        if reworded and old.source["kind"] == "session":
            # The people and topics of the old summary are extracted again from the new text.
            given = {name: given[name] for name in given.keys() - metadata.extract("").keys()}
            await sessions_table.edit_summary(transaction, subject.user_id, memory_id, content)
        draft = Draft(
            content,
            storable(requested(body, old), sherpa.config),
            old.created_at,
            old.source,
            body.memory_type or old.memory_type,
            given | body.metadata,
            old.source_session_id,
            None if reworded else old.timeline,
            memory_id,
        )
        new = await put(sherpa, transaction, subject, draft, await analyse(draft))
        if reworded or any(new.given.get(name) != was for name, was in old.given.items()):
            await purging.queue(transaction, *purging.MEMORY_TABLES)
    await sherpa.wake("embed")
    return new


async def recent(sherpa: Sherpa, subject: Subject, asked: MemoryPage) -> Memories:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        wanted = await memories_table.filter_for(transaction, subject, asked)
        found = await memories_table.newest(transaction, wanted, asked)
    return Memories(memories=found, withheld=wanted.withheld, warnings=withheld_warnings(wanted))


def withheld_warnings(wanted: Filter) -> list[Notice]:
    message = f"{wanted.withheld} HIGH memories are withheld from assistants (sherpa.mcp_ceiling)"
    return [Notice(code="MEMORIES_WITHHELD", message=message)] if wanted.withheld else []
