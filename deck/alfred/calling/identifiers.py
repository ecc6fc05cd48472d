"""Finds personal identifiers in a text.

One that is written in the usual way is found by its shape alone, because a mistyped number is still
personal. One that is split over lines or glued to a word looks like much else, so there its check
digit or numbering plan decides. Every reading is reported, overlaps included: choosing one could
leave half of the right one behind.

Each pattern starts only at the edge of a word or number, or reads a bounded number of groups, which
keeps the time linear.
"""

import functools
import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import phonenumbers
from stdnum import iban, luhn, numdb
from stdnum.es import dni, nie
from stdnum.mx import rfc


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def _everywhere(shape: str) -> re.Pattern[str]:
    """Its matches may overlap. Each is group 1."""
    return re.compile(f"(?=({shape}))", re.IGNORECASE)


def _grouped(*layouts: str, gap: str) -> str:
    """A pattern for digits in groups, from layouts such as "4 6 5". Any gap may be missing."""
    return "|".join(f"(?:{gap})?".join(rf"\d{{{n}}}" for n in each.split()) for each in layouts)


# The patterns read the text as `_plain` gives it.
_GAP = r"[ \n./_()*·•-]++"
_CELL_GAP = r"[ \n./_()*·•,;|:+\\-]++"
_CELL_END = re.compile(r"\n[ \n]*|  [ \n]*")
_ESCAPE = re.compile(r"\\u[\da-fA-F]{4}|\\[nrt]|%20|&#?\w{2,6};")
# HTML's tags, and the marks of a quoted or a wrapped line of mail.
_MARKUP = re.compile(r"</?[a-zA-Z][a-zA-Z\d]{0,9} ?/?>|(?<=\n)>[> ]{0,12}|=(?=\n)")

_MAILBOX = r"[\w.+%\u0300-\u036f-]"
_EMAIL = _everywhere(
    rf"(?<!{_MAILBOX}){_MAILBOX}++(?:'{_MAILBOX}++)?"
    r"(?:@++\n*+[\w-]++(?:\.[\w-]++)+|@[\w-]++\.\n++[a-z]{2,}+(?:\.[a-z]++)*+"
    r"| @ [\w-]++(?:\.[a-z]{2,}+)+)"
    r"|(?<![\w.+-])[\w.+-]++%40[\w-]++(?:\.[\w-]++)+"
)
_IBAN = _everywhere(rf"[A-Z]{{2}}(?:(?:{_GAP})?\d){{2}}(?:(?:{_GAP})?[A-Z\d]){{11,30}}")
_IBAN_OF_ANY_LENGTH = re.compile(
    r"\b[A-Z]{2}\d{2}[ -]?[A-Z\d]{4}(?:[ -]?(?=[A-Z]{0,3}\d)[A-Z\d]{4}){2,6}(?:[ -]?\d{1,3})?\b",
    re.IGNORECASE,
)
_BIRTH = rf"(?:{_GAP})?\d\d(?:{_GAP})?[01]\d(?:{_GAP})?[0-3]\d(?:{_GAP})?"
_CURP = _everywhere(rf"[A-ZÑ]{{4}}{_BIRTH}[HMX](?:(?:{_GAP})?[A-Z]){{5}}(?:{_GAP})?[A-Z\d]\d")
_RFC = _everywhere(rf"[A-ZÑ&]{{3,4}}{_BIRTH}[A-Z\d]{{2}}[A\d]")
_USUAL_RFC = re.compile(r"\b[A-ZÑ&]{3,4}[ -]?\d{6}[ -]?[A-Z\d]{3}\b", re.IGNORECASE)
_DNI = _everywhere(rf"(?:[XYZ]|(?<!\d)\d)(?:(?:{_GAP})?\d){{6,7}}(?:[A-Z]|{_GAP}[A-Z](?![A-ZÀ-ÿ]))")
_USUAL_DNI = re.compile(
    r"(?<![^\W_])(?:[XYZxyz][ -]?\d|\d\d)[ .]?\d{3}[ .]?\d{3}(?:-?[A-Za-z]| [A-Z])(?![^\W_])"
)

