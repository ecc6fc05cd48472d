"""A document as its page shows it: its pages or its text, and its invoices' fields."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from contract.base import Block, Count
from contract.modules.field_extractor import ESSENTIAL_FIELDS
from deck.console.language import _
from deck.console.memories import wording
from deck.console.memories.marks import Finder
from deck.console.wording import number
from deck.sherpa.memory.details import Details, KeptField, KeptInvoice
from deck.sherpa.memory.memories_table import Memory

AMOUNTS = ("subtotal", "tax", "withholding", "total")
_TYPES = {
    **dict.fromkeys(AMOUNTS, "amount"),
    **dict.fromkeys(("date", "due_date"), "date"),
    "document_type": "choice",
    "lines": "items",
}
_A4 = 595, 842


class Place(Block):
    view: Literal["pages", "text"] = "pages"
    page: Count = 0
    start: Count = 0
    end: Count = 0
    """Of the passage that a search found, in the memory's content."""


@dataclass(frozen=True)
class Field:
    id: str
    name: str
    label: str
    type: str
    value: Any
    shown: str
    source: str
    doubt: str
    assurance: str


@dataclass
class Sheet:
    """One page's picture."""

    number: int
    width: float
    height: float
    marks: list[tuple[str, Field]] = field(default_factory=list)
    """The points of an SVG polygon, and the field that was read there."""


def shown(memory: Memory, read: Details, place: Place) -> dict[str, object]:
    invoices = [_fields(index, each) for index, each in enumerate(read.invoices)]
    sheets = {each: Sheet(each, *_A4) for each in range(1, _page_count(memory, read) + 1)}
    sheets |= {each.number: Sheet(each.number, each.width, each.height) for each in read.layout}
    is_text = place.view == "text" or not sheets
    for invoice, fields in zip(read.invoices, invoices, strict=True):
        # An attachment's pages are not the file's own.
        own = [] if invoice.attachment else invoice.pages
        finder = Finder([page for page in read.layout if page.number in own])
        for each in fields:
            for mark in finder.marks(each.source):
                points = " ".join(f"{x:.1f},{y:.1f}" for x, y in mark.box)
                sheets[mark.page].marks.append((points, each))
    return {
        "invoices": invoices,
        "sheets": list(sheets.values()),
        "is_text": is_text,
        "runs": list(_runs(memory.content, invoices, place)) if is_text else [],
        "hit": _hit(memory, read, place),
        "hit_page": place.page,
        "document_types": {each: wording.document_type(each) for each in wording.DOCUMENT_TYPES},
    }


def _hit(memory: Memory, read: Details, place: Place) -> str:
    """A passage may run over several pages. This is its part on the one that matched."""
    start, end = place.start, place.end
    if page := next((each for each in read.pages if each.number == place.page), None):
        start, end = max(start, page.start), min(end, page.end)
    return memory.content[start:end]


def _page_count(memory: Memory, read: Details) -> int:
    """Up to the last page that has text. A photo may have none."""
    media_type = memory.file.media_type if memory.file and memory.status == "ready" else ""
    is_picture = media_type.startswith("image/") or media_type == "application/pdf"
    return max((each.number for each in read.pages), default=int(is_picture and not memory.content))


def _fields(index: int, invoice: KeptInvoice) -> list[Field]:
    """The doubtful ones first."""
    currency = invoice.fields["currency"].value
    fields = [_field(index, name, invoice.fields[name], currency) for name in wording.FIELDS]
    return sorted(fields, key=lambda each: not each.doubt)


def _field(index: int, name: str, kept: KeptField, currency: str | None) -> Field:
    doubt = wording.doubt(kept.warning) if kept.warning else ""
    if kept.value is None and name in ESSENTIAL_FIELDS and not kept.corrected:
        doubt = _("Every invoice has this. Fill it in from the document.")
    confirmations = [_(wording.CONFIRMATIONS[each]) for each in kept.confirmed_by or []]
    return Field(
        id=f"field-{index}-{name}",
        name=name,
        label=_(wording.FIELDS[name]),
        type=_TYPES.get(name, "text"),
        value=kept.value,
        shown="" if kept.value is None else _in_words(name, kept.value, currency),
        source=kept.source or "",
        doubt=doubt,
        assurance=_("Set by you") if kept.corrected else ", ".join(confirmations[:1]),
    )


def _in_words(name: str, value: Any, currency: str | None) -> str:
    match _TYPES.get(name):
        case "amount":
            return wording.amount(value, currency)
        case "date":
            return wording.iso_day(value)
        case "choice":
            return wording.document_type(value)
        case "items":
            return number(len(value))
    return str(value)


def _runs(
    text: str, invoices: list[list[Field]], place: Place
) -> Iterator[tuple[str, Field | Place | None]]:
    """The text in pieces, each with the field that was read from it or the search that found it."""
    spans: list[tuple[int, int, Field | Place]] = [(place.start, place.end, place)]
    for each in (each for fields in invoices for each in fields if each.source.strip()):
        if found := re.search(r"\W*".join(map(re.escape, each.source.split())), text):
            spans.append((*found.span(), each))
    at = 0
    for start, end, why in sorted(spans, key=lambda span: span[:2]):
        if at <= start < end:
            yield text[at:start], None
            yield text[start:end], why
            at = end
    yield text[at:], None
