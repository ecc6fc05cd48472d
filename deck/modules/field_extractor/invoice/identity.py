"""What kind of document it is, and its number."""

import re
from collections.abc import Iterator

from deck.modules.field_extractor.invoice.dates import without_dates
from deck.modules.field_extractor.invoice.origin import UK_POSTCODE
from deck.modules.field_extractor.invoice.owners import tax_ids_in
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Label, Sheet
from deck.modules.field_extractor.invoice.tax_ids import are_same, compact

NOTES = ("credit_note", "debit_note")
TYPES = (*NOTES, "estimate", "invoice", "receipt")
_MOST_TITLES = 20
_TITLE_ROWS = 8
# The rank of a bare "No." by the title.
_PLACED = 4
_LOOKALIKE = re.compile(r"[G-Z]0[A-Z]|[A-Z]0[G-Z]|\d[OIl]|[Ol]0\d")
_NOT_ITS_OWN = (
    *("other", "reference", "customer", "issuer", "tax_id", "date", "total", "amount", "contact"),
    *("address", "annex", "uuid", "due", "third_party", "paid", "description", "tax", "quantity"),
)
_CODE = re.compile(
    r"(?:[A-Z]{1,4}(?: ?- ?| )(?=\d))?(?=[\w/.-]{0,30}\d)[^\W_](?:[\w/.-]*[^\W_])?"
    r"(?: ?[-/] ?\d+(?![\d/:.]))?(?![\w%]|[,:]\d)"
)
# A long number may be printed in groups.
_MORE_GROUPS = re.compile(r"(?: \d{2,8}){1,4}")
# Argentina's point of sale and number, which may follow the invoice's letter.
_ARGENTINE = re.compile(r"(?<!\d)(?<!\d-)(\d{4,5}) ?[-\u2013] ?(\d{8})(?![\d-])")
_UUID = re.compile(r"[\dA-F]{8}(?:-[\dA-F]{4}){3}-[\dA-F]{12}", re.IGNORECASE)
_UUID_SLIPS = str.maketrans("O.", "0-")


def titles(sheet: Sheet) -> Iterator[tuple[str, Label]]:
    """The labels that may name the document, each with the kind that it names."""
    for label in sheet.labels(*TYPES, "annex"):
        kind = next(each for each in (*TYPES, "annex") if each in label.roles)
        is_short = len(label.cell.unknown_words) <= 3 or label.start == 0
        if is_short and not _is_reference(sheet, label) and not label.has("paid", "exchange"):
            yield kind, label


def document_type(sheet: Sheet) -> Found | None:
    found = list(titles(sheet))
    invoice_rows = [label.cell.row for kind, label in found if kind == "invoice"]
    is_numbered = any(k == "invoice" and x.has("number") and x.is_leading for k, x in found)
    is_numbered |= bool(sheet.labels("uuid"))

    def is_alone(label: Label) -> bool:
        row = sheet.rows[label.cell.row]
        is_column = len(row) > 2 and all(x.labels and not x.unknown_words for x in row)
        return not (label.cell.unknown_words or label.has("number", "date", "total") or is_column)

    def counts(kind: str, label: Label) -> bool:
        cell = label.cell
        if kind == "annex":
            is_title = is_alone(label) and not (label.has_colon or label.rest.text)
            return is_title and cell.row < _TITLE_ROWS and not is_numbered
        is_late = cell.row > min(invoice_rows, default=cell.row)
        return not (label.has("doubtful_title") and is_late)

    def weight(title: tuple[str, Label]) -> tuple[float, int]:
        kind, label = title
        cell = label.cell
        is_in_head = cell.row < 15 and label.is_leading
        is_large = cell.height > 1.3 * sheet.line_height
        # A credit note names the invoice that it corrects, and a receipt may also be an invoice.
        bias = 2.5 if kind in NOTES else 1.5 * label.has("invoice", "simplified")
        line = " ".join(each.text for each in [cell, *sheet.beside(cell)[:1]])
        is_one_word = label.end - label.start < 7
        if is_one_word and (cell.unknown_words or re.search(r"\d[.,]\d\d+\W*$", line)):
            bias -= 2.5
        return 2 * is_alone(label) + 3 * is_in_head + 4 * is_large + bias, -cell.row

    if not (best := max((x for x in found if counts(*x)), key=weight, default=None)):
        return None
    kind, label = best
    return label.cell.part(label.start, label.end).found("other" if kind == "annex" else kind)


