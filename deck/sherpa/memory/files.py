"""Adding a file as a memory, opening it, and having it read again."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import replace
from typing import BinaryIO
from uuid import UUID

from contract.errors import BadInput, Conflict, NotFound
from deck.alfred.intake import within_limit
from deck.config.schema import MEGABYTE
from deck.sherpa import chores_table
from deck.sherpa.handling import requested, storable, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewFile, ReadingOptions, Retry
from deck.sherpa.memory import memories, memories_table, naming
from deck.sherpa.memory.memories_table import Draft, Memory, MemoryFile
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction
from ledger.store.blobs import Blob
from media.file_types import HEAD_BYTES, is_recording

MOST_OTHER_NAMES = 20


class AddedFile(Memory):
    is_new: bool
    """False if the same file was a memory already."""


async def add(
    sherpa: Sherpa, subject: Subject, body: NewFile, chunks: AsyncIterable[bytes]
) -> AddedFile:
    """Returns once the file is stored. It is read in the background."""
    handling = storable(requested(body), sherpa.config)
    head = bytearray()

    async def passing() -> AsyncIterator[bytes]:
        async for chunk in within_limit(chunks, sherpa.config.limits.upload_mb, "upload_mb"):
            head.extend(chunk[: HEAD_BYTES - len(head)])
            yield chunk
        if not head:
            raise BadInput("The file is empty", code="EMPTY_INPUT")

    blob = await sherpa.ledger.content.upload(subject.user_id, passing())
    kind = body.kind or ("recording" if is_recording(bytes(head)) else "document")
    options = body.model_dump(
        mode="json", include=set(ReadingOptions.model_fields), exclude_none=True
    )
    draft = Draft(
        "",
        handling,
        sherpa.now(),
        {
            "kind": "recording" if kind == "recording" else "file",
            "name": body.name,
            "reading": options,
        },
        kind=kind,
        status="waiting",
        title=body.title or naming.name_title(body.name),
        date=body.date,
        tags=body.tags,
        corrected=memories.parts_set(body.title, body.date),
    )
    draft = await with_file(sherpa, subject, draft, blob, body.name)
    analysis = await memories.analyse(draft)
    async with sherpa.database.transaction(subject.user_id, memories.WRITE_LIMIT_S) as transaction:
        if old := await same_file(sherpa, transaction, subject, blob.sha256):
            memory = await _added_again(sherpa, transaction, subject, old, draft)
            await sherpa.ledger.content.discard(transaction, subject.user_id, blob.ref)
        else:
            memory = await memories.put(sherpa, transaction, subject, draft, analysis)
            await _queue_reading(transaction, memory)
    await sherpa.wake(reading_chore(memory))
    return AddedFile(**dict(memory), is_new=old is None)


async def with_file(sherpa: Sherpa, subject: Subject, draft: Draft, blob: Blob, name: str) -> Draft:
    hash_key = await sherpa.ledger.keys.for_hashes(subject.user_id)
    file = MemoryFile(name=name, size_bytes=blob.size_bytes)
    return replace(draft, file=file, file_ref=blob.ref, file_hash=hash_key.encrypt(blob.sha256))


async def same_file(
    sherpa: Sherpa, transaction: Transaction, subject: Subject, sha256: str
) -> Memory | None:
    """It locks the shelf, so that two uploads of one file make one memory."""
    hashes = (await sherpa.ledger.keys.for_hashes(subject.user_id)).forms(sha256)
    await memories_table.lock_shelf(transaction, subject)
    memory_id = await memories_table.of_file(transaction, subject, hashes)
    return await memories.find(transaction, subject, memory_id) if memory_id else None


async def _added_again(
    sherpa: Sherpa, transaction: Transaction, subject: Subject, old: Memory, added: Draft
) -> Memory:
    """Nothing that was read or corrected is overwritten. It may become stricter."""
    draft = Draft.of(old, handling=strictest([old.handling, added.handling]))
    if old.status in ("ready", "failed"):
        # The stored copy may be lost or damaged, also if no check has noticed yet.
        draft = replace(draft, file=old.file or added.file, file_ref=added.file_ref)
    names, name = old.source.get("other_names", []), added.source["name"]
    if draft.file and name not in (draft.file.name, *names) and len(names) < MOST_OTHER_NAMES:
        draft = replace(draft, source=old.source | {"other_names": [*names, name]})
    if old.status == "failed":
        draft = _waiting(draft, added.source["reading"])
    if draft == Draft.of(old):
        return old
    analysis = await memories.analyse(draft, old.extracted)
    memory = await memories.put(sherpa, transaction, subject, draft, analysis, is_revision=False)
    if old.status == "failed":
        await _queue_reading(transaction, memory)
    return memory


async def retry(sherpa: Sherpa, subject: Subject, memory_id: UUID, body: Retry) -> Memory:
    """A person's title, date and tags stay."""
    async with memories.locked(sherpa, subject, memory_id) as (transaction, subject, old):
        file_of(old)
        if "content" in old.corrected:
            raise Conflict("Reading it again would undo your corrections", code="CORRECTED")
        options = old.source.get("reading", {}) | ({"kind": body.kind} if body.kind else {})
        draft = _waiting(Draft.of(old), options)
        analysis = await memories.analyse(draft, old.extracted)
        memory = await memories.put(
            sherpa, transaction, subject, draft, analysis, is_revision=False
        )
        await _queue_reading(transaction, memory)
    await sherpa.wake(reading_chore(memory))
    return memory


def _waiting(draft: Draft, options: dict[str, object]) -> Draft:
    return replace(draft, status="waiting", error=None, source=draft.source | {"reading": options})


def reading_options(memory: Memory) -> ReadingOptions:
    return ReadingOptions(**memory.source.get("reading", {}))


def reading_chore(memory: Memory) -> str:
    """Recordings have a queue of their own, so that no letter waits for a three-hour meeting."""
    kind = reading_options(memory).kind or memory.kind
    return "transcribe" if kind == "recording" else "read"


async def _queue_reading(transaction: Transaction, memory: Memory) -> None:
    key = transaction, memory.user_id, memory.memory_id
    await chores_table.drop(*key, "transcribe", "read", "summarise")
    await chores_table.queue(*key, reading_chore(memory))


async def open_file(sherpa: Sherpa, memory: Memory) -> BinaryIO:
    """Seekable. Reading blocks, and raises on damage."""
    file_of(memory)
    return await sherpa.ledger.content.open(memory.user_id, str(memory.file_ref))


def file_of(memory: Memory) -> MemoryFile:
    if memory.file is None:
        raise NotFound("That memory has no file", code="NO_FILE")
    return memory.file


async def stored_chunks(sherpa: Sherpa, user_id: UUID, ref: str) -> AsyncIterator[bytes]:
    """Of a request's stored input, for a memory to have its own copy."""
    with await sherpa.ledger.content.open(user_id, ref) as file:
        while chunk := await asyncio.to_thread(file.read, MEGABYTE):
            yield chunk
