"""Memories."""

from typing import Literal
from uuid import UUID

from fastapi import APIRouter, Response

from contract.base import Record
from contract.errors import BadInput
from deck.api.openapi.described import ABOUT_A_USER, BYTES, FILE, RUNS_A_MODULE, described
from deck.api.sherpa_requests import ForSherpa
from deck.sherpa import inputs
from deck.sherpa.memory import details, files, memories, recordings
from deck.sherpa.memory.embedder import EmbeddingStatus
from deck.sherpa.memory.forgetting import forget
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.memory.search import Matches, search
from deck.web.files import file_reply

router = APIRouter(prefix="/memories", tags=["Memories"])


class NoMemory(Record):
    memory_id: None = None


class Forgotten(Record):
    memory_id: UUID
    status: Literal["forgotten"] = "forgotten"


@router.post("")
@described(
    inputs.NewMemory,
    example={"content": "The boiler is serviced every October."},
    fails=ABOUT_A_USER,
)
async def add_memory(caller: ForSherpa) -> Memory:
    """Remember a text.

    It succeeds with every model down, and keywords find it at once.
    """
    return await memories.add(caller.sherpa, *await caller.about(inputs.NewMemory))


@router.get("")
@described(inputs.MemoryPage, fails=ABOUT_A_USER)
async def list_memories(caller: ForSherpa) -> memories.Memories:
    """List memories, newest first."""
    return await memories.recent(caller.sherpa, *await caller.about(inputs.MemoryPage))


@router.post("/search")
@described(
    inputs.Query, example={"query": "when is the boiler serviced?", "limit": 1}, fails=ABOUT_A_USER
)
async def search_memories(caller: ForSherpa) -> Matches:
    """Find memories by meaning and by keyword.

    If the query cannot be embedded it searches by keyword alone, with a warning.
    """
    return await search(caller.sherpa, *await caller.about(inputs.Query))


@router.post("/files")
@described(
    inputs.NewFile,
    example="The boiler is serviced every October.",
    media_type="application/octet-stream",
    body=BYTES,
    parameters={"kind": {"description": "Otherwise told from the file", "example": "document"}},
    fails=ABOUT_A_USER,
)
async def add_file(caller: ForSherpa) -> files.AddedFile:
    """Remember a recording, a document or an invoice.

    The body is the file, which streams to encrypted storage. It is read in the background: see the
    memory's `status`. The same file twice is one memory.
    """
    subject, body = await caller.about(inputs.NewFile, body_is_json=False)
    if caller.http.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise BadInput("Send the file itself as the body, not a form: curl --data-binary @FILE")
    chunks = caller.stream(caller.config.limits.upload_mb, "upload_mb")
    return await files.add(caller.sherpa, subject, body, chunks)


@router.post("/recordings")
@described(
    inputs.NewRecording,
    example={
        "transcript_ref": "hostinger://processed/2026/03/24/8d3f6b21-0a47-4e9c-b5d8-3c2e1f7a9064",
        "name": "note.ogg",
    },
    fails=ABOUT_A_USER,
)
async def remember_recording(caller: ForSherpa) -> Memory | NoMemory:
    """Remember a transcription, with its audio.

    A recording with no speech gives a null `memory_id`.
    """
    memory = await recordings.remember(caller.sherpa, *await caller.about(inputs.NewRecording))
    return memory or NoMemory()


@router.post("/reembed")
@described(inputs.Reembedding, example={"model": None}, fails=RUNS_A_MODULE)
async def start_reembedding(caller: ForSherpa) -> EmbeddingStatus:
    """Move every memory and event to another embedding model.

    For the owner. With no `model`, the configured one. Search keeps working meanwhile.
    """
    caller.require_owner()
    sherpa, body = caller.sherpa, await caller.read(inputs.Reembedding)
    await sherpa.embedder.change_model(caller.user, body.model)
    await sherpa.wake("reembed")
    await sherpa.wake("embed")
    return await sherpa.embedder.status()


@router.get("/reembed")
@described(fails=[403, 429])
async def get_reembedding(caller: ForSherpa) -> EmbeddingStatus:
    """For the owner, see how far embedding is."""
    caller.require_owner()
    return await caller.sherpa.embedder.status()


@router.get("/{memory_id}")
@described(inputs.OneMemory, fails=ABOUT_A_USER)
async def get_memory(caller: ForSherpa, memory_id: UUID) -> Memory:
    """Get a memory."""
    subject, asked = await caller.about(inputs.OneMemory)
    memory = await memories.get(caller.sherpa, subject, memory_id)
    return memory.model_copy(update={"content": memory.content[: asked.excerpt]})


@router.get("/{memory_id}/details")
@described(inputs.DetailsAsked, fails=ABOUT_A_USER)
async def get_memory_details(caller: ForSherpa, memory_id: UUID) -> details.Details:
    """Get a recording's lines, a document's pages or an invoice's fields."""
    subject, asked = await caller.about(inputs.DetailsAsked)
    memory = await memories.get(caller.sherpa, subject, memory_id)
    return await details.read(caller.sherpa, memory, asked.words)


@router.get("/{memory_id}/file")
@described(inputs.UserScope, content={"*/*": FILE}, fails=ABOUT_A_USER)
async def get_memory_file(caller: ForSherpa, memory_id: UUID) -> Response:
    """Download a memory's file, or with `Range` a part of it."""
    subject, _ = await caller.about(inputs.UserScope)
    memory = await memories.get(caller.sherpa, subject, memory_id)
    file, about = await files.open_file(caller.sherpa, memory), files.file_of(memory)
    return file_reply(caller.http, file, about.size_bytes, about.name)


@router.post("/{memory_id}/retry")
@described(inputs.Retry, example={"kind": None}, fails=[*ABOUT_A_USER, 409])
async def read_memory_again(caller: ForSherpa, memory_id: UUID) -> Memory:
    """Read a memory's file again, unless its content has been corrected."""
    subject, body = await caller.about(inputs.Retry)
    return await files.retry(caller.sherpa, subject, memory_id, body)


@router.patch("/{memory_id}")
@described(
    inputs.MemoryEdit,
    example={"content": "The boiler is serviced every November."},
    fails=[*ABOUT_A_USER, 409],
)
async def edit_memory(caller: ForSherpa, memory_id: UUID) -> Memory:
    """Correct a memory, or raise its sensitivity.

    With `version`, an edit made from an older copy is refused.
    """
    subject, body = await caller.about(inputs.MemoryEdit)
    return await memories.edit(caller.sherpa, subject, memory_id, body)


@router.delete("/{memory_id}")
@described(inputs.UserScope, fails=ABOUT_A_USER)
async def forget_memory(caller: ForSherpa, memory_id: UUID) -> Forgotten:
    """Delete a memory for good."""
    subject, _ = await caller.about(inputs.UserScope)
    await forget(caller.sherpa, subject, memory_id)
    return Forgotten(memory_id=memory_id)
