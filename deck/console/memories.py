"""Memories: listing, searching, adding, editing and forgetting."""

from uuid import UUID

from fastapi import Response

from deck.console import people
from deck.console.pages import console_router, see
from deck.console.visitor import SignedIn, Working
from deck.sherpa import inputs
from deck.sherpa.memory import forgetting, memories
from deck.sherpa.memory.search import search

router = console_router()

LIST = "/console/memories"


@router.get(LIST)
async def recent(visitor: SignedIn) -> Response:
    about, asked = await people.subject(visitor), visitor.read(inputs.MemoryPage)
    one_more = asked.model_copy(update={"limit": asked.limit + 1})
    found = await memories.recent(visitor.sherpa, about, one_more)
    choices = await people.choices(visitor, about)
    return visitor.page("memories.html", found=found, asked=asked, query="", people=choices)


@router.post(LIST)
async def find(visitor: Working) -> Response:
    """A POST, which keeps the words out of the browser's history and a proxy's log."""
    if not visitor.fields.get("query", "").strip():
        return see(LIST, **people.named(visitor))
    about, asked = await people.subject(visitor), visitor.read(inputs.Query)
    found = await search(visitor.sherpa, about, asked)
    choices = await people.choices(visitor, about)
    return visitor.page(
        "memories.html", found=found, asked=asked, query=asked.query, people=choices
    )


@router.post(f"{LIST}/new")
async def add(visitor: Working) -> Response:
    about, memory = await people.subject(visitor), visitor.read(inputs.NewMemory)
    await memories.add(visitor.sherpa, about, memory)
    return see(LIST, done="remembered", **people.named(visitor))


@router.get(LIST + "/{memory_id}")
async def one(visitor: SignedIn, memory_id: UUID) -> Response:
    about = await people.subject(visitor)
    memory = await memories.get(visitor.sherpa, about, memory_id)
    other = people.other_name(visitor, about.user)
    return visitor.page("memory.html", memory=memory, named=people.named(visitor), other=other)


@router.post(LIST + "/{memory_id}")
async def edit(visitor: Working, memory_id: UUID) -> Response:
    about, changes = await people.subject(visitor), visitor.read(inputs.MemoryEdit)
    await memories.edit(visitor.sherpa, about, memory_id, changes)
    return see(f"{LIST}/{memory_id}", done="saved", **people.named(visitor))


@router.post(LIST + "/{memory_id}/forget")
async def forget(visitor: Working, memory_id: UUID) -> Response:
    await forgetting.forget(visitor.sherpa, await people.subject(visitor), memory_id)
    return see(LIST, done="forgotten", **people.named(visitor))
