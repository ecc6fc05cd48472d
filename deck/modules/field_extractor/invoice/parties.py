"""Who issued the invoice and who received it, with their tax numbers."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.names import Name, name_in
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Label, Sheet

_BLOCK_LINES = 6
_NOT_AN_ADDRESS = {"date", "due", "invoice", "total", "other", "contact", "tax_id"}
_AMOUNTS = {"total", "subtotal", "quantity"}
_NOT_A_HEADING = (
    "number",
    "tax_id",
    "other",
    "date",
    "reference",
    "contact",
    "copy",
    "third_party",
)
_UNNAMED = "Nothing says plainly who the {} is. This is the likeliest name"
_UNOWNED = "Nothing says plainly whose tax number this is"
# Distances from a name to a tax number, in heights of a line.
_FAR = 12
_MARGIN = 2
_MOST_CANDIDATES = 40


@dataclass(frozen=True, eq=False)
class _TaxId:
    found: Found
    cell: Cell
    side: str | None
    """If its label says whose it is."""


def parties(
    sheet: Sheet, country: str | None, item_rows: Container[int]
) -> dict[str, Found | None]:
    ids = list(_tax_ids(sheet, country))[:_MOST_CANDIDATES]
    customer, heading = _labelled(sheet, "customer", "to")
    issuer, _ = _labelled(sheet, "issuer", "from")
    taken = {
        cell
        for label in [*sheet.labels("ship_to"), *filter(None, [heading])]
        for cell in [*sheet.column(label.cell, 3), *_right_of(sheet, label)]
        if label.is_leading
    }
    names = [
        name
        for name in _names(sheet, item_rows, taken)
        if not (customer and name.key == customer.key)
    ][:_MOST_CANDIDATES]
    if not customer and (customer := _under_letterhead(names, ids)):
        names = [name for name in names if name.key != customer.key]
    scores = {name: _score(sheet, name, names, ids) for name in names}
    issuer_doubt = customer_doubt = None
    if not issuer or (customer and issuer.key == customer.key):
        issuer, issuer_doubt = _likeliest_issuer(scores, is_only_party=bool(customer))
    if not customer and issuer:
        customer, customer_doubt = _addressee(sheet, issuer, names, ids)
        if customer and issuer_doubt and scores[customer] > scores[issuer] - _MARGIN:
            customer_doubt = _UNNAMED.format("customer")
    places = {
        "issuer": [x.cell for x in [issuer, *names] if x and issuer and _are_akin(x, issuer)],
        "customer": [x.cell for x in (customer, heading) if x],
    }
    own, theirs = _owned(ids, places)
    if issuer_doubt and customer_doubt:
        for each in filter(None, (own, theirs)):
            each.doubt = each.doubt or _UNOWNED
    return {
        "issuer": issuer.found(issuer_doubt) if issuer else None,
        "tax_id": own,
        "customer": customer.found(customer_doubt) if customer else None,
        "customer_tax_id": theirs,
    }


def _under_letterhead(names: list[Name], ids: list[_TaxId]) -> Name | None:
    """A bare "Name:" is the customer's if it follows the issuer's details, or is the second."""
    labelled = [name for name in names if name.label and name.label.has("name")]
    if not labelled:
        return None
    first = labelled[0]
    if second := next((name for name in labelled if not _are_akin(name, first)), None):
        return second
    earlier = [x for x in names if x.cell.row < first.cell.row]
    if any(_are_akin(x, first) for x in earlier):
        return None
    above = {x.found.value for x in ids if x.cell.row < first.cell.row - 1}
    return first if earlier and (above or any(x.has_legal_form for x in earlier)) else None


def _right_of(sheet: Sheet, label: Label) -> list[Cell]:
    near = sheet.beside(label.cell)[:1]
    return [x for x in near if not label.rest.text and -x.overlap(label.cell) < 5 * x.height]


def _labelled(sheet: Sheet, side: str, short: str) -> tuple[Name | None, Label | None]:
    """The name under a heading such as "Bill to", and that heading."""
    parse, headings = partial(name_in, sheet, is_labelled=True), []
    for label in sheet.labels(side, short):
        if label.has(side):
            is_heading = label.is_leading or label.cell.folded[: label.end].endswith(("por", "by"))
            is_heading &= label.has_colon or len(label.rest.unknown_words) <= 8
        else:
            is_alone = len(label.cell.text) > 1 and not label.rest.text
            is_heading = label.start == 0 and label.end <= 4 and (label.has_colon or is_alone)
        if not is_heading or label.has(*_NOT_A_HEADING, "address", "remark", "total"):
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
        return next(filter(None, map(parse, sheet.beside(cell)[1:2])), None)
    lines = [
        each for each in sheet.column(cell, 2) if not sheet.before(each)[:1] or sheet.before(cell)
    ]
    # A heading in the middle of a banner, over a block at the margin.
    if len(sheet.rows[cell.row]) == 1 and not lines:
        lines = [row[0] for row in sheet.rows[cell.row + 1 : cell.row + 2]]
    return next(filter(None, (name_in(sheet, each) for each in lines)), None)


def _names(sheet: Sheet, item_rows: Container[int], taken: set[Cell]) -> Iterator[Name]:
    for cell in sheet.cells:
        if cell.row in item_rows or cell in taken or _is_third_party(sheet, cell):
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
            if name.has_legal_form or not is_value:
                yield name


def _is_third_party(sheet: Sheet, cell: Cell, end: int = 25) -> bool:
    before = [
        x for x in sheet.before(cell)[:1] if not x.unknown_words and not re.search(r"\d", x.text)
    ]
    return any("third_party" in each.roles for each in [cell.part(0, end), *before])


def _are_akin(first: Name, second: Name) -> bool:
    """One is the other, or its short form in a logo."""
    return first.key in second.key or second.key in first.key


def _score(sheet: Sheet, name: Name, names: list[Name], ids: list[_TaxId]) -> float:
    """How much speaks for its being the issuer's."""
    cell = name.cell
    block = [*sheet.column(cell, _BLOCK_LINES)]
    line = sheet.rows[cell.row] + [x for x in block[:1] if x.labels and x.labels[0].start == 0]
    domains = re.findall(r"(?:@|www\.)([a-z0-9-]{4,40})\.", sheet.folded)
    level = [x for x in names if x.cell.y - names[0].cell.y < cell.height and x.cell.row < 12]
    has_id = any(
        x.cell in block[:4] or (x.cell.row == cell.row and x.cell.overlap(cell) > 0) for x in ids
    )
    is_in_head = cell.row < 12 and cell.page == sheet.cells[0].page
    registries = [x.folded for x in sheet.cells if "registry" in x.roles]
    first_labelled = next((x for x in names if x.label and x.label.has("name")), None)
    akin = [x for x in names if x.cell.row != cell.row and _are_akin(x, name)]
    return (
        3 * (name.has_legal_form or has_id)
        + 3 * (name in level and is_in_head)
        + 1 * (name is min(level, key=lambda x: x.cell.left, default=None))
        + 2 * (is_in_head and cell.height > 1.25 * sheet.line_height)
        + 9 * (name is first_labelled and is_in_head)
        + 4 * bool(name.label and name.label.has("payee"))
        + 5 * any("registry" in x.roles for x in line)
        + 4
        * (
            name.has_legal_form
            and any(x.overlap(cell) > 0 and "registry" in x.roles for x in sheet.rows[cell.row])
        )
        + 3 * any(len(x.text) > 8 and x.folded in each for x in block[:2] for each in registries)
        + 3 * any(each.replace("-", "") in name.key or name.key in each for each in domains)
        + 1 * any("contact" in x.roles or "@" in x.text for x in block)
        + 1 * any(_distance(cell, x.cell) < 6 for x in ids)
        + 1 * any(re.search(r"\d", x.text) for x in block[:2])
        + 2 * (name.has_legal_form and any(x is names[0] or x.cell.row > 12 for x in akin))
        - 2 * (not is_in_head)
        - 3 * _is_inside_block(sheet, name, names)
    )


