"""Storing content for a request to name, and reading stored content back."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from contract.base import Notice, Record
from contract.boundary import check_json
from contract.errors import BadInput
from contract.request import Location
from deck.alfred.handling import Handling
from deck.alfred.link import check_link
from deck.alfred.locations import external_bucket
from deck.api.openapi.described import BYTES, FILE, described
from deck.config.schema import MEGABYTE
from deck.web.caller import Admitted, Authenticated, Caller
from ledger.store.content import Blob
from ledger.store.results import ContentMetadata, about

router = APIRouter(prefix="/v1/content", tags=["Contract"])


class StoredContent(Record):
    ref: str
    sha256: str
    size_bytes: int


class AboutContent(StoredContent):
    expires_at: datetime
    warnings: list[Notice]


@router.post("", status_code=201)
@described(
    example="The file's bytes", media_type="application/octet-stream", body=BYTES, fails=[429]
)
async def upload(caller: Admitted, location: Location = Location.INTERNAL) -> StoredContent:
    """Store content for a request to name.

    The body streams to encrypted storage. Give its `ref` as `storage.input_ref`. Unused, it lasts a
    day.
    """
    if location is Location.CLIENT_SIDE:
        raise BadInput("client_side content is sent inline, and never stored")
    if location is Location.EXTERNAL:
        external_bucket(caller.ledger.content)
    chunks = caller.stream(caller.config.limits.upload_mb, "upload_mb")
    blob = await caller.ledger.content.upload(caller.user.user_id, chunks, location)
    return StoredContent(**vars(blob))


@router.get("")
@described(content={"application/octet-stream": FILE}, fails=[403, 404])
async def download(caller: Authenticated, ref: str) -> Response:
    """Read your stored input or output.

    The header `X-Deck-Expires-At` says when it will be deleted, and `X-Deck-Warnings` has the codes
    of a result's warnings.
    """
    blob, facts = await _find(caller, ref)
    file = await caller.ledger.content.open(caller.user.user_id, blob.ref)
    # Damage found here gets an error reply. Found later, it can only cut the reply short.
    first = await asyncio.to_thread(file.read, MEGABYTE)

    def chunks() -> Iterator[bytes]:
        with file:
            yield first
            yield from iter(lambda: file.read(MEGABYTE), b"")

    headers = {
        "Content-Length": str(blob.size_bytes),
        "X-Content-Type-Options": "nosniff",
        "X-Deck-Expires-At": facts.expires_at.astimezone(UTC).isoformat(),
    }
    # The body is the bytes that were hashed, so the warnings travel beside it.
    if codes := dict.fromkeys(each["code"] for each in facts.warnings):
        headers["X-Deck-Warnings"] = quote(",".join(codes), safe=",")
    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")


@router.get("/about")
@described(fails=[403, 404])
async def describe_content(caller: Authenticated, ref: str) -> AboutContent:
    """Get a stored result's warnings, and when content expires."""
    blob, facts = await _find(caller, ref)
    return AboutContent(**vars(blob), **vars(facts))


async def _find(caller: Caller, ref: str) -> tuple[Blob, ContentMetadata]:
    check_json(ref, "ref")
    blob = await caller.ledger.content.find(caller.user.user_id, ref)
    check_link(Handling.of(blob))
    return blob, await about(caller.ledger.database, caller.user.user_id, blob.ref)
