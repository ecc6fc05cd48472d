"""A request's result: shown, downloaded or remembered. Content is for its own user alone."""

import asyncio
import base64
import io
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal
from uuid import UUID

import orjson
from fastapi import Response

from contract.base import Block, Count
from contract.errors import BadInput, NotFound
from deck.alfred.handling import Handling
from deck.alfred.link import check_link
from deck.console import waterfall
from deck.console.memories.wording import FIELDS
from deck.console.pages import address, console_router, see
from deck.console.traces import checked_runs
from deck.console.visitor import SignedIn, Visitor, Working
from deck.formats import Format, render
from deck.requests import Json
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewRecording
from deck.sherpa.memory import recordings
from deck.web.files import file_reply
from ledger.store.content import Blob
from ledger.store.results import EXPIRED, ContentMetadata, about

router = console_router()

_AT = "/console/results/{trace_id}"


class _Which(Block):
    run: UUID | None = None
    """The trace's last, if left out."""
    number: Count = 0
    """Among several pictures."""


@dataclass(frozen=True)
class Result:
    visitor: Visitor
    run: waterfall.Run

    @classmethod
    async def of(cls, visitor: Visitor, trace_id: UUID) -> "Result":
        wanted = visitor.read(_Which).run
        for run in reversed(await checked_runs(visitor, trace_id)):
            if wanted in (None, run.last.run_id) and run.last.output_ref:
                return cls(visitor, run)
        raise NotFound("That request stored no result", code="CONTENT_NOT_FOUND")

    async def blob(self, column: Literal["input_ref", "output_ref"]) -> Blob:
        store, user_id = self.visitor.ledger.content, self.visitor.user.user_id
        try:
            blob = await store.find(user_id, getattr(self.run.last, column) or "")
        except NotFound as error:
            if column == "output_ref" and self.run.last.user_id == user_id:
                error.message = EXPIRED
            raise
        check_link(Handling.of(blob))
        return blob

    async def data(self) -> Json:
        blob = await self.blob("output_ref")
        stored = await self.visitor.ledger.content.read(self.visitor.user.user_id, blob.ref)
        return dict(orjson.loads(stored))

    async def about(self) -> ContentMetadata:
        blob = await self.blob("output_ref")
        return await about(self.visitor.ledger.database, self.visitor.user.user_id, blob.ref)

    async def shown(self) -> Json:
        """What the templates need."""
        last = self.run.last

        def link(part: str, **query: object) -> str:
            return address(f"{_AT.format(trace_id=last.trace_id)}/{part}", run=last.run_id, **query)

        try:
            has_input = bool(await self.blob("input_ref"))
        except NotFound:
            has_input = False
        stored = {"data": await self.data(), "about": await self.about()}
        return {
            "run": self.run,
            "link": link,
            "has_input": has_input,
            "invoice_fields": FIELDS,
            **stored,
        }

    def file_name(self, suffix: str) -> str:
        last = self.run.last
        stem = PurePath(last.human_readable or "").stem[:100]
        return f"{stem or str(last.trace_id)[:8]}.{suffix}"


@router.get(_AT)
async def show(visitor: SignedIn, trace_id: UUID) -> Response:
    values = await (await Result.of(visitor, trace_id)).shown()
    return await asyncio.to_thread(visitor.page, "result.html", **values)


@router.get(f"{_AT}/input")
async def original(visitor: SignedIn, trace_id: UUID) -> Response:
    result = await Result.of(visitor, trace_id)
    blob = await result.blob("input_ref")
    file = await visitor.ledger.content.open(visitor.user.user_id, blob.ref)
    name = PurePath(result.run.last.human_readable or "input").name[-100:]
    return file_reply(visitor.http, file, blob.size_bytes, name)


@router.get(f"{_AT}/file")
async def made(visitor: SignedIn, trace_id: UUID) -> Response:
    """The audio, picture or document that a module made."""
    result, number = await Result.of(visitor, trace_id), visitor.read(_Which).number
    data = await result.data()
    data = next(iter(data.get("images", [data])[number:]), {})
    if encoded := data.get("file") or data.get("audio"):
        return _reply(result, base64.b64decode(encoded), data["format"])
    if "media_type" in data:
        return _reply(result, data["content"].encode(), data["format"])
    raise NotFound("That result holds no such file", code="CONTENT_NOT_FOUND")


@router.get(_AT + "/as.{format_}")
async def written(visitor: SignedIn, trace_id: UUID, format_: Format) -> Response:
    result = await Result.of(visitor, trace_id)
    data, warnings = await result.data(), (await result.about()).warnings
    text = await asyncio.to_thread(render, data, format_, warnings)
    return _reply(result, text.encode(), format_)


@router.post(f"{_AT}/memory")
async def remember(visitor: Working, trace_id: UUID) -> Response:
    result = await Result.of(visitor, trace_id)
    recording = NewRecording(
        transcript_ref=(await result.blob("output_ref")).ref,
        name=result.run.last.human_readable,
        trace_id=trace_id,
    )
    if memory := await recordings.remember(visitor.sherpa, Subject(visitor.user), recording):
        return see(f"/console/memories/{memory.memory_id}", done="remembered")
    raise BadInput("The recording has no speech to remember", code="NO_SPEECH")


def _reply(result: Result, content: bytes, suffix: str) -> Response:
    name = result.file_name(suffix)
    return file_reply(result.visitor.http, io.BytesIO(content), len(content), name)
