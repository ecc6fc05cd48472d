"""Applying a person's corrections to what was read from a file."""

import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any, Literal

from babel.numbers import is_currency
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from contract.base import Block, validate
from contract.errors import BadInput, LimitExceeded
from contract.modules.field_extractor import INVOICE_FIELDS, Confirmation
from deck.modules.field_extractor.invoice.record import Found, Record
from deck.modules.field_extractor.invoice.result import as_result
from deck.sherpa.inputs import MEMORY_CHARACTERS, LineEdit, MemoryEdit, OwnDate, Title
from deck.sherpa.memory import naming
from deck.sherpa.memory.alignment import moved, reworded
from deck.sherpa.memory.details import Details, KeptField, PageSpan
from deck.sherpa.memory.memories_table import Draft, InvoiceHead
from media.text.passages import Span

_AMOUNTS = ("subtotal", "tax", "withholding", "total")
_WRONG_SUM = "The subtotal plus tax, less withholding, is not the total"
_AMOUNT = re.compile(r"(-?(?:\d+|[1-9]\d{0,2}(?:([., ])\d{3})(?:\2\d{3})*))(?:(?!\2)[.,](\d+))?")


def _amount(typed: object) -> object:
    """With either decimal mark, unless it could be read both ways."""
    if not isinstance(typed, str):
        return typed
    if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", typed := typed.strip()):
        raise ValueError("could mean thousands or decimals: write it with no thousands separator")
    if found := _AMOUNT.fullmatch(typed):
        return f"{re.sub('[., ]', '', found[1])}.{found[3] or 0}"
    return typed


def _day(typed: object) -> object:
    """Pydantic would take a bare number for a Unix time."""
    try:
        return date.fromisoformat(str(typed).strip())
    except ValueError:
        raise ValueError("write a day as year-month-day, such as 2026-03-24") from None


def _currency(code: str) -> str:
    if not is_currency(code):
        raise ValueError("give an ISO 4217 code, such as EUR or MXN")
    return code


Amount = Annotated[float, Field(gt=-1e15, lt=1e15), BeforeValidator(_amount)]
Day = Annotated[OwnDate, BeforeValidator(_day)]


class _Item(Block):
    description: str | None = None
    quantity: Amount | None = None
    unit_price: Amount | None = None
    amount: Amount


