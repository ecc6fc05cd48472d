"""Removing case and accents, so that text can be compared however it was typed."""

import re
import unicodedata
from functools import cache

_ACCENT = re.compile("[\u0300-\u036f]")


def fold(text: str) -> str:
    """For comparing. The result may be of another length: "ß" becomes "ss"."""
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def fold_aligned(text: str) -> str:
    """One character for each, so that a match in the result can be quoted from the original.

    Spaces, dashes and apostrophes of every kind become the plain ones.
    """
    return "".join(map(_fold_character, text))


@cache
def _fold_character(character: str) -> str:
    if character in "\xa0\u202f\u2009":
        return " "
    if character in "\u2212\u2013\u2014":
        return "-"
    if character == "\u2019":
        return "'"
    if unicodedata.category(character) == "No":  # 10³ is not 103, and ¼ is not 1.
        return character
    return unicodedata.normalize("NFKD", character.lower())[0]
