"""Telling a model's loop from a person who repeats a word."""

import re

_LOOP = re.compile(r"(\D.{0,39}?)\1{19}")


def has_loop(text: str) -> bool:
    """Whether a word or a short phrase comes twenty times in a row, however it is punctuated."""
    return bool(_LOOP.search("".join(filter(str.isalnum, text.lower()))))
