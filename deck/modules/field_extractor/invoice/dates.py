"""The date of issue and the due date."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import date

from babel.dates import get_month_names

from deck.modules.field_extractor.invoice.labels import LANGUAGES
from deck.modules.field_extractor.invoice.origin import Origin
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Label, Sheet
from media.text.folding import fold

_MONTHS = {"setiembre": 9} | {
    fold(name).rstrip("."): number
    for language in LANGUAGES
    for width in ("wide", "abbreviated")
    for number, name in get_month_names(width, "stand-alone", language).items()
}
_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?![a-z])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o|°)?"
# OCR often loses the space before the hour.
_END = r"(?:(?=\d\d?:\d\d)|(?!\d|[/.,-]\d+(?![\d:])|:\d))"
_YEAR = rf"(?P<year>(?:19|20)\d\d|\d\d){_END}"
# Beside a month's name, a year may have a point for its thousands, or an apostrophe.
_PLAIN_YEAR = r"(?:19|2\.?0)\d\d|'\d\d"
_START = r"(?<!\d)(?<!\d[/.-])"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_START}(?<![a-z]-)(?P<year>(?:19|20)\d\d)([/.-])(?P<month>\d\d?)\2(?P<day>\d\d?){_END}",
        rf"{_START}(?P<day>\d\d?) ?(?P<mark>[/.-]) ?(?P<month>\d\d?) ?(?P=mark) ?{_YEAR}",
        rf"{_START}{_DAY}[ ./-]*(?:de ?|of |d'|dias? del mes de )?{_MONTH}[ .,/-]*(?:del? ?)?"
        rf"(?P<year>{_PLAIN_YEAR}|\d\d){_END}",
        rf"{_MONTH}[ ./-]*{_DAY}(?:[ ,./-]+|(?='))(?:del? )?(?P<year>{_PLAIN_YEAR}){_END}",
        rf"{_START}(?P<year>(?:19|20)\d\d)[ /-]{_MONTH}\.?[ /-](?P<day>\d\d?){_END}",
    )
]
_MONTH_FIRST_COUNTRIES = ("US", "PH", "PR")
_TITLES = ("invoice", "credit_note", "debit_note", "receipt", "own_number")
_LABELLED = 3
_DEADLINE = re.compile(
    r"\b(?:pay|settle|remit|debit|collect|pag[aou]|abon[ae]|cancel[ae]|consign|gira|cobra|carga)"
    r"[^.\d]{0,70}(?:\b(?:by|before|until|on|about|antes del?|hasta|el|dia):?|:) *$"
)
_NO_DEADLINE = re.compile(
    r"\b(?:next|last|received|discount|proxim[oa]|ultimo pago|recibido|pagad[oa]|descuento|corte)\b"
)


@dataclass(frozen=True)
class _Written:
    cell: Cell
    start: int
    end: int
    readings: tuple[date | None, date | None]
    """Day first, and month first. The same twice where the form leaves no doubt."""


def without_dates(cell: Cell) -> str:
    folded = cell.folded
    for each in _written(cell):
        folded = folded[: each.start] + " " * (each.end - each.start) + folded[each.end :]
    return folded


def readings_in(text: str) -> set[date]:
    """Every day that a date in this text can mean."""
    written = _written(Cell(text, 0, 0, 0, 1, 0))
    return {day for each in written for day in each.readings if day}


def dates(
    sheet: Sheet, origin: Origin, kind: str | None, item_rows: Container[int]
) -> dict[str, Found]:
    """`kind` is the type of document. In a text that has none, only a labelled date counts."""
    cells = (cell for cell in sheet.cells if cell.row not in item_rows)
    written = [each for cell in cells for each in _written(cell)] + list(_in_boxes(sheet))
    labels = _labels(sheet, written)
    ranks = {each: _rank(each, labels.get(each), kind) for each in written}
    due = [each for each in written if each in labels and _is_due(sheet, labels[each])]
    if not due:
        earliest = min((_latest(each) for each in written if ranks[each]), default=date.max)
        due = [x for x in written if _latest(x) > earliest and _is_deadline(sheet, x)]
        ranks |= dict.fromkeys(due, 0)
    best = max(ranks.values(), default=0)
    issued = [x for x in written if ranks[x] == best >= (1 if kind else _LABELLED)]
    is_day_first, is_sure = _order(origin, sheet, written)

    def read(candidates: list[_Written], several: str) -> Found:
        first = candidates[0]
        day_first, month_first = first.readings
        value = (day_first or month_first) if is_day_first else (month_first or day_first)
        doubt = several if len({each.readings for each in candidates}) > 1 else None
        if day_first and month_first and day_first != month_first and not is_sure:
            doubt = (
                f"The date was read {'day' if is_day_first else 'month'} first, but could be read "
                "the other way. context.ambiente.locale settles it where the document does not"
            )
        return first.cell.part(first.start, first.end).found(value, doubt)

    found = {}
    if issued:
        found["date"] = read(issued, "No date is plainly the date of issue. This is the likeliest")
    if due:
        found["due_date"] = read(due, "The document has several due dates. This is the first")
    return found


def _written(cell: Cell) -> Iterator[_Written]:
    if not re.search(r"\d\d", cell.folded):
        return
    end = 0
    matches = [match for form in _FORMS for match in form.finditer(cell.folded)]
    for match in sorted(matches, key=lambda match: match.start()):
        if match.start() >= end and any(readings := _readings(match)):
            yield _Written(cell, *match.span(), readings)
            end = match.end()


def _in_boxes(sheet: Sheet) -> Iterator[_Written]:
    """Printed forms have a box each for the day, the month and the year."""
    for label in sheet.labels("day"):
        for day in sheet.below(label.cell)[:1]:
            text = " ".join(each.text for each in [day, *sheet.beside(day)[:2]])
            if match := re.match(r"(?P<day>\d\d?) (?P<month>\d\d?) (?P<year>(?:20)?\d\d)\b", text):
                cell = Cell(match[0], day.left, day.right, day.y, day.height, day.page, row=day.row)
                yield from (
                    [_Written(cell, *match.span(), both)] if any(both := _readings(match)) else []
                )


def _readings(match: re.Match[str]) -> tuple[date | None, date | None]:
    year, day = int(re.sub(r"\D", "", match["year"])), int(match["day"])
    month = _MONTHS.get(match["month"]) or int(match["month"])
    if year < 100:
        year += 2000 if year < 70 else 1900
    as_written = _date(year, month, day)
    return as_written, _date(year, day, month) if "mark" in match.re.groupindex else as_written


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _labels(sheet: Sheet, written: list[_Written]) -> dict[_Written, Label]:
    """A date's label is the nearest before it in its cell, or else one beside or above the cell."""
    roles = ("date", "issued", "due", "other", "reference", "annex")
    labels: dict[_Written, Label] = {}
    starting: dict[Cell, _Written] = {}
    for each in written:
        before = [x for x in each.cell.labels if x.end <= each.start and x.has(*roles)]
        between = each.cell.text[before[-1].end : each.start] if before else ""
        is_stamp = re.search(r"\d", between) and re.match(r" ?\d\d?:", each.cell.text[each.end :])
        if before and len(between) < 25 and not is_stamp:
            labels[each] = before[-1]
        elif each.start < 25:
            starting.setdefault(each.cell, each)
    for label in sheet.labels(*roles):
        is_amounts = label.has("total", "amount", "balance", "change")
        if is_amounts or re.search(r"\d", label.rest.text) or len(label.rest.unknown_words) > 1:
            continue
        whole = Label(label.cell, label.start, len(label.cell.text), label.roles | label.rest.roles)
        if each_date := sheet.value_of(whole, starting.get):
            held = labels.get(each_date)
            if not held or (held.cell.row != each_date.cell.row == label.cell.row):
                labels[each_date] = whole
    return labels


