"""Remembering work that is already done: a transcription, or a batch's item."""

import asyncio
import contextlib
from dataclasses import dataclass, replace
from datetime import date
from uuid import UUID

from pydantic import ValidationError

from contract.base import Notice
from contract.errors import BadInput, NotFound
from contract.modules.asr_engine import ASR, Transcript
from deck.alfred.handling import Handling
from deck.config.schema import MEGABYTE
from deck.formats import about_values
from deck.sherpa import chores_table
from deck.sherpa.chores_table import Chore
from deck.sherpa.handling import labels, storable, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewFile, NewRecording, ReadingOptions
from deck.sherpa.memory import details, files, memories, naming, reading
from deck.sherpa.memory.details import Details
from deck.sherpa.memory.memories_table import Draft, Memory
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction
from ledger.store.blobs import Blob
from ledger.store.results import about


@dataclass(frozen=True)
class _Audio:
    ref: str | None
    sha256: str


@dataclass(frozen=True)
class _Item:
    name: str | None
    trace_id: UUID
    module_name: str
    output_ref: str
    input_ref: str


async def remember(sherpa: Sherpa, subject: Subject, body: NewRecording) -> Memory | None:
    """None for a recording with no speech. The same audio twice makes one memory."""
    content, user_id = sherpa.ledger.content, subject.user_id
    blob = await content.find(user_id, body.transcript_ref)
    handling = storable(Handling.of(blob), sherpa.config)
    found = await _transcript(sherpa, user_id, blob)
    if not found.segments:
        return None
    hash_key = await sherpa.ledger.keys.for_hashes(user_id)
    warnings = about_values((await about(sherpa.ledger.database, user_id, blob.ref)).warnings)
    source = {
        "kind": "recording",
        "name": body.name,
        "trace_id": body.trace_id,
        "transcript_sha256": hash_key.encrypt(blob.sha256),
    }
    draft = Draft("", handling, sherpa.now(), source, warnings=[Notice(**w) for w in warnings])
    draft = await asyncio.to_thread(reading.with_details, draft, "recording", found.text, found)
    name = body.name or "recording"
    options = ReadingOptions()
    audio = await sherpa.ledger.database.row(
        user_id, _Audio, "transcribed_audio", user_id=user_id, transcript_ref=blob.ref
    )
    sha256 = audio.sha256 if audio else blob.sha256
    draft = replace(draft, file_hash=hash_key.encrypt(sha256))
    if audio and audio.ref:
        with contextlib.suppress(NotFound):  # It has expired.
            await content.find(user_id, audio.ref)
            copy = await content.upload(user_id, files.stored_chunks(sherpa, user_id, audio.ref))
            draft = await files.with_file(sherpa, subject, draft, copy, name)
            options.modified_at = await reading.recorded_at(sherpa, user_id, copy.ref)
    day = naming.file_date(name, options, date.today())
    draft = naming.named(draft, naming.title(body.name or "", draft.content), day)

    async with sherpa.database.transaction(user_id, memories.WRITE_LIMIT_S) as transaction:
        old = await files.same_file(sherpa, transaction, subject, sha256)
        memory = await _save(sherpa, transaction, subject, old, draft, found)
        if draft.file_ref:
            await content.discard(transaction, user_id, draft.file_ref)
    for kind in ("embed", "summarise"):
        await sherpa.wake(kind)
    return memory


async def _transcript(sherpa: Sherpa, user_id: UUID, blob: Blob) -> Details:
    if blob.handling is not None and blob.size_bytes <= 64 * MEGABYTE:
        stored = await sherpa.ledger.content.read(user_id, blob.ref)
        with contextlib.suppress(ValidationError):
            transcript = await asyncio.to_thread(Transcript.model_validate_json, stored)
            return await asyncio.to_thread(Details.of_transcript, transcript)
    raise BadInput("transcript_ref must be the output_ref of a transcription")


async def _save(
    sherpa: Sherpa,
    transaction: Transaction,
    subject: Subject,
    old: Memory | None,
    draft: Draft,
    found: Details,
) -> Memory:
    """A memory of the same audio takes the new transcript only if it lacks a whole one."""
    lacks_one = not old or old.status != "ready" or bool(old.source.get("gaps"))
    is_taken = lacks_one and not (old and "content" in old.corrected)
    if old:
        same = Draft.of(old, handling=strictest([old.handling, draft.handling]))
        if not old.file_ref:
            same = replace(same, file=draft.file, file_ref=draft.file_ref)
        if is_taken:
            same = replace(same, warnings=draft.warnings, source=old.source | draft.source)
            same = await asyncio.to_thread(
                reading.with_details, same, "recording", found.text, found
            )
        draft = same
    if is_taken:
        ref = await details.store(sherpa, transaction, subject.user_id, found)
        draft = replace(draft, details_ref=ref)
    analysis = await memories.analyse(draft, old.extracted if old else {})
    memory = await memories.put(sherpa, transaction, subject, draft, analysis, is_revision=is_taken)
    if is_taken:
        key = transaction, subject.user_id, memory.memory_id
        await chores_table.drop(*key, "transcribe", "read", "summarise")
        await chores_table.queue(*key, "summarise")
    return memory


async def remember_item(sherpa: Sherpa, chore: Chore) -> None:
    """A transcript is kept as it is. Any other item's input is added as a file."""
    subject = Subject(await sherpa.users.by_id(chore.user_id))
    item = await sherpa.ledger.database.row(chore.user_id, _Item, "item_to_remember", **vars(chore))
    if item and item.module_name == ASR.name:
        body = NewRecording(transcript_ref=item.output_ref, name=item.name, trace_id=item.trace_id)
        await remember(sherpa, subject, body)
    elif item:
        blob = await sherpa.ledger.content.find(chore.user_id, item.input_ref, even_expired=True)
        name = (item.name or "").strip() or "file"
        file = NewFile(name=name, **labels(strictest([Handling.of(blob)])))
        await files.add(sherpa, subject, file, files.stored_chunks(sherpa, chore.user_id, blob.ref))
    async with sherpa.database.transaction(chore.user_id) as transaction:
        await chores_table.finish(transaction, [chore.chore_id])
