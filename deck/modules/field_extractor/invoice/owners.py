"""The tax numbers on an invoice, and whose each is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Label, Sheet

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
            is_foreign = any(x.roles & {"third_party"} for x in near) or "|" in cell.text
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

    def cost(each: TaxId | None, side: str) -> float:
        if each is None:
            return _FAR + 2 if side == "issuer" else _FAR - 1
        if each.side:
            return -_FAR if each.side == side else 10 * _FAR
        nearest = min((distance(cell, each.cell) for cell in places[side]), default=_FAR)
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
        theirs.found.doubt = theirs.found.doubt or UNOWNED
    return own.found if own else None, theirs.found if theirs else None


def is_third_party(sheet: Sheet, cell: Cell, end: int = 25) -> bool:
    """Whether it speaks of a bank, a certifier, a printer or the like."""
    before = [
        x for x in sheet.before(cell)[:1] if not x.unknown_words and not re.search(r"\d", x.text)
    ]
    return any("third_party" in each.roles for each in [cell.part(0, end), *before])