def _rank(written: _Written, label: Label | None, kind: str | None) -> int:
    """How likely it is to be the date of issue. 0 is not at all."""
    before = written.cell.part(0, written.start)
    if "reference" in before.roles or (label and label.has("due", "reference", "annex")):
        return 0
    if label is None:
        if len(before.unknown_words) > 3 or re.search(r"\S{30}", written.cell.text):
            return 0
        has_hour = re.search(r"\d:\d\d", written.cell.text)
        return 2 if has_hour or not before.roles.isdisjoint(_TITLES) else 1
    if label.has("other") and not label.has("issued", "invoice"):
        return 0
    if not label.is_leading:
        return 0 if "other" in before.roles else _LABELLED
    if label.has("invoice") and kind in ("credit_note", "debit_note"):
        return _LABELLED  # It may be that of the invoice that the note corrects.
    if label.has("issued", *_TITLES):
        return _LABELLED + 2
    return _LABELLED if label.rest.unknown_words[:1] and not label.has_colon else _LABELLED + 1


def _is_due(sheet: Sheet, label: Label) -> bool:
    """Not the day on which a tax office's authorisation, printed just before it, runs out."""
    near = [label.cell, *sheet.before(label.cell)[:1], *sheet.above(label.cell, 1)[:1]]
    is_authorisation = any(re.search(r"\bc\.?a\.?[ei]\b|\bcaea|resoluc", x.folded) for x in near)
    is_other = not label.is_leading and "other" in label.cell.part(0, label.start).roles
    return label.has("due") and not (label.has("other") or is_other or is_authorisation)


def _latest(written: _Written) -> date:
    return max(filter(None, written.readings))


def _is_deadline(sheet: Sheet, written: _Written) -> bool:
    """Whether it ends a sentence about paying, which may start on the line above."""
    before = written.cell.part(0, written.start)
    start = sheet.before(written.cell)[:1] if not before.text else []
    start += sheet.above(written.cell, 1)[:1] if written.cell.text[0].islower() else []
    sentence = " ".join(each.folded for each in [*start, before])
    return bool(_DEADLINE.search(sentence)) and not _NO_DEADLINE.search(sentence)


def _order(origin: Origin, sheet: Sheet, written: list[_Written]) -> tuple[bool, bool]:
    """Whether the day comes first, and whether that is certain."""
    shown = {bool(each.readings[0]) for each in written if not all(each.readings)}
    if len(shown) == 1:
        return shown.pop(), True
    if origin.country:
        return origin.country not in _MONTH_FIRST_COUNTRIES, origin.country != "CA"
    is_english = origin.language in (None, "en")
    if origin.reader_country in _MONTH_FIRST_COUNTRIES:
        return False, is_english
    if origin.reader_country or origin.reader_language not in (None, "en") or not is_english:
        return True, True
    has_dollars = re.search(r"\$|\busd\b", sheet.folded)
    return not has_dollars or bool(re.search(r"\b(gst|vat)\b", sheet.folded)), False
