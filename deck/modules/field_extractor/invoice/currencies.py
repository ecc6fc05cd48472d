"""The currency, as an ISO 4217 code."""

import re
from collections import Counter
from collections.abc import Iterator

from babel.numbers import get_territory_currencies

from deck.modules.field_extractor.invoice.origin import Origin
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Sheet

_WRITTEN_AS_DOLLAR = "USD MXN ARS COP CLP UYU DOP CAD AUD NZD SGD HKD"
# Codes that are also common words, such as PEN and TRY, are left out.
_CODES = f"{_WRITTEN_AS_DOLLAR} CHF JPY CNY SEK NOK DKK PLN CZK ZAR CRC GTQ PYG AED IDR THB"
_SIGNS = {code: code.lower() for code in _CODES.split()} | {
    "EUR": "eur|euros?|€",
    "GBP": "gbp|£|sterling",
    "USD": r"usd|us ?\$|u\$[sd]|u\.?s\.? dollars?|dolar(?:es)?",
    "MXN": r"mxn|mx\$|m\. ?n\.?|pesos? mexicanos?",
    "ARS": r"ars|ar\$|pesos? argentinos?",
    "COP": r"cop|col\$|pesos? colombianos?",
    "CLP": "clp|pesos? chilenos?",
    "CAD": r"cad|ca?\$",
    "AUD": r"aud|au?\$",
    "BRL": r"brl|r\$",
    "MYR": r"myr|rm|ringgit",
    "INR": r"inr|₹|rs\.?",
    "PEN": r"soles|pen(?= ?\d[\d,]*\.\d\d\b)",
}
_WORD = r"(?:(?<![a-z])|(?=[€£]))(?:{})(?:(?![a-z])|(?<=[€£]))"
_SIGN = re.compile(_WORD.format("|".join(f"(?P<{code}>{sign})" for code, sign in _SIGNS.items())))
CURRENCY = re.compile(_WORD.format("|".join(_SIGNS.values())) + "|[$¥]")


def currency(sheet: Sheet, total: Found | None, origin: Origin) -> Found | None:
    """The one beside the total, or the one that is declared, or the one named most."""
    beside = (total and total.source) or ""
    if own := next(_named(Cell(beside, 0, 0, 0, 1, 0)), None):
        return own
    for label in sheet.labels("currency"):
        if declared := sheet.value_of(label, lambda cell: next(_named(cell), None)):
            return declared
    cells = [x for row in sheet.rows if not any("exchange" in x.roles for x in row) for x in row]
    named = [each for cell in cells for each in _named(cell)]
    if "$" in beside:
        named = [each for each in named if each.value in _WRITTEN_AS_DOLLAR.split()]
    local = _of_country(origin.country)
    if local:  # In Chile, RM is a region.
        named = [each for each in named if not re.fullmatch(r"R[MS]\.?", each.source or "", re.I)]
    if named:
        (code, _), *others = Counter(each.value for each in named).most_common()
        found = next(each for each in named if each.value == code)
        if others or local not in (None, code):
            found.doubt = (
                "The document suggests several currencies, and names none beside the total"
            )
        return found
    if "$" in sheet.text:
        return _dollar(sheet, origin)
    # Other countries' receipts say "sales tax" too, so it takes an address to mean dollars.
    is_shown = local != "USD" or re.search(r"\w,? [A-Z]{2} \d{5}\b", sheet.text)
    return Found(local, total.source) if total and local and is_shown else None


def is_named(code: str, folded: str) -> bool:
    return any(match.lastgroup == code for match in _SIGN.finditer(folded))


def _named(cell: Cell) -> Iterator[Found]:
    for match in _SIGN.finditer(cell.folded):
        sign = cell.text[match.start() : match.end()]
        # A short code in small letters is more likely a word, and a seal holds any letters.
        is_word = sign.isalpha() and len(sign) == 3 and not sign.isupper()
        if not is_word and not re.search(r"\S{30}", cell.text):
            yield Found(match.lastgroup, sign)


def _of_country(country: str | None) -> str | None:
    return next(iter(get_territory_currencies(country)), None) if country else None


def _dollar(sheet: Sheet, origin: Origin) -> Found:
    """Many countries write `$`."""
    for code in (
        _of_country(origin.country),
        origin.reader_currency,
        _of_country(origin.reader_country),
    ):
        if code in _WRITTEN_AS_DOLLAR.split():
            return Found(code, "$")
    doubt = "The document says only $. context.ambiente.currency or locale settles which"
    is_likely_us = origin.language in (None, "en") and not re.search(r"\bgst\b", sheet.folded)
    return Found("USD", "$", doubt=doubt) if is_likely_us else Found(None, None, doubt=doubt)
