"""What a language model may add: only fields that are missing, and only under the same checks."""

from datetime import date
from decimal import Decimal
from typing import Any

from contract.modules.field_extractor import ESSENTIAL_FIELDS, Extracted
from deck.modules.field_extractor.claims import is_stated
from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.dates import readings_in
from deck.modules.field_extractor.invoice.record import Found, Record

_DATE = {"type": "string", "pattern": r"^\d{4}-\d{2}-\d{2}$"}
_PROPERTIES: dict[str, dict[str, str]] = {
    "invoice_number": {"type": "string"},
    "date": _DATE | {"description": "When it was issued, not when it is due."},
    "due_date": _DATE,
    "issuer": {"type": "string", "description": "The seller's name, not the customer's."},
    "tax_id": {"type": "string", "description": "The seller's tax number."},
    "customer": {"type": "string", "description": "The buyer's name."},
    "customer_tax_id": {"type": "string", "description": "The buyer's tax number."},
    "subtotal": {"type": "number", "description": "Before taxes."},
    "tax": {"type": "number", "description": "The amount of VAT or sales tax, not its rate."},
    "total": {"type": "number", "description": "With taxes, after discounts and rounding."},
    "currency": {"type": "string", "pattern": "^[A-Z]{3}$", "description": "ISO 4217."},
}
_UNCONFIRMED = "A language model gave this value, and nothing confirms that it is this field's"


def schema_of_missing(record: Record) -> dict[str, Any] | None:
    """None if there is no reason to ask."""
    missing = {name: each for name, each in _PROPERTIES.items() if record.value(name) is None}
    is_needed = record.text and not missing.keys().isdisjoint(ESSENTIAL_FIELDS)
    return {"type": "object", "properties": missing} if is_needed else None


def fill(record: Record, claims: dict[str, Extracted]) -> None:
    """Adds the claims that their sources bear out. They stay in doubt until `settle`."""
    for name, claim in claims.items():
        found = _found(name, claim, record) if claim.value is not None else None
        taken = [each.value for each in record.fields.values()]
        if found and (isinstance(found.value, Decimal) or found.value not in taken):
            found.doubt = found.doubt or _UNCONFIRMED
            record.fields[name] = found


def settle(record: Record) -> None:
    """After the checks: an amount that adds up is no longer in doubt."""
    for found in record.fields.values():
        if found.doubt == _UNCONFIRMED and "arithmetic" in found.confirmed_by:
            found.doubt = None


def _found(name: str, claim: Extracted, record: Record) -> Found | None:
    value, source = claim.value, claim.source or ""
    if name.endswith("date"):
        days: dict[str, date] = {str(each): each for each in readings_in(source)}
        return Found(days[value], source) if value in days else None
    if not is_stated(value, source):
        return None
    if name.endswith("tax_id"):
        return tax_ids.after_label(value, record.country)
    if not isinstance(value, str):
        return Found(Decimal(str(value)), source)
    # Small models put whatever they find, such as the total, in every field.
    is_amount = record.fields.get("total") and value in (record.fields["total"].source or "")
    return None if is_amount and name != "currency" else Found(value, source)
