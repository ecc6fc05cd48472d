"""Everyday words in both languages, since the default model does not know "contable"."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from media.text.keywords import Language, stems, words

_LANGUAGES: tuple[Language, ...] = ("en", "es")


def equivalents(word: str, spoken: list[Language]) -> set[str]:
    """The stems of what a folded word of those languages may also be called, in either."""
    table = _table()
    return set().union(*(table.get((language, word), ()) for language in spoken))


@cache
def _table() -> dict[tuple[Language, str], set[str]]:
    table: dict[tuple[Language, str], set[str]] = defaultdict(set)
    for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        sides = dict(zip(_LANGUAGES, map(words, line.split("=")), strict=True))
        meant = {stem for name, side in sides.items() for (stem,) in stems(side, [name])}
        for name, side in sides.items():
            for word in side:
                for form in (word, f"{word}s", f"{word}es", f"{word.removesuffix('y')}ies"):
                    table[name, form] |= meant
    return dict(table)
