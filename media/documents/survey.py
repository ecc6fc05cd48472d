"""What each page of a PDF holds: text that can be trusted, text in doubt, and pictures."""

import ctypes
import math
import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from pydantic import TypeAdapter

from contract.modules.ocr_core import Line
from media.documents.glyphs import FontChecker
from media.documents.images import check_pixels
from media.documents.layout import Bounds, bounds
from media.documents.painted_over import Drawn, painted_over
from media.documents.pdf import ANY_LENGTH, address, opened_pdf
from media.documents.pdf_pages import as_shown, flattened, in_grey, scale_for
from media.documents.text_layer import HIDDEN, UNREADABLE, typed_lines

_LINE_POINTS = 12
_DENSE_OBJECTS = 50_000
_SCAN_SHARE = 0.15
_STAMP_CHARACTERS = 100
# In points. A smaller picture is an icon or a rule.
_LEAST_WIDTH, _LEAST_HEIGHT = 24, 5
_TALLEST_OUTLINE = 150
# A box with round corners has fewer, and a word drawn as shapes has more.
_LETTER_SEGMENTS, _WORD_SEGMENTS = 20, 60
_LEAST_CONTRAST = 8
_LATIN = re.compile("[A-Za-z0-9]")
_LINES = TypeAdapter(list[Line])


@dataclass(frozen=True)
class PdfPage:
    size: tuple[float, float]
    packed_lines: bytes
    """Its trusted text, as JSON. As objects, a long PDF's lines would take ten times the memory."""
    packed_doubted: bytes
    doubts: frozenset[str]
    """Why those other lines may not be what the page shows."""
    line_count: int
    characters: int
    pictured: float
    """The share of it that is pictures with next to no text over them."""
    objects: int
    picture_pixels: int
    """The size of its largest picture."""
    pictures: list[Bounds]
    """The places that may show more text: pictures, and letters drawn as shapes."""

    @property
    def lines(self) -> list[Line]:
        return _LINES.validate_json(self.packed_lines)

    @property
    def doubted_lines(self) -> list[Line]:
        return _LINES.validate_json(self.packed_doubted)

    @property
    def all_lines(self) -> list[Line]:
        return self.lines + self.doubted_lines

    @property
    def is_dense(self) -> bool:
        """So slow to draw that it would hold up a worker's other jobs."""
        return self.objects > _DENSE_OBJECTS

    @property
    def is_scan(self) -> bool:
        """A picture of a page, with or without a stamp of real text, or only shapes."""
        if not self.line_count:
            return self.objects > 0
        return self.pictured >= _SCAN_SHARE and self.characters < _STAMP_CHARACTERS


@dataclass
class _Drawing:
    objects: int = 0
    picture_pixels: int = 0
    picture_area: float = 0
    pictures: list[Bounds] = field(default_factory=list)
    outlines: list[tuple[Bounds, int]] = field(default_factory=list)
    """Filled shapes that may be letters, each with the number of its segments."""
    hidden: set[int] = field(default_factory=set)
    """The addresses of text objects."""
    covers: list[Drawn] = field(default_factory=list)
    """Filled shapes and pictures that are drawn after some text."""
    texts: list[Drawn] = field(default_factory=list)
    """The text that is drawn before one of them."""


def survey(data: bytes, indexes: Iterable[int], megapixels: float) -> list[PdfPage]:
    """Refuses a page that is damaged, or holds an oversized picture."""
    pages = []
    with opened_pdf(data, ANY_LENGTH) as document, closing(FontChecker(document)) as fonts:
        for index in indexes:
            with closing(flattened(document, index)) as page:
                pages.append(_survey(page, megapixels, fonts))
    return pages


def _survey(page: pdfium.PdfPage, megapixels: float, fonts: FontChecker) -> PdfPage:
    drawing = _drawing(page, megapixels)
    texts = [each for each in drawing.texts if address(each.item.raw) not in drawing.hidden]
    covered = painted_over(page, texts, drawing.covers) if drawing.objects <= _DENSE_OBJECTS else []
    # PDFium merges the letters that old and new text share, so only OCR can read such a line.
    found = [
        (line, UNREADABLE if any(_meet(bounds(line.box), box) for box in covered) else doubt)
        for line, doubt in typed_lines(page, drawing.hidden, fonts)
    ]
    if drawing.objects <= _DENSE_OBJECTS:
        found = _without_unseen(page, found)
    # By length alone, or a watermark's large letters would pass for a page of text.
    text_area = _LINE_POINTS * sum(math.dist(*line.box[:2]) for line, _ in found)
    doubts = frozenset(doubt for _, doubt in found if doubt)
    is_covered = HIDDEN in doubts or text_area > 0.3 * drawing.picture_area
    return PdfPage(
        size=page.get_size(),
        packed_lines=_LINES.dump_json([line for line, doubt in found if not doubt]),
        packed_doubted=_LINES.dump_json([line for line, doubt in found if doubt]),
        doubts=doubts,
        line_count=len(found),
        characters=sum(len(line.text) for line, _ in found),
        pictured=0 if is_covered else min(1, drawing.picture_area / math.prod(page.get_size())),
        objects=drawing.objects,
        picture_pixels=drawing.picture_pixels,
        pictures=_places(drawing) if drawing.objects <= _DENSE_OBJECTS else drawing.pictures,
    )


