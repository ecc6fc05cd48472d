"""Where one invoice ends and the next begins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from deck.modules.field_extractor.invoice import identity, tax_ids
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
    dates: frozenset[date]
    tax_ids: frozenset[str]
    is_copy: bool
    figures: list[str]


def invoices_in(rows: list[Row]) -> list[Sheet]:
    """Copies of a page, and the delivery notes and statements with an invoice, are left out."""
    groups: list[list[_Part]] = []
    seen = set()
    for part in map(_part, _pieces(Sheet(rows))):
        whole = _whole(groups[-1]) if groups else None
        content = (part.kind, part.number or (part.dates, part.tax_ids), *part.figures)
        if (part.totals and content in seen) or (whole and _is_extra(part, whole)):
            continue
        seen.add(content)
        if not whole or _is_new(part, whole):
            groups.append([])
        groups[-1].append(part)
    groups = [x for x in groups if {"other"} != {each.kind for each in x} - {None}] or groups
    return [Sheet([row for part in group for row in part.rows]) for group in groups]


def _whole(parts: list[_Part]) -> _Part:
    """The first part, with what the later ones add to it."""
    return replace(
        parts[0],
        kind=next((each.kind for each in parts if each.kind), None),
        number=next((each.number for each in parts if each.number), None),
        totals={total for each in parts for total in each.totals},
    )


def _is_extra(part: _Part, whole: _Part) -> bool:
    is_same = part.number == whole.number and not _is_of_other_kind(part, whole)
    is_copy = part.is_copy and not whole.is_copy and is_same
    is_annex = whole.kind == "invoice" and part.kind in ("other", "estimate")
    return bool(whole.totals) and (is_copy or is_annex)


def _is_of_other_kind(part: _Part, whole: _Part) -> bool:
    """Each kind has numbers of its own. A note's later pages may name only the invoice."""
    kinds = {part.kind, whole.kind}
    is_whole = part.totals and part.dates and part.number
    return None not in kinds and len(kinds) > 1 and bool(kinds & {*identity.NOTES} and is_whole)


def _is_new(part: _Part, whole: _Part) -> bool:
    if whole.kind == "other" and part.kind not in (None, "other"):
        return bool(part.number)
    if whole.totals and _is_of_other_kind(part, whole):
        return True
    has_head = bool(part.kind or part.dates)
    if part.number and whole.number:
        # With no total so far, another number is more likely OCR's slip on a second page.
        is_typed = all(cell.legibility == 1 for cell in part.rows[0])
        is_sure = has_head if whole.totals else part.kind and part.dates and is_typed
        return part.number != whole.number and bool(is_sure)
    # Receipts for a rent have the same total, and may have no number.
    is_another = (part.kind, part.number) == (whole.kind, whole.number) and any(
        not (ours <= theirs or theirs <= ours)
        for ours, theirs in ((part.dates, whole.dates), (part.tax_ids, whole.tax_ids))
    )
    has_totals = bool(whole.totals and part.totals)
    return has_totals and has_head and (is_another or whole.totals.isdisjoint(part.totals))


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
    number = identity.invoice_number(sheet, kind, country=None)
    totals = {total for row in sheet.rows if (total := _total_in(row))}
    # A total may also stand under its heading.
    for label in sheet.labels("total") if not totals else ():
        is_foot = not any(x.roles & {"description", "quantity"} for x in sheet.rows[label.cell.row])
        under = sheet.column(label.cell, 1) if is_foot and kind_of(label.cell) == "total" else ()
        totals.update(figure for cell in under for figure in _MONEY.findall(cell.text))
    return _Part(
        rows,
        "other" if is_annex and not number else kind.value if kind else None,
        re.sub(r"\W", "", number.value) if number and not number.doubt else None,
        totals,
        frozenset(day for cell in sheet.cells for day in readings_in(cell.text)),
        frozenset(x.value for cell in sheet.cells for x in tax_ids.unlabelled(cell.text, None)),
        any(not label.cell.unknown_words for label in sheet.labels("copy")),
        _MONEY.findall(sheet.text),
    )
