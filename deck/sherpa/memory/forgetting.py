"""Forgetting a memory, and the conversation or file that it came from."""

import asyncio
from dataclasses import replace
from uuid import UUID

import orjson

from contract.payload import sha256_of
from deck.sherpa.events import sessions_table
from deck.sherpa.events.catalogue import WORDLESS_KEYS
from deck.sherpa.identity import Subject
from deck.sherpa.memory import memories, memories_table, purging
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState
from ledger.db.database import Transaction
from media.text.passages import passages


async def forget(sherpa: Sherpa, subject: Subject, memory_id: UUID) -> None:
    user_id = subject.user_id
    async with sherpa.database.transaction(user_id, limit_s=120) as transaction:
        memory = await memories.find(transaction, subject, memory_id)
        subject = replace(subject, named_product=memory.product)
        # The state is locked before the shelf, as when a session ends, or the two could deadlock.
        of_session = memory.source["kind"] == "session"
        state = await LockedState.open(transaction, subject, sherpa) if of_session else None
        await memories_table.lock_shelf(transaction, subject)
        memory = await memories.find(transaction, subject, memory_id)
        await sessions_table.forget_summary(transaction, user_id, memory_id)
        await memories_table.delete(transaction, memory)
        await purging.queue(transaction, *purging.MEMORY_TABLES)
        await _forget_plain_hash(transaction, user_id, memory.content)
        if state:
            await _forget_conversation(transaction, subject, memory)
            await state.update()
        await forget_file(sherpa, transaction, memory)
    await sherpa.wake("purge")


async def _forget_plain_hash(transaction: Transaction, user_id: UUID, content: str) -> None:
    """Version 0.1.0 logged the plain hash of the passages that it sent to be embedded."""
    texts = [span.of(content) for span in await asyncio.to_thread(passages, content)]
    sha256 = sha256_of(orjson.dumps(texts))
    await transaction.run("forget_plain_hash", user_id=user_id, sha256=sha256)


async def _forget_conversation(transaction: Transaction, subject: Subject, memory: Memory) -> None:
    await transaction.run("allow_erasing", setting="on")
    await transaction.run(
        "forget_words_of_events",
        session_id=memory.source_session_id,
        until=memory.created_at,
        kept_keys=list(WORDLESS_KEYS),
        **subject.key,
    )
    await transaction.run("allow_erasing", setting="off")
    await purging.queue(transaction, *purging.EVENT_TABLES)


async def forget_file(sherpa: Sherpa, transaction: Transaction, memory: Memory) -> None:
    """Also removes the copies that requests hold of it, and all that they made from it."""
    user_id, transcript_hash = memory.user_id, memory.source.get("transcript_sha256")
    if not (memory.file_hash or transcript_hash):
        return
    # Rows may hold a hash either plain or encrypted.
    forms = (await sherpa.ledger.keys.for_hashes(user_id)).forms
    transcript = forms(transcript_hash) if transcript_hash else []
    rows = await transaction.all("audio_hashes", user_id=user_id, transcript=transcript)
    hashes = filter(None, [memory.file_hash, *(row["input_hash"] for row in rows)])
    file = [form for each in hashes for form in forms(each)]
    await transaction.run("forget_file", user_id=user_id, transcript=transcript, file=file)
    await purging.queue(transaction, *purging.CONTENT_TABLES)
