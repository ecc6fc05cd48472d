"""People's names, in Spanish and English usage."""

import re
import unicodedata
from typing import Literal

from deck.modules.people import TITLES
from media.text.folding import fold

Words = tuple[str, ...]
Agreement = Literal["same", "compatible", "different"]

_WORD = re.compile(r"[^\W\d_]+")
_ASIDE = re.compile(r"\([^()]*\)|<[^<>]*>|['\u2019]")
_PARTICLES = {"de", "del", "la", "las", "los", "y", "i", "e", "da", "dos", "van", "von", "der"}
_DEGREES = {"phd", "md", "esq"}
_GENERATIONS = {"jr": "jr", "junior": "jr", "hijo": "jr", "sr": "sr", "ii": "ii", "iii": "iii"}
_PLACEHOLDERS = {("unknown",), ("desconocido",), ("n", "a"), ("null",), ("sin", "nombre")}
_MOST_WORDS = 10


def _letters(word: str) -> str:
    return "".join(filter(str.isalpha, fold(word)))


def name_words(name: str) -> list[str]:
    """As written, given names first, without titles or particles such as `de la`."""
    text = _ASIDE.sub("", unicodedata.normalize("NFC", name)).replace("Mª", "María ")
    surnames, _, given = (_WORD.findall(part) for part in text.partition(","))
    if given and surnames[1:] and _letters(surnames[0]) in TITLES:
        del surnames[0]
    suffixes = []
    while given and _letters(given[-1]) in _DEGREES | _GENERATIONS.keys():
        suffixes.append(given.pop())
    words = [*given, *surnames, *suffixes]
    while words[1:] and (
        _letters(words[0]) in TITLES or (_letters(words[0]) == "don" and words[2:])
    ):
        del words[0]
    last = len(words) - 1
    return [
        word
        for place, word in enumerate(words)
        if not (0 < place < last and _letters(word) in _PARTICLES and not _is_initial(word))
        and not (place and _letters(word) in _DEGREES)
    ]


def _is_initial(word: str) -> bool:
    return word in ("I", "E")


def name_key(name: str) -> Words:
    words = [_letters(word) for word in name_words(name)][:_MOST_WORDS]
    if words[1:]:
        words[-1] = _GENERATIONS.get(words[-1], words[-1])
    key = tuple(filter(None, words))
    return () if key in _PLACEHOLDERS else key


def generation(key: Words) -> str | None:
    return _GENERATIONS.get(key[-1]) if key[1:] else None


def compare(first: Words, second: Words) -> Agreement:
    """Surnames may come before given names, but García López is never López García."""
    if generation(first) != generation(second):
        return "different"
    short, long = sorted((first, second), key=len)
    turns = [short[turn:] + short[:turn] for turn in range(len(short))]
    if long in turns:
        return "same"
    if len(short) == 1:
        return "compatible" if short[0] in long else "different"
    return "compatible" if any(_abbreviates(turn, long) for turn in turns) else "different"


def _abbreviates(short: Words, long: Words) -> bool:
    """They begin alike, since José García is not María José García, and share a whole word."""

    def alike(one: str, other: str) -> bool:
        return one == other or one == other[0] or one[0] == other

    rest = iter(long[1:])
    return (
        alike(short[0], long[0])
        and all(any(alike(word, other) for other in rest) for word in short[1:])
        and any(len(word) > 1 and word in long for word in short)
    )
