"""Bytes to text, and text to one plain form, however it was typed or saved."""

import codecs
import re
import unicodedata
from itertools import pairwise

from turbohtml.detect import Detection, detect

from media.text.keywords import STOP_WORDS

# A text too short to tell, such as "Total £5", is taken for Western European.
_DETECTION = Detection(tld="es")
# Templates declare these whatever a page is then saved as, and the bytes tell them apart anyway.
_USUAL_CHARSET = re.compile(
    rb"charset\s*=\W*(?:utf-?(?:8|16)|iso-?8859-1|latin-?1|windows-1252|(?:us-)?ascii)\b",
    re.IGNORECASE,
)
_LINE_END = re.compile("\r\r?\n|[\r\x0b\x0c\x85\u2028\u2029]")
_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f]")
# Joiners stay, since emoji and Persian need them.
_UNSEEN = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|"  # A terminal's colours.
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u034f\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069"
    "\ufeff\ud800-\udfff]"
)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# It opens a speaker's turn, even where the turn before broke off.
_LABEL = re.compile(r"\s*[^\W\d][\w.'-]*(?: [A-ZÀ-Þ\d][\w.'-]*){0,3}: ")
# It is not a clause's label, such as "(a)" or "(iv)".
_ASIDE = re.compile(r"\s*\((?![a-z\d]{1,4}\) )")
_FILLER = STOP_WORDS["es"] | STOP_WORDS["en"]


def encoding_of(data: bytes) -> str:
    """As a browser tells it, though browsers know no UTF-32. The name is for `bytes.decode`.

    chardet and charset-normalizer know UTF-32, but misread short Windows-1252 texts.
    """
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    return detect(_USUAL_CHARSET.sub(b"", data), _DETECTION).codec or "utf-8"


def cleaned(text: str) -> str:
    """As `spaced`, with one space between words. Indentation stays."""
    return re.sub(r"(?<=\S) {2,}", " ", spaced(text))


def spaced(text: str) -> str:
    """NFC, with plain spaces and line ends, and nothing invisible."""
    text = _UNSEEN.sub("", _SPACE.sub(" ", _LINE_END.sub("\n", text)))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    lines = (line.rstrip() for line in text.split("\n"))
    return unicodedata.normalize("NFC", re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip())


def unwrapped(text: str, shortest_line: int = 45) -> str:
    """Joins the lines that mail and PDFs break in mid-sentence."""
    lines = text.split("\n")
    parts = lines[:1]
    for before, line in pairwise(lines):
        start = line.lstrip()[:1]
        is_open = len(before) >= shortest_line and before[-1] not in ".!?:…"
        goes_on = start.islower() or (
            start.isalnum() and (before.endswith(",") or before.rpartition(" ")[2] in _FILLER)
        )
        is_joined = is_open and (goes_on or _ASIDE.match(line)) and not _LABEL.match(line)
        parts.append(f" {line.lstrip()}" if is_joined else f"\n{line}")
    return "".join(parts)
