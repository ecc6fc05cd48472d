"""Reading invoices with no daemon."""

import re
from datetime import date

from contract.modules.ocr_core import Line
from contract.request import Context
from deck.modules.field_extractor.invoice import checks, reading
from deck.modules.field_extractor.invoice.result import as_result
from deck.modules.field_extractor.invoice.xml_formats import read_xml
from media.documents import layout
from media.documents.document import Document


def result_of(document, lang=None, **ambiente):
    from_xml = [
        x
        for each in document.walk()
        if each.format == "xml"
        for x in read_xml(each.text, each.name)
    ]
    records = reading.read(document, from_xml, Context(lang=lang, ambiente=ambiente)).records
    for record in records:
        checks.check(record, date(2026, 6, 1))
    result, warnings = as_result(records)
    return result, [each.code for each in warnings]


def values_of(fields):
    return {name: each.value for name, each in fields.items()}


def read_text(text, **context):
    result, warnings = result_of(Document("text", text), **context)
    return values_of(result.fields), warnings


def drawn(*pages, tilt=0.0, confidence=None, **more):
    """Pages drawn in a fixed-width font. Two spaces part one cell from the next."""
    made = []
    for number, page in enumerate(pages, 1):
        lines = []
        for y, row in enumerate(page.splitlines()):
            for cell in re.finditer(r"\S+(?: \S+)*", row):
                left, right, top = 5 * cell.start(), 5 * cell.end(), 14 * y
                box = (left, top), (right, top), (right, top + 10), (left, top + 10)
                lines.append(Line(text=cell[0], box=box, confidence=confidence))
        turned = [layout.moved(each, complex(1, tilt)) for each in lines]
        made.append(layout.page_of(number, (600, 840), turned))
    return Document("pdf", layout.text_of(made), pages=made, **more)
