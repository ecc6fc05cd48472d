"""The table of items."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import accumulate, combinations, dropwhile
from math import inf

from deck.modules.field_extractor.invoice.amounts import Amount, Amounts, agree
from deck.modules.field_extractor.invoice.currencies import CURRENCY
from deck.modules.field_extractor.invoice.dates import without_dates
from deck.modules.field_extractor.invoice.entries import kind_of
from deck.modules.field_extractor.invoice.record import Found, Item
from deck.modules.field_extractor.invoice.sheet import Cell, Sheet

_COLUMN_ROLES = {"description", "quantity", "price", "amount", "total", "subtotal", "code"}
_COUNTED = re.compile(r"[\d.,]+ ?(?:\w{1,3} )?[xX@*\u00d7] ?[$€£]?\d\S* [$€£]?[\d.,]+ ?[A-Z*]?")
_MOST_NUMBERS = 8
_MOST_LOOSE_ROWS = 300
_MOST_ENDS = 6
_LEVIES = ("tax", "withholding", "charge")
_MOST_STRAY_ROWS = 2


@dataclass(frozen=True)
class _Column:
    kind: str
    heading: Cell


@dataclass
class _Line:
    row: list[Cell]
    words: list[Cell]
    numbers: list[tuple[str, Amount]]
    """Each with the kind of its column."""

    def of(self, kind: str) -> list[Decimal]:
        return [amount.value for column, amount in self.numbers if column == kind]

    def factors(self, amount: Decimal) -> tuple[Decimal, Decimal] | None:
        """A quantity and a price, among the other numbers, that give the amount."""
        values = [each.value for _, each in self.numbers][-_MOST_NUMBERS:]
        if amount in values:
            del values[len(values) - 1 - values[::-1].index(amount)]
        pairs = [
            *zip(self.of("quantity"), self.of("price"), strict=False),
            *combinations(values, 2),
        ]
        return next(((a, b) for a, b in pairs if amount and agree(abs(a * b), abs(amount))), None)


@dataclass
class Table:
    lines: list[_Line] = field(default_factory=list)
    rows: set[int] = field(default_factory=set)
    """The rows that it takes up, headings included."""

    @property
    def added(self) -> Decimal:
        return sum((line.of("amount")[-1] for line in self.lines), Decimal(0))

    def is_closed_by(self, line: _Line) -> bool:
        """Whether a row with no count or price is the sum of the items."""
        if len(line.numbers) != 1 or not self.lines:
            return False
        is_unlike = all(len(each.numbers) > 1 for each in self.lines)
        return (is_unlike or len(self.lines) > 2) and line.numbers[0][1].value == self.added


def find_table(sheet: Sheet, amounts: Amounts) -> Table:
    table, columns = Table(), list[_Column]()
    start, is_past_subtotal = 0, False
    loose: list[Cell] = []
    for at, row in enumerate(sheet.rows):
        if headings := _columns(sheet, amounts, at):
            columns, start, is_past_subtotal = headings, at, False
            continue
        if not columns or any("carried" in cell.roles and not cell.unknown_words for cell in row):
            continue
        line = _line(row, columns, amounts)
        is_full = any(line.factors(each) for each in line.of("amount"))
        edge = max(
            (each.heading.right for each in columns if each.kind == "description"), default=inf
        )
        kinds = {kind_of(cell) for cell in row if not cell.unknown_words or cell.left > edge}
        ends = kinds & {"total", "subtotal", "base", "tax", "withholding"}
        is_end = ends and not (is_full and any(cell.unknown_words for cell in line.words))
        if is_end or table.is_closed_by(line):
            is_past_subtotal = bool(table.lines) or bool(line.numbers)
            if "total" in kinds and is_past_subtotal:
                columns = []
            continue
        has_words = any(re.search(r"[a-z]{2}", cell.folded) for cell in row)
        is_new_page = row[0].page != sheet.rows[start][0].page
        if is_past_subtotal or is_new_page:
            is_item = is_full and has_words
        else:
            is_aside = kinds - {None} and not line.words
            is_item = bool(line.of("amount")) and not is_aside
        if is_item:
            table.lines.append(line)
            table.rows.update(range(at if is_new_page else start, at + 1))
            start, is_past_subtotal = at, False
        elif not is_past_subtotal and not is_new_page:
            loose += line.words if not any(x.has_colon for cell in row for x in cell.labels) else []
    # A discount under the last item, with no count or price, is on the whole invoice.
    while table.lines[1:] and _is_discount(last := table.lines[-1]):
        table.rows.discard(last.row[0].row)
        table.lines.pop()
    _attach(loose, table)
    return table


def _is_discount(line: _Line) -> bool:
    return len(line.numbers) == 1 and any(kind_of(cell) == "discount" for cell in line.row)


def _columns(sheet: Sheet, amounts: Amounts, at: int) -> list[_Column]:
    """If this row is the table's headings. A heading may take two lines."""
    row = sheet.rows[at]
    if not any(cell.roles & {"description", "quantity"} for cell in row):
        return []

    def is_headings(cells: list[Cell]) -> bool:
        has_money = any(each.is_money for cell in cells for each in amounts.of(cell))
        return not has_money and all(len(cell.unknown_words) <= 3 for cell in cells)

    if not is_headings(row):
        return []
    cells = [part for cell in row for part in _parted(cell)]
    for other in sheet.rows[max(0, at - 1) : at] + sheet.rows[at + 1 : at + 2]:
        is_close = abs(other[0].y - row[0].y) < 1.45 * row[0].height
        if is_close and is_headings(other) and not any(map(amounts.of, other)):
            for cell in other:
                own = max(cells, key=cell.overlap)
                if own.overlap(cell) <= 0:
                    cells.append(cell)
                elif not cell.unknown_words:
                    cells[cells.index(own)] = Cell(
                        f"{own.text} {cell.text}", own.left, own.right, own.y, own.height, own.page
                    )
    columns = [_Column(_kind(cell), cell) for cell in sorted(cells, key=lambda x: x.left)]
    kinds = [each.kind for each in columns]
    if "amount" not in kinds and "price" in kinds:
        last = len(kinds) - 1 - kinds[::-1].index("price")
        columns[last], kinds[last] = _Column("amount", columns[last].heading), "amount"
    return columns if "amount" in kinds and {"description", "quantity"} & set(kinds) else []