def invoice_number(sheet: Sheet, kind: Found | None, country: str | None) -> Found | None:
    of_parties = [each.found.value for each in tax_ids_in(sheet, country)][:_MOST_TITLES]
    ranked = [
        (rank, found)
        for rank, found in _numbers(sheet, kind.value if kind else None)
        if not any(are_same(compact(found.value), each) for each in of_parties)
    ]
    ranked.sort(key=lambda each: -each[0])
    if not ranked:
        return _fiscal_folio(sheet)
    rank, best = ranked[0]
    # Unless its label names the document too, a number must be well ahead of the next.
    least = rank if rank > _PLACED + 1 else rank - 1
    rivals = [x for r, x in ranked if r >= least and x.value not in best.value]
    if rank <= 1 or any(best.value not in each.value for each in rivals):
        best.doubt = "No number is plainly the document's own. This is the likeliest"
    elif best.legibility < 1 and _LOOKALIKE.search(best.value):
        best.doubt = "A letter may have been read as a digit, or a digit as a letter"
    return best


def _numbers(sheet: Sheet, kind: str | None) -> Iterator[tuple[float, Found]]:
    """Each with how sure it is to be the document's own."""
    title_cells = [label.cell for each, label in titles(sheet) if each == kind][:_MOST_TITLES]
    first_row = len(sheet.rows)
    for label in sheet.labels(*TYPES, "number", "own_number"):
        rank = _rank(label, kind, title_cells)
        if not rank or _is_reference(sheet, label) or _heads_other_documents(sheet, label):
            continue
        for found in _values(sheet, _past_letter(label)):
            if not label.has("number", "own_number") and re.fullmatch(r"N\d+", found.value):
                found.value = found.value[1:]  # OCR loses the small º of Nº.
            # A later one is more likely that of a document that this one refers to.
            first_row = min(first_row, label.cell.row)
            yield rank - 0.5 * (label.cell.row > first_row + 6), _with_prefix(sheet, label, found)
    for cell in sheet.cells[:60]:
        match = _ARGENTINE.search(cell.text)
        if match and not any(x.roles - {"number"} for x in [cell, *sheet.before(cell)[:1]]):
            yield _PLACED - 1, cell.found("-".join(match.groups()))


def _values(sheet: Sheet, label: Label) -> list[Found]:
    """A heading with no colon may have its value under it, and another block's line beside it."""
    cell, found = label.cell, sheet.value_of(label, _code)
    is_heading = not (label.rest.text or label.has_colon)
    under = [x for x in sheet.below(cell, 1)[:1] if abs(x.left - cell.left) < cell.height / 2]
    return [x for x in [*map(_code, under if is_heading else []), found] if x]


def _rank(label: Label, kind: str | None, title_cells: list[Cell]) -> int:
    """From 6 for "Invoice No." down to 0 for a label of some other number."""
    cell, is_titled = label.cell, label.has(*TYPES)
    if label.has(*_NOT_ITS_OWN) or "registry" in cell.roles:
        return 0
    if not (label.is_leading or (label.has("number") and (is_titled or cell in title_cells))):
        return 0
    # As in "Invoice ref: INV 20", where it starts the number.
    if cell.text[: label.start].endswith(": ") and label.end - label.start <= 4 and is_titled:
        return 0
    is_simplified = any("simplified" in each.roles for each in title_cells)
    is_near_title = any(
        -1 <= cell.row - each.row <= 4 and cell.overlap(each) > -12 * cell.height
        for each in title_cells
    )
    # As in "Abono de la factura 12".
    is_about = re.search(r" (de la|a la|sobre|to|for) ", cell.folded[label.start : label.end])
    if kind in NOTES and is_titled and (kind not in label.roles or is_about):
        return 1 + (is_near_title and label.has("number"))
    # A till's "factura simplificada" goes on to call itself "factura".
    if is_titled and kind not in label.roles and not (is_simplified and label.has("invoice")):
        return 1 if label.has("estimate") else 2
    if is_titled and label.has("number", "own_number"):
        return 6
    if is_titled:
        return 5 if label.rest.text or label.has_colon else 3
    # As in "R.N.E. Nº 12", where the abbreviation says what the number is.
    if re.search(r"(?:\b[a-z]\.){3} ?$", cell.folded[: label.start]) and not is_near_title:
        return 0
    if label.has("own_number"):
        return 5 if "folio" in cell.folded or label.has("number") else 3
    # As in "Cl 5 # 20-11" and "No. 19 High Street".
    is_address = re.search(r"^[A-Za-z].*\d.* $", cell.text[: label.start]) or (
        re.search(r"\d\S* [&\w]", label.rest.text) and not label.rest.roles
    )
    if is_address or "address" in cell.roles or label.has("series"):
        return 0
    return _PLACED if is_near_title else 2 if title_cells and cell.row < 25 else 1


