"""The invoice's number, and who issued it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from deck.modules.field_extractor.invoice.dates import without_dates
from deck.modules.field_extractor.invoice.sheet import Found, Row, Sheet

_NO = r"(?:numero|number|nummer|num|nro|no|n\.? ?[o°]|nr|id|n(?=[ .:])|#)(?![a-z])"
_INVOICE = (
    r"(?:invoice|(?:tax)?inv|factura|facture|fattura|fatura|fra|fact|rechnungs?)"
    r"(?: (?:simplificada|simplif\.?|rectificativa|electronica|de venta|ordinaria))?"
)
_RECEIPT = r"(?:receipt|rcpt|bill|check|cash sales?|recibo|ticket|tique|documento?|doc|boleta)"
# The most telling first.
_NUMBER_LABELS = [
    re.compile(rf"(?<![a-z]){label}")
    for label in (
        rf"(?:{_INVOICE}[ .-]*{_NO}|{_NO}[ .]*(?:de (?:la )?)?{_INVOICE}(?![a-z]))",
        rf"(?:{_INVOICE}|(?:serie (?:y|-) )?folio(?! fiscal))(?![a-z])",
        rf"(?:{_RECEIPT}[ .]*(?:{_NO}|(?=:))|{_NO}[ .]*(?:de )?{_RECEIPT}(?![a-z]))",
        r"(?:^|(?<=\t)|(?<=  ))(?:numero|number|n\.?[o°])(?=\.?(?:[:\t]|  |$| ?\S+(?:$|\t|  )))",
    )
]
_NOT_ITS_NUMBER = re.compile(
    r"(fecha|total|importe|date|amount|rectifica|original)( [a-z]+){0,2} $"
)
_CODE = re.compile(
    r"[\s.:#|°]*(?:- )?"
    r"(?P<code>(?:[A-Z]{1,3}[ \xa0](?=\d))?(?=[\w/.-]{0,30}\d)[^\W_](?:[\w/.-]*[^\W_])?)"
    r"(?![\w%]|,\d)"
)

_COMPANY = re.compile(
    r"[a-z0-9).][ ,]+(?:s\.? ?a\.?(?:p\.?i\.?)? de c\.? ?v|s\.? de r\.?l\.?(?: de c\.?v)?|"
    r"s\.? ?l(?:\.?[ulp])?|s\.?a(?:\.?[usc])?|s\.?r\.?l|s\.?a\.?r\.?l|s\.? ?coop|c\.b|s\.p\.a|"
    r"(?:(?:pty|pte|pvt)\.? )?(?:ltda?|limited)|inc|l\.?l\.?[cp]|plc|corp(?:oration)?|gmbh|"
    r"b\.v|sdn[. ]*bhd|s/b|bhd|berhad)\b\.?(?= *(?:$|[,(:·-]|[cn]\.?i\.?f|rfc|\d))"
)
_SELLER = re.compile(
    r"(?:^(?:datos del )?(?:(?:nombre (?:del )?)?emisor|proveedor|issuer|seller|supplier|vendor|"
    r"(?:bill )?from|fournisseur|emetteur)(?: name)? ?(?::|$)|"
    r"\b(?:(?:sold|issued) by|(?:emitid|vendid|expedid)[ao] por|payable to|"
    r"titulaire du compte)\b:?) *"
)
_CUSTOMER = re.compile(
    r"\b(cliente?|customer|receptor|destinatario|comprador|buyer|attn|titular|"
    r"(bill(ed)?|ship|sold|invoice|deliver) to|factura(r|do) a)\b|^(to|para|a) ?:"
)
_NAME_LABEL = re.compile(r"(razon social|nombre|name|empresa|company) ?: *")
_HEAD_ROWS = 5
_UNNAMED = "Nothing says who the issuer is. This is the first likely name"
_SEAT = re.compile(r"siege social|domicilio social|registered office")
_NOT_A_NAME = re.compile(
    r"invoice|factur|receipt|recibo|ticket|rechnung|welcome|bienvenid|thank|gracias|\bcopy|copia|"
    r"original|\bpag(e|ina)|\bdate\b|fecha|total|cash (bill|sale)|\bdatos\b|www\.|[:@]|\d{3}|"
    r"\b(calle|avda|avenida|plaza|street|road|rue|jalan)\b|^c/"
)


def invoice_number(sheet: Sheet) -> Found | None:
    for label in _NUMBER_LABELS:
        for index, row in enumerate(sheet.rows):
            for match in label.finditer(row.folded):
                if _NOT_ITS_NUMBER.search(row.folded[: match.start()]):
                    continue
                if code := _code(row, match.end()):
                    return Found(code["code"], row.text[match.start() : code.end()])
                below = _below(sheet, index, match.start())
                is_heading = row.folded[match.end() :].lstrip(".:")[:2].strip(" |")[:1] in (
                    "",
                    "\t",
                )
                code = _code(below[0], below[1].start()) if below and is_heading else None
                # The whole cell, or it would be the start of an address.
                if below and code and code.end() == below[1].end():
                    return Found(code["code"], code["code"])
    return None


def _code(row: Row, position: int) -> re.Match[str] | None:
    code = _CODE.match(row.text, position)
    if not code or re.fullmatch(r"\d+\.\d\d", code["code"]):
        return None
    return code if without_dates(row.folded)[code.start("code")] != " " else None


def _below(sheet: Sheet, index: int, position: int) -> tuple[Row, re.Match[str]] | None:
    """The cell under a position. Where the rows' cells do not pair up, only the first is known."""
    if index + 1 == len(sheet.rows):
        return None
    row, below = sheet.rows[index : index + 2]
    column = row.cell_at(position)
    is_known = below.cells and (column == 0 or len(below.cells) == len(row.cells))
    return (below, below.cells[column]) if is_known else None


