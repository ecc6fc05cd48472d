"""Numbers as each country writes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from deck.modules.field_extractor.invoice.currencies import CURRENCY
from deck.modules.field_extractor.invoice.dates import without_dates
from deck.modules.field_extractor.invoice.sheet import Sheet

_AMOUNT = re.compile(
    r"(?<!\d)(?<!\d[.,:/])(?P<digits>"
    r"[1-9]\d{0,2}(?: \d{3}){1,4}(?:,\d\d|(?= ?€))"
    r"|[1-9]\d?(?:,\d\d){1,3},\d{3}(?:\.\d\d)?"
    r"|[1-9]\d{0,2}(?P<group>[.,'])\d{3}(?:(?P=group)\d{3}){0,3}(?:[.,']\d\d?)?"
    r"|\d{1,12}(?:[.,']\d{1,4})?"
    r")(?![\d:/]|[.,]\d| ?%)"
)
_MINUS = re.compile(rf"(?<![\w-])-(?:{CURRENCY})?$|(?:{CURRENCY}) ?-$")
_DECIMAL_POINT_REGIONS = "MX US PR DO GT HN NI PA SV PE CH"
_DECIMAL_POINT_LANGUAGES = ("en", "ja", "zh", "ko", "ms", "hi", "th", "he")


@dataclass(frozen=True)
class Amount:
    value: float
    start: int
    end: int
    is_money: bool
    """It has cents or a currency, which a quantity or a reference lacks."""
    is_ambiguous: bool


def numbers_in(text: str) -> set[float]:
    """Every way of reading each number."""
    runs = [*re.findall(r"\d+(?:[.,']\d+)*", text), *re.findall(r"\d+(?:[.,'\s]\d+)*", text)]
    parts = {float(part) for part in re.findall(r"\d+", text) if not re.search(r"\d[.,]\d", text)}
    return parts | {_number(run, mark) for run in runs for mark in ".,"}


def decimal_mark(sheet: Sheet) -> str | None:
    text = "\n".join(without_dates(row.folded) for row in sheet.rows)
    marks = re.findall(r"\d([.,])\d\d(?![.,]?\d)", text)
    if marks:
        return max(".,", key=marks.count)
    if sheet.language in _DECIMAL_POINT_LANGUAGES:
        return "."
    if sheet.region:
        return "." if sheet.region in _DECIMAL_POINT_REGIONS.split() else ","
    return None


def amounts_in(row: str, mark: str | None, sheet: Sheet) -> Iterator[Amount]:
    for match in _AMOUNT.finditer(row):
        digits, before, after = match["digits"], row[: match.start()][-8:], row[match.end() :][:9]
        has_currency = re.search(rf"(?:{CURRENCY})[\s:-]*$", before) or re.match(
            rf"\s*(?:{CURRENCY})", after
        )
        value = _number(digits, mark)
        is_lone = bool(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits))
        # Nobody prints a price with three decimals where that mark is the one for thousands.
        usual = "," if sheet.is_english and sheet.language in (None, "en") else "."
        yield Amount(
            -value if _MINUS.search(before) else value,
            *match.span(),
            is_money=bool(has_currency or is_lone or re.search(r"[.,']\d\d$", digits)),
            is_ambiguous=is_lone and mark is None and usual not in digits,
        )


def _number(digits: str, mark: str | None) -> float:
    """`mark` is the decimal one. It matters only where a lone separator has three digits after."""
    *whole, last = re.split(r"[.,'\s]", digits)
    separators = re.findall(r"\D", digits)
    is_decimal = separators and (
        len(last) != 3 or whole == ["0"] or (separators[-1] == mark and separators.count(mark) == 1)
    )
    return float(f"{''.join(whole)}{'.' if is_decimal else ''}{last}")
