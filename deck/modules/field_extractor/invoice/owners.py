"""The tax numbers on an invoice, and whose each is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.names import has_legal_form
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import HEAD_ROWS, Cell, Label, Sheet

UNOWNED = "Nothing says plainly whose tax number this is"
# From a name to a tax number, in lines.
_FAR = 12


@dataclass(frozen=True, eq=False)
class TaxId:
    found: Found
    cell: Cell
    side: str | None
    """If its label says whose it is."""


def tax_ids_in(sheet: Sheet, country: str | None) -> Iterator[TaxId]:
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
            if "third_party" not in before.roles and not is_third_party(sheet, label.cell, 0):
                side = next((x for x in ("customer", "issuer") if label.has(x)), None)
                yield TaxId(found, label.cell, side)
    for cell in sheet.cells:
        near = [cell, *sheet.before(cell)[:1], *sheet.above(cell, 1)[:1]]
        for found in tax_ids.unlabelled(cell.text, country):
            is_foreign = any(map(_names_third_party, near)) or "|" in cell.text
            # One number in eleven passes a check digit, be it a customer's or an account's.
            is_foreign |= any(
                x.rest.text.startswith(found.source or "")
                for x in cell.labels
                if x.has("other") or {"number", "customer"} <= x.roles
            )
            if found.value not in labelled and not is_foreign:
                yield TaxId(found, cell, None)


def distance(name: Cell, number: Cell) -> float:
    """A party's tax number is under its name or beside it, and seldom above."""
    if name.page != number.page:
        return _FAR
    height = min(name.height, number.height)
    down = (number.y - name.y) / height / 1.5
    is_aside = name.overlap(number) < -6 * height
    return min(_FAR, max(down, -3 * down) + 4 * is_aside)


def owned(ids: list[TaxId], places: dict[str, list[Cell]]) -> tuple[Found | None, Found | None]:
    """The issuer's tax number and the customer's: the pair that lies nearest to their names."""

    def away(each: TaxId, side: str) -> float:
        return min((distance(cell, each.cell) for cell in places[side]), default=_FAR)

    def is_customers(each: TaxId) -> bool:
        return not each.side and away(each, "customer") < min(3, away(each, "issuer") - 1)

    def cost(each: TaxId | None, side: str) -> float:
        if each is None:
            return _FAR + 2 if side == "issuer" else _FAR - 1
        if each.side:
            return -_FAR if each.side == side else 10 * _FAR
        return (
            away(each, side) + 3 * (side == "issuer" and is_customers(each)) + ids.index(each) / 100
        )

    pairs = [
        (own, theirs)
        for own, theirs in product([*ids, None], repeat=2)
        if not (own and theirs and tax_ids.are_same(own.found.value, theirs.found.value))
    ]
    own, theirs = min(pairs, key=lambda pair: cost(pair[0], "issuer") + cost(pair[1], "customer"))
    if own and is_customers(own):
        own.found.doubt = own.found.doubt or UNOWNED
    others = [x for x in ids if own and not tax_ids.are_same(x.found.value, own.found.value)]
    if not theirs and others:
        theirs = others[0]
        theirs.found.doubt = theirs.found.doubt or UNOWNED
    return own.found if own else None, theirs.found if theirs else None


def is_third_party(sheet: Sheet, cell: Cell, end: int = 25) -> bool:
    """Whether it speaks of a bank, a certifier, a printer or the like."""
    before = [
        x for x in sheet.before(cell)[:1] if not x.unknown_words and not re.search(r"\d", x.text)
    ]
    is_own = _names_third_party(cell) and "third_party" in cell.part(0, end).roles
    return is_own or any(map(_names_third_party, before))


def _names_third_party(cell: Cell) -> bool:
    """A bank or a maker of software also issues invoices, with its name at their head."""
    is_party = cell.row < HEAD_ROWS and ":" not in cell.text and has_legal_form(cell.text)
    return "third_party" in cell.roles and not is_party
