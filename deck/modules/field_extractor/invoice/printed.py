"""Reading one invoice from what is printed on its pages."""

from contract.request import Context
from deck.modules.field_extractor.invoice import identity, items
from deck.modules.field_extractor.invoice.amounts import Amounts
from deck.modules.field_extractor.invoice.currencies import currency
from deck.modules.field_extractor.invoice.dates import dates
from deck.modules.field_extractor.invoice.entries import entries
from deck.modules.field_extractor.invoice.origin import origin_of
from deck.modules.field_extractor.invoice.parties import parties
from deck.modules.field_extractor.invoice.record import Found, Record
from deck.modules.field_extractor.invoice.sheet import Sheet
from deck.modules.field_extractor.invoice.totals import totals


def read_sheet(sheet: Sheet, context: Context) -> Record:
    origin = origin_of(sheet, context)
    amounts = Amounts(sheet, origin)
    table = items.find_table(sheet, amounts)
    labelled = entries(sheet, amounts, table.rows)
    record = totals(labelled, amounts)
    record.country, record.text = origin.country, sheet.text
    record.pages = sorted({cell.page for cell in sheet.cells})

    summaries = [each for each in labelled if each.kind in ("subtotal", "base", "total")]
    sums = {each.size for each in summaries}
    sums |= {abs(x) for x in map(record.value, ("subtotal", "total")) if x}
    lines = items.items(table, sums)
    if summaries and not (lines and lines.confirmed_by):
        lines = items.items_without_headings(sheet, amounts, summaries[0].row, sums) or lines
    kind = identity.document_type(sheet)
    number = identity.invoice_number(sheet, kind)
    total = record.fields.get("total")
    # In any other text, the first name and the first date mean nothing.
    is_invoice = bool(total or kind)
    record.add(**dates(sheet, origin, is_invoice), currency=currency(sheet, total, origin))
    if total and not kind:
        guess = "receipt" if any(each.kind == "change" for each in labelled) else "invoice"
        kind = Found(guess, total.source, doubt="The document does not say what kind it is")
    if is_invoice:
        record.add(document_type=kind, invoice_number=number, lines=lines)
        record.add(**parties(sheet, origin.country, table.rows))
    return record