def _is_reference(sheet: Sheet, label: Label) -> bool:
    """Whether it speaks of another document."""
    cell = label.cell
    if label.has("reference") or "reference" in cell.part(0, label.start).roles:
        return True
    if "reference" in label.rest.part(0, 12).roles and not label.has_colon:
        return not re.match(r"\S*\d", label.rest.text)
    near = [*sheet.before(cell)[:1], *sheet.above(cell, 1)[:1]]
    return any(
        "reference" in each.roles and not re.search(r"\d", each.text) and not sheet.beside(each)[1:]
        for each in near
        if each.row == cell.row or not sheet.beside(each)
    )


def _heads_other_documents(sheet: Sheet, label: Label) -> bool:
    """A table of the orders and delivery notes that an invoice bills has a "Folio" too."""
    kinds = (x for x in sheet.before(label.cell)[:1] if x.roles & {"own_number", "reference"})
    return any(each.roles & {"other", "annex"} for x in kinds for each in sheet.below(x, 1))


def _past_letter(label: Label) -> Label:
    """As in "Factura A Nº 0001-00000002", where the letter is its class."""
    letter = re.match(r'"?[ABCEM]"?(?: (?=N)|$)', label.rest.text)
    return Label(label.cell, label.start, len(label.cell.text), label.roles) if letter else label


def _code(cell: Cell) -> Found | None:
    if (sign := cell.labels[:1]) and sign[0].start == 0 and sign[0].roles == {"number"}:
        cell = sign[0].rest
    match = _CODE.match(cell.text)
    if not match or re.fullmatch(r"[\d.]+\.\d\d?", match[0]) or _UUID.match(cell.text):
        return None
    if re.fullmatch(UK_POSTCODE, cell.folded):
        return None
    if not without_dates(cell)[: match.end()].strip(" t"):
        return None
    # A number that words follow is more likely the start of an address, or a count.
    after = cell.part(match.end())
    if match[0].isdigit() and re.match(r",? ?[a-z]{2}", after.folded):
        first = after.labels[:1]
        if not (first and first[0].start <= 2) or first[0].has("address"):
            return None
    if rest := _MORE_GROUPS.fullmatch(without_dates(cell), match.end()):
        return cell.found(match[0] + rest[0])
    argentine = None if re.match(r"[A-Z]+-", match[0]) else _ARGENTINE.search(match[0])
    value = "-".join(argentine.groups()) if argentine else re.sub(r" ?([-/]) ?", r"\1", match[0])
    is_cut = re.match(r" ?[-/_]? ?[a-z]{0,2}\d", without_dates(after)) and ":" not in after.text[:5]
    return cell.part(0, match.end()).found(value, "The number may go on" if is_cut else None)


def _with_prefix(sheet: Sheet, label: Label, number: Found) -> Found:
    """A series or a point of sale that has a label of its own is part of the number."""
    for other in sheet.labels("series", "point_of_sale"):
        is_near = abs(other.cell.row - label.cell.row) <= 2 and other.is_leading
        if not is_near or other.has("other", "own_number") or not number.value.isalnum():
            continue
        if prefix := sheet.value_of(other, _series):
            if number.value.startswith(prefix) and not prefix.isdigit():
                break
            number.value, number.source = f"{prefix}-{number.value}", f"{prefix}\t{number.source}"
            break
    return number


def _series(cell: Cell) -> str | None:
    match = re.match(r"[A-Z\d]{1,8}(?![\w:./])", cell.text)
    is_label = any(x.start == 0 and x.end > 3 for x in cell.labels)
    return match[0] if match and not is_label else None


def _fiscal_folio(sheet: Sheet) -> Found | None:
    """A Mexican invoice need have no number but this, which is long enough to wrap."""

    def parse(cell: Cell) -> Found | None:
        above, below = sheet.above(cell, 1)[:1], sheet.below(cell, 1)[:1]
        for lines in [cell], [cell, *below], [*above, cell]:
            text = "\n".join(each.text for each in lines)
            if match := _UUID.match(re.sub(r"\s", "", text).translate(_UUID_SLIPS)):
                return Found(match[0].upper(), text, legibility=cell.legibility)
        return None

    labels = (each for each in sheet.labels("uuid") if not _is_reference(sheet, each))
    return next(filter(None, (sheet.value_of(each, parse) for each in labels)), None)
