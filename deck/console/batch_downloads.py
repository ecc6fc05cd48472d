"""A batch's results as one file: a ZIP, or a spreadsheet of invoices."""

import asyncio
import io
import zipfile
from collections.abc import AsyncIterator
from typing import Literal
from uuid import UUID

import orjson

from contract.errors import BadInput
from deck.batches.export import Item, ResultFiles
from deck.batches.results import results
from deck.console.language import _
from deck.console.messages import explain
from deck.console.wording import status
from deck.formats import Format
from deck.web.caller import Caller, to_json

Download = Literal["txt", "srt", "vtt", "json", "xlsx", "csv", "jsonl"]

_BY_MODULE: dict[str, list[Download]] = {
    "ASR_ENGINE": ["txt", "srt", "vtt"],
    "CHAT": ["txt"],
    "FIELD_EXTRACTOR": ["xlsx", "csv"],
    "INPUT_NORMALIZER": ["txt"],
    "OCR_CORE": ["txt"],
}


def downloads_for(module: str) -> list[Download]:
    return [*_BY_MODULE.get(module, []), "json", "jsonl"]


async def items_of(caller: Caller, batch_id: UUID) -> AsyncIterator[Item]:
    """As the API sends them, which is how `deck batch export` has them."""
    async for item in results(caller.ledger, caller.user.user_id, batch_id):
        yield orjson.loads(to_json(item))


def table(items: list[Item], is_xlsx: bool) -> bytes:
    from deck.batches import spreadsheet  # Its libraries would slow the daemon's start.

    rows = spreadsheet.rows_of(items)
    return spreadsheet.to_xlsx(rows) if is_xlsx else spreadsheet.to_csv(rows)


class _Outbox(io.RawIOBase):
    """zipfile writes to a stream that cannot seek without going back, so each part can leave."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, part: bytes) -> int:  # type: ignore[override]
        self._parts.append(bytes(part))
        return len(part)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


async def zipped(items: AsyncIterator[Item], format_: Format) -> AsyncIterator[bytes]:
    """A file for each result, and one that names the items which have none."""
    outbox, files, missing = _Outbox(), ResultFiles(), []

    def add(item: Item) -> None:
        try:
            path, text = files.of(item, format_)
        except BadInput:  # A batch may mix modules.
            path, text = files.of(item, Format.JSON)
        archive.writestr(f"results/{path}", text)

    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED) as archive:
        async for item in items:
            if item["data"] is None:
                missing.append(f"{item['name'] or item['item_index']}: {_why_missing(item)}\n")
            else:
                await asyncio.to_thread(add, item)
                yield outbox.take()
        if missing:
            archive.writestr(_("missing.txt"), "".join(missing))
    yield outbox.take()


def _why_missing(item: Item) -> str:
    if not item["error_code"]:
        return status(item["status"])
    return explain({"code": item["error_code"], "message": item["error_message"]}).text
