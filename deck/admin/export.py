"""Everything that DECK holds about a user, as one JSON document that is never whole in memory."""

import asyncio
import contextlib
from base64 import b64encode
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

import orjson

from contract.base import Record
from contract.errors import DeckError, LedgerUnavailable
from deck.alfred.handling import Handling
from deck.alfred.link import check_link
from deck.requests import Json
from ledger.batches import Batches
from ledger.db.database import Transaction
from ledger.ledger import Ledger
from ledger.log.paging import LONG_LIMIT_S

FORMAT = "deck-export-1"
# A multiple of three, so that the chunks' base64 joins up.
CHUNK_BYTES = 3 * 1024 * 1024


class Export(Record):
    """All that DECK holds about a user."""

    # Only the OpenAPI document uses this model: `export` writes the JSON a piece at a time.
    format: Literal["deck-export-1"]
    user_id: UUID
    exported_at: datetime
    tables: dict[str, list[Json]]
    queued_requests: list[Json]
    content: list[Json]


async def check_export(ledger: Ledger, user_id: UUID) -> None:
    """Refuse unless the caller's connection is secure enough for the user's strictest content."""
    async with ledger.database.transaction(user_id, LONG_LIMIT_S) as transaction:
        strictest = await transaction.one("strictest_content", user_id=user_id)
    check_link(Handling.model_validate(strictest["handling"]))


async def export(ledger: Ledger, user_id: UUID) -> AsyncIterator[bytes]:
    head = {"format": FORMAT, "user_id": user_id, "exported_at": datetime.now(UTC)}
    yield _open_object(head) + b'"tables":{'
    async with ledger.database.transaction(user_id, LONG_LIMIT_S) as transaction:
        for number, table in enumerate(await transaction.all("user_tables")):
            yield b"," * bool(number) + b"\n" + orjson.dumps(table["name"]) + b":["
            async for rows in _rows(transaction, table["name"], user_id):
                yield rows
            yield b"]"
    yield b'},\n"queued_requests":['
    comma = b""
    async for request in Batches(ledger, user_id).queued_requests():
        yield comma + b"\n" + request
        comma = b","
    yield b'],\n"content":['
    after = ""
    while blobs := await ledger.database.all(user_id, "next_blobs", user_id=user_id, after=after):
        for blob in blobs:
            yield b"," * bool(after) + b"\n"
            after = blob["ref"]
            async for part in _content(ledger, user_id, after, blob["warnings"]):
                yield part
    yield b"]}\n"


def _open_object(fields: dict[str, object]) -> bytes:
    """The start of a JSON object, to which more fields can be appended."""
    return orjson.dumps(fields).removesuffix(b"}") + b","


async def _rows(transaction: Transaction, table: str, user_id: UUID) -> AsyncIterator[bytes]:
    await transaction.run("open_export", table=table, user_id=user_id)
    comma = b""
    while rows := await transaction.all("fetch_export"):
        yield comma + b",".join(b"\n" + row["json"].encode() for row in rows)
        comma = b","
    await transaction.run("close_export")


async def _content(
    ledger: Ledger, user_id: UUID, ref: str, warnings: list[Json]
) -> AsyncIterator[bytes]:
    """One lost file must not cost the user all the others, so it is named with its error."""
    async with contextlib.AsyncExitStack() as opened:
        try:
            blob = await ledger.content.find(user_id, ref)
            file = opened.enter_context(await ledger.content.open(user_id, ref))
            chunk = await asyncio.to_thread(file.read, CHUNK_BYTES)
        except LedgerUnavailable:
            raise
        except DeckError as error:
            yield orjson.dumps({"ref": ref, "error": error.message})
            return
        head: dict[str, object] = {"ref": ref, "sha256": blob.sha256}
        if warnings:
            head["warnings"] = warnings
        if len(chunk) < CHUNK_BYTES and (text := _as_text(chunk)) is not None:
            yield orjson.dumps(head | {"text": text})
            return
        yield _open_object(head) + b'"base64":"'
        try:
            while chunk:
                yield b64encode(chunk)
                chunk = await asyncio.to_thread(file.read, CHUNK_BYTES)
        except DeckError as error:
            yield b'","error":' + orjson.dumps(error.message) + b"}"
        else:
            yield b'"}'


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None