def _drawing(page: pdfium.PdfPage, megapixels: float) -> _Drawing:
    drawing, shown = _Drawing(), as_shown(page)
    texts: list[int] = []
    matrices = {0: pdfium.PdfMatrix()}

    uncovered: list[tuple[pdfium.PdfObject, int, pdfium.PdfMatrix]] = []

    def place(item: pdfium.PdfObject, matrix: pdfium.PdfMatrix | None = None) -> Bounds:
        box = item.get_bounds()
        left, bottom, right, top = (
            (matrix or matrices[item.level]).on_rect(*box) if item.level else box
        )
        a, b = shown(complex(left, -top)), shown(complex(right, -bottom))
        return min(a.real, b.real), min(a.imag, b.imag), max(a.real, b.real), max(a.imag, b.imag)

    def cover(item: pdfium.PdfObject) -> None:
        if texts and drawing.objects <= _DENSE_OBJECTS:
            drawing.covers.append(Drawn(item, drawing.objects, place(item)))
            drawing.texts += [Drawn(text, at, place(text, by)) for text, at, by in uncovered]
            uncovered.clear()

    for item in page.get_objects():
        drawing.objects += 1
        if item.type == pdfium_c.FPDF_PAGEOBJ_TEXT:
            texts.append(address(item.raw))
            mode = pdfium_c.FPDFTextObj_GetTextRenderMode(item)
            if mode == pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE:
                drawing.hidden.add(texts[-1])
            else:
                uncovered.append((item, drawing.objects, matrices[item.level]))
        elif item.type == pdfium_c.FPDF_PAGEOBJ_FORM:
            matrices[item.level + 1] = item.get_matrix().multiply(matrices[item.level])
        elif item.type == pdfium_c.FPDF_PAGEOBJ_IMAGE:
            check_pixels(item.get_px_size(), megapixels, "A picture in the PDF")
            drawing.picture_pixels = max(drawing.picture_pixels, math.prod(item.get_px_size()))
            drawing.pictures.append(box := place(item))
            drawing.picture_area += (area := (box[2] - box[0]) * (box[3] - box[1]))
            if area > math.prod(page.get_size()) / 2:
                drawing.hidden.update(texts)
            else:
                cover(item)
        elif item.type == pdfium_c.FPDF_PAGEOBJ_PATH and _is_filled(item):
            segments = pdfium_c.FPDFPath_CountSegments(item)
            if segments >= _LETTER_SEGMENTS:
                drawing.outlines.append((place(item), segments))
            else:
                cover(item)
    return drawing


def _meet(line: Bounds, box: Bounds) -> bool:
    return line[0] < box[2] and box[0] < line[2] and line[1] < (box[1] + box[3]) / 2 < line[3]


def _is_filled(path: pdfium.PdfObject) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    pdfium_c.FPDFPath_GetDrawMode(path, fill, stroke)
    return bool(fill.value != pdfium_c.FPDF_FILLMODE_NONE)


def _places(drawing: _Drawing) -> list[Bounds]:
    """Some programs cut a picture into thin strips, so the sizes of all are summed."""
    letters = [each for each in drawing.outlines if each[0][3] - each[0][1] < _TALLEST_OUTLINE]
    wide = [box for box in drawing.pictures if box[2] - box[0] >= _LEAST_WIDTH]
    places = wide if sum(box[3] - box[1] for box in wide) >= _LEAST_HEIGHT else []
    if sum(segments for _, segments in letters) >= _WORD_SEGMENTS:
        # Room for the letters beside them that have few segments, such as "L" and "i".
        for (left, top, right, bottom), _ in letters:
            room = min(bottom - top, 40)
            places.append((left - 3 * room, top - room / 2, right + 3 * room, bottom + room / 2))
    return places


def _without_unseen(
    page: pdfium.PdfPage, found: list[tuple[Line, str | None]]
) -> list[tuple[Line, str | None]]:
    """Without text that is invisible, white on white, painted over or off the page."""
    if all(doubt for _, doubt in found):  # OCR will tell.
        return found
    pixels = in_grey(page, scale := scale_for(page, 50))

    def is_seen(line: Line) -> bool:
        left, top, right, bottom = (max(0, side * scale) for side in bounds(line.box))
        under = pixels[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
        return bool(under.size and under.max() - under.min() >= _LEAST_CONTRAST)

    # Other scripts may be blank only because this machine has no font for them.
    return [each for each in found if is_seen(each[0]) or not _LATIN.search(each[0].text)]
