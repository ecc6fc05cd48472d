"""Applying a person's corrections to what was read from a file."""

import re
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from contract.base import Block, validate
from contract.errors import BadInput, LimitExceeded
from deck.sherpa.inputs import MEMORY_CHARACTERS, LineEdit, MemoryEdit, OwnDate, Title
from deck.sherpa.memory import naming
from deck.sherpa.memory.alignment import moved, reworded
from deck.sherpa.memory.details import Details, KeptField, PageSpan
from deck.sherpa.memory.memories_table import Draft
from media.text.passages import Span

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
    return date.fromisoformat(str(typed).strip())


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
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] | None = None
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
    draft = replace(draft, content=content, marks=details.marks(content), speakers=details.speakers)
    if edit.fields:
        draft = _set_fields(draft, details, edit.invoice, edit.fields)
    return draft, details


def _rename(details: Details, names: dict[str, str]) -> None:
    """Giving two speakers one name merges them."""
    if names.keys() - set(details.speakers):
        raise BadInput("speakers: the memory has no speaker of that name", code="NO_SUCH_SPEAKER")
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
    values = validate(_FieldValues, given, "fields").model_dump(mode="json", include=set(given))
    fields = invoices[index].fields
    for name, value in values.items():
        # A value that a person only confirms is still where it was read.
        source = fields[name].source if value == fields[name].value else None
        fields = fields | {name: KeptField(value=value, source=source, corrected=True)}
    invoices[index] = invoices[index].model_copy(update={"fields": fields})
    settled = {
        f"AMBIGUOUS_{name.upper()}"
        for name in values
        if not any(each.fields[name].warning for each in invoices)
    }
    heads = [each.head for each in invoices]
    draft = replace(
        draft,
        invoices=heads,
        warnings=[each for each in draft.warnings if each.code not in settled],
    )
    day = heads[0].date if "date" in values else draft.date
    return naming.named(draft, naming.invoice_title(heads) or draft.title, day)
