"""Who issued the invoice and who received it, with their tax numbers."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from deck.modules.field_extractor.invoice.guessing import (
    MARGIN,
    UNNAMED,
    addressee,
    is_backed,
    issuer_score,
    likeliest_issuer,
    under_letterhead,
)
from deck.modules.field_extractor.invoice.names import (
    Name,
    firm_of,
    legal_name,
    name_in,
    under_trade_name,
)
from deck.modules.field_extractor.invoice.owners import (
    UNOWNED,
    TaxId,
    is_third_party,
    owned,
    tax_ids_in,
)
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Label, Sheet

_NOT_A_HEADING = (
    *("number", "tax_id", "other", "date", "reference", "contact", "copy", "third_party"),
    *("address", "remark", "total"),
)
_BEFORE_A_NAME = ("por", "by", "name of")
_MOST_CANDIDATES = 40
_PRICE = re.compile(r"[$€£ -]*[\d.,]+[.,]\d\d[ €]*")


def parties(
    sheet: Sheet, country: str | None, item_rows: Collection[int]
) -> dict[str, Found | None]:
    ids = list(tax_ids_in(sheet, country))[:_MOST_CANDIDATES]
    customer, heading = _labelled(sheet, "customer", "to")
    greeting = next((x for x in sheet.labels("greeting") if _is_greeting(x)), None)
    if greeting and not customer:
        customer, heading = name_in(sheet, greeting.rest.part(2), is_labelled=True), greeting
    issuer, _ = _labelled(sheet, "issuer", "from")
    taken = {
        cell
        for label in [*sheet.labels("ship_to"), *filter(None, [heading])]
        for cell in [*sheet.column(label.cell, 3), *_right_of(sheet, label)]
        if label.is_leading and "registry" not in cell.roles
    }
    names = [
        name
        for name in _names(sheet, item_rows, taken)
        if not (customer and name.key == customer.key)
    ][:_MOST_CANDIDATES]
    if not customer and (customer := under_letterhead(names, ids)):
        names = [name for name in names if name.key != customer.key]
    scores = {name: issuer_score(sheet, name, names, ids) for name in names}
    issuer_doubt = customer_doubt = None
    is_issuer_guessed = not issuer or (customer and issuer.key == customer.key)
    is_customer_guessed = not customer
    if is_issuer_guessed:
        issuer, issuer_doubt = _guessed_issuer(sheet, scores, ids, is_only_party=bool(customer))
    if not customer and issuer:
        customer, customer_doubt = addressee(sheet, issuer, names, ids, item_rows)
        if customer and issuer_doubt and scores[customer] > scores[issuer] - MARGIN:
            customer_doubt = UNNAMED.format("customer")
        # Two firms are named, and only one has been given a part.
        has_rival = any(x.has_legal_form and not x.is_akin(issuer) for x in names)
        if is_issuer_guessed and has_rival and not customer:
            issuer_doubt = UNNAMED.format("issuer")
    places = {
        "issuer": [x.cell for x in [issuer, *names] if x and issuer and x.is_akin(issuer)],
        "customer": [x.cell for x in (customer, heading) if x],
    }
    own, theirs = owned(ids, places)
    # An invoice that has one tax number has its issuer's.
    if is_customer_guessed and customer and theirs and not own:
        issuer_doubt, customer_doubt = UNNAMED.format("issuer"), UNNAMED.format("customer")
    if issuer_doubt and (customer_doubt or (theirs and not customer)):
        for each in filter(None, (own, theirs)):
            each.doubt = each.doubt or UNOWNED
    return {
        "issuer": legal_name(sheet, issuer, customer).found(issuer_doubt) if issuer else None,
        "tax_id": own,
        "customer": firm_of(sheet, customer).found(customer_doubt) if customer else None,
        "customer_tax_id": theirs,
    }


def _guessed_issuer(
    sheet: Sheet, scores: dict[Name, float], ids: list[TaxId], is_only_party: bool
) -> tuple[Name | None, str | None]:
    names = list(scores)
    issuer, doubt = likeliest_issuer(scores, is_only_party)
    if issuer is None:
        return None, None
    owner = under_trade_name(sheet, issuer)
    if issuer is names[0] and owner is not issuer and owner.has_legal_form:
        return next((x for x in names if x.key == owner.key), issuer), None
    return issuer, doubt if is_backed(sheet, issuer, names, ids) else UNNAMED.format("issuer")


def _is_greeting(label: Label) -> bool:
    """As in "Hello, Ann Lee". With no comma, the word may start a firm's name."""
    return not label.start and label.rest.text.startswith(", ")


