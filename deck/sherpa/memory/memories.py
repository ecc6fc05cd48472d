"""Adding, listing and editing memories."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from contract.base import Notice, Record, Sensitivity
from contract.errors import Conflict, NotFound
from deck.sherpa import chores_table
from deck.sherpa.events import sessions_table
from deck.sherpa.events.record import in_session
from deck.sherpa.handling import requested, storable
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import MemoryEdit, MemoryPage, NewMemory
from deck.sherpa.memory import corrections, details, indexing, memories_table, metadata, purging
from deck.sherpa.memory.memories_table import Analysis, Draft, Filter, Memory, Part
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction

WRITE_LIMIT_S = 120
SUMMARISE_AFTER = timedelta(seconds=10)
"""Corrections come in runs, and one new summary serves them all."""


class Memories(Record):
    memories: list[Memory]
    total: int
    """On all pages."""
    withheld: int
    warnings: list[Notice]


async def analyse(draft: Draft, extracted: dict[str, Any] | None = None) -> Analysis:
    """In a thread, since it is slow for a long memory. `extracted` saves most of that time."""

    def of(text: str) -> Analysis:
        found = metadata.extract(text) if extracted is None else extracted
        return Analysis(found, indexing.index(text, draft.labels))

    return await asyncio.to_thread(of, draft.content)


async def put(
    sherpa: Sherpa,
    transaction: Transaction,
    subject: Subject,
    draft: Draft,
    analysis: Analysis,
    *,
    is_revision: bool = True,
) -> Memory:
    """Replaces any memory with the same id, in its place.

    Without `is_revision` its version stays, so that nobody's copy becomes stale.
    """
    last_place = await memories_table.lock_shelf(transaction, subject)
    old = await memories_table.lock(transaction, subject.user_id, draft.memory_id)
    new = await memories_table.put(
        transaction,
        subject,
        draft,
        analysis,
        place=old.place if old else last_place + 1,
        version=old.version + is_revision if old else 1,
        updated_at=old.updated_at if old and not is_revision else sherpa.now(),
    )
    await memories_table.keep_blobs(transaction, new)
    key, spans = (transaction, new.user_id, new.memory_id), analysis.index.spans
    if old:
        await memories_table.release_blobs(transaction, old)
    if old and old.handling != new.handling:
        # A request that is under way would go on sending its pieces where they may no longer go.
        await chores_table.restart_reading(*key)
    if old and old.content != new.content:
        await chores_table.drop(*key, "embed", "reembed")
        await memories_table.move_vectors(transaction, old, new.content, spans)
    if spans and not (old and old.content == new.content):
        await chores_table.queue(*key, "embed", is_bulk=new.file is not None)
    if not (old and (old.content, old.extracted) == (new.content, new.extracted)):
        if old:
            await chores_table.drop(*key, "describe")
        if spans and sherpa.config.sherpa.describe_memories and "extracted_by" not in new.given:
            await chores_table.queue(*key, "describe")
    return new


@contextlib.asynccontextmanager
async def locked(
    sherpa: Sherpa, subject: Subject, memory_id: UUID
) -> AsyncIterator[tuple[Transaction, Subject, Memory]]:
    """A memory that nobody else can change meanwhile, with the subject of its product."""
    async with sherpa.database.transaction(subject.user_id, WRITE_LIMIT_S) as transaction:
        product = (await find(transaction, subject, memory_id)).product
        subject = replace(subject, named_product=product)
        await memories_table.lock_shelf(transaction, subject)
        # Read again, since it may have changed before the lock was granted.
        memory = await memories_table.lock(transaction, subject.user_id, memory_id)
        yield transaction, subject, _allowed(subject, memory)


def parts_set(title: object, date: object, tags: object = None) -> list[Part]:
    parts: dict[Part, object] = {"title": title, "date": date, "tags": tags}
    return [name for name, value in parts.items() if value]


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
        body.memory_id,
        title=body.title or None,
        date=body.date,
        tags=body.tags,
        corrected=parts_set(body.title, body.date),
    )
    analysis = await analyse(draft)
    async with sherpa.database.transaction(subject.user_id, WRITE_LIMIT_S) as transaction:
        if "memory_id" in body.model_fields_set:
            await memories_table.lock_shelf(transaction, subject)
            if await memories_table.get(transaction, subject.user_id, body.memory_id):
                return await find(transaction, subject, body.memory_id)
        memory = await put(sherpa, transaction, subject, draft, analysis)
    await sherpa.wake("embed")
    return memory


async def get(sherpa: Sherpa, subject: Subject, memory_id: UUID) -> Memory:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        return await find(transaction, subject, memory_id)


async def find(transaction: Transaction, subject: Subject, memory_id: UUID) -> Memory:
    return _allowed(subject, await memories_table.get(transaction, subject.user_id, memory_id))


def _allowed(subject: Subject, memory: Memory | None) -> Memory:
    hidden = memory and subject.withholds_high and memory.sensitivity is Sensitivity.HIGH
    if memory is None or hidden or not subject.reaches(memory.product):
        raise NotFound("That user has no such memory", code="MEMORY_NOT_FOUND")
    return memory


async def edit(sherpa: Sherpa, subject: Subject, memory_id: UUID, body: MemoryEdit) -> Memory:
    async with locked(sherpa, subject, memory_id) as (transaction, subject, old):
        if body.version not in (None, old.version):
            raise Conflict(
                f"The memory has changed since version {body.version}, and is at {old.version}. "
                "Read it again, and make the edit on that",
                code="STALE_VERSION",
            )
        draft = _relabelled(sherpa, old, body)
        if body.content not in (None, old.content) or body.lines or body.speakers or body.fields:
            draft = await _corrected(sherpa, transaction, old, draft, body)
        was_read = old.kind not in ("note", "conversation")
        reworded = draft.content != old.content
        analysis = await analyse(draft, None if reworded and not was_read else old.extracted)
        new = await put(sherpa, transaction, subject, draft, analysis)
        is_redone = reworded or (new.details_ref, new.date) != (old.details_ref, old.date)
        if was_read and is_redone and new.status == "ready":
            key = transaction, old.user_id, memory_id
            await chores_table.drop(*key, "summarise")
            await chores_table.queue(*key, "summarise", delay=SUMMARISE_AFTER)
        lost_labels = set(Draft.of(old).labels) - set(draft.labels)
        lost_values = old.invoices != new.invoices or old.given | new.given != new.given | old.given
        if reworded or lost_labels or lost_values:
            await purging.queue(transaction, *purging.MEMORY_TABLES)
    await sherpa.wake("embed")
    return new


def _relabelled(sherpa: Sherpa, old: Memory, body: MemoryEdit) -> Draft:
    """With all that is edited but the content. A null clears the title or the date."""
    title = (body.title or None) if "title" in body.model_fields_set else old.title
    date = body.date if "date" in body.model_fields_set else old.date
    tags = old.tags if body.tags is None else body.tags
    changed = parts_set(title != old.title, date != old.date, tags != old.tags)
    return Draft.of(
        old,
        handling=storable(requested(body, old), sherpa.config),
        memory_type=body.memory_type or old.memory_type,
        given=old.given | body.metadata,
        title=title,
        date=date,
        tags=tags,
        corrected=sorted({*old.corrected, *changed}),
    )


async def _corrected(
    sherpa: Sherpa, transaction: Transaction, old: Memory, draft: Draft, body: MemoryEdit
) -> Draft:
    if old.status in ("waiting", "reading"):
        raise Conflict("Its file is still being read. Correct it once it is", code="NOT_READY")
    await chores_table.drop(transaction, old.user_id, old.memory_id, "transcribe", "read")
    before = await details.read(sherpa, old)
    draft, after = await asyncio.to_thread(corrections.apply, draft, before, body)
    ref = await details.store(sherpa, transaction, old.user_id, after)
    corrected = sorted({*draft.corrected, "content"})
    # Whoever types the text of a file that could not be read has mended it.
    draft = replace(draft, details_ref=ref, corrected=corrected, status="ready", error=None)
    if old.kind == "conversation":
        # The people and topics of the old summary are extracted again from the new text.
        given = {name: old.given[name] for name in old.given.keys() - metadata.extract("").keys()}
        await sessions_table.edit_summary(transaction, old.user_id, old.memory_id, draft.content)
        return replace(draft, given=given | body.metadata)
    return draft


async def recent(sherpa: Sherpa, subject: Subject, asked: MemoryPage) -> Memories:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        wanted = await memories_table.filter_for(transaction, subject, asked)
        found = await memories_table.newest(transaction, wanted, asked)
        total = await memories_table.count(transaction, wanted)
    return Memories(
        memories=found, total=total, withheld=wanted.withheld, warnings=withheld_warnings(wanted)
    )


def withheld_warnings(wanted: Filter) -> list[Notice]:
    message = f"{wanted.withheld} HIGH memories are withheld from assistants (sherpa.mcp_ceiling)"
    return [Notice(code="MEMORIES_WITHHELD", message=message)] if wanted.withheld else []
