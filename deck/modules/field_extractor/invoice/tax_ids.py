"""Tax numbers: their shapes, and their check digits."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from stdnum.ar import cuit
from stdnum.cl import rut
from stdnum.co import nit
from stdnum.es import nif
from stdnum.eu import vat as eu_vat
from stdnum.gb import vat as gb_vat
from stdnum.mx import rfc

from deck.modules.field_extractor.invoice.record import Found

_DIGITS_FOR_LETTERS = str.maketrans("OIL", "011")
# SAT's numbers for "the general public" and "a foreigner" have no check digit.
_GENERIC_RFCS = ("XAXX010101000", "XEXX010101000")


@dataclass(frozen=True)
class _Scheme:
    country: str | None
    shape: str
    is_valid: Callable[[str], bool]
    is_distinctive: str = "."
    """Written like this, it is known with no label."""

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(rf"(?<![\w/+.-])(?:{self.shape})(?![\w/+]|[.,-]\d)", text.upper())


_SCHEMES = (
    _Scheme("AR", r"[23]\d[ .-]{0,3}\d\d\.?\d{3}\.?\d{3}[ ./-]{0,3}\d", cuit.is_valid, "-"),
    _Scheme("CL", r"\d\d?[., ]?\d{3}[., ]?\d{3} ?- ?[\dK]", rut.is_valid, r"\."),
    _Scheme("CO", r"\d{1,3}(?:[., ]?\d{3}){2,3} ?(?:-|DV:?) ?\d|[89]\d{9}", nit.is_valid, r"\."),
    _Scheme(
        "MX",
        r"[A-ZÑ&]{3,4}[ -]?[\dOI]{6}[ -]?[A-Z\d]{3}",
        partial(rfc.is_valid, validate_check_digits=True),
    ),
    _Scheme(
        "ES", r"(?:ES[ -]?)?[A-Z\d][ .-]?\d\.?\d\.?\d{2}\.?\d\.?\d\d[ -]?[A-Z\d]", nif.is_valid
    ),
    _Scheme("GB", r"(?:GB ?)?\d{3} ?\d{3} ?\d ?\d\d", gb_vat.is_valid, "GB"),
    _Scheme(None, r"[A-Z]{2} ?[A-Z\d]\d{7,11}(?:B\d\d)?", eu_vat.is_valid),
)
_ANY = re.compile(r"(?:[A-Z]{1,3}[ -]?)?\d[\d.-]{5,}\w{0,4}(?: \d{2,5}){0,3}(?![\w/]|,\d)")


def after_label(text: str, country: str | None) -> Found | None:
    """The tax number that starts a text."""
    schemes = sorted(_SCHEMES, key=lambda scheme: scheme.country != country)
    shaped = [(x, match[0]) for x in schemes for match in x.matches(text) if match.start() == 0]
    for scheme, written in shaped:
        is_plausible = scheme.country == country or _is_distinctive(scheme, written)
        if is_plausible and (value := _valid(scheme, written)):
            return Found(value, text[: len(written)], ["check_digit"])
    if shaped and shaped[0][0].country == country:
        written = shaped[0][1]
        doubt = (
            None if compact(written) in _GENERIC_RFCS else "The tax number fails its check digit"
        )
        return Found(compact(written), text[: len(written)], doubt=doubt)
    if not (match := _ANY.match(text.upper())):
        return None
    # An Argentine DNI has no check digit, and a Colombian number is often printed without it.
    is_dni = country == "AR" and len(compact(match[0])) <= 8
    has_shape = country in {each.country for each in _SCHEMES} - {None, "CO"} and not is_dni
    doubt = "The tax number is not of the form that its country uses" if has_shape else None
    return Found(compact(match[0]), text[: match.end()], doubt=doubt)


def unlabelled(text: str, country: str | None) -> Iterator[Found]:
    """Those that their form and check digit give away."""
    for scheme in _SCHEMES if re.search(r"\d{3}", text) else ():
        for match in scheme.matches(text):
            value, is_local = compact(match[0]), scheme.country == country
            is_marked = _is_distinctive(scheme, match[0]) or (is_local and "-" in match[0])
            if is_marked and scheme.is_valid(value):
                yield Found(value, text[match.start() : match.end()], ["check_digit"])
            elif is_local and country == "MX" and match[0] == text and rfc.is_valid(value):
                yield from filter(None, [after_label(text, country)])


def compact(written: str) -> str:
    return re.sub(r"[^\w&]|DV(?=\W*\d$)", "", written.upper())


def are_same(first: str, second: str) -> bool:
    """One may lack a country's prefix, or a Colombian check digit."""
    short, long = sorted((first, second), key=len)
    return short in (long, long[2:], long[:-1])


def _is_distinctive(scheme: _Scheme, written: str) -> bool:
    return bool(re.search(scheme.is_distinctive, written))


def _valid(scheme: _Scheme, written: str) -> str | None:
    """OCR confuses O with 0 and I with 1, and the check digit says whether mending was right."""
    value = compact(written)
    mended = [
        value[:-9] + value[-9:-3].translate(_DIGITS_FOR_LETTERS) + value[-3:],
        value[:-9] + value[-9:].translate(_DIGITS_FOR_LETTERS),
    ]
    if scheme.country == "ES" and re.fullmatch(r"8\d{8}", value):
        mended.append(f"B{value[1:]}")
    return next(filter(scheme.is_valid, [value, *mended]), None)
