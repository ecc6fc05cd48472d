"""Remembering a transcript, with the time of each thing said."""

from uuid import uuid5

from pydantic import ValidationError

from contract.base import Encryption, Mode, Sensitivity
from contract.errors import BadInput, LimitExceeded
from contract.modules.asr import Transcript
from deck.alfred.handling import Handling
from deck.config.schema import MEGABYTE
from deck.formats import about_values
from deck.sherpa.care import Care
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import MEMORY_CHARACTERS, NewRecording, tidy
from deck.sherpa.memory import memories
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Row
from ledger.store.results import about


async def remember(sherpa: Sherpa, subject: Subject, body: NewRecording) -> Row | None:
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
    for sha256 in (blob.sha256, stored_hash):
        memory_id = uuid5(subject.user_id, f"{subject.key['product']} {sha256}")
        key = {"memory_id": memory_id, "user_id": subject.user_id}
        if old := await sherpa.database.first(subject.user_id, "memory", **key):
            break
    cares = [_care(Handling.model_validate(blob.handling)), *([Care.of(old)] if old else [])]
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
    care = Care.strictest(cares).for_keeping(sherpa.config)
    memory = memories.Memory(
        content, care, sherpa.now(), source, timeline=timeline, memory_id=memory_id
    )
    return await memories.keep(sherpa, subject, memory)


def _care(handling: Handling) -> Care:
    """A memory has only a mode and a sensitivity, so each other restriction tightens one."""
    strict = handling.encryption is Encryption.E2E_STRICT
    stays = handling.self_hosted_only or handling.pii_detected or handling.pii_filter
    return Care(
        Sensitivity.SECRET if strict else handling.sensitivity,
        Mode.SELF_HOSTED if stays else Mode.SEMI,
    )
