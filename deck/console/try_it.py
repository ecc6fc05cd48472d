"""Try it: running a module on a file or a text, and talking to PENNY."""

import asyncio
from collections.abc import AsyncIterator
from uuid import UUID

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import Field, Json

from contract.base import Block, Mode, Sensitivity
from contract.boundary import check_json
from contract.errors import DeckError
from contract.modules import MODULES, module_named
from contract.payload import sha256_of
from deck.alfred.execution import Reply
from deck.batches.submission import submit
from deck.client.files import Source
from deck.console import mistakes
from deck.console.language import _
from deck.console.mistakes import Mistake
from deck.console.options import options_of
from deck.console.pages import address, console_router, error_json, render
from deck.console.results import Result
from deck.console.visitor import SignedIn, Visitor, Working
from deck.formats import option_value
from deck.requests import Json as JsonObject
from deck.requests import build_request
from deck.web.caller import json_reply, to_json

router = console_router()

REPORT_EVERY_S = 0.5
HEAD_BYTES = 4096


class _Upload(Block):
    ref: str
    name: str = Field(max_length=500)


class _Shown(Block):
    result: UUID | None = None


class _Job(Block):
    module: str
    text: str | None = None
    uploads: Json[list[_Upload]] = []
    mode: Mode | None = None
    sensitivity: Sensitivity | None = None


@router.get("/console/try")
async def form(visitor: SignedIn) -> Response:
    """The address names the module and the latest result, so that Back and a reload keep them."""
    shown: JsonObject = {"run": None, "problem": None}
    if trace_id := visitor.read_filters(_Shown).result:
        try:
            shown |= await (await Result.of(visitor, trace_id)).shown()
        except DeckError as error:
            shown["problem"] = error
    offered = [] if visitor.setup_error else visitor.parts.doctor.modules(visitor.user)
    return await asyncio.to_thread(
        visitor.page,
        "try.html",
        modules=[module.contract for module in MODULES.values()],
        unavailable=[each for each in offered if each.reason],
        options_of=options_of,
        **shown,
    )


@router.get("/console/talk")
async def talk(visitor: SignedIn) -> Response:
    return visitor.page("talk.html")


@router.post("/console/uploads")
async def upload(visitor: Working) -> Response:
    chunks = visitor.stream(visitor.config.limits.upload_mb, "upload_mb")
    blob = await visitor.ledger.content.upload(visitor.user.user_id, chunks)
    return json_reply({"ref": blob.ref}, 201)


@router.post("/console/try")
async def run(visitor: Working) -> Response:
    """Streams lines of JSON. The last has the result or, for several files, the batch to open."""
    job = visitor.read(_Job)
    check_json([each.model_dump() for each in job.uploads], "uploads")
    if not (job.uploads or job.text):
        raise Mistake(_("Choose a file, record a note or write some text first."))
    uploads: list[_Upload | None] = [*job.uploads] or [None]
    requests = [await _request(visitor, job, each) for each in uploads]
    if requests[1:]:
        body = {"requests": requests}
        digest = sha256_of(to_json(body))
        batch_id = await submit(visitor.ledger, visitor.config, visitor.user, body, digest)
        await visitor.parts.batches.wake()
        return json_reply({"open": address(f"/console/batches/{batch_id}")})
    lines = (to_json(report) + b"\n" async for report in _reports(visitor, requests[0]))
    unbuffered = {"X-Accel-Buffering": "no"}
    return StreamingResponse(lines, headers=unbuffered, media_type="application/x-ndjson")


async def _request(visitor: Visitor, job: _Job, upload: _Upload | None) -> JsonObject:
    module = module_named(job.module)
    accepted = module.contract.capabilities.payload_types
    options = {
        name.removeprefix("option."): option_value(value)
        for name, value in visitor.fields.items()
        if name.startswith("option.")
    }
    mistakes.read(module.options, options, "option.")
    if upload:
        store, user_id = visitor.ledger.content, visitor.user.user_id
        blob = await store.find(user_id, upload.ref)
        with await store.open(user_id, blob.ref) as file:
            head = await asyncio.to_thread(file.read, HEAD_BYTES)
        kind = Source(head, name=upload.name).payload_type(accepted)
        payload = {"type": kind, "content_hash": blob.sha256}
    else:
        text = (job.text or "").replace("\r\n", "\n")
        payload = {"type": Source(text.encode()).payload_type(accepted), "content": text}
    return build_request(
        job.module,
        payload | {"options": options},
        input_ref=upload.ref if upload else None,
        mode=job.mode,
        sensitivity=job.sensitivity,
        context={"human_readable": upload.name} if upload else None,
    )


async def _reports(visitor: Visitor, request: JsonObject) -> AsyncIterator[JsonObject]:
    """Progress travels in the request's own reply, which also keeps a proxy from timing out."""
    trace_id = UUID(request["envelope"]["trace_id"])
    running = asyncio.create_task(visitor.execute(asyncio.sleep(0, request)))
    while not (await asyncio.wait([running], timeout=REPORT_EVERY_S))[0]:
        yield {"progress": visitor.alfred.progress(visitor.user, trace_id)}
    yield await _outcome(visitor, trace_id, running.result())


async def _outcome(visitor: Visitor, trace_id: UUID, reply: Reply) -> JsonObject:
    failed = {"trace": address(f"/console/traces/{trace_id}")}
    if reply.error:
        return failed | error_json(reply.error)
    try:
        result = await Result.of(visitor, trace_id)
    except DeckError as error:
        return failed | error_json(error)
    values = {"visitor": visitor, **await result.shown()}
    return {"html": await asyncio.to_thread(render, "_result.html", **values), "id": trace_id}
