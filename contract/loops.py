"""Telling a model's loop from a person who repeats a word."""

import re

_LOOP = re.compile(r"(\D.{0,39}?)\1{19}")
# Numbers count only when set apart, since one long number may repeat a digit.
_LOOPED_NUMBER = re.compile(r"\b(\d+)(?:\W+\1\b){19}")
_REPEATS = re.compile(r"(\w.{0,59}?)(?:\W*\1){19,}", re.IGNORECASE)


def said_once(text: str) -> str:
    """With each loop cut to its first time."""
    return _REPEATS.sub(r"\1", text) if has_loop(text) else text


def has_loop(text: str) -> bool:
    """Whether a word or a short phrase comes twenty times in a row, however it is punctuated."""
    bare = "".join(filter(str.isalnum, text.lower()))
    return bool(_LOOP.search(bare) or _LOOPED_NUMBER.search(text))