def _parted(cell: Cell) -> Iterator[Cell]:
    """Headings that are set close together may have been read as one."""
    starts, seen = [0], set[str]()
    for phrase in cell.phrases:
        roles = phrase.roles & (_COLUMN_ROLES | {"discount"})
        is_one = (
            roles & seen
            or (seen and roles | seen <= {"price", "amount", "total"} and "amount" not in roles)
            or re.search(r"\b(del?|of) $", cell.folded[: phrase.start])
            or (seen == {"description"} and roles == {"code"})
        )
        if roles and seen and not is_one:
            starts.append(phrase.start)
            seen = set()
        seen |= roles
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield cell.part(start, end)


def _kind(heading: Cell) -> str:
    roles = heading.roles
    if "discount" in roles or "%" in heading.text or "date" in roles:
        return "other"
    if "tax" in roles and not roles & {"included", "base"}:
        return "other"
    if "price" in roles and "total" not in roles:
        return "price"
    if roles & {"amount", "total", "subtotal", "base"}:
        return "amount"
    if "quantity" in roles:
        return "quantity"
    return "description" if "description" in roles and not roles & {"code", "number"} else "other"


def _line(row: list[Cell], columns: list[_Column], amounts: Amounts) -> _Line:
    line = _Line(row, [], [])
    described = [each for each in columns if each.kind == "description"]

    def column_of(cell: Cell) -> _Column:
        return max(columns, key=lambda each: each.heading.overlap(cell))

    for cell in row:
        own = amounts.of(cell)
        is_measure = len(own) == 1 and own[0].start == 0 and column_of(cell).kind == "quantity"
        if (amounts.is_numeric(cell) and not re.match(r"[a-z]-?\d", cell.folded)) or (
            is_measure and len(cell.text) < own[0].end + 10
        ):
            line.numbers += [(column_of(cell.part(x.start, x.end)).kind, x) for x in own]
            continue
        start, end = 0, len(cell.text)
        for amount in own:
            kind = column_of(cell.part(amount.start, amount.end)).kind
            if amount.start == 0 and kind == "quantity" and cell.text[amount.end :][:1] == " ":
                start = amount.end
            elif kind in ("price", "amount") and amount.is_money:
                end = min(end, amount.start)
            else:
                continue
            line.numbers.append((kind, amount))
        line.words.append(cell.part(start, end))
    if described:
        parts = (_description(cell, described[-1], columns) for cell in line.words)
        line.words = [each for each in parts if each.text.strip(" $€£-")]
    return line


def _description(cell: Cell, column: _Column, columns: list[_Column]) -> Cell:
    """The part that lies between the neighbouring columns. A code may have been read with it."""
    at = columns.index(column)
    if at + 1 < len(columns) and cell.left > max(
        column.heading.right, columns[at + 1].heading.left - 2 * cell.height
    ):
        return cell.part(0, 0)
    edge = columns[at - 1].heading.right if at else cell.left
    for word in re.finditer(r"\S+", cell.text):
        left = cell.part(word.start()).left
        is_count = (
            at and word[0].isdigit() and left < min(edge + 2 * cell.height, column.heading.left)
        )
        is_code = is_count or (word.start() and re.fullmatch(r"-|\d{5,}", word[0]))
        if left >= edge - cell.height / 2 and not is_code:
            return cell.part(word.start())
    return cell.part(0, 0)


def _attach(loose: list[Cell], table: Table) -> None:
    """The further lines of a description go to the nearest item, and to the one above on a tie."""
    by_row = {line.row[0].row: line for line in table.lines}
    for cell in loose:
        gaps = {
            at: min(abs(cell.y - x.y) for x in [*by_row[at].words, by_row[at].row[-1]])
            / cell.height
            + 0.15 * (at > cell.row)
            for at in range(cell.row - 6, cell.row + 3)
            if at in by_row and by_row[at].row[0].page == cell.page
        }
        if gaps and gaps[nearest := min(gaps, key=gaps.__getitem__)] < 1.8:
            by_row[nearest].words.append(cell)
            table.rows.add(cell.row)