def _is_inside_block(sheet: Sheet, name: Name, names: list[Name]) -> bool:
    """A trade, a street or a town under a name looks like a name too."""
    if name.has_legal_form or name.label:
        return False
    above = sheet.above(name.cell, 1)[:1]
    return any(
        x.height < 1.3 * name.cell.height
        and (
            any(each.cell.row == x.row for each in names)
            or "address" in x.roles
            or bool(re.search(r"\d,? [A-Z][a-zA-Z]{2}", x.text) and not x.labels)
        )
        for x in above
    )


def _likeliest_issuer(
    scores: dict[Name, float], is_only_party: bool
) -> tuple[Name | None, str | None]:
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or scores[best] < 1:
        return None, None
    # A logo may give a short form of the legal name.
    formal = (x for x in scores if x.has_legal_form and _are_akin(x, best))
    chosen = best if best.has_legal_form or best.label else next(formal, best)
    rivals = [x for x in scores if not _are_akin(x, best)]
    margin = scores[best] - max((scores[x] for x in rivals), default=0)
    is_outranked = (
        not (chosen.has_legal_form or chosen.label)
        and is_only_party
        and any(x.has_legal_form and scores[x] > 2 for x in rivals)
    )
    is_sure = (
        margin >= _MARGIN and not is_outranked and (scores[best] >= 4.5 or chosen.has_legal_form)
    )
    return chosen, None if is_sure else _UNNAMED.format("issuer")


