"""The text that a PDF's page holds, line by line, and whether there is a reason to doubt it."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from contract.modules.ocr_core import Line
from media.documents.glyphs import FontChecker, font_name
from media.documents.layout import TYPED_CELL_GAP, quad
from media.documents.notation import shifted
from media.documents.pdf import address
from media.documents.pdf_pages import as_shown

HIDDEN = "hidden"
"""The doubt of text that is not drawn, such as what a scanner's own OCR put over a scan."""
UNREADABLE = "unreadable"
"""The doubt of text with glyphs that stand for no character, or that are painted over."""

# PDFium joins a word that a hyphen split over two lines, and leaves this in its place.
_SOFT_HYPHEN = "\x02"
_WORD = re.compile(rf"[^ \t\r\n\xa0{_SOFT_HYPHEN}]+{_SOFT_HYPHEN}?")
# A font that does not say what its glyphs mean gives private or control characters.
_NO_MEANING = re.compile("[\x01\x03-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_NOT_TEXT = re.compile("[\xad\ufffe\uffff]")
_ENDS_IN_DIGITS = re.compile(r"[\w).,]\d*(?:\r\n)?[-\u2212]?\d+")
_SCRIPT_SIZE = 0.85
_SCRIPT_SHIFT = 0.08


@dataclass(frozen=True)
class _Word:
    start: int
    end: int
    item: Any
    """The text object that draws it."""


def typed_lines(
    page: pdfium.PdfPage, hidden: Set[int], fonts: FontChecker
) -> Iterator[tuple[Line, str | None]]:
    """Each line with its doubt: `HIDDEN`, `UNREADABLE`, the name of a misleading font, or None.

    `hidden` has the addresses of the text objects that are not drawn, or lie under a picture.
    """
    layer, shown = _Layer(page), as_shown(page)
    doubts = layer.doubts(hidden, fonts)
    for run in layer.cells(list(layer.runs())):
        text = layer.written(run)
        doubt = next((doubts[word.start] for word in run if word.start in doubts), None)
        if _NO_MEANING.search(text):
            # Alone at the start of a line, it is a bullet from a font of symbols.
            if not _NO_MEANING.search(text[1:]) and text[1:2] in ("", " "):
                text = f"•{text[1:]}"
            else:
                text, doubt = _NO_MEANING.sub("\ufffd", text), UNREADABLE
        if text:
            corners = layer.corners(run[0].start, run[-1].end)
            yield Line(text=text, box=quad(map(shown, corners))), doubt


class _Layer:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self._chars = page.get_textpage()
        self._raw = self._chars.raw
        count = self._chars.count_chars()
        codes = (pdfium_c.FPDFText_GetUnicode(self._raw, index) for index in range(count))
        text = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
        self._text = _NO_MEANING.sub(self._space_if_blank, text)
        self._words = [
            _Word(*found.span(), self._item(found.start())) for found in _WORD.finditer(self._text)
        ]

    def doubts(self, hidden: Set[int], fonts: FontChecker) -> dict[int, str]:
        """By the start of each word that has one."""
        doubts: dict[int, str] = {}
        by_font: dict[int, list[_Word]] = defaultdict(list)
        claimed: dict[int, set[str]] = defaultdict(set)
        for word in self._words:
            if address(word.item) in hidden:
                doubts[word.start] = HIDDEN
                continue
            by_font[font := address(pdfium_c.FPDFTextObj_GetFont(word.item))].append(word)
            # A lone character may be a symbol, and a word may change its font.
            characters = set(self._text[word.start : word.end]) - {_SOFT_HYPHEN}
            if word.end - word.start > 1 and not characters <= claimed[font]:
                claimed[font].update(
                    self._text[index]
                    for index in range(word.start, word.end)
                    if address(pdfium_c.FPDFTextObj_GetFont(self._item(index))) == font
                )
        for key, words in by_font.items():
            handle = pdfium_c.FPDFTextObj_GetFont(words[0].item)
            if handle and fonts.misleads(handle, claimed[key] - {_SOFT_HYPHEN}):
                doubts |= {word.start: f"font {font_name(handle)}" for word in words}
        return doubts

    def runs(self) -> Iterator[list[_Word]]:
        """Words that follow one another closely on a line."""
        run: list[_Word] = []
        for word in self._words:
            if run and self._are_apart(run[-1].end - 1, word.start):
                yield run
                run = []
            run.append(word)
        if run:
            yield run

    def cells(self, runs: list[list[_Word]]) -> Iterator[list[_Word]]:
        """Parts two close cells of a table, where a row above or below shows the column's edge."""
        edges: dict[int, list[float]] = defaultdict(list)
        for run in runs:
            left, bottom, _, _ = self._box(run[0].start)
            edges[round(left)].append(bottom)

        def opens_cell(before: _Word, word: _Word) -> bool:
            if address(before.item) == address(word.item):
                return False
            left, bottom, _, top = self._box(word.start)
            return left - self._box(before.end - 1)[2] > TYPED_CELL_GAP * (top - bottom) and any(
                0.5 < abs(bottom - other) / (top - bottom or 1) < 4 for other in edges[round(left)]
            )

        for run in runs:
            cuts = [at for at in range(1, len(run)) if opens_cell(run[at - 1], run[at])]
            yield from (run[start:end] for start, end in pairwise([0, *cuts, len(run)]))

    def written(self, run: list[_Word]) -> str:
        start, end = run[0].start, run[-1].end
        text = _ENDS_IN_DIGITS.sub(
            lambda found: self._with_scripts(found, start), self._text[start:end]
        )
        text = re.sub(r"[ \t\r\n\xa0]+", " ", text.replace(_SOFT_HYPHEN, "-"))
        # Characters beyond the basic plane arrive as two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        return unicodedata.normalize("NFC", _NOT_TEXT.sub("", text)).strip()

    def corners(self, start: int, end: int) -> list[complex]:
        """Clockwise from the top left of these characters, as points `x - yj` of the file."""
        along = self._direction(start)
        ends = [self._box(index) for index in (start, end - 1)]
        points = [complex(x, -y) / along for box in ends for x in box[::2] for y in box[1::2]]
        xs, ys = [point.real for point in points], [point.imag for point in points]
        level = (min(xs), min(ys)), (max(xs), min(ys)), (max(xs), max(ys)), (min(xs), max(ys))
        return [complex(*corner) * along for corner in level]

    def _with_scripts(self, found: re.Match[str], offset: int) -> str:
        """Digits that are smaller than what they follow, and off its line, are a power or index."""
        base, last = offset + found.start(), offset + found.end() - 1
        if not (shift := self._shift(base, last)):
            return found[0]
        first = last
        while self._text[first - 1] not in "\r\n" and self._shift(base, first - 1):
            first -= 1
        return self._text[base:first].rstrip() + shifted(self._text[first : last + 1], shift > 0)

    def _shift(self, base: int, index: int) -> float:
        """How far a small character is above the line of another. Otherwise 0."""
        size = self._size(base)
        if not self._size(index) < _SCRIPT_SIZE * size:
            return 0
        rise = ((self._origin(base) - self._origin(index)) / self._direction(base)).imag
        return rise if _SCRIPT_SHIFT * size < abs(rise) < size * 0.7 else 0

    def _are_apart(self, first: int, second: int) -> bool:
        a, b = self._box(first), self._box(second)
        gap = max(b[0] - a[2], a[0] - b[2], b[1] - a[3], a[1] - b[3])
        if gap > 0.8 * max(b[2] - b[0], b[3] - b[1]):
            return True
        # PDFium starts a new line at a superscript, and another after it.
        is_new_line = "\n" in self._text[first:second]
        return is_new_line and not (self._shift(first, second) or self._shift(second, first))

    def _space_if_blank(self, found: re.Match[str]) -> str:
        left, bottom, right, top = self._chars.get_charbox(found.start())
        return " " if min(right - left, top - bottom) < 0.05 else found[0]

    def _item(self, index: int) -> Any:
        return pdfium_c.FPDFText_GetTextObject(self._raw, index)

    def _box(self, index: int) -> tuple[float, float, float, float]:
        box = pdfium_c.FS_RECTF()
        pdfium_c.FPDFText_GetLooseCharBox(self._raw, index, box)
        return box.left, box.bottom, box.right, box.top

    def _matrix(self, index: int) -> Any:
        matrix = pdfium_c.FS_MATRIX()
        pdfium_c.FPDFText_GetMatrix(self._raw, index, matrix)
        return matrix

    def _direction(self, index: int) -> complex:
        matrix = self._matrix(index)
        along = complex(matrix.a, -matrix.b) or 1
        return along / abs(along)

    def _size(self, index: int) -> float:
        matrix = self._matrix(index)
        points: float = pdfium_c.FPDFText_GetFontSize(self._raw, index)
        return abs(points) * math.hypot(matrix.c, matrix.d)

    def _origin(self, index: int) -> complex:
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium_c.FPDFText_GetCharOrigin(self._raw, index, x, y)
        return complex(x.value, -y.value)
