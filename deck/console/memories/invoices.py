"""The table of invoices, with its sums and its spreadsheet."""

from fastapi import Response

from deck.console import people
from deck.console.pages import console_router
from deck.console.paging import Window
from deck.console.visitor import SignedIn, Working
from deck.sherpa import inputs
from deck.sherpa.memory import invoice_table
from deck.sherpa.memory.facets_table import facets_of
from deck.web.downloads import attachment

router = console_router()

_ROWS = 50
_FILTERS = ("since", "until", "issuer", "tag")


@router.get("/console/invoices")
async def table(visitor: SignedIn) -> Response:
    about = await people.subject_or_self(visitor)
    visitor.fields["timezone"] = visitor.zone.key
    asked, offset = visitor.read_filters(inputs.Filtered), visitor.read_filters(Window).offset
    found = await invoice_table.invoices(visitor.sherpa, about, asked)
    return visitor.page(
        "memories/invoices.html",
        found=found,
        rows=found.rows[offset : offset + _ROWS],
        offset=offset,
        size=_ROWS,
        filters={name: visitor.fields[name] for name in _FILTERS if getattr(asked, name)},
        facets=await facets_of(visitor.sherpa, about),
        people=await people.choices(visitor, about),
    )


@router.get("/console/invoices.{format_}")
async def spreadsheet(visitor: Working, format_: str) -> Response:
    visitor.fields.update(format=format_, timezone=visitor.zone.key)
    about, asked = await people.subject(visitor), visitor.read(invoice_table.InvoiceQuery)
    return attachment(await invoice_table.invoice_table(visitor.sherpa, about, asked))
