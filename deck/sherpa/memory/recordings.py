"""Remembering a transcript, with the time of each thing said."""

from uuid import uuid5

from pydantic import ValidationError

from contract.errors import BadInput, LimitExceeded
from contract.modules.asr_engine import Transcript
from deck.alfred.handling import Handling
from deck.config.schema import MEGABYTE
from deck.formats import about_values
from deck.sherpa.handling import storable, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import MEMORY_CHARACTERS, NewRecording, tidy
from deck.sherpa.memory import memories, memories_table
from deck.sherpa.memory.memories_table import Draft, Memory
from deck.sherpa.sherpa import Sherpa
from ledger.store.results import about


async def remember(sherpa: Sherpa, subject: Subject, body: NewRecording) -> Memory | None:
    """None for a recording with no speech. The same transcript twice makes one memory."""
    blob = await sherpa.ledger.content.find(subject.user_id, body.transcript_ref)
    not_one = BadInput("transcript_ref must be the output_ref of a transcription")
    if blob.handling is None or blob.size_bytes > 64 * MEGABYTE:
        raise not_one
    try:
        stored = await sherpa.ledger.content.read(subject.user_id, blob.ref)
        transcript = Transcript.model_validate_json(stored)
    except ValidationError:
        raise not_one from None
    said = [(tidy(each.text), each.start) for each in transcript.segments if each.text]
    content = " ".join(text for text, _ in said) or tidy(transcript.text)
    if not content.strip():
        return None
    if len(content) > MEMORY_CHARACTERS:
        raise LimitExceeded(f"A memory may hold {MEMORY_CHARACTERS} characters at most")
    timeline, position = [], 0
    for text, start_s in said:
        timeline.append((position, start_s))
        position += len(text) + 1

    stored_hash = (await sherpa.ledger.keys.for_hashes(subject.user_id)).encrypt(blob.sha256)
    # Version 0.1.0 made the id from the plain hash.
    async with sherpa.database.transaction(subject.user_id) as transaction:
        for sha256 in (blob.sha256, stored_hash):
            memory_id = uuid5(subject.user_id, f"{subject.product} {sha256}")
            if old := await memories_table.get(transaction, subject.user_id, memory_id):
                break
    sources = [Handling.of(blob), *([old.handling] if old else [])]
    source: dict[str, object] = {
        "kind": "recording",
        "name": body.name,
        "trace_id": body.trace_id,
        "duration_s": transcript.duration_s,
        "transcript_sha256": stored_hash,
    }
    stored_with = await about(sherpa.ledger.database, subject.user_id, blob.ref)
    if warnings := about_values(stored_with.warnings):
        source["warnings"] = warnings
    if transcript.gaps:
        source["gaps"] = [gap.model_dump() for gap in transcript.gaps]
    handling = storable(strictest(sources), sherpa.config)
    draft = Draft(content, handling, sherpa.now(), source, timeline=timeline, memory_id=memory_id)
    return await memories.save(sherpa, subject, draft)
