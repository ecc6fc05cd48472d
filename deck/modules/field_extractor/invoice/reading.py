"""A document's invoices: first what a machine wrote, and then what is printed."""

from dataclasses import dataclass, field

from contract.request import Context
from deck.modules.field_extractor.invoice import qr_codes
from deck.modules.field_extractor.invoice.amounts import numbers_in
from deck.modules.field_extractor.invoice.printed import read_sheet
from deck.modules.field_extractor.invoice.record import Record
from deck.modules.field_extractor.invoice.rows import rows_of
from deck.modules.field_extractor.invoice.sheet import Sheet
from deck.modules.field_extractor.invoice.splitting import invoices_in
from deck.modules.field_extractor.invoice.twins import Seen, is_same_number
from media.documents.document import Document

# An invoice's heading and its totals lie at its ends.
_MOST_ROWS = 3000
# Of a text, which has no pages to limit it.
_MOST_CHARACTERS = 100_000


@dataclass
class Invoices:
    records: list[Record] = field(default_factory=list)
    is_whole: bool = True


def read(document: Document, from_xml: list[Record], context: Context) -> Invoices:
    """`from_xml` are those of its XML, attachments included. There is always a record."""
    found, seen = Invoices(), Seen()
    printed: list[Record] = []
    # A mail only brings its attachments, so its own text is the last resort.
    for each in sorted(document.walk(), key=lambda each: each.format == "email"):
        is_needless = each.format == "email" and any(map(_is_invoice, [*from_xml, *printed]))
        if each.format != "xml" and not is_needless:
            printed += _printed(each, context, found)
    is_hybrid = document.format == "pdf" and bool(from_xml)
    coded = set(from_xml)
    for record in [*from_xml, *printed]:
        if twin := seen.twin_of(record):
            if record.pages and not twin.pages:
                twin.attachment, twin.pages = record.attachment, record.pages
            twin.add(due_date=twin.fields.get("due_date") or record.fields.get("due_date"))
        elif record in coded or (
            _is_invoice(record) and not (is_hybrid and _may_print(record, from_xml))
        ):
            found.records.append(record)
            seen.add(record)
    if is_hybrid and document.text:
        _compare_with_print(from_xml, document.text)
    if not found.records:
        found.records.append(max(printed, key=lambda x: len(x.fields), default=Record()))
    return found


def _printed(document: Document, context: Context, found: Invoices) -> list[Record]:
    name = document.name
    if len(text := document.text) > _MOST_CHARACTERS and not document.pages:
        half = _MOST_CHARACTERS // 2
        document, found.is_whole = Document("text", f"{text[:half]}\n{text[-half:]}"), False
    records = []
    for sheet in invoices_in(rows) if (rows := rows_of(document)) else ():
        if len(sheet.rows) > _MOST_ROWS:
            sheet = Sheet(sheet.rows[: _MOST_ROWS // 2] + sheet.rows[-_MOST_ROWS // 2 :])
            found.is_whole = False
        records.append(read_sheet(sheet, context))
    # Each page of an invoice, and each copy, repeats its code.
    first_pages = {each.text: each.page for each in reversed(document.qr_codes)}
    for code, page in reversed(first_pages.items()):
        if not (values := qr_codes.read_code(code)):
            continue
        on_page = [each for each in records if page in each.pages]
        # Where a page holds several, a code goes to the one that it has most in common with.
        best = max(
            on_page, key=lambda x: sum(x.value(k) == values[k] for k in values), default=None
        )
        if best is None or any(x.confirmed_by[-1:] == ["qr"] for x in best.fields.values()):
            records.append(best := Record(pages=[page]))
        qr_codes.apply(best, values)
    for record in records:
        record.attachment, record.pages = name, record.pages if document.pages else []
    return records


def _is_invoice(record: Record) -> bool:
    return "total" in record.fields or {"invoice_number", "date"} <= record.fields.keys()


def _may_print(record: Record, from_xml: list[Record]) -> bool:
    """A PDF's pages are the print of its XML, however they were read, unless plainly another's."""

    def is_same(each: Record) -> bool:
        numbers = record.value("invoice_number"), each.value("invoice_number")
        return (
            not all(numbers)
            or is_same_number(*numbers)
            or record.value("total") == each.value("total")
        )

    return "total" not in record.fields or any(map(is_same, from_xml))


def _compare_with_print(records: list[Record], text: str) -> None:
    numbers = numbers_in(text)
    for record in records:
        if (total := record.value("total")) and float(abs(total)) not in numbers:
            record.fields["total"].doubt = "The attached XML's total is not printed on the pages"