_CARD_GROUPS = _grouped("4 4 4 4", "4 6 5", "4 6 4", gap=_CELL_GAP)
_CARD_START = r"(?<!\d)(?=[3-6]|2[2-7])"
_CARDS = [
    _everywhere(rf"{_CARD_START}(?:{groups})(?!\d)")
    for groups in (_CARD_GROUPS, _grouped("4 4 4 4 3", "4 4 4 1", gap=_CELL_GAP), r"\d{13,19}")
]
_CARD_IN_ANY_GROUPS = _everywhere(rf"{_CARD_START}\d(?:(?:{_GAP})?\d){{14,15}}(?!\d)")
_USUAL_CARD = re.compile(rf"[3-6]\d{{3}}(?:{_GAP}\d{{4}}){{3}}")

_WITH_COUNTRY = rf"(?:(?:{_GAP})?\d){{8,16}}(?!\d)"
_AFTER_PLUS = _everywhere(rf"\(?\+{_WITH_COUNTRY}")
_AFTER_ZEROS = _everywhere(rf"(?<!\d)00{_WITH_COUNTRY}")
# How phone numbers with no country code are grouped, and the countries to validate them for.
_NATIONAL = [
    (_everywhere(rf"\(?(?<!\d)(?:{shape})(?!\d)"), regions)
    for shape, regions in (
        (_grouped("3 3 3", "3 2 2 2", "2 3 2 2", gap=_GAP), ("ES",)),
        (_grouped("3 3 4", "2 4 4", "3 3 2 2", gap=_GAP), ("MX", "US")),
        (rf"\d\d(?:{_GAP}\d\d){{4}}", ("MX", "FR")),
    )
]
_WITH_TRUNK_ZERO = _everywhere(rf"\(?(?<!\d)0[1-9]\d{{0,12}}+(?:{_GAP}\d{{2,9}}+){{0,4}}")
_TRUNK_ZERO_REGIONS = ("DE", "GB", "FR", "IT", "AR", "BR", "IN")

_DAY, _MONTH, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_SHORT_DATE = rf"(?:{_DAY}/{_DAY}/|{_DAY}\.{_MONTH}\.|{_DAY}-{_MONTH}-)\d\d"
_PRICE = r"(?!0\d)\d{1,7}[.,]\d\d(?![.,]?\d)"
# Nine digits with no thousands mark are likelier a phone number than a price.
_AMOUNT = r"(?:\d{1,3}(?:[.,]\d{3}){1,5}|\d{1,8}+)(?:[.,]\d\d?)?(?![.,]?\d)"
_CURRENCY = r"(?:[€$£¥]|\b(?:EUR|USD|MXN|GBP|euros|pesos|dólares|dollars)\b)"
# Never part of a phone number or a DNI.
_ORDINARY = re.compile(
    rf"(?<![\d+])(?:{_YEAR}(?P<a>[./-]){_MONTH}(?P=a){_DAY}"
    rf"|(?:{_DAY}[./-]{_MONTH}|{_MONTH}[./-]{_DAY})[./-]{_YEAR}"
    r"|[012]\d:[0-5]\d:[0-5]\d\.\d{3}(?:\d{3})?"
    rf"|{_SHORT_DATE}(?:[ \n-]++{_SHORT_DATE})+)(?!\d)"
    r"|(?<![\d+])(?<!\d[.,])(?:"
    r"(?:\d{1,3}(?:\.\d{3}){1,5},\d\d?|\d{1,3}(?:,\d{3}){1,5}\.\d\d?|0\.\d++)(?![.,]?\d)"
    rf"|{_PRICE}(?:[ \n]++{_PRICE})+|(?<!\d ){_AMOUNT} ?{_CURRENCY}(?! ?\d))"
    rf"|(?<!\d)(?<!\d ){_CURRENCY} ?{_AMOUNT}(?![ -]\d|[A-Z]\b)"
    rf"|(?<![\d+])\d(?: \d{{3}}){{1,4}} ?{_CURRENCY}(?! ?\d)"
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?=\d*+[a-f])[\da-f]{32,}+\b"
)
# Ordinary too, unless a check digit or a numbering plan says otherwise.
_LIKELY_ORDINARY = re.compile(
    r"(?<![\d+])(?:[012]?\d(?::[0-5]\d){1,2}(?!\d)|(?<!\d[.-])(?:"
    r"\d{1,7}\.\d\d|[1-9]\d?\.\d{1,7}|\d{1,2}(?:\.\d{3}){1,2}|\d(?:\.\d{3}){3}"
    rf"|{_SHORT_DATE}|{_YEAR}-\d{{1,6}}|{_YEAR}(?: {_YEAR})+|(?<=[A-Z])000\d{{1,7}}"
    r")(?![.-]?\d))"
)

