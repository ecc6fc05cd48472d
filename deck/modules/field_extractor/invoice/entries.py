"""The amounts outside the table of items, each with what its label calls it."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile

from deck.modules.field_extractor.invoice.amounts import Amount, Amounts
from deck.modules.field_extractor.invoice.currencies import CURRENCY
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Sheet

_CLAUSE_END = re.compile(r".*(?:[,;] |[a-z]{5}\. )(?=.*[a-z]{3})")
_LETTERS = re.compile(r"[a-z]\.?[a-z]")
_NET_OF = re.compile(r"\b(?:menos|despues|less|after|net of)\b")
_MOST_UNKNOWN_WORDS = 3
_MOST_RATES = 6
_SPELT = {"filler", "from"}


@dataclass(frozen=True, eq=False)
class Entry:
    kind: str | None
    amount: Amount
    label: Cell | None

    @property
    def size(self) -> Decimal:
        return abs(self.amount.value)

    @property
    def row(self) -> int:
        return self.amount.cell.row

    def has(self, *roles: str) -> bool:
        return bool(self.label and not self.label.roles.isdisjoint(roles))

    def found(self) -> Found:
        cell, label = self.amount.cell, self.label
        found = cell.found(self.amount.value)
        if label and label.row == cell.row and label.text not in cell.text:
            found.source = f"{label.text}\t{cell.text}"
        return found


def kind_of(label: Cell) -> str | None:
    """What an amount with this label is. The order says which word of a label decides."""
    roles = label.roles | ({"charge"} if "shipping" in label.roles else set())
    unknown = [word for word in label.unknown_words if not CURRENCY.fullmatch(word)]
    if len(unknown) > _MOST_UNKNOWN_WORDS or "tax_id" in roles:
        return None
    if "previous" in roles:
        return "previous"
    is_total = "total" in roles or "final" in roles
    if roles & {"not_money", "carried", "exchange"} and not (is_total and "included" in roles):
        return "other"
    if "included" in roles:
        first = next(x for x in label.phrases if x.roles & {"total", "final", "tax", "included"})
        is_verb = re.search(r"includes|incluye|contenido", label.folded)
        if is_total and not is_verb and first.roles & {"total", "final"}:
            return "total"
        return "subtotal" if "subtotal" in roles else "tax" if "tax" in roles else None
    if "rounding" in roles:
        return "total" if is_total else "rounding"
    if is_total and "withholding" in roles and _NET_OF.search(label.folded):
        return "total"
    if "final" in roles and not roles & {"tax", "withholding", "paid"}:
        return "total"
    for kind in ("change", "base", "withholding", "charge", "subtotal", "discount", "exempt"):
        if kind in roles and not (kind == "base" and roles & {"charge", "discount", "due"}):
            return "base" if kind == "exempt" else kind
    if "tax" in roles:
        return "tax"
    if "balance" in roles or ("due" in roles and not roles & {"date", "paid"}):
        return "total"
    if "paid" in roles:
        return "paid"
    return "total" if is_total or {"amount", "invoice"} <= roles else None


def entries(sheet: Sheet, amounts: Amounts, item_rows: Container[int]) -> list[Entry]:
    return [
        entry
        for cell in sheet.cells
        if cell.row not in item_rows and not re.search(r"\S{30}", cell.text)
        for entry in _entries(sheet, amounts, cell)
    ]


def _entries(sheet: Sheet, amounts: Amounts, cell: Cell) -> Iterator[Entry]:
    own, label, start = amounts.of(cell), None, 0
    if own and not _has_words(cell.part(0, own[0].start)):
        label = _outside_label(sheet, amounts, cell)
    for amount in own:
        # A bare number counts only where it ends a cell that is all label.
        ends_cell = not _has_words(cell.part(amount.end)) and amount is own[-1]
        if not (amount.is_money or (ends_cell and amount.value < 10**8)):
            continue
        words = cell.part(start, amount.start)
        if _has_words(words):
            label = _label_in(words)
        start = amount.end
        if amount.is_money or (label and not label.unknown_words and kind_of(label)):
            yield Entry(_kind_in(sheet, label) if label else None, amount, label)


def _kind_in(sheet: Sheet, label: Cell) -> str | None:
    """In a breakdown by rate, a column that is only called "Amount" is the tax."""
    if "amount" in label.roles and not label.unknown_words and not kind_of(label):
        before = {role for each in sheet.before(label)[:3] for role in each.roles}
        if "base" in before and before & {"rate", "tax"}:
            return "tax"
    return kind_of(label)


def _label_in(words: Cell) -> Cell:
    """A label may end a sentence, or have been read as one with a note to its left."""
    # The amount may be spelt out between its label and its figures.
    for first in words.labels[:1]:
        if (
            first.start == 0
            and first.has_colon
            and first.has("final")
            and not first.rest.roles - _SPELT
        ):
            return words.part(0, first.end)
    if clause := _CLAUSE_END.match(words.folded):
        last = words.part(clause.end())
        words = last if kind_of(last) or len(words.text) > 40 else words
    if len(words.unknown_words) > _MOST_UNKNOWN_WORDS and words.labels:
        last = words.part(words.labels[-1].start)
        if last.text[0].isupper() and not last.unknown_words:
            return last
    return words


def _has_words(cell: Cell) -> bool:
    return bool(_LETTERS.search(cell.folded) and _LETTERS.search(CURRENCY.sub("", cell.folded)))


def _outside_label(sheet: Sheet, amounts: Amounts, cell: Cell) -> Cell | None:
    """The words to its left, or else the heading of its column."""
    before = sheet.before(cell)
    words = [each for each in before if _has_words(each)]
    left = _label_in(words[0]) if words else None
    if left and len(words) > 1 and kind_of(words[1]) == "withholding" and kind_of(left) == "tax":
        left = words[1]
    heading = _heading(sheet, amounts, cell)
    if not (left and kind_of(left)):
        return heading or left
    # In a breakdown by rate, "IVA 21%" names the row and the headings name its amounts.
    own = takewhile(amounts.is_numeric, sheet.beside(words[0]))
    count = sum(bool(amounts.of(each)) for each in own)
    return heading if heading and count > 1 else left


def _heading(sheet: Sheet, amounts: Amounts, cell: Cell) -> Cell | None:
    for row in sheet.rows[max(0, cell.row - _MOST_RATES) : cell.row][::-1]:
        words = [each for each in row if _has_words(each) and each.page == cell.page]
        nearest = max(words, key=cell.overlap, default=None)
        if nearest is None or nearest.overlap(cell) < -4 * cell.height:
            continue
        if any(x.is_money for each in row if each.left >= nearest.left for x in amounts.of(each)):
            if nearest.overlap(cell) > 0:
                return None
            continue
        # A label with a count of its own in this column heads nothing.
        if any(amounts.of(each) and each.overlap(cell) > 0 for each in row if each not in words):
            return None
        if cell.y - nearest.y > (3 + 2 * (cell.row - nearest.row)) * cell.height:
            return None
        heading = _under(nearest, cell)
        is_rate = re.match(r"\s*%|.*[a-z.] ?\(?%", heading.folded) or "rate" in heading.roles
        return heading if _kind_in(sheet, heading) and not is_rate else None
    return None


def _under(heading: Cell, cell: Cell) -> Cell:
    """Headings that are set close together may have been read as one."""
    if heading.right - heading.left < 2.5 * (cell.right - cell.left) or len(heading.phrases) < 4:
        return heading
    over = [x for x in heading.phrases if heading.part(x.start, x.end).overlap(cell) > 0]
    return heading.part(over[0].start, over[-1].end) if over else heading
