"""The date of issue."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from deck.modules.field_extractor.invoice.sheet import Found, Sheet
from media.text.months import MONTHS_IN_ALL_LANGUAGES

_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(MONTHS_IN_ALL_LANGUAGES)})(?![a-z])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o|°)?"
# OCR often loses the space before the hour.
_END = r"(?:(?=\d\d?:\d\d)|(?!\d|[/.-]\d+(?![\d:])|:\d))"
_YEAR = rf"(?P<year>(?:19|20)\d\d|\d\d){_END}"
_START = r"(?<!\d)(?<!\d[/.-])"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_START}(?<![a-z]-)(?P<year>(?:19|20)\d\d)([/.-])(?P<month>\d\d?)\2(?P<day>\d\d?){_END}",
        rf"{_START}(?P<day>\d\d?) ?(?P<mark>[/.-]) ?(?P<month>\d\d?) ?(?P=mark) ?{_YEAR}",
        rf"{_START}{_DAY}[ ./-]*(?:de |of |d')?{_MONTH}[ .,/-]*(?:del? )?{_YEAR}",
        rf"{_MONTH}[ ./-]*{_DAY}(?:[ ,/-]+|,)(?:del? )?(?P<year>(?:19|20)\d\d){_END}",
    )
]

_OTHER_DATE = re.compile(
    r"\b(due|venc|vto|expir|exp\b|valid|caduc|echeance|fallig|scadenza|period|desde|hasta|"
    r"from|until|before|antes|limite|next|proxim|birth|nacim|pay by|pagar|garant)|\b(to|al|au)\W*$"
)
_LESSER_DATE = re.compile(
    r"\b(order|pedido|deliver|entrega|albaran|ship|envio|pago|payment|paid|cargo|cobro|print|"
    r"operacion|certifica|timbrado|servic|commande|livraison|check.?(in|out)|entrada|salida|alta)"
)
_ISSUE = re.compile(r"issue|emisi|emiti|expedi|invoice|factur|fra\b|rechnung|receipt|bill")
_ANY_DATE = re.compile(r"date|fecha|datum|\bdata\b")
_MONTH_FIRST_REGIONS = ("US", "PH", "PR")


@dataclass(frozen=True)
class _Written:
    row: int
    match: re.Match[str]
    label: str
    readings: tuple[date | None, date | None]
    """Day first, and month first. The same twice where the form leaves no doubt."""


def without_dates(folded: str) -> str:
    for form in _FORMS:
        folded = form.sub(
            lambda each: " " * len(each[0]) if any(_readings(each)) else each[0], folded
        )
    return folded


def readings_in(folded: str) -> set[date]:
    """Every day that a date in this text can mean."""
    matches = (match for form in _FORMS for match in form.finditer(folded))
    return {day for match in matches for day in _readings(match) if day}


def issue_date(sheet: Sheet, is_invoice: bool) -> Found | None:
    written = list(_written(sheet))
    best = max(written, key=lambda each: _rank(sheet, each), default=None)
    if best is None or _rank(sheet, best) < (0 if is_invoice else 3):
        return None
    day_first, month_first = best.readings
    value, doubt = day_first or month_first, None
    if day_first and month_first and day_first != month_first:
        is_day_first, is_sure = _order(sheet, written)
        value = day_first if is_day_first else month_first
        if not is_sure:
            doubt = (
                f"The date was read {'day' if is_day_first else 'month'} first, but could be read "
                "the other way. context.ambiente.locale settles it where the document does not"
            )
    rivals = {each.readings for each in written if _rank(sheet, each) == _rank(sheet, best)}
    if len(rivals) > 1 or _rank(sheet, best) == 0:
        doubt = doubt or "No date is plainly the date of issue. This is the likeliest"
    return Found(str(value), sheet.rows[best.row].quote(best.match), doubt)


def _written(sheet: Sheet) -> Iterator[_Written]:
    for index, row in enumerate(sheet.rows):
        end = 0
        matches = [match for form in _FORMS for match in form.finditer(row.folded)]
        for match in sorted(matches, key=lambda match: match.start()):
            if match.start() < end or not any(readings := _readings(match)):
                continue
            # The words before it, from its own cell or else the one to its left.
            before = re.split(r"\t|  |\|", row.folded[end : match.start()].rstrip(" \t|:"))[-1][
                -40:
            ]
            clause = re.split(r"[,;] |\w{4}\. |\d ", before)[-1]
            before = clause if _ANY_DATE.search(clause) else before
            is_alone = (
                not row.cells or row.cells[row.cell_at(match.start())].start() == match.start()
            )
            heading = sheet.heading(index, match.start()) if is_alone else ""
            has_own = _ANY_DATE.search(before) or _OTHER_DATE.search(before)
            yield _Written(index, match, before if has_own else heading or before, readings)
            end = match.end()


def _readings(match: re.Match[str]) -> tuple[date | None, date | None]:
    year, day = int(match["year"]), int(match["day"])
    month = MONTHS_IN_ALL_LANGUAGES.get(match["month"]) or int(match["month"])
    if year < 100:
        year += 2000 if year < 70 else 1900
    as_written = _date(year, month, day)
    return as_written, _date(year, day, month) if "mark" in match.re.groupindex else as_written


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _rank(sheet: Sheet, written: _Written) -> int:
    label = written.label
    if _OTHER_DATE.search(label):
        return -1
    if _LESSER_DATE.search(label) and not _ISSUE.search(label):
        return 0
    if _ANY_DATE.search(label) or _ISSUE.search(label):
        return 4 if _ANY_DATE.search(label) and _ISSUE.search(label) else 3
    return 2 if re.search(r"\d:\d\d", sheet.rows[written.row].folded) else 1


def _order(sheet: Sheet, written: list[_Written]) -> tuple[bool, bool]:
    """Whether the day comes first, and whether that is certain."""
    shown = {bool(each.readings[0]) for each in written if not all(each.readings)}
    if len(shown) == 1:
        return shown.pop(), True
    if sheet.region:
        day_first = sheet.region not in _MONTH_FIRST_REGIONS
    elif sheet.language not in (None, "en"):
        day_first = True
    elif not sheet.is_english or sheet.has_us_address:
        return not sheet.is_english, True
    else:
        return not sheet.search(r"\$|\busd\b") or bool(sheet.search(r"\b(gst|vat)\b")), False
    # A foreign invoice does not follow its reader's habits.
    return day_first, not sheet.has_us_address if day_first else sheet.is_english
