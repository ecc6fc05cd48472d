"""The currency, as an ISO 4217 code."""

import re
from collections import Counter

from deck.modules.field_extractor.invoice.sheet import Found, Sheet

# Those written `$`, by country.
_DOLLARS = {
    "US": "USD", "MX": "MXN", "AR": "ARS", "CO": "COP", "CL": "CLP", "UY": "UYU", "DO": "DOP",
    "CA": "CAD", "AU": "AUD", "NZ": "NZD", "SG": "SGD", "HK": "HKD", "EC": "USD", "PR": "USD",
}  # fmt: skip
# Codes that are also common words, such as PEN and TRY, are left out.
_CODES = "EUR GBP CHF JPY CNY INR MYR BRL SEK NOK DKK PLN CZK ZAR CRC GTQ PYG AED IDR THB"
_SIGNS = {code: code.lower() for code in [*_DOLLARS.values(), *_CODES.split()]} | {
    "EUR": "eur|euros?|€",
    "GBP": "gbp|£|pounds sterling",
    "USD": r"usd|us ?\$|u\$s|u\.?s\.? dollars?|dolares (?:americanos|estadounidenses)",
    "MXN": r"mxn|mx\$|m\.n\.|pesos? mexicanos?",
    "CAD": r"cad|ca?\$",
    "AUD": r"aud|au?\$",
    "BRL": r"brl|r\$",
    "MYR": r"myr|rm|ringgit",
    "INR": "inr|₹",
    "PEN": r"s/\.?(?= ?\d)|soles|pen(?= ?\d[\d,]*\.\d\d\b)",
}
_SIGN = {code: re.compile(rf"(?<![a-z])(?:{sign})(?![a-z])") for code, sign in _SIGNS.items()}
CURRENCY = rf"(?<![a-z])(?:{'|'.join(_SIGNS.values())})(?![a-z])|[$€£¥]"
_TAX_IDS = {"MX": r"\b(rfc|cfdi)\b", "AR": r"\bcuit\b", "CO": r"\bnit\b", "AU": r"\babn\b"}


def currency(sheet: Sheet, total: Found | None, preferred: str | None) -> Found | None:
    """The one beside the total, or else the one that the document names most."""
    beside = (total and total.source) or ""
    for code, sign in _SIGN.items():
        if match := re.search(sign.pattern, beside, re.IGNORECASE):
            return Found(code, match[0])
    named = [
        (code, row.quote(match))
        for row in sheet.rows
        if re.search(CURRENCY, row.folded)
        for code, sign in _SIGN.items()
        for match in sign.finditer(row.folded)
        if ("$" not in beside or code in _DOLLARS.values()) and _is_meant(row.quote(match))
    ]
    if named:
        (code, _), *others = Counter(code for code, _ in named).most_common()
        doubt = "The document names several currencies, and none beside the total"
        return Found(code, dict(named)[code], doubt if others else None)
    return _dollar(sheet, (preferred or "").upper()) if sheet.search(r"\$ ?-?\d|\d ?\$") else None


def is_named(code: str, folded: str) -> bool:
    return code in _SIGN and bool(_SIGN[code].search(folded))


def _is_meant(sign: str) -> bool:
    """A short code in small letters is more likely a word or an abbreviation."""
    return not (sign.isalpha() and len(sign) <= 3) or sign.isupper()


def _dollar(sheet: Sheet, preferred: str) -> Found:
    """Many countries write `$`."""
    shown = next((country for country, name in _TAX_IDS.items() if sheet.search(name)), None)
    if country := "US" if sheet.has_us_address else shown:
        return Found(_DOLLARS[country], "$")
    if code := preferred if preferred in _DOLLARS.values() else _DOLLARS.get(sheet.region or ""):
        return Found(code, "$")
    doubt = "The document says only $. context.ambiente.currency or locale settles which"
    is_likely_us = sheet.is_english and not sheet.search(r"\bgst\b")
    return Found("USD", "$", doubt) if is_likely_us else Found(None, None, doubt)
