"""The forms that correct a memory. A field that is left blank is cleared."""

import contextlib
from uuid import UUID

from fastapi import Response

from contract.base import Block, Count
from contract.errors import BadInput, Conflict
from deck.console import mistakes, people
from deck.console.language import N_, _
from deck.console.memories.document import AMOUNTS
from deck.console.memories.memory import PATH, Named, see_memory
from deck.console.pages import console_router
from deck.console.visitor import Visitor, Working
from deck.sherpa.inputs import MemoryEdit
from deck.sherpa.memory import details, memories

router = console_router()

_ITEM = {"description", "quantity", "unit_price", "amount"}
_FIGURES = N_("Give figures alone, with no mark between thousands, such as 1210 or 1210.50.")
_ADVICE = {
    **dict.fromkeys((*AMOUNTS, "lines"), _FIGURES),
    **dict.fromkeys(("date", "due_date"), N_("Give a date.")),
    "currency": N_("Give the currency's three letters, such as EUR or MXN."),
}


class _ItemPlace(Block):
    invoice: Count
    index: Count


@router.post(PATH + "/labels")
async def labels(visitor: Working, memory_id: UUID) -> Response:
    given = {name: visitor.fields.get(name) for name in ("title", "date", "sensitivity")}
    given["memory_type"] = visitor.fields.get("memory_type")
    return await _edit(visitor, memory_id, **given, tags=visitor.fields.get("tags", []))


@router.post(PATH + "/text")
async def text(visitor: Working, memory_id: UUID) -> Response:
    return await _edit(visitor, memory_id, content=visitor.fields.get("content", ""))


@router.post(PATH + "/line")
async def line(visitor: Working, memory_id: UUID) -> Response:
    given = {name: visitor.fields.get(name) for name in ("index", "speaker")}
    return await _edit(visitor, memory_id, lines=[given | {"text": visitor.fields.get("text", "")}])


@router.post(PATH + "/speaker")
async def speaker(visitor: Working, memory_id: UUID) -> Response:
    old, new = (visitor.fields.get(name, "") for name in ("speaker", "speakers"))
    return await _edit(visitor, memory_id, speakers={old: new})


@router.post(PATH + "/field")
async def field(visitor: Working, memory_id: UUID) -> Response:
    return await _set(
        visitor, memory_id, visitor.fields.get("field", ""), visitor.fields.get("value")
    )


@router.post(PATH + "/item")
async def item(visitor: Working, memory: Named) -> Response:
    """One past the last adds an item, and one that is all blank is removed."""
    place, read = visitor.read(_ItemPlace), await details.read(visitor.sherpa, memory)
    items: list[dict[str, str]] = []
    with contextlib.suppress(IndexError):  # The edit then says that there is no such invoice.
        items = read.invoices[place.invoice].fields["lines"].value or []
    given = {name: visitor.fields[name] for name in _ITEM & visitor.fields.keys()}
    items[place.index : place.index + 1] = [given] if given else []
    return await _set(visitor, memory.memory_id, "lines", items)


async def _set(visitor: Visitor, memory_id: UUID, name: str, value: object) -> Response:
    try:
        invoice = visitor.fields.get("invoice")
        return await _edit(visitor, memory_id, invoice=invoice, fields={name: value})
    except BadInput as error:
        if (
            isinstance(error, mistakes.Mistake)
            or error.code != BadInput.code
            or name not in _ADVICE
        ):
            raise
        raise mistakes.Mistake(_(_ADVICE[name]), "value") from None


async def _edit(visitor: Visitor, memory_id: UUID, **changes: object) -> Response:
    edit = mistakes.read(MemoryEdit, changes | {"version": visitor.fields.get("version")})
    try:
        await memories.edit(visitor.sherpa, await people.subject(visitor), memory_id, edit)
    except Conflict as error:
        if error.code != "STALE_VERSION":
            raise
        message = _("This memory was changed somewhere else. Copy your text, and reload the page.")
        raise mistakes.Mistake(message, "version") from None
    return see_memory(visitor, memory_id)
