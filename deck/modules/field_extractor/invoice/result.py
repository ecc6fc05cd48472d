"""Records as the module's result, with a warning for each value in doubt."""

from dataclasses import asdict
from datetime import date
from decimal import Decimal
from typing import Any

from contract.base import Notice
from contract.modules.field_extractor import INVOICE_FIELDS, Extracted, Fields, Invoice
from deck.modules.field_extractor.invoice.record import Found, Item, Record

_MOST_NAMED = 20


def as_result(records: list[Record]) -> tuple[Fields, list[Notice]]:
    invoices = [
        Invoice(
            attachment=record.attachment or None,
            pages=record.pages,
            fields={name: _extracted(record.fields.get(name)) for name in INVOICE_FIELDS},
        )
        for record in records
    ]
    places: dict[tuple[str, str], list[int]] = {}
    for place, invoice in enumerate(invoices, 1):
        for name, each in invoice.fields.items():
            if each.warning:
                places.setdefault((name, each.warning), []).append(place)
    warnings = []
    for (name, doubt), own in places.items():
        which = ", ".join(map(str, own[:_MOST_NAMED])) + " and more" * (len(own) > _MOST_NAMED)
        where = f"{name} of invoice {which}" if len(invoices) > 1 else name
        warnings.append(Notice(code=f"AMBIGUOUS_{name.upper()}", message=f"{where}: {doubt}"))
    if len(invoices) > 1:
        message = f"The file holds {len(invoices)} invoices. `invoices` has them all"
        warnings.append(Notice(code="SEVERAL_INVOICES", message=message))
    return Fields(fields=invoices[0].fields, invoices=invoices), warnings


def _extracted(found: Found | None) -> Extracted:
    found = found or Found(None, None)
    return Extracted(
        value=_plain(found.value),
        source=found.source,
        confirmed_by=found.confirmed_by,
        warning=found.doubt,
    )


def _plain(value: Any) -> Any:
    match value:
        case Decimal():
            return float(value) + 0  # Adding 0 turns -0.0 into 0.0.
        case date():
            return value.isoformat()
        case list():
            return [_plain(each) for each in value]
        case Item():
            return {name: _plain(each) for name, each in asdict(value).items()}
        case str():
            return " ".join(value.split())
    return value
