"""Reading one invoice from what is printed on its pages."""

from decimal import Decimal
from itertools import combinations

from contract.request import Context
from deck.modules.field_extractor.invoice import identity, items
from deck.modules.field_extractor.invoice.amounts import Amounts
from deck.modules.field_extractor.invoice.currencies import currency
from deck.modules.field_extractor.invoice.dates import dates
from deck.modules.field_extractor.invoice.entries import Entry, entries
from deck.modules.field_extractor.invoice.origin import origin_of
from deck.modules.field_extractor.invoice.parties import parties
from deck.modules.field_extractor.invoice.record import Found, Record
from deck.modules.field_extractor.invoice.sheet import Sheet
from deck.modules.field_extractor.invoice.totals import totals, with_sum_of_lines

_MOST_ADJUSTMENTS = 4


def read_sheet(sheet: Sheet, context: Context) -> Record:
    origin = origin_of(sheet, context)
    amounts = Amounts(sheet, origin)
    table = items.find_table(sheet, amounts)
    labelled = with_sum_of_lines(entries(sheet, amounts, table.rows), table.added)
    record = totals(labelled, amounts)
    record.country, record.text = origin.country, sheet.text
    record.pages = sorted({cell.page for cell in sheet.cells})

    total, kind = record.fields.get("total"), identity.document_type(sheet)
    if total and not kind:
        guess = "receipt" if any(each.kind == "change" for each in labelled) else "invoice"
        kind = Found(guess, total.source, doubt="The document does not say what kind it is")
    record.add(**dates(sheet, origin, kind.value if kind else None, table.rows))
    record.add(currency=currency(sheet, total, origin))
    # In a text of no kind, the first name and the first number mean nothing.
    if kind:
        record.is_corrective = any(x.has("corrective") for _, x in identity.titles(sheet))
        number = identity.invoice_number(sheet, kind, origin.country)
        record.add(document_type=kind, invoice_number=number)
        record.add(**parties(sheet, origin.country, table.rows))
        record.add(lines=_lines(sheet, amounts, table, labelled, record))
        # With the customer's tax number, a factura simplificada serves to deduct its VAT.
        if (
            kind.value == "receipt"
            and sheet.labels("simplified")
            and record.value("customer_tax_id")
        ):
            kind.value = "invoice"
    return record


def _lines(
    sheet: Sheet, amounts: Amounts, table: items.Table, labelled: list[Entry], record: Record
) -> Found | None:
    summaries = [each for each in labelled if each.kind in ("subtotal", "base", "total")]
    sums = _sums_of_lines(labelled, record)
    lines = items.items(table, sums)
    if summaries and not (lines and lines.confirmed_by):
        ends = sorted({each.row for each in summaries})
        return items.items_without_headings(sheet, amounts, ends, sums) or lines
    return lines


def _sums_of_lines(labelled: list[Entry], record: Record) -> set[Decimal]:
    """What all the lines may add up to. A section's own subtotal would confirm only some."""
    subtotal, tax, withheld, total = (
        abs(record.value(name) or Decimal(0))
        for name in ("subtotal", "tax", "withholding", "total")
    )
    sums = {subtotal, total, total + withheld, total + withheld - tax} if total else {subtotal}
    # The lines come before a discount on the whole invoice, and before its shipping or a tip.
    signs = {"discount": 1, "charge": -1}
    # Under a heading such as "Fee", the lines themselves pass for charges.
    own = [
        x for x in labelled if x.has("discount", "shipping") or (x.label and x.label.row == x.row)
    ]
    between = [signs[x.kind] * x.size for x in own if x.kind in signs][-_MOST_ADJUSTMENTS:]
    between += [-x.amount.value for x in labelled if x.kind == "rounding"][:1]
    some = [sum(x) for count in range(len(between) + 1) for x in combinations(between, count)]
    gross = {x.size for x in labelled if x.kind == "subtotal" and x.size > subtotal}
    return {each + x for each in sums if each for x in some} - {Decimal(0)} | gross