class _FieldValues(Block):
    document_type: (
        Literal["invoice", "receipt", "credit_note", "debit_note", "estimate", "other"] | None
    ) = None
    invoice_number: Title | None = None
    date: Day | None = None
    due_date: Day | None = None
    issuer: Title | None = None
    tax_id: Title | None = None
    customer: Title | None = None
    customer_tax_id: Title | None = None
    subtotal: Amount | None = None
    tax: Amount | None = None
    withholding: Amount | None = None
    total: Amount | None = None
    currency: Annotated[str, AfterValidator(_currency)] | None = None
    lines: list[_Item] | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A blank clears a field, and a number that is a code may come as a number."""
        values = {name: None if value == "" else value for name, value in given.items()}
        for name in ("invoice_number", "tax_id", "customer_tax_id"):
            if isinstance(values.get(name), int):
                values[name] = str(values[name])
        if isinstance(currency := values.get("currency"), str):
            values["currency"] = currency.strip().upper()
        return values


def apply(draft: Draft, details: Details, edit: MemoryEdit) -> tuple[Draft, Details]:
    details, content = details.model_copy(), draft.content
    if edit.speakers:
        _rename(details, edit.speakers)
    if edit.lines:
        content = _edit_lines(details, content, edit.lines)
    if edit.content:
        _follow(details, content, content := edit.content)
    if len(content) > MEMORY_CHARACTERS:
        raise LimitExceeded(f"A memory may hold {MEMORY_CHARACTERS} characters at most")
    name = draft.source.get("name") or ""
    if draft.title == naming.title(name, draft.content):
        draft = naming.named(draft, naming.title(name, content), draft.date)
    draft = replace(draft, content=content, marks=details.marks(content), speakers=details.speakers)
    if edit.fields:
        draft = _set_fields(draft, details, edit.invoice, edit.fields)
    return draft, details


def _rename(details: Details, names: dict[str, str]) -> None:
    """Giving two speakers one name merges them."""
    if unknown := sorted(names.keys() - set(details.speakers)):
        known = ", ".join(details.speakers) or "none"
        message = f"speakers: the memory has no speaker {unknown[0]}. It has {known}"
        raise BadInput(message, code="NO_SUCH_SPEAKER")
    details.segments = [
        each.model_copy(update={"speaker": names[each.speaker]}) if each.speaker in names else each
        for each in details.segments
    ]


def _edit_lines(details: Details, content: str, edits: list[LineEdit]) -> str:
    """Returns the new content."""
    lines, spans = list(details.segments), details.spans(content)
    for edit in edits:
        if edit.index >= len(lines):
            raise BadInput(f"lines: the memory has {len(lines)} lines", code="NO_SUCH_LINE")
        line = lines[edit.index]
        line = line if edit.text is None else reworded(line, edit.text)
        lines[edit.index] = line.model_copy(update={"speaker": edit.speaker or line.speaker})
    details.segments = [each for each in lines if each.text]
    # What stands between the lines stays, since it may be a person's own paragraphs.
    after = (content[one.end : next_.start] for one, next_ in pairwise([*spans, Span(0, 0)]))
    parts = (line.text + gap for line, gap in zip(lines, after, strict=True) if line.text)
    return "".join(parts).rstrip()


def _follow(details: Details, old: str, new: str) -> None:
    """Cuts the new content into the lines or pages of the old one."""
    places = [each.start for each in details.spans(old) or details.pages]
    spans = (
        [Span(*each) for each in pairwise([*moved(old, new, places), len(new)])] if places else []
    )
    details.segments = [
        reworded(line, text)
        for line, span in zip(details.segments, spans, strict=False)
        if (text := span.of(new).strip())
    ]
    details.pages = [
        PageSpan(number=page.number, start=span.start, end=span.end)
        for page, span in zip(details.pages, spans, strict=False)
    ]


def _set_fields(draft: Draft, details: Details, index: int, given: dict[str, Any]) -> Draft:
    """A corrected field is no longer in doubt. The title and the date follow, unless set too."""
    invoices = details.invoices = list(details.invoices)
    if index >= len(invoices):
        raise BadInput(f"fields: the memory has {len(invoices)} invoices", code="NO_SUCH_INVOICE")
    if given.keys() - set(INVOICE_FIELDS):
        raise BadInput(f"fields: an invoice has only {', '.join(INVOICE_FIELDS)}")
    values = validate(_FieldValues, given, "fields").model_dump(mode="json", include=set(given))
    fields = before = invoices[index].fields
    for name, value in values.items():
        # A value that a person only confirms is still where it was read.
        source = fields[name].source if value == fields[name].value else None
        fields = fields | {name: KeptField(value=value, source=source, corrected=True)}
    changed = [name for name in _AMOUNTS if fields[name].value != before[name].value]
    if changed:
        fields |= _summed_again(fields, changed)
    invoices[index] = invoices[index].model_copy(update={"fields": fields})
    heads = [each.head for each in invoices]
    _, doubts = as_result([_doubts_only(each) for each in heads])
    codes = {f"AMBIGUOUS_{name.upper()}" for name in fields} | {each.code for each in doubts}
    others = [each for each in draft.warnings if each.code not in codes]
    draft = replace(draft, invoices=heads, warnings=doubts + others)
    day = heads[0].date if "date" in values else draft.date
    return naming.named(draft, naming.invoice_title(heads) or draft.title, day)


def _doubts_only(head: InvoiceHead) -> Record:
    return Record({name: Found(None, None, doubt=doubt) for name, doubt in head.doubts.items()})


def _summed_again(fields: dict[str, KeptField], changed: list[str]) -> dict[str, KeptField]:
    """A typing slip must not pass for a checked amount. Sending the same value again accepts it."""
    # Its libraries would slow the daemon's start.
    from deck.modules.field_extractor.invoice.checks import terms_of_total

    amounts = {name: fields[name] for name in _AMOUNTS if fields[name].value is not None}
    record = Record({name: Found(Decimal(str(each.value)), None) for name, each in amounts.items()})
    terms = terms_of_total(record)
    is_wrong = terms is None and {"subtotal", "total"} <= amounts.keys()
    summed = {}
    for name, field in amounts.items():
        confirmed_by: list[Confirmation]
        confirmed_by = [each for each in field.confirmed_by or [] if each != "arithmetic"]
        warning = _WRONG_SUM if is_wrong and name in changed else field.warning
        if terms is not None and name in ("subtotal", "total", *terms):
            confirmed_by, warning = [*confirmed_by, "arithmetic"], None
        summed[name] = field.model_copy(update={"confirmed_by": confirmed_by, "warning": warning})
    return summed
