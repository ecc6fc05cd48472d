"""A user's invoices as one table, with their corrections."""

import asyncio
import datetime
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from pydantic import Field

from contract.modules.field_extractor import INVOICE_FIELDS
from deck.requests import Json
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Filtered, MemoryPage
from deck.sherpa.memory import details, memories
from deck.sherpa.memory.details import KeptInvoice
from deck.sherpa.memory.exports import Download
from deck.sherpa.memory.memories_table import InvoiceHead, Memory, name_words
from deck.sherpa.sherpa import Sherpa

MEDIA_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
}
_PAGE = 1000


class InvoiceQuery(Filtered):
    format: Literal["xlsx", "csv"] = Field(default="xlsx", description="Only xlsx has the lines")


@dataclass(frozen=True)
class Sum:
    """Credit notes subtract."""

    currency: str | None
    count: int
    subtotal: Decimal
    tax: Decimal
    withholding: Decimal
    total: Decimal


@dataclass(frozen=True)
class Invoices:
    rows: list[Json]
    """Newest first."""
    sums: list[Sum]
    uncounted: int
    """Repeats, estimates, and those with no total."""


@dataclass(frozen=True)
class _Entry:
    memory: Memory
    index: int
    day: datetime.date

    @property
    def head(self) -> InvoiceHead:
        return self.memory.invoices[self.index]


async def invoices(sherpa: Sherpa, subject: Subject, asked: Filtered) -> Invoices:
    """For a page. It reads no stored file, so a row has only the fields that a memory lists."""
    entries = await _entries(sherpa, subject, asked)

    def tabulate() -> Invoices:
        rows = _rows(entries, [KeptInvoice.of_head(each.head).model_dump() for each in entries])
        for row, each in zip(rows, entries, strict=True):
            row.update(invoice=each.index, title=each.memory.title, tags=each.memory.tags)
        counted = [row for row in rows if row["signed_total"] is not None]
        return Invoices(rows[::-1], _sums(counted), len(rows) - len(counted))

    return await asyncio.to_thread(tabulate)


async def invoice_table(sherpa: Sherpa, subject: Subject, asked: InvoiceQuery) -> Download:
    entries, fields = await _entries(sherpa, subject, asked), {}
    for memory in {each.memory.memory_id: each.memory for each in entries}.values():
        fields[memory.memory_id] = (await details.read(sherpa, memory)).invoices

    def write() -> bytes:
        from deck.batches import spreadsheet  # Its libraries would slow the daemon's start.

        whole = [fields[each.memory.memory_id][each.index].model_dump() for each in entries]
        rows = _rows(entries, whole) or [_empty_row()]
        if asked.format == "xlsx":
            return spreadsheet.to_xlsx(rows)
        table = spreadsheet.to_csv(rows)
        return table if entries else table.splitlines(keepends=True)[0]

    content = await asyncio.to_thread(write)
    return Download(f"invoices.{asked.format}", MEDIA_TYPES[asked.format], content)


async def _entries(sherpa: Sherpa, subject: Subject, asked: Filtered) -> list[_Entry]:
    """Oldest first. One file may hold several invoices, so each is tested by its own fields."""
    zone = asked.zone
    first = asked.since.astimezone(zone).date() if asked.since else datetime.date.min
    last = datetime.date.max
    if asked.until:
        last = (asked.until - datetime.timedelta.resolution).astimezone(zone).date()
    issuer, entries = asked.issuer and name_words(asked.issuer), []
    async for memory in _memories(sherpa, subject, asked):
        for index, head in enumerate(memory.invoices):
            day = head.date or memory.date or memory.created_at.astimezone(zone).date()
            is_theirs = not issuer or issuer <= name_words(head.issuer or "")
            if first <= day <= last and is_theirs:
                entries.append(_Entry(memory, index, day))
    return sorted(entries, key=lambda each: (each.day, each.memory.place, each.index))


async def _memories(sherpa: Sherpa, subject: Subject, asked: Filtered) -> AsyncIterator[Memory]:
    shared = {name: getattr(asked, name) for name in ("memory_type", "tag", "issuer")}
    page, seen = MemoryPage(kind=["invoice"], excerpt=0, limit=_PAGE, **shared), set()
    while found := (await memories.recent(sherpa, subject, page)).memories:
        # A file that is added meanwhile moves the rest down, and must not make one count twice.
        for memory in (each for each in found if each.memory_id not in seen):
            seen.add(memory.memory_id)
            yield memory
        page = page.model_copy(update={"offset": page.offset + _PAGE})


def _rows(entries: list[_Entry], invoices: list[Json]) -> list[Json]:
    from deck.batches import spreadsheet

    for field in (each for invoice in invoices for each in invoice["fields"].values()):
        field.setdefault("confirmed_by", [])
    rows = spreadsheet.rows_of(
        {
            "name": each.memory.file.name if each.memory.file else str(each.memory.memory_id),
            "data": {"fields": invoice["fields"], "invoices": [invoice]},
            "warnings": [dict(warning) for warning in each.memory.warnings],
        }
        for each, invoice in zip(entries, invoices, strict=True)
    )
    return [
        row | {"tags": ", ".join(each.memory.tags), "memory_id": str(each.memory.memory_id)}
        for row, each in zip(rows, entries, strict=True)
    ]


def _empty_row() -> Json:
    """It gives a table with no invoices its header."""
    from deck.batches import spreadsheet

    fields: Json = {name: {"value": None, "confirmed_by": []} for name in INVOICE_FIELDS}
    data = {"fields": fields, "invoices": [{"pages": [], "fields": fields}]}
    (row,) = spreadsheet.rows_of([{"name": "none", "data": data, "warnings": []}])
    return dict.fromkeys([*row, "tags", "memory_id"])


def _sums(rows: list[Json]) -> list[Sum]:
    by_currency: dict[str | None, list[Json]] = defaultdict(list)
    for row in rows:
        by_currency[row["currency"]].append(row)
    amounts = ("subtotal", "tax", "withholding", "total")
    return [
        Sum(currency, len(some), *(_sum(some, name) for name in amounts))
        for currency, some in sorted(by_currency.items(), key=lambda each: -len(each[1]))
    ]


def _sum(rows: list[Json], name: str) -> Decimal:
    """A credit note that prints its total as positive prints its other amounts so too."""
    signs = (1 if row["signed_total"] == row["total"] else -1 for row in rows)
    values = (Decimal(str(row[name] or 0)) for row in rows)
    return sum((sign * value for sign, value in zip(signs, values, strict=True)), Decimal())
