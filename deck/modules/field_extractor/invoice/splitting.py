"""Where one invoice ends and the next begins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from deck.modules.field_extractor.invoice import identity
from deck.modules.field_extractor.invoice.dates import readings_in
from deck.modules.field_extractor.invoice.entries import kind_of
from deck.modules.field_extractor.invoice.names import name_in
from deck.modules.field_extractor.invoice.rows import Row
from deck.modules.field_extractor.invoice.sheet import Sheet

_MONEY = re.compile(r"(?<![\d.,/-])\d[\d.,]*[.,]\d{2,3}(?![\d.,/-])")


@dataclass
class _Part:
    """A page, or what follows a total under a new heading."""

    rows: list[Row]
    kind: str | None
    number: str | None
    totals: set[str]
    has_date: bool
    is_copy: bool
    figures: list[str]


def invoices_in(rows: list[Row]) -> list[Sheet]:
    """Copies of a page, and the delivery notes and estimates behind an invoice, are left out."""
    groups: list[list[_Part]] = []
    seen = set()
    for part in map(_part, _pieces(Sheet(rows))):
        group = groups[-1] if groups else []
        number = next((each.number for each in group if each.number), None)
        kind = next((each.kind for each in group if each.kind), None)
        totals = {total for each in group for total in each.totals}
        content = (part.number, *part.figures)
        is_copy = part.is_copy and totals and not group[0].is_copy and part.number == number
        is_annex = totals and kind == "invoice" and part.kind in ("annex", "estimate")
        if (part.totals and content in seen) or is_copy or is_annex:
            continue
        seen.add(content)
        if part.number and number:
            # With no total so far, another number is more likely OCR's slip on a second page.
            is_typed = all(cell.legibility == 1 for cell in part.rows[0])
            has_head = (
                (part.kind or part.has_date)
                if totals
                else (part.kind and part.has_date and is_typed)
            )
            is_new = part.number != number and bool(has_head)
        else:
            has_head = part.has_date or part.kind
            is_new = bool(totals and part.totals and has_head and totals.isdisjoint(part.totals))
        if is_new or not groups:
            groups.append([])
        groups[-1].append(part)
    return [Sheet([row for part in group for row in part.rows]) for group in groups]


def _pieces(sheet: Sheet) -> Iterator[list[Row]]:
    totals = [at for at, row in enumerate(sheet.rows) if _total_in(row)]
    start, has_total = 0, False
    for at, row in enumerate(sheet.rows):
        is_new_page = row[0].page != sheet.rows[start][0].page
        if is_new_page or (
            has_total and _is_heading(sheet, row) and _has_total_below(sheet, at, totals)
        ):
            yield sheet.rows[start:at]
            start, has_total = at, False
        has_total = has_total or bool(_total_in(row))
    yield sheet.rows[start:]


def _has_total_below(sheet: Sheet, at: int, totals: list[int]) -> bool:
    below = next((each for each in totals if each > at), None)
    return below is not None and sheet.rows[below][0].page == sheet.rows[at][0].page


def _is_heading(sheet: Sheet, row: Row) -> bool:
    cell = row[0]
    is_title = cell.roles & {*identity.TYPES, "annex"} and cell.labels[0].start == 0
    name = name_in(sheet, cell)
    is_start = (is_title and "total" not in cell.roles) or (name and name.has_legal_form)
    return bool(is_start) and not any(_MONEY.search(each.text) for each in row)


def _total_in(row: Row) -> str | None:
    for at, cell in enumerate(row):
        if "total" in cell.roles and kind_of(cell) == "total":
            figures = re.findall(r"\d[\d.,]*", " ".join(each.text for each in row[at:]))
            return figures[-1] if figures else None
    return None


def _part(rows: list[Row]) -> _Part:
    sheet = Sheet(rows)
    kind = identity.document_type(sheet)
    first = next(identity.titles(sheet), None)
    is_annex = first and first[0] == "annex" and first[1].cell.row < 8 and not first[1].has_colon
    number = identity.invoice_number(sheet, kind)
    totals = {total for row in sheet.rows if (total := _total_in(row))}
    # A total may also stand under its heading.
    for label in sheet.labels("total") if not totals else ():
        is_foot = not any(x.roles & {"description", "quantity"} for x in sheet.rows[label.cell.row])
        under = sheet.column(label.cell, 1) if is_foot and kind_of(label.cell) == "total" else ()
        totals.update(figure for cell in under for figure in _MONEY.findall(cell.text))
    return _Part(
        rows,
        "annex" if is_annex and not number else kind.value if kind else None,
        re.sub(r"\W", "", number.value) if number and not number.doubt else None,
        totals,
        any(readings_in(cell.text) for cell in sheet.cells),
        any(not label.cell.unknown_words for label in sheet.labels("copy")),
        _MONEY.findall(sheet.text),
    )