def issuer(sheet: Sheet) -> Found | None:
    return next(_issuers(sheet), None)


def _issuers(sheet: Sheet) -> Iterator[Found]:
    """From the surest to the least sure."""
    cells = [(index, row, cell) for index, row in enumerate(sheet.rows) for cell in row.cells]
    for index, row, cell in cells:
        if label := _SELLER.search(cell[0]):
            start = cell.start() + label.end()
            beside = row.cells[row.cell_at(start) + 1 :]
            below = _below(sheet, index, cell.start())
            if start < cell.end():
                yield from _named(row, start, cell.end())
            elif beside and not _CUSTOMER.search(beside[0][0]) and cell[0].endswith(":"):
                yield from _named(row, *beside[0].span())
            if below and start == cell.end():
                yield from _named(below[0], *below[1].span())

    own = [each for each in cells if not _is_customers(sheet, each[0], each[2])]
    text = "\n".join(row.folded for row in sheet.rows)
    domains = {
        each.replace("-", "") for each in re.findall(r"(?:@|www\.)([a-z0-9-]{4,40})\.", text)
    }

    def has_domain(found: Found) -> bool:
        return any(domain in _letters(found) for domain in domains)

    companies = [
        (index, found)
        for index, row, cell in own
        if _COMPANY.search(cell[0])
        for found in _named(row, *cell.span())
    ]
    is_alone = len({_letters(found) for _, found in companies}) == 1
    for index, found in companies:
        is_at_an_end = min(index, len(sheet.rows) - 1 - index) < _HEAD_ROWS
        is_sure = has_domain(found) or (is_alone and is_at_an_end)
        yield found if is_sure else replace(found, doubt=_UNNAMED)
    for index, _, cell in own:
        if index and _SEAT.match(cell[0]) and (above := sheet.rows[index - 1]).cells:
            yield from _named(above, *above.cells[0].span())
    for index, row, cell in own:
        for found in _named(row, *cell.span()) if index < _HEAD_ROWS else ():
            yield found if has_domain(found) else replace(found, doubt=_UNNAMED)


def _letters(found: Found) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", str(found.value).lower()))


def _is_customers(sheet: Sheet, index: int, cell: re.Match[str]) -> bool:
    """Whether a label for the customer stands in the cell, left of it, or just above it."""
    row = sheet.rows[index]
    column = row.cell_at(cell.start())
    labels = [each[0] for each in row.cells[max(0, column - 1) : column + 1]]
    for above in sheet.rows[max(0, index - 2) : index]:
        is_paired = len(above.cells) == len(row.cells)
        labels += [x[0] for x in (above.cells[column : column + 1] if is_paired else above.cells)]
    # A label with its value already beside it names no one else.
    return bool(_CUSTOMER.search(cell[0])) or any(
        _CUSTOMER.search(label) and not re.search(r": *\w|\d", label) for label in labels
    )


def _named(row: Row, start: int, end: int) -> Iterator[Found]:
    """The name that starts a passage, if one does."""
    if label := _NAME_LABEL.match(row.folded, start):
        start = label.end()
    passage = row.folded[start:end]
    if company := _COMPANY.search(passage):
        passage = passage[: company.end()]
    else:
        passage = re.split(r" - |, | \(| [cn]\.?i\.?f\b| rfc\b", passage)[0]
    name = row.text[start : start + len(passage)].strip(" *-=#")
    is_name = ":" not in passage if company else not _NOT_A_NAME.search(passage)
    if is_name and sum(map(str.isalpha, name)) >= 3 and len(name.split()) <= 9:
        yield Found(name, name)
