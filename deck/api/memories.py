"""Memories."""

from typing import Literal
from uuid import UUID

from fastapi import APIRouter

from contract.base import Record
from deck.api.openapi.described import ABOUT_A_USER, RUNS_A_MODULE, described
from deck.api.sherpa_requests import ForSherpa
from deck.sherpa import inputs
from deck.sherpa.memory import memories, recordings
from deck.sherpa.memory.embedder import EmbeddingStatus
from deck.sherpa.memory.forgetting import forget
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.memory.search import Matches, search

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
    """Remember a transcript, with the time of each thing said.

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
@described(inputs.UserScope, fails=ABOUT_A_USER)
async def get_memory(caller: ForSherpa, memory_id: UUID) -> Memory:
    """Get a memory."""
    subject, _ = await caller.about(inputs.UserScope)
    return await memories.get(caller.sherpa, subject, memory_id)


@router.patch("/{memory_id}")
@described(
    inputs.MemoryEdit,
    example={"content": "The boiler is serviced every November."},
    fails=ABOUT_A_USER,
)
async def edit_memory(caller: ForSherpa, memory_id: UUID) -> Memory:
    """Change a memory's text or type, or raise its sensitivity."""
    subject, body = await caller.about(inputs.MemoryEdit)
    return await memories.edit(caller.sherpa, subject, memory_id, body)


@router.delete("/{memory_id}")
@described(inputs.UserScope, fails=ABOUT_A_USER)
async def forget_memory(caller: ForSherpa, memory_id: UUID) -> Forgotten:
    """Delete a memory for good."""
    subject, _ = await caller.about(inputs.UserScope)
    await forget(caller.sherpa, subject, memory_id)
    return Forgotten(memory_id=memory_id)
