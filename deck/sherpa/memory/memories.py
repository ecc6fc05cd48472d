"""Adding, listing, editing and forgetting memories."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

import orjson

from contract.base import Sensitivity
from contract.errors import NotFound
from contract.payload import sha256_of
from deck.sherpa.care import Care
from deck.sherpa.events.catalogue import WORDLESS_KEYS
from deck.sherpa.events.record import in_session
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Filtered, MemoryEdit, MemoryPage, NewMemory
from deck.sherpa.memory import metadata, purging, ranking
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState
from ledger.db.database import Row, Transaction, as_json
from media.text.passages import passages


@dataclass(frozen=True)
class Memory:
    content: str
    care: Care
    created_at: datetime
    source: dict[str, Any]
    memory_type: str = "episodic"
    given: dict[str, Any] = field(default_factory=dict)
    """Metadata that stands over what is extracted."""
    source_session_id: UUID | None = None
    timeline: list[tuple[int, float]] | None = None
    memory_id: UUID = field(default_factory=uuid4)

    def columns(self) -> dict[str, object]:
        """Slow for a long memory, so call it in a thread."""
        return {
            **vars(self),
            **self.care.columns,
            "source": as_json(self.source),
            "timeline": as_json(self.timeline) if self.timeline else None,
            "given": as_json(self.given),
            "extracted": as_json(metadata.extract(self.content)),
            "terms": as_json(ranking.term_weights(self.content)),
            "is_turn": ranking.is_turn(self.content),
            "passages": len(passages(self.content)),
        }


async def put(
    sherpa: Sherpa, transaction: Transaction, subject: Subject, memory: Memory, columns: Row
) -> Row:
    """Replaces any memory with the same id, in its place. Its old words and vectors go."""
    shelf = await transaction.one("lock_shelf", **subject.key)
    old = await transaction.first("delete_memory", memory_id=memory.memory_id, **subject.key)
    place = old["place"] if old else shelf["last_place"] + 1
    describe = sherpa.config.sherpa.describe_memories and "extracted_by" not in memory.given
    chores = ["embed", "describe"] if describe else ["embed"]
    return await transaction.one(
        "add_memory", place=place, now=sherpa.now(), chores=chores, **columns, **subject.key
    )


async def keep(sherpa: Sherpa, subject: Subject, memory: Memory) -> Row:
    columns = await asyncio.to_thread(memory.columns)
    async with sherpa.database.transaction(subject.user_id, limit_s=120) as transaction:
        row = await put(sherpa, transaction, subject, memory, columns)
    await sherpa.wake("embed")
    return shown(row)


async def add(sherpa: Sherpa, subject: Subject, body: NewMemory) -> Row:
    subject, session = await in_session(sherpa, subject, body.source_session_id)
    memory = Memory(
        body.content,
        Care.asked(body, session).for_keeping(sherpa.config),
        sherpa.when(body.created_at, "created_at"),
        {"kind": "note"},
        body.memory_type,
        body.metadata,
        body.source_session_id,
    )
    return await keep(sherpa, subject, memory)


async def find(transaction: Transaction, subject: Subject, memory_id: UUID) -> Row:
    row = await transaction.first("memory", memory_id=memory_id, user_id=subject.user_id)
    hidden = row and subject.shielded and row["sensitivity"] == Sensitivity.HIGH
    if row is None or hidden or not subject.reaches(row["product"]):
        raise NotFound("That user has no such memory", code="MEMORY_NOT_FOUND")
    return row


async def _locked(transaction: Transaction, subject: Subject, memory_id: UUID) -> Row:
    product = (await find(transaction, subject, memory_id))["product"]
    await transaction.run("lock_shelf", user_id=subject.user_id, product=product)
    return await find(transaction, subject, memory_id)


async def edit(sherpa: Sherpa, subject: Subject, memory_id: UUID, body: MemoryEdit) -> Row:
    async with sherpa.database.transaction(subject.user_id, limit_s=120) as transaction:
        old = await _locked(transaction, subject, memory_id)
        content = body.content or old["content"]
        reworded = content != old["content"]
        given = old["given"]
        if reworded and old["source"]["kind"] == "session":
            given = {name: given[name] for name in given.keys() - metadata.extract("").keys()}
            await transaction.run("rewrite_session_summary", summary=content, **old)
        memory = Memory(
            content,
            Care.asked(body, old).for_keeping(sherpa.config),
            old["created_at"],
            old["source"],
            body.memory_type or old["memory_type"],
            given | body.metadata,
            old["source_session_id"],
            None if reworded else old["timeline"],
            memory_id,
        )
        columns = await asyncio.to_thread(memory.columns)
        within = replace(subject, named_product=old["product"])
        row = await put(sherpa, transaction, within, memory, columns)
        if reworded or any(row["given"].get(name) != was for name, was in old["given"].items()):
            await purging.queue(transaction, *purging.MEMORY_TABLES)
    await sherpa.wake("embed")
    return shown(row)


async def forget(sherpa: Sherpa, subject: Subject, memory_id: UUID) -> None:
    """With it go its vectors, its keywords, and the conversation or recording that it came from."""
    hash_key = await sherpa.ledger.keys.for_hashes(subject.user_id)
    async with sherpa.database.transaction(subject.user_id, limit_s=120) as transaction:
        row = await find(transaction, subject, memory_id)
        subject = replace(subject, named_product=row["product"])
        # The state is locked before the shelf, as when a session ends, or the two could deadlock.
        of_session = row["source"]["kind"] == "session"
        state = await LockedState.open(transaction, subject, sherpa) if of_session else None
        row = await _locked(transaction, subject, memory_id)
        await transaction.run("forget_session_summary", **row)
        await transaction.run("delete_memory", **row)
        await purging.queue(transaction, *purging.MEMORY_TABLES)
        spans = await asyncio.to_thread(passages, row["content"])
        embedded = sha256_of(orjson.dumps([span.of(row["content"]) for span in spans]))
        await transaction.run("forget_plain_hash", sha256=embedded, **subject.key)
        if state:
            await transaction.run("allow_erasing", setting="on")
            await transaction.run(
                "forget_words_of_events",
                session_id=row["source_session_id"],
                until=row["created_at"],
                kept_keys=list(WORDLESS_KEYS),
                **subject.key,
            )
            await transaction.run("allow_erasing", setting="off")
            await state.settle()
            await purging.queue(transaction, *purging.EVENT_TABLES)
        if sha256 := row["source"].get("transcript_sha256"):
            theirs = {"user_id": subject.user_id, "transcript": hash_key.forms(sha256)}
            heard = await transaction.all("audio_hashes", **theirs)
            audio = [form for each in heard for form in hash_key.forms(each["input_hash"])]
            await transaction.run("forget_recording", audio=audio, **theirs)
            await purging.queue(transaction, *purging.CONTENT_TABLES)
    await sherpa.wake("purge")


async def narrowing(
    transaction: Transaction, subject: Subject, asked: Filtered
) -> tuple[dict[str, object], dict[str, Any]]:
    """Values for the queries' filter, and what the reply must say of memories that are withheld."""
    withheld = 0
    if subject.shielded:
        withheld = (await transaction.one("sensitive_memories", **subject.key))["count"]
    wanted = {
        "types": asked.memory_type,
        "since": asked.since,
        "until": asked.until,
        "sensitivities": ["LOW", "MEDIUM"] if subject.shielded else None,
    }
    unfiltered = not (asked.memory_type or asked.since or asked.until or withheld)
    message = f"{withheld} HIGH memories are withheld from assistants (sherpa.mcp_ceiling)"
    warnings = [{"code": "MEMORIES_WITHHELD", "message": message}] if withheld else []
    values = wanted | {"unfiltered": unfiltered} | subject.key
    return values, {"withheld": withheld, "warnings": warnings}


async def recent(sherpa: Sherpa, subject: Subject, asked: MemoryPage) -> dict[str, Any]:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        wanted, notes = await narrowing(transaction, subject, asked)
        rows = await transaction.all("memories", limit=asked.limit, offset=asked.offset, **wanted)
    return {"memories": [shown(row) for row in rows], **notes}


_SHOWN = ("memory_id", "content", "memory_type", "product", "sensitivity", "mode", "source")


def shown(row: Row) -> Row:
    session = {"source_session_id": row["source_session_id"]}
    described = row["extracted"] | row["given"] | (session if row["source_session_id"] else {})
    times = {"created_at": row["created_at"], "updated_at": row["updated_at"]}
    return {name: row[name] for name in _SHOWN} | {"metadata": described} | session | times
