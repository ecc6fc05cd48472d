"""Telling a note from a file's name, so that a mistyped name is never kept as a note."""

import difflib
import os
import re
from pathlib import Path

from contract.errors import BadInput

_LONGEST_PATH = 1024
_ADDRESS = re.compile(r"://|\S@\S+\.|^www\.|\.(com|org|net|edu|gov|io|es|mx|ar|co|cl|uk|eu)$")
_SUFFIX = re.compile(r"\S\.(?:[a-z][a-z\d]{1,4}|[A-Z][A-Z\d]{2,3}|3gp|7z)$")
_PATH = re.compile(r"^(?:~|\.\.?)?/|^[A-Z]:\\|/$|^\S*[^\W\d]\S*[/\\]\S*$|^\S*\*\S*$")


def paths_among(arguments: list[str]) -> list[Path]:
    """Empty for a note."""
    missing = [each for each in arguments if not os.path.lexists(each)]
    if not missing:
        return [Path(each) for each in arguments]
    name, similar = missing[0], _similar(missing[0])
    if len(arguments) == 1 and not (similar or _looks_like_a_path(name)):
        return []
    remedy = "put them in quotes or add --text" if arguments[1:] else "add --text"
    hint = f" Did you mean {similar}?" if similar else ""
    raise BadInput(
        f"There is no file or folder {name}.{hint} To keep the words as a note, {remedy}.",
        code="FILE_NOT_FOUND",
    )


def is_a_path(text: str) -> bool:
    return os.path.lexists(text) or _looks_like_a_path(text)


def _looks_like_a_path(text: str) -> bool:
    words = text.split()
    if not words or "\n" in text or len(text) > _LONGEST_PATH or _ADDRESS.search(words[-1]):
        return False
    starts_in_a_folder = "/" in text and os.path.isdir(text.partition("/")[0])  # noqa: PTH112
    return bool(starts_in_a_folder or _SUFFIX.search(text.strip()) or _PATH.search(text))


def _similar(text: str) -> Path | None:
    """A name that is there, and that `text` may be a slip for, with or without its suffix."""
    typed = Path(text)
    try:
        there = list(typed.parent.iterdir())
    except OSError:
        return None
    known = {name.lower(): each for each in there for name in (each.stem, each.name)}
    close = difflib.get_close_matches(typed.name.lower(), known, 1, 0.85)
    return known[close[0]] if close else None
