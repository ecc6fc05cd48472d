"""Amounts and references, which are one word however they are written."""

import re
from collections.abc import Iterator

from media.text.folding import fold
from media.text.keywords import words
from media.text.passages import Span

_CODE = re.compile(r"(?<![^\W_])(?=[\w/-]{0,30}\d)[^\W_]+(?:(?:[/-]|(?<=\d)[.,](?=\d))[^\W_]+)*")
_SPACED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:[ \xa0\u202f]\d{3})+(?:[.,]\d\d?)?(?![.,]?\d)")
_AMOUNT = re.compile(
    r"(?:eur|usd|gbp|mxn)?"
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[., ])\d{3}(?:(?P=mark)\d{3})*|\d+)"
    r"(?:[.,](?P<cents>\d+))?(?:eur|euros|usd|gbp|mxn)?"
)
_LONGEST = 40


def codes(text: str) -> Iterator[tuple[Span, list[str]]]:
    """Each with its plain form, and then the parts that it is also found by.

    "1.234,50" gives 1234.5 and 1234, and "ZK-0412" gives zk0412, zk, 0412 and 412.
    """
    for found in (*_CODE.finditer(text), *_SPACED.finditer(text)):
        if len(found[0]) <= _LONGEST and (forms := _forms(fold(found[0]))):
            yield Span(*found.span()), list(dict.fromkeys(forms))


def _forms(written: str) -> list[str]:
    if amount := _AMOUNT.fullmatch(written):
        whole = "".join(words(amount["whole"])).lstrip("0") or "0"
        cents = (amount["cents"] or "").rstrip("0")
        return [f"{whole}.{cents}" if cents else whole, whole]
    parts = re.findall(r"\d+|[^\W\d_]+", written)
    if not any(map(str.isdigit, parts)):
        return []
    return ["".join(parts), *parts, *filter(None, (part.lstrip("0") for part in parts))]
