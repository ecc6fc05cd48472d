"""Memories and invoices as people read them. `FILTERS` are for the templates."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from babel.dates import format_interval
from babel.numbers import is_currency

from deck.console.language import N_, _, current_locale
from deck.console.wording import day, in_currency, number
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.memory.query_dates import NamedPeriod
from deck.sherpa.memory.search import MemoryMatch

KINDS = {
    "recording": (N_("Recording"), N_("Recordings")),
    "document": (N_("Document"), N_("Documents")),
    "invoice": (N_("Invoice"), N_("Invoices")),
    "note": (N_("Note"), N_("Notes")),
    "conversation": (N_("Conversation"), N_("Conversations")),
}
FIELDS = {
    "issuer": N_("Issuer"),
    "tax_id": N_("Issuer's tax ID"),
    "invoice_number": N_("Number"),
    "date": N_("Date"),
    "due_date": N_("Due date"),
    "subtotal": N_("Subtotal"),
    "tax": N_("Tax"),
    "withholding": N_("Withholding"),
    "total": N_("Total"),
    "currency": N_("Currency"),
    "customer": N_("Customer"),
    "customer_tax_id": N_("Customer's tax ID"),
    "document_type": N_("Type"),
    "lines": N_("Line items"),
}
"""In the order in which they are shown."""
DOCUMENT_TYPES = {
    "invoice": N_("Invoice"),
    "credit_note": N_("Credit note"),
    "debit_note": N_("Debit note"),
    "receipt": N_("Receipt"),
    "estimate": N_("Estimate"),
    "other": N_("Other document"),
}
CONFIRMATIONS = {
    "xml": N_("As in its XML"),
    "qr": N_("As in its QR code"),
    "check_digit": N_("Its check digit is right"),
    "arithmetic": N_("It adds up"),
}
DOUBTS = {
    "A language model gave": N_("A language model gave this, and nothing confirms it."),
    "A letter may have been": N_("A letter may have been read as a digit, or the reverse."),
    "A positive factura": N_("This may be a refund, a further charge or a replacement."),
    "No number is plainly": N_("Several numbers could be the document's own."),
    "No sum confirms": N_("No sum confirms the total."),
    "Several amounts are": N_("Several amounts are called the total."),
    "The attached XML's total": N_("The total in its XML is not on its pages."),
    "The date that was read": N_("This date cannot be right."),
    "The date was read": N_("The day and the month could be the other way round."),
    "The document does not say": N_("The document does not say what kind it is."),
    "The document says only $": N_("The document says only $, which could be several currencies."),
    "The document suggests several": N_("The document suggests several currencies."),
    "The due date is before": N_("This is before the date of issue, or long after it."),
    "The page and its QR": N_("Its QR code says something else."),
    "The print is unclear": N_("The print is unclear, and may have been misread."),
    "The subtotal plus tax": N_("The subtotal plus tax, less withholding, is not the total."),
    "The tax is an unlikely": N_("The tax is an unlikely share of the total."),
    "The tax number fails": N_("Its check digit is wrong."),
    "The tax number is not": N_("It is not in the form that its country uses."),
    "The total's last three": N_("The last three digits could be thousands or decimals."),
    "This is what is printed": N_("Its QR code says something else."),
    "This name is also": N_("This name is also that of an item."),
}
"""By how FIELD_EXTRACTOR's warning starts, since a field's warning has no code."""
_OTHER_DOUBT = N_("This may be wrong. Check it against the document.")
_METADATA = {"people": N_("People"), "topics": N_("Topics"), "action_items": N_("Tasks")}


def doubt(warning: str) -> str:
    known = (told for start, told in DOUBTS.items() if warning.startswith(start))
    return _(next(known, _OTHER_DOUBT))


def kind(code: str) -> str:
    return _(KINDS[code][0])


def kinds(code: str) -> str:
    return _(KINDS[code][1])


def document_type(code: str) -> str:
    return _(DOCUMENT_TYPES.get(code, DOCUMENT_TYPES["other"]))


def name(memory: Memory) -> str:
    return memory.title or (memory.file.name if memory.file else kind(memory.kind))


def speaker(label: str) -> str:
    """Until they are named, speakers are A, B and so on."""
    return _("Speaker %(letter)s", letter=label) if re.fullmatch("[A-Z]", label) else label


def amount(value: float | Decimal, currency: str | None) -> str:
    if currency and is_currency(currency):
        return in_currency(value, currency)
    return f"{number(value, '#,##0.00#')} {currency or ''}".strip()


def typed(value: str | float | None, is_money: bool = False) -> str:
    """A value as a person would type it. Three decimals could be taken for thousands."""
    if value is None or isinstance(value, str):
        return value or ""
    if round(value, 2) != value:
        return number(value, "0.0000##")
    return number(value, "0.00" if is_money else "0.##")


def iso_day(written: str) -> str:
    return day(date.fromisoformat(written))


def period(named: NamedPeriod) -> str:
    last = (named.until - timedelta(seconds=1)).date()
    return format_interval(named.since.date(), last, "yMMMd", locale=current_locale.get())


def highlighted(match: MemoryMatch) -> Iterator[tuple[str, bool]]:
    """The passage in pieces, each with whether it matched."""
    at = 0
    for start, end in match.highlights:
        yield match.passage[at:start], False
        yield match.passage[start:end], True
        at = end
    yield match.passage[at:], False


def said_at(memory: Memory, words: str) -> float | None:
    """When a recording has these words, if it still has them."""
    speaker, _colon, rest = words.partition(": ")
    place = memory.content.find(rest if speaker in memory.speakers else words)
    return memory.position(place).offset_s if place >= 0 else None


def described(memory: Memory) -> dict[str, object]:
    """Its metadata, but for what only a program would read. A file has its summary instead."""
    shown = memory.given if memory.file else memory.metadata
    # DECK's own `type` only says which of the lists are there.
    hidden = {"extracted_by", "source_session_id"}
    if "extracted_by" in shown:
        hidden.add("type")
    return {
        _(_METADATA[key]) if key in _METADATA else key: value
        for key, value in shown.items()
        if value and key not in hidden
    }


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(kind, kinds, document_type, name, speaker, amount, typed, iso_day, period),
        *(highlighted, said_at, described),
    )
}
