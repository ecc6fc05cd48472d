"""Finding the phrases of labels.yaml in a line of text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

_TABLES: dict[str, dict[str, str]] = yaml.load(
    Path(__file__).with_name("labels.yaml").read_text("utf-8"), yaml.CSafeLoader
)
LANGUAGES = tuple(_TABLES)

# OCR reads O as 0, and I as l or 1.
_WORD = re.compile(r"(?:(?<![\d.,])1(?=[a-z]{2}))?[a-z]+(?:[01][a-z]+(?![a-z\d]))*|#")
_LOOKALIKES = str.maketrans("01i", "oll")
_INSIDE_PHRASE = re.compile(r"[ .,/()&'°*-]*")
_LEAST_FOR_A_SLIP = 7
# These may touch their value. Any other short word that touches a digit is part of a code: INV-42.
_MAY_TOUCH = {"number", "tax", "tax_id", "withholding", "contact"}


def _key(phrase: str) -> str:
    return "".join(_WORD.findall(phrase)).translate(_LOOKALIKES)


_ROLES: dict[str, set[str]] = defaultdict(set)
_LANGUAGES: dict[str, set[str]] = defaultdict(set)
for _language, _table in _TABLES.items():
    for _role, _phrases in _table.items():
        for _phrase in _phrases.split(","):
            _ROLES[_key(_phrase)].add(_role)
            _LANGUAGES[_key(_phrase)].add(_language)
_PREFIXES = {key[:end] for key in _ROLES for end in range(1, len(key))}
_SLIPS = {
    f"{key[:at]}?{key[at + 1 :]}": key
    for key in _ROLES
    for at in range(1, len(key) - 1)
    if len(key) >= _LEAST_FOR_A_SLIP
}


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    roles: frozenset[str]
    language: str | None
    """None if several languages have it."""


def phrases_in(folded: str, allow_slips: bool) -> Iterator[Phrase]:
    """With `allow_slips`, a long word may have one wrong letter."""
    words, first = list(_WORD.finditer(folded)), 0
    while first < len(words):
        key, longest = "", None
        for last in range(first, len(words)):
            if last > first and not adjoin(folded, words[last - 1].end(), words[last].start()):
                break
            key += words[last][0].translate(_LOOKALIKES)
            if key in _ROLES and not _starts_code(key, folded, words[last].end()):
                longest = last, key
            elif allow_slips and last == first and len(key) >= _LEAST_FOR_A_SLIP:
                forms = (f"{key[:at]}?{key[at + 1 :]}" for at in range(len(key)))
                longest = next(((last, _SLIPS[each]) for each in forms if each in _SLIPS), None)
            if key not in _PREFIXES:
                break
        if longest:
            last, key = longest
            language, *others = _LANGUAGES[key]
            span = words[first].start(), words[last].end()
            yield Phrase(*span, frozenset(_ROLES[key]), None if others else language)
            first = last
        first += 1


def _starts_code(key: str, folded: str, end: int) -> bool:
    is_short = key == "n" or (len(key) <= 4 and not _ROLES[key] & _MAY_TOUCH)
    return is_short and bool(re.match(r"[-/]?\d", folded[end : end + 2]))


def adjoin(folded: str, end: int, start: int) -> bool:
    """Whether only spaces and punctuation other than a colon lie between two words."""
    return bool(_INSIDE_PHRASE.fullmatch(folded, end, start))
