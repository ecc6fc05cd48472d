"""Bytes to text, and text to one plain form, however it was typed or saved."""

import codecs
import re
import unicodedata
from itertools import pairwise

from contract.errors import BadInput
from media.text.keywords import STOP_WORDS

# UTF-32's mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LINE_END = re.compile("\r\r?\n|[\r\x0b\x0c\x85\u2028\u2029]")
_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f]")
# Joiners stay, since emoji and Persian need them.
_UNSEEN = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|"  # A terminal's colours.
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u034f\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069"
    "\ufeff\ud800-\udfff]"
)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_SHORTEST_WRAPPED_LINE = 45
_FILLER = STOP_WORDS["es"] | STOP_WORDS["en"]


def decoded(data: bytes, declared: str | None = None) -> str:
    """Valid UTF-8 is seldom anything else, whatever it declares. Windows-1252 comes last."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    # Mail and pages that declare Latin-1 are in Windows-1252, as browsers know.
    if re.fullmatch(r"iso-?8859-1|latin-?1", declared or "", re.IGNORECASE):
        declared = None
    for encoding in filter(None, [marked or "utf-8-sig", declared, "cp1252"]):
        try:
            return data.decode(encoding)
        except (LookupError, ValueError):
            continue
    raise BadInput("The text's encoding is not known; save it as UTF-8", code="INVALID_TEXT")


def is_unicode(data: bytes) -> bool:
    try:
        data.decode()
    except ValueError:
        return data.startswith(tuple(_MARKS))
    return True


def cleaned(text: str) -> str:
    """NFC, with plain spaces and line ends, and nothing invisible. Indentation stays."""
    text = _UNSEEN.sub("", _SPACE.sub(" ", _LINE_END.sub("\n", text)))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    lines = (re.sub(r"(?<=\S) {2,}", " ", line.rstrip()) for line in text.split("\n"))
    return unicodedata.normalize("NFC", re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip())


def unwrapped(text: str) -> str:
    """Joins the lines that mail and PDFs break in mid-sentence."""
    lines = text.split("\n")
    parts = lines[:1]
    for before, line in pairwise(lines):
        start = line.lstrip()[:1]
        is_open = len(before) >= _SHORTEST_WRAPPED_LINE and before[-1] not in ".!?:…"
        goes_on = start.islower() or (
            start.isalnum() and (before.endswith(",") or before.rpartition(" ")[2] in _FILLER)
        )
        parts.append(f" {line.lstrip()}" if is_open and goes_on else f"\n{line}")
    return "".join(parts)