_RUN = re.compile(rf"\(?(?:\+[ (]{{0,2}})?\d++(?:{_CELL_GAP}\d++)*+")
_LONG_NUMBER = re.compile(r"\+?\(?\d(?:(?:[ .()-]{1,2}|\) ?- ?)?\d){8,}+")
_LABELLED = re.compile(
    r"(?<![^\W_])(?:tel|tlf|tfno|tel[eé]fono|(?:tele)?phone|m[oó]vil|mobile|cel|cell|celular|fax"
    r"|whatsapp|dni|nif)(?: (?:number|n[uú]mero|is|es)){0,2}"
    rf"[ \n.:#=_-]{{0,6}}(\(?\d(?:(?:{_GAP})?\d){{6,8}}\d*+)",
    re.IGNORECASE,
)
_BRIDGE = re.compile(r"\0++[^\0\dx]++\0++")
_DIGITS = re.compile(r"\d+")
_MOST_GROUPS_OUTSIDE_A_TABLE = 8


def find(text: str) -> Iterator[Span]:
    """NUMBER is any long number, whatever else it was found to be."""
    if not re.search(r"[\d@\uff20]", text):
        return
    plain = _plain(text)
    for kind, pattern in (("EMAIL", _EMAIL), ("CURP", _CURP)):
        yield from (Span(*match.span(1), kind) for match in pattern.finditer(plain))
    undated = _without(_ORDINARY, plain)
    unexplained = _without(_LIKELY_ORDINARY, undated)
    # After a label, what reads as two prices is a phone number.
    unlisted = _without(_ORDINARY, re.sub(r"(?<=\d)\.(?=\d\d \d\d\.\d\d\b)", " ", plain))
    yield from _ibans(plain)
    yield from _rfcs(undated)
    yield from _dnis(undated)
    # The whole run goes, since nothing tells where a mistyped number ends and its neighbour starts.
    yield from (Span(*match.span(), "NUMBER") for match in _LONG_NUMBER.finditer(unexplained))
    outside_long_numbers = _without(_LONG_NUMBER, unexplained.replace("\0", "x"))
    for run in _RUN.finditer(plain):
        if len(run[0]) < 9:
            continue
        in_table = len(_DIGITS.findall(unexplained, *run.span())) > _MOST_GROUPS_OUTSIDE_A_TABLE
        for span in chain(
            _cards(plain, unexplained, *run.span(), in_table),
            _international_phones(plain, undated, *run.span()),
            _national_phones(undated, *run.span(), in_table),
        ):
            # Skip a match that is only the end of one long number and the start of the next.
            if not _BRIDGE.fullmatch(outside_long_numbers, span.start, span.end):
                yield span
    yield from (Span(*match.span(1), "NUMBER") for match in _LABELLED.finditer(unlisted))


def _plain(text: str) -> str:
    """The text at the same length, with one kind of digit, dash, space and line break."""

    def unescaped(match: re.Match[str]) -> str:
        escape = match[0]
        is_escape = escape.startswith("\\")
        decoded = escape.encode().decode("unicode_escape") if is_escape else html.unescape(escape)
        meant = " " if escape == "%20" else _plain_character(decoded[0])
        if meant == " ":  # Several spaces would read as the end of a cell.
            return " ".rjust(len(escape), "·")
        return ("\0" if meant.isdigit() else meant) * len(escape)

    table = {ord(each): _plain_character(each) for each in set(text)}
    plain = _ESCAPE.sub(unescaped, text.translate(table))
    return _MARKUP.sub(lambda match: "\n" * len(match[0]), plain)


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category == "Pd" or character in "\N{MINUS SIGN}\N{HYPHEN BULLET}":
        return "-"
    if character.isspace():
        return " " if category == "Zs" else "\n"
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)[0]
    return character


def _without(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: "\0" * len(match[0]), text)


def _compact(written: str) -> str:
    return re.sub(r"[^\w&]|_", "", written).upper()