def _addressee(
    sheet: Sheet, issuer: Name, names: list[Name], ids: list[_TaxId]
) -> tuple[Name | None, str | None]:
    """With no heading, the customer is the other name that starts an address."""
    end = next((x.row for x in sheet.cells if x.roles & _AMOUNTS and x.row > 5), len(sheet.rows))
    own_block, cell = set[int](), issuer.cell
    while len(own_block) < _BLOCK_LINES and (below := sheet.below(cell, 1)):
        own_block.add((cell := below[0]).row)
        if "tax_id" in cell.roles and len(own_block) > 2:
            break

    def evidence(name: Name) -> float:
        block = [*sheet.column(name.cell, 3)]
        return (
            2 * name.has_legal_form
            + 3 * bool(name.label and name.label.has("name"))
            + 1 * any(0 < _distance(name.cell, x.cell) < 8 for x in ids)
            + sum(bool(re.search(r"\d", x.text)) and not x.roles & _NOT_AN_ADDRESS for x in block)
            - 3 * _is_inside_block(sheet, name, names)
        )

    others = [
        name
        for name in names
        if not _are_akin(name, issuer)
        and name.cell.row < end
        and (
            name.label
            or name.has_legal_form
            or name.cell.row not in own_block
            or name.cell.overlap(issuer.cell) <= 0
        )
        and issuer.cell not in sheet.column(name.cell, 3)
        and not (name is names[0] and name.cell.height > 1.25 * sheet.line_height)
    ]
    best = max(others, key=evidence, default=None)
    if best is None or evidence(best) < 2:
        return None, None
    has_rival = any(evidence(x) >= evidence(best) and not _are_akin(x, best) for x in others)
    return best, _UNNAMED.format("customer") if has_rival else None


def _tax_ids(sheet: Sheet, country: str | None) -> Iterator[_TaxId]:
    def parse(cell: Cell) -> tuple[Found, Cell] | None:
        found = tax_ids.after_label(cell.text, country)
        return (found, cell) if found else None

    labelled: set[str] = set()
    for label in sheet.labels("tax_id"):
        # "RFC: ABC" would otherwise take the letters that start the number for more of its label.
        last = max(
            x.end
            for x in label.cell.phrases
            if x.end <= label.end and x.roles & {"tax_id", "issuer", "customer", "number"}
        )
        short = Label(label.cell, label.start, last, label.roles)
        if read := sheet.value_of(short, parse) or sheet.value_of(label, parse):
            found, cell = read
            found.legibility = cell.legibility
            labelled.add(found.value)
            before = label.cell.part(0, label.end)
            if "third_party" not in before.roles and not _is_third_party(sheet, label.cell, 0):
                side = next((x for x in ("customer", "issuer") if label.has(x)), None)
                yield _TaxId(found, label.cell, side)
    for cell in sheet.cells:
        near = [cell, *sheet.before(cell)[:1], *sheet.above(cell, 1)[:1]]
        for found in tax_ids.unlabelled(cell.text, country):
            is_foreign = any(x.roles & {"third_party"} for x in near) or "|" in cell.text
            if found.value not in labelled and not is_foreign:
                yield _TaxId(found, cell, None)


def _distance(name: Cell, number: Cell) -> float:
    """A party's tax number is under its name or beside it, and seldom above."""
    if name.page != number.page:
        return _FAR
    height = min(name.height, number.height)
    down = (number.y - name.y) / height / 1.5
    is_aside = name.overlap(number) < -6 * height
    return min(_FAR, max(down, -3 * down) + 4 * is_aside)


def _owned(ids: list[_TaxId], places: dict[str, list[Cell]]) -> tuple[Found | None, Found | None]:
    """The issuer's tax number and the customer's: the pair that lies nearest to their names."""

    def cost(each: _TaxId | None, side: str) -> float:
        if each is None:
            return _FAR + 2 if side == "issuer" else _FAR - 1
        if each.side:
            return -_FAR if each.side == side else 10 * _FAR
        nearest = min((_distance(cell, each.cell) for cell in places[side]), default=_FAR)
        return nearest + ids.index(each) / 100

    pairs = [
        (own, theirs)
        for own, theirs in product([*ids, None], repeat=2)
        if not (own and theirs and tax_ids.are_same(own.found.value, theirs.found.value))
    ]
    own, theirs = min(pairs, key=lambda pair: cost(pair[0], "issuer") + cost(pair[1], "customer"))
    others = [x for x in ids if own and not tax_ids.are_same(x.found.value, own.found.value)]
    if not theirs and others:
        theirs = others[0]
        theirs.found.doubt = theirs.found.doubt or _UNOWNED
    return own.found if own else None, theirs.found if theirs else None