def _right_of(sheet: Sheet, label: Label) -> list[Cell]:
    near = sheet.beside(label.cell)[:1]
    return [x for x in near if not label.rest.text and -x.overlap(label.cell) < 5 * x.height]


def _labelled(sheet: Sheet, side: str, short: str) -> tuple[Name | None, Label | None]:
    """The name under a heading such as "Bill to", and that heading."""
    parse, headings = partial(name_in, sheet, is_labelled=True), []
    for label in sheet.labels(side, short):
        if label.has(side):
            is_heading = label.is_leading or label.cell.folded[: label.end].endswith(_BEFORE_A_NAME)
            is_heading &= label.has_colon or len(label.rest.unknown_words) <= 8
        else:
            is_alone = len(label.cell.text) > 1 and not label.rest.text
            is_heading = label.start == 0 and label.end <= 4 and (label.has_colon or is_alone)
        if not is_heading or label.has(*_NOT_A_HEADING):
            continue
        if not label.has_colon and (label.rest.text[:1].islower() or ":" in label.rest.text[:25]):
            continue
        if name := sheet.value_of(label, parse) or _name_in_block(sheet, label):
            return name, label
        if not re.match(r"\d", label.rest.text) and label.has(side):
            headings.append(label)
    return None, next((x for x in headings if not sheet.value_of(x, _starts_with_digit)), None)


def _starts_with_digit(cell: Cell) -> bool:
    return cell.text[:1].isdigit()


def _name_in_block(sheet: Sheet, heading: Label) -> Name | None:
    parse, cell = partial(name_in, sheet, is_labelled=True), heading.cell
    near = [
        label
        for label in sheet.labels("name")
        if 0 <= label.cell.row - cell.row <= 4 and label.is_leading and label != heading
    ]
    for label in sorted(near, key=lambda each: -min(0, each.cell.overlap(cell))):
        if name := sheet.value_of(label, parse):
            return name
    if sheet.value_of(heading, _starts_with_digit) and not heading.rest.text:
        # A customer's code may stand before the name. If it is underneath, this heads a column.
        beside = sheet.beside(cell)[:2]
        return parse(beside[1]) if beside[1:] and _starts_with_digit(beside[0]) else None
    lines = [
        each
        for each in sheet.column(cell, 2)
        if not any(x.text.endswith(":") or not sheet.before(cell) for x in sheet.before(each)[:1])
    ]
    # A heading in the middle of a banner, over a block at the margin.
    if len(sheet.rows[cell.row]) == 1 and not lines:
        lines = [row[0] for row in sheet.rows[cell.row + 1 : cell.row + 2]]
    return next(filter(None, (name_in(sheet, each) for each in lines)), None)


def _names(sheet: Sheet, item_rows: Collection[int], taken: set[Cell]) -> Iterator[Name]:
    for cell in sheet.cells:
        is_greeting = "greeting" in cell.roles and _is_greeting(cell.labels[0])
        if cell.row in item_rows or cell in taken or is_greeting or is_third_party(sheet, cell):
            continue
        labels = [
            x
            for x in cell.labels
            if x.has("name", "payee") and not x.has("other", "registry", "ship_to", "description")
        ]
        values = (
            sheet.value_of(x, partial(name_in, sheet, is_labelled=True))
            for x in labels
            if x.has("payee") or (x.is_leading and (x.has_colon or not x.rest.text))
        )
        if name := next(filter(None, values), None):
            yield Name(name.cell, name.text, name.has_legal_form, labels[0])
        elif name := name_in(sheet, cell):
            # Words that follow a label are its value: a city, say.
            before = [x for x in sheet.before(cell)[:1] if -x.overlap(cell) < 8 * x.height]
            is_value = any(
                x.text.endswith(":")
                or (x.labels and not x.unknown_words and x.roles & {"address", "remark"})
                for x in before
            )
            is_item = any(_PRICE.fullmatch(x.text) for x in sheet.beside(cell)[:1])
            if name.has_legal_form or not (is_value or is_item):
                yield name
