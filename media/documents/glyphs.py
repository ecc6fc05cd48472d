"""Whether a PDF's font draws the characters that its text layer claims, told without OCR.

Each glyph is compared with the glyphs of the standard fonts. That cannot read a page, but it can
tell that a font's "D" is drawn as an "a". OCR then has the last word.
"""

import ctypes
import string
import unicodedata
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from media.documents.pdf import PDFIUM, address

Shape = NDArray[np.float32]

_KNOWN = string.digits + string.ascii_letters + string.punctuation
_STANDARD_FONTS = (
    *("Helvetica", "Helvetica-Bold", "Helvetica-Oblique", "Courier"),
    *("Times-Roman", "Times-Bold", "Times-Italic"),
)
_POINTS = 32
_SIDE = 12
# Likeness is a correlation. A glyph is wrong if another is liker to it by this much.
_MARGIN = 0.2
_ALIKE = 0.85
_WRONG_SHARE = 0.1
_ALL_ALIKE_SHARE = 0.9


class FontChecker:
    """For one document. Close it before the document."""

    def __init__(self, document: pdfium.PdfDocument) -> None:
        self._document = document
        # A text object keeps its font loaded, so no other font gets the same address.
        self._pens: dict[int, Any] = {}
        self._likeness: dict[tuple[int, str], Shape | None] = {}

    def close(self) -> None:
        for pen in self._pens.values():
            pdfium_c.FPDFPageObj_Destroy(pen)

    def misleads(self, font: Any, characters: Iterable[str]) -> bool:
        """Whether the font draws these characters as other ones."""
        # PDFium draws a font that the file lacks with another, perhaps wrongly.
        if not pdfium_c.FPDFFont_GetIsEmbedded(font) and not _is_standard(font):
            return False
        found = {c: like for c in characters if (like := self._likeness_of(font, c)) is not None}
        known = {c: like for c, like in found.items() if c in _KNOWN}
        wrong = sum(_is_wrong(c, like) for c, like in known.items())
        # Latin letters that claim to be Chinese, say. Real Cyrillic has only some that look so.
        foreign = [like.max() > _ALIKE for c, like in found.items() if not _is_latin(c)]
        return (
            (wrong > 2 and wrong > _WRONG_SHARE * len(known))
            or any(_is_another_digit(c, like) for c, like in known.items() if c.isdigit())
            or (len(foreign) > 4 and sum(foreign) > _ALL_ALIKE_SHARE * len(foreign))
        )

    def _likeness_of(self, font: Any, character: str) -> Shape | None:
        """To each of `_KNOWN`."""
        key = address(font)
        if key not in self._pens:
            self._pens[key] = pdfium_c.FPDFPageObj_CreateTextObj(self._document, font, _POINTS)
        if (key, character) not in self._likeness:
            shape = _shape(self._document, self._pens[key], character)
            self._likeness[key, character] = (
                None if shape is None else (standard_shapes() @ shape).max(0)
            )
        return self._likeness[key, character]


def font_name(font: Any) -> str:
    name = ctypes.create_string_buffer(256)
    pdfium_c.FPDFFont_GetBaseFontName(font, name, len(name))
    return name.value.decode("latin-1")


def _is_standard(font: Any) -> bool:
    return font_name(font).startswith(("Helvetica", "Times-", "Courier"))


def _is_latin(character: str) -> bool:
    return unicodedata.normalize("NFKD", character)[0].isascii()


def _is_wrong(character: str, likeness: Shape) -> bool:
    """Small capitals are drawn for small letters."""
    own = max(likeness[_KNOWN.index(each)] for each in (character, character.upper()))
    return bool(likeness.max() - own > _MARGIN)


def _is_another_digit(digit: str, likeness: Shape) -> bool:
    """One is enough to change an amount."""
    best = likeness[:10].max()
    return bool(best > _ALIKE and best - likeness[int(digit)] > _MARGIN / 2)


def _shape(document: pdfium.PdfDocument, pen: Any, character: str) -> Shape | None:
    """The glyph in a square, as a unit vector. None if nothing is drawn."""
    text = ctypes.create_string_buffer(f"{character}\0".encode("utf-16-le", "surrogatepass"))
    pdfium_c.FPDFText_SetText(pen, ctypes.cast(text, pdfium_c.FPDF_WIDESTRING))
    if not (drawn := pdfium_c.FPDFTextObj_GetRenderedBitmap(document, None, pen, 1)):
        return None
    ink = pdfium.PdfBitmap.from_raw(drawn).to_pil().getchannel("A")
    if not (box := ink.getbbox()):
        return None
    ink = ink.crop(box)
    # Half way to filling the square, so that a narrow font matches and "l" is still not "-".
    width, height = (max(2, round(_SIDE * (side / max(ink.size)) ** 0.5)) for side in ink.size)
    square = Image.new("L", (_SIDE + 2, _SIDE + 2))
    corner = (square.width - width) // 2, (square.height - height) // 2
    square.paste(ink.resize((width, height), Image.Resampling.BILINEAR), corner)
    shape = np.array(square.filter(ImageFilter.BoxBlur(0.5)), np.float32).ravel()
    shape -= shape.mean()
    shape /= np.linalg.norm(shape) or 1
    return shape


@cache
def standard_shapes() -> Shape:
    shapes = []
    with PDFIUM, closing(pdfium.PdfDocument.new()) as document:
        for name in _STANDARD_FONTS:
            pen = pdfium_c.FPDFPageObj_NewTextObj(document, name.encode(), _POINTS)
            shapes.append([_shape(document, pen, character) for character in _KNOWN])
            pdfium_c.FPDFPageObj_Destroy(pen)
    return np.array(shapes, np.float32)
