"""An invoice's or a receipt's main fields, by rules. Spanish and English come first."""

from contract.base import Notice
from contract.modules.field_extractor import Extracted
from contract.request import Context
from deck.modules.field_extractor.invoice import currencies, dates, names, totals
from deck.modules.field_extractor.invoice.sheet import Sheet

SCHEMA = {
    "type": "object",
    "properties": {
        "invoice_number": {"type": "string"},
        "issuer": {"type": "string", "description": "The seller's name, not the customer's."},
        "date": {
            "type": "string",
            "pattern": r"^\d{4}-\d{2}-\d{2}$",
            "description": "When it was issued, not when it is due.",
        },
        "total": {"type": "number", "description": "With taxes, after discounts and rounding."},
        "currency": {"type": "string", "pattern": "^[A-Z]{3}$", "description": "ISO 4217."},
    },
}


def read(text: str, context: Context) -> tuple[dict[str, Extracted], list[Notice]]:
    sheet = Sheet(text, context)
    total = totals.total(sheet)
    number = names.invoice_number(sheet)
    # In any other text, the first name and the first date mean nothing.
    is_invoice = bool(total or number or sheet.search(r"\b(invoice|receipt|factura|recibo)\b"))
    found = {
        "invoice_number": number,
        "issuer": names.issuer(sheet) if is_invoice else None,
        "date": dates.issue_date(sheet, is_invoice),
        "total": total,
        "currency": currencies.currency(sheet, total, context.ambiente.currency),
    }
    fields = {
        name: Extracted(value=_tidy(each.value), source=each.source) if each else Extracted()
        for name, each in found.items()
    }
    warnings = [
        Notice(code=f"AMBIGUOUS_{name.upper()}", message=each.doubt)
        for name, each in found.items()
        if each and each.doubt
    ]
    if not sheet.is_whole:
        message = "The document is so long that the rules read only its start and its end"
        warnings.append(Notice(code="MIDDLE_NOT_READ", message=message))
    return fields, warnings


def _tidy(value: str | float | None) -> str | float | None:
    return " ".join(value.split()) if isinstance(value, str) else value
