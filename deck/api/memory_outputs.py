"""What is made from memories: answers, exported files and the spreadsheet of invoices."""

from uuid import UUID

from fastapi import APIRouter, Response

from deck.api.openapi.described import ABOUT_A_USER, FILE, described
from deck.api.sherpa_requests import ForSherpa
from deck.sherpa.memory import asking, exports, invoice_table
from deck.web.downloads import attachment

router = APIRouter(prefix="/memories", tags=["Memories"])


@router.post("/ask")
@described(asking.Asked, example={"question": "When is the boiler serviced?"}, fails=ABOUT_A_USER)
async def ask_memories(caller: ForSherpa) -> asking.Answer:
    """Answer a question from memories, and cite them.

    With no language model that may read them, it gives the best passages.
    """
    subject, body = await caller.about(asking.Asked)

    async def hang_up() -> None:
        await caller.http.receive()

    return await asking.ask(caller.sherpa, subject, body, hang_up)


@router.get("/invoices")
@described(
    invoice_table.InvoiceQuery,
    content=dict.fromkeys(invoice_table.MEDIA_TYPES.values(), FILE),
    fails=ABOUT_A_USER,
)
async def export_invoices(caller: ForSherpa) -> Response:
    """Get invoices as one spreadsheet, with their corrections."""
    subject, query = await caller.about(invoice_table.InvoiceQuery)
    return attachment(await invoice_table.invoice_table(caller.sherpa, subject, query))


@router.get("/{memory_id}/export")
@described(
    exports.ExportQuery,
    content=dict.fromkeys(exports.MEDIA_TYPES.values(), FILE),
    fails=[*ABOUT_A_USER, 409],
)
async def export_memory(caller: ForSherpa, memory_id: UUID) -> Response:
    """Get a memory as text, Markdown, subtitles or Word, with its corrections."""
    subject, query = await caller.about(exports.ExportQuery)
    return attachment(await exports.export(caller.sherpa, subject, memory_id, query.format))
