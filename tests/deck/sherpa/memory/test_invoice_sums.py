"""The sums under a table of invoices."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import uuid4

from deck.sherpa.inputs import Filtered
from deck.sherpa.memory import invoice_table
from deck.sherpa.memory.invoice_table import Sum
from deck.sherpa.memory.memories_table import InvoiceHead, Memory


def head(number, kind, subtotal, total, currency="EUR"):
    tax = round(total - subtotal, 2)
    known = {"document_type": kind, "invoice_number": number, "issuer": "Olmo S.A.", "doubts": {}}
    amounts = {"subtotal": subtotal, "tax": tax, "total": total, "currency": currency}
    fields = dict.fromkeys(InvoiceHead.model_fields) | known | amounts
    return InvoiceHead(**fields | {"date": date(2025, 3, 1)})


async def test_credit_notes_subtract_and_repeats_and_estimates_do_not_count(monkeypatch):
    heads = [
        *[head("A-1", "invoice", 100.1, 121.12)] * 2,
        head("A-2", "credit_note", 10, 12.1),
        head("A-3", "credit_note", -20, -24.2),
        head("P-9", "estimate", 500, 605),
        head("A-4", "invoice", 7, 7, "USD"),
    ]

    async def stored(*_):
        facts = {"file": None, "title": None, "tags": [], "warnings": [], "place": 1}
        yield Memory.model_construct(
            memory_id=uuid4(), invoices=heads, created_at=datetime.now(UTC), **facts
        )

    monkeypatch.setattr(invoice_table, "_memories", stored)
    table = await invoice_table.invoices(None, None, Filtered())
    assert table.sums == [
        Sum("EUR", 3, *map(Decimal, ("70.1", "14.72", "0", "84.82"))),
        Sum("USD", 1, *map(Decimal, "7007")),
    ]
    assert (len(table.rows), table.uncounted) == (6, 2)