def items(table: Table, sums: set[Decimal]) -> Found | None:
    """`sums` are the document's subtotals and its total, one of which the lines should give."""
    if not table.lines:
        return None
    # A table may have several columns of amounts: before and after tax, say.
    count = max(len(line.of("amount")) for line in table.lines)
    readings = [
        [_item(line, line.of("amount")[: at + 1][-1]) for line in table.lines]
        for at in range(count)
    ]
    # The sums of sections, such as parts and labour, may follow the items under any name.
    counted = max((at for at, x in enumerate(readings[0], 1) if x.quantity), default=0)
    readings += [each[:counted] for each in readings if counted]
    best = next((x for x in readings if _add_up(x, sums)), readings[0])
    found = _found(best, [cell for line in table.lines[: len(best)] for cell in line.row])
    if _add_up(found.value, sums):
        found.confirm("arithmetic")
    return found


def items_without_headings(
    sheet: Sheet, amounts: Amounts, ends: list[int], sums: set[Decimal]
) -> Found | None:
    """A run of rows that end in an amount and add up. `ends` are the rows of the totals."""
    ends = ends[:_MOST_ENDS]
    near = sorted({at for end in ends for at in range(end)[-_MOST_LOOSE_ROWS:]}, reverse=True)
    loose = {at: each for at in near if (each := _loose_item(sheet, amounts, at))}
    runs = []
    for end in ends:
        above = [each for at, each in loose.items() if at < end]
        above = list(dropwhile(lambda each: _is_discount(each[1]), above))
        for stray in range(_MOST_STRAY_ROWS + 1):
            added = accumulate(item.amount for item, _ in above[stray:])
            counts = (n for n, x in enumerate(added, 1) if any(agree(abs(x), y) for y in sums))
            count = next(counts, 0)
            # A lone row that adds up, under others, may be the subtotal with an unknown label.
            if count > 1 or (count and (above[stray][0].quantity or len(above) < 3)):
                runs.append(above[stray : stray + count][::-1])
    if not runs:
        return None
    best = max(runs, key=lambda run: (sum(bool(x.quantity) for x, _ in run), len(run) > 1))
    found = _found([item for item, _ in best], [cell for _, line in best for cell in line.row])
    found.confirm("arithmetic")
    return found


def _loose_item(sheet: Sheet, amounts: Amounts, at: int) -> tuple[Item, _Line] | None:
    row = sheet.rows[at]
    numbers = [each for cell in row for each in amounts.of(cell)]
    if not (numbers and numbers[-1].is_money):
        return None
    text = " ".join(cell.text for cell in row if without_dates(cell).strip())
    text = " ".join(x for x in text.split() if not CURRENCY.fullmatch(x.lower()))
    words = re.sub(r"^\d+ ?x? |(?:\s+[-$€£]* ?\d[\d.,]* ?[$€£%x@A-Z*]?)+$", "", text)
    # A till may print the name on one line, and "2 x 1.50  3.00" on the next.
    above = sheet.rows[at - 1] if at and _COUNTED.fullmatch(text) else []
    if above and not any(x.is_money for cell in above for x in amounts.of(cell)):
        words, row = " ".join(cell.text for cell in above), above + row
    line, amount = _Line(row, [], [("", each) for each in numbers]), numbers[-1].value
    factors = line.factors(amount)
    is_label = any(kind_of(cell) in ("total", "subtotal", "base", "paid") for cell in row)
    is_label |= any(kind_of(x) in _LEVIES and not x.unknown_words for x in row)
    if (is_label and not factors) or not re.search(r"[^\W\d]{2}", words):
        return None
    # The price may come first. It has cents, like the amount.
    quantity, price = factors or (None, None)
    if factors and "." in str(quantity) and "." not in str(price) and "." in str(amount):
        quantity, price = price, quantity
    return Item(words, quantity, price, amount), line


def _item(line: _Line, amount: Decimal) -> Item:
    quantity, price = (next(iter(line.of(kind)), None) for kind in ("quantity", "price"))
    if quantity is None or price is None:
        quantity, price = line.factors(amount) or (quantity, price)
    words = sorted(line.words, key=lambda cell: (cell.row, cell.left))
    description = " ".join(cell.text.strip() for cell in words).strip(" $€£")
    return Item(description or None, quantity, price, amount)


def _add_up(lines: Iterable[Item], sums: set[Decimal]) -> bool:
    added = abs(sum((each.amount for each in lines), Decimal(0)))
    return any(agree(added, each) for each in sums)


def _found(lines: list[Item], cells: list[Cell]) -> Found:
    rows: dict[int, list[str]] = {}
    for cell in cells:
        rows.setdefault(cell.row, []).append(cell.text)
    return Found(lines, "\n".join("\t".join(row) for row in rows.values()))
