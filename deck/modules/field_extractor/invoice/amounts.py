"""Numbers as each country writes them."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from babel import UnknownLocaleError
from babel.numbers import get_decimal_symbol

from deck.modules.field_extractor.invoice.currencies import CURRENCY
from deck.modules.field_extractor.invoice.dates import without_dates
from deck.modules.field_extractor.invoice.origin import Origin
from deck.modules.field_extractor.invoice.sheet import Cell, Sheet

_DIGITS = (
    r"[1-9]\d?(?:,\d\d){1,3},\d{3}(?:\.\d\d)?"
    r"|[1-9]\d{0,2}(?:(?:[.,'] ?)\d{3}){1,4}(?:[.,'] ?\d\d|[.,]\d{1,6})?"
    r"|\d{1,12}(?:[.,']\d{1,6}|[.,] \d\d(?!\d))?"
    r"|(?<![^\s$£€(-])\.\d\d|(?<![^$£€]),\d\d"  # Tills print fifty cents as ".50" or ",50".
)
_FORM = r"(?<!\d)(?<!\d[.,:/])(?:{})(?![\d:/]|[.,]\d|-\d| ?%)"
_AMOUNT = re.compile(_FORM.format(_DIGITS))
_SPACED_AMOUNT = re.compile(_FORM.format(r"[1-9]\d{0,2}(?: \d{3}){1,4}(?:[.,]\d\d)?|" + _DIGITS))
_PERCENT = re.compile(r"(\d{1,2}(?:[.,]\d{1,4})?) ?%")
# In Argentina, Chile, Colombia, Mexico, Spain and the UK.
_USUAL_VAT = {Decimal(each) for each in ("10", "10.5", "16", "19", "20", "21")}
_WHOLE_PESOS = ("CL", "CO")


@dataclass(frozen=True, eq=False)
class Amount:
    value: Decimal
    cell: Cell
    start: int
    end: int
    is_money: bool
    """It has cents, thousands or a currency, which a count or a reference lacks."""
    is_ambiguous: bool


class Amounts:
    """Reads numbers by the habits that a whole document shows."""

    def __init__(self, sheet: Sheet, origin: Origin) -> None:
        self._origin = origin
        self._texts = {cell: without_dates(cell) for cell in sheet.cells}
        text = "\n".join(self._texts.values())
        self._mark = _decimal_mark(text, origin)
        # "2 150,00" is a quantity and a price, unless nothing else writes thousands.
        self._form = (
            _AMOUNT if re.search(r"\d[.,]?\d{3}[.,]\d\d\b|\d\.\d{3}", text) else _SPACED_AMOUNT
        )
        self._found = {cell: self._read(cell) for cell in sheet.cells}
        printed = {Decimal(each.replace(",", ".")) for each in _PERCENT.findall(text)} - {0}
        self.rates = printed or _USUAL_VAT
        """The percentages that the document prints, or else the usual rates of VAT."""

    def of(self, cell: Cell) -> list[Amount]:
        return self._found[cell]

    def is_numeric(self, cell: Cell) -> bool:
        """Whether it holds no word but a currency."""
        return not re.search(r"[a-z]{2}", CURRENCY.sub("", cell.folded))

    def _read(self, cell: Cell) -> list[Amount]:
        text, found = self._texts[cell], []
        for match in self._form.finditer(text):
            digits = match[0]
            before, after = text[: match.start()][-10:], text[match.end() :][:10]
            bare_before, bare_after = CURRENCY.sub("$", before), CURRENCY.sub("$", after)
            if re.search(r"\w-$", bare_before) and not re.search(r"[.,]", digits):
                continue  # The end of a code.
            has_sign = re.search(r"\$[\s:(-]*$", bare_before) or re.match(r"\s*\$", bare_after)
            is_lone = bool(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits))
            has_marks = bool(re.search(r"[.,' ]\d\d+$", digits))
            is_negative = (
                re.search(r"(?<![\w-])-\$? ?$|\$ ?- ?$|^- \$ ?$", bare_before)
                or re.match(r"-(?!\S)", bare_after)
                # Bills and statements mark a credit so.
                or (has_marks and re.match(r" ?(?:\$ )?cr\.?$", bare_after))
                or (
                    re.search(r"\(\$? ?$", bare_before)
                    and re.match(r" ?\$?\)", bare_after)
                    # After an amount in words, brackets only hold its figures.
                    and not re.search(
                        r"(?:pesos|euros|dollars|m/?cte\.?) ?\(.{0,2}$", text[: match.start()][-20:]
                    )
                )
            )
            value = _number(digits, self._mark)
            # Nobody prints a price with three decimals where that mark is the one for thousands.
            usual = "," if self._origin.language in (None, "en") else "."
            found.append(
                Amount(
                    -value if is_negative else value,
                    cell,
                    *match.span(),
                    is_money=bool(has_sign) or has_marks,
                    is_ambiguous=is_lone and self._mark is None and usual not in digits,
                )
            )
        return found


def numbers_in(text: str) -> set[float]:
    """Every way of reading each number."""
    runs = [*re.findall(r"\d+(?:[.,']\d+)*", text), *re.findall(r"\d+(?:[.,'\s]\d+)*", text)]
    parts = {float(part) for part in re.findall(r"\d+", text) if not re.search(r"\d[.,]\d", text)}
    return parts | {float(_number(run, mark)) for run in runs for mark in ".,"}


def agree(first: Decimal, second: Decimal) -> bool:
    """Up to the rounding of a few terms: two cents, or a unit where money has no cents."""
    is_whole = first.as_tuple().exponent == second.as_tuple().exponent == 0
    return abs(first - second) <= (1 if is_whole and abs(first) > 1000 else Decimal("0.02"))


def _decimal_mark(text: str, origin: Origin) -> str | None:
    """None where nothing shows it, and "" where no number is taken to have three decimals."""
    if origin.country in _WHOLE_PESOS:
        return ""
    if marks := re.findall(r"\d([.,])\d\d(?![.,]?\d| ?%)", text):
        return max(".,", key=marks.count)
    return "" if origin.country else _mark_of(origin.reader_language, origin.reader_country)


@cache
def _mark_of(language: str | None, country: str | None) -> str | None:
    """Spanish is written both ways, so it takes a country too."""
    try:
        return get_decimal_symbol(f"{language}_{country}") if language and country else None
    except (UnknownLocaleError, ValueError):
        return None


def _number(digits: str, mark: str | None) -> Decimal:
    """`mark` is the decimal one. It matters only where a lone separator has three digits after."""
    *whole, last = re.split(r"\D+", digits)
    separators = [each[0] for each in re.findall(r"\D+", digits)]
    is_decimal = separators and (
        len(last) != 3
        or whole == ["0"]
        or len(whole[0]) > 3
        or (separators[-1] == mark and separators.count(mark) == 1)
    )
    return Decimal(f"{''.join(whole)}{'.' if is_decimal else ''}{last}")