def _ibans(text: str) -> Iterator[Span]:
    yield from (Span(*match.span(), "IBAN") for match in _IBAN_OF_ANY_LENGTH.finditer(text))
    for match in _IBAN.finditer(text):
        country = match[1][:2]
        layout = numdb.get("iban").info(country.upper())[0][1].get("bban")
        if not layout:
            continue
        length = 4 + sum(map(int, _DIGITS.findall(layout)))
        number = _compact(match[1])[:length]
        # "by 20 June 2026 we will have..." has the layout of a Belarusian account.
        if len(number) < length or not number.isascii() or sum(map(str.isdigit, number)) < 10:
            continue
        if country.isupper():  # Meant as an IBAN, so a wrong check digit does not excuse it.
            number = country + iban.calc_check_digits(number) + number[4:]
        if iban.is_valid(number, check_country=False):
            ends = [at for at, each in enumerate(match[1], match.start() + 1) if each.isalnum()]
            yield Span(match.start(), ends[length - 1], "IBAN")


def _rfcs(text: str) -> Iterator[Span]:
    for match in _RFC.finditer(text):
        if _USUAL_RFC.match(text, match.start()) or rfc.is_valid(
            _compact(match[1]), validate_check_digits=True
        ):
            yield Span(*match.span(1), "RFC")


def _dnis(text: str) -> Iterator[Span]:
    yield from (Span(*match.span(), "DNI") for match in _USUAL_DNI.finditer(text))
    for match in _DNI.finditer(text):
        number = _compact(match[1])
        if nie.is_valid(number) or dni.is_valid(number.zfill(9)):
            yield Span(*match.span(1), "DNI")


def _crosses_cells(written: str) -> bool:
    """One break may be a wrapped line."""
    return len(_CELL_END.findall(written)) > 1


def _cards(text: str, unexplained: str, start: int, end: int, in_table: bool) -> Iterator[Span]:
    if end - start < 13:
        return
    if usual := _USUAL_CARD.fullmatch(text[start:end].lstrip(" (")):
        yield Span(end - len(usual[0]), end, "CARD")
    matches = [match for pattern in _CARDS for match in pattern.finditer(text, start, end)]
    matches += (
        match
        for match in _CARD_IN_ANY_GROUPS.finditer(unexplained, start, end)
        if not (in_table and _crosses_cells(match[1]))
    )
    yield from (Span(*m.span(1), "CARD") for m in matches if luhn.is_valid(_compact(m[1])))


def _international_phones(text: str, undated: str, start: int, end: int) -> Iterator[Span]:
    # A plus sign says what it is, but two zeros start other numbers too.
    for matches, check in (
        (_AFTER_PLUS.finditer(text, start, end), phonenumbers.is_possible_number),
        (_AFTER_ZEROS.finditer(undated, start, end), phonenumbers.is_valid_number),
    ):
        for match in matches:
            for digits, stop in _beginnings(match):
                if (number := _parse("+" + digits.removeprefix("00"), None)) and check(number):
                    yield Span(match.start(), stop, "PHONE")
                    break


def _national_phones(text: str, start: int, end: int, in_table: bool) -> Iterator[Span]:
    # The cache lasts for one run of digits, so that no number stays in memory.
    is_in_plan = functools.cache(_is_in_plan)
    for pattern, regions in _NATIONAL:
        for match in pattern.finditer(text, start, end):
            if not (in_table and _crosses_cells(match[1])) and is_in_plan(match[1], regions):
                yield Span(*match.span(1), "PHONE")
    for match in _WITH_TRUNK_ZERO.finditer(text, start, end):
        for digits, stop in _beginnings(match):
            if in_table and _crosses_cells(text[match.start() : stop]):
                continue
            if is_in_plan(digits, _TRUNK_ZERO_REGIONS):
                yield Span(match.start(), stop, "PHONE")
                break


def _beginnings(match: re.Match[str]) -> list[tuple[str, int]]:
    """The digits up to each group's end that could be a phone number, longest first, and where."""
    digits, found = "", []
    for group in _DIGITS.finditer(match[1]):
        digits += group[0]
        if 9 <= len(digits) <= 17:
            found.append((digits, match.start() + group.end()))
    return found[::-1]


def _is_in_plan(written: str, regions: tuple[str, ...]) -> bool:
    numbers = (_parse(_compact(written), region) for region in regions)
    return any(number and phonenumbers.is_valid_number(number) for number in numbers)


def _parse(digits: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    try:
        return phonenumbers.parse(digits, region)
    except phonenumbers.NumberParseException:
        return None
