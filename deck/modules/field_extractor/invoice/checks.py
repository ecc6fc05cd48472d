"""The checks that every invoice gets, whether a machine, the rules or a model gave its values."""

from datetime import date, timedelta
from decimal import Decimal

from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.amounts import agree
from deck.modules.field_extractor.invoice.record import Found, Record
from media.text.folding import fold

_EARLIEST = date(1990, 1, 1)
_LEAST_LEGIBILITY = 0.93
_CORRECTIVE = "A positive factura rectificativa may be a refund, a further charge or a replacement"
_AMOUNTS = ("subtotal", "tax", "withholding", "total")
# A label alone is too little for these, since a whole invoice always lets them be checked.
_UNCONFIRMED = {
    "lines": "The lines do not add up to a subtotal or a total",
    "subtotal": "No sum confirms the subtotal",
    "tax": "No sum confirms the tax",
}


def check(record: Record, today: date) -> None:
    _check_sum(record)
    _check_dates(record, today)
    _check_roles(record)
    for name in ("tax_id", "customer_tax_id"):
        if found := record.fields.get(name):
            found.value = tax_ids.compact(found.value)
            read = tax_ids.after_label(found.source or "", record.country)
            if read and read.confirmed_by:
                found.confirm("check_digit")
    total = record.value("total")
    tax = record.fields.get("tax")
    if total and tax and not tax.confirmed_by and abs(tax.value) > abs(total) / 3:
        tax.doubt = tax.doubt or "The tax is an unlikely share of the total"
    kind = record.value("document_type")
    if total and total < 0 and kind in (None, "invoice", "receipt"):
        record.add(document_type=Found("credit_note", record.fields["total"].source))
    elif total and total > 0 and kind == "credit_note" and record.is_corrective:
        record.fields["document_type"].doubt = _CORRECTIVE
    if total and record.value("lines") and not record.fields["lines"].confirmed_by:
        found = record.fields["total"]
        found.doubt = found.doubt or (None if found.confirmed_by else "No sum confirms the total")
    for name, doubt in _UNCONFIRMED.items():
        if (found := record.fields.get(name)) and found.value and not found.confirmed_by:
            found.doubt = found.doubt or doubt
    for name, found in record.fields.items():
        is_chosen = name in ("document_type", "currency")
        if found.legibility < _LEAST_LEGIBILITY and not found.confirmed_by and not is_chosen:
            found.doubt = found.doubt or "The print is unclear, and may have been misread"


def _check_roles(record: Record) -> None:
    """A name is no item's description."""
    described = {fold(each.description or "") for each in record.value("lines") or ()}
    for name in ("issuer", "customer"):
        found = record.fields.get(name)
        if found and not found.confirmed_by and fold(found.value or "") in described - {""}:
            found.doubt = "This name is also that of an item"


def terms_of_total(record: Record) -> tuple[str, ...] | None:
    """The fields that lead from the subtotal, or else from the lines, to the total, if any do."""
    subtotal, tax, withholding, total = (record.value(name) for name in _AMOUNTS)
    start = _lines_added(record) if subtotal is None else subtotal
    if total is None or start is None:
        return None
    rest = start + record.adjustments
    ways = {
        ("tax", "withholding"): rest + (tax or 0) - (withholding or 0),
        # A withholding may be stated for the buyer to make, and not taken off.
        ("tax",): rest + (tax or 0),
    }
    if record.prices_include_tax or subtotal is None:
        ways[()] = rest
    return next((terms for terms, result in ways.items() if agree(result, total)), None)


def _lines_added(record: Record) -> Decimal | None:
    lines = record.value("lines")
    return sum((each.amount for each in lines), Decimal(0)) if lines else None


def _check_sum(record: Record) -> None:
    subtotal, added = record.value("subtotal"), _lines_added(record)
    if added and subtotal and agree(abs(added), abs(subtotal)):
        _confirm(record, "lines", "subtotal")
    if (terms := terms_of_total(record)) is not None:
        _confirm(record, "subtotal", "total", *terms)
        if subtotal is None:
            _confirm(record, "lines")
    elif subtotal is not None and record.value("total") is not None:
        amounts = [*filter(None, map(record.fields.get, _AMOUNTS))]
        unconfirmed = [x for x in amounts if not {"arithmetic", "qr"} & {*x.confirmed_by}]
        for found in unconfirmed or amounts:
            found.doubt = "The subtotal plus tax, less withholding, is not the total"


def _confirm(record: Record, *names: str) -> None:
    for found in filter(None, map(record.fields.get, names)):
        found.confirm("arithmetic")
        if isinstance(found.value, list):
            found.doubt = None


def _check_dates(record: Record, today: date) -> None:
    issued, due = record.value("date"), record.value("due_date")
    if issued and not _EARLIEST <= issued <= today + timedelta(days=366):
        record.fields["date"] = Found(None, None, doubt="The date that was read cannot be right")
    elif issued and due and not issued <= due <= issued + timedelta(days=400):
        for found in record.fields["date"], record.fields["due_date"]:
            if not found.confirmed_by:
                found.doubt = "The due date is before the date of issue, or long after it"
