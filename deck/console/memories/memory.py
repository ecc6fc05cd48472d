"""One memory: its page, its files, and forgetting it."""

import asyncio
import contextlib
from typing import Annotated
from uuid import UUID

from fastapi import Depends, Response
from pydantic import PositiveInt

from contract.errors import NotFound
from deck.alfred.parsing import Parser
from deck.console import people
from deck.console.memories import document, recording
from deck.console.pages import address, console_router, see
from deck.console.visitor import SignedIn, Visitor, Working
from deck.sherpa import inputs
from deck.sherpa.memory import details, exports, files, forgetting, memories
from deck.sherpa.memory.exports import ExportFormat
from deck.sherpa.memory.memories_table import Memory
from deck.web.caller import json_reply
from deck.web.downloads import attachment
from deck.web.files import file_reply

router = console_router()

PATH = "/console/memories/{memory_id}"


async def _named(visitor: SignedIn, memory_id: UUID) -> Memory:
    return await memories.get(visitor.sherpa, await people.subject(visitor), memory_id)


Named = Annotated[Memory, Depends(_named)]


def see_memory(visitor: Visitor, memory_id: UUID) -> Response:
    return see(PATH.format(memory_id=memory_id), **people.named(visitor))


@router.get(PATH)
async def page(visitor: SignedIn, memory_id: UUID) -> Response:
    about, named = await people.subject(visitor), people.named(visitor)
    memory = await memories.get(visitor.sherpa, about, memory_id)
    read = await details.read(visitor.sherpa, memory, words=False)
    if memory.kind == "recording" and memory.status == "ready":
        template, values = "recording", recording.shown(read, visitor.read_filters(recording.Place))
    else:
        place = visitor.read_filters(document.Place)
        template, values = "document", await asyncio.to_thread(document.shown, memory, read, place)

    def here(part: str = "", **query: object) -> str:
        return address(PATH.format(memory_id=memory_id) + part, **query, **named)

    return visitor.page(
        f"memories/{template}.html",
        memory=memory,
        here=here,
        named=named,
        other=people.other_name(visitor, about.user),
        formats=exports.formats_of(memory),
        **values,
    )


@router.get(PATH + "/words")
async def words(visitor: SignedIn, memory: Named) -> Response:
    """Apart from the page, which would take several times as long with them."""
    read = await details.read(visitor.sherpa, memory)
    return json_reply(await asyncio.to_thread(recording.word_times, read))


@router.get(PATH + "/file")
async def original(visitor: SignedIn, memory: Named) -> Response:
    about, file = files.file_of(memory), await files.open_file(visitor.sherpa, memory)
    return file_reply(visitor.http, file, about.size_bytes, about.name)


@router.get(PATH + "/pages/{number}")
async def picture(visitor: Working, memory: Named, number: PositiveInt) -> Response:
    # Imported late, so that the daemon starts sooner.
    from media.documents.previews import page_jpeg

    if memory.kind == "recording" or memory.status != "ready":
        raise NotFound("That memory has no pages")
    with await files.open_file(visitor.sherpa, memory) as file:
        data = await asyncio.to_thread(file.read)
    limits = visitor.config.limits
    parser = Parser(visitor.user.user_id, limits)
    jpeg = await parser.run(page_jpeg, data, number - 1, limits.image_megapixels)
    return Response(jpeg, media_type="image/jpeg")


@router.get(PATH + "/as.{format_}")
async def download(visitor: Working, memory_id: UUID, format_: ExportFormat) -> Response:
    about = await people.subject(visitor)
    return attachment(await exports.export(visitor.sherpa, about, memory_id, format_))


@router.post(PATH + "/retry")
async def retry(visitor: Working, memory_id: UUID) -> Response:
    about = await people.subject(visitor)
    await files.retry(visitor.sherpa, about, memory_id, visitor.read(inputs.Retry))
    return see_memory(visitor, memory_id)


@router.post(PATH + "/forget")
async def forget(visitor: Working, memory_id: UUID) -> Response:
    about = await people.subject(visitor)
    # It was forgotten already, by a second click or in another tab.
    with contextlib.suppress(NotFound):
        await forgetting.forget(visitor.sherpa, about, memory_id)
    return see("/", done="forgotten", **people.named(visitor))
