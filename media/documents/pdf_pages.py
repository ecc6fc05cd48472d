"""A PDF page by page: what each holds, what it looks like, and cutting and replacing pages."""

import ctypes
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from PIL import Image
from pydantic import TypeAdapter

from contract.modules.ocr_core import Line
from media.documents.images import WORKING_PIXELS, WORKING_SIDE, check_pixels
from media.documents.layout import quad
from media.documents.pdf import PDFIUM, opened_pdf, readable

_DPI = 300
_LINE_POINTS = 12
_SOFT_HYPHEN = "\x02"
_ANY_LENGTH = 2**31
_DENSE_OBJECTS = 50_000
_LINES = TypeAdapter(list[Line])


@dataclass(frozen=True)
class PdfPage:
    size: tuple[float, float]
    packed_lines: bytes
    """Its own text, as JSON. As objects, a long PDF's lines would take ten times the memory."""
    line_count: int
    characters: int
    pictured: float
    """The share of it that is pictures with next to no text over them."""
    objects: int
    picture_pixels: int
    """The size of its largest picture."""

    @property
    def lines(self) -> list[Line]:
        return _LINES.validate_json(self.packed_lines)

    @property
    def is_dense(self) -> bool:
        """So slow to draw that it would hold up a worker's other jobs."""
        return self.objects > _DENSE_OBJECTS

    @property
    def needs_ocr(self) -> bool:
        """A scan, with or without a stamp of real text, or letters drawn as shapes."""
        return self.pictured >= 0.15 or (self.objects > 0 and not self.line_count)


def survey(data: bytes, indexes: Iterable[int], megapixels: float) -> list[PdfPage]:
    """Refuses a page that is damaged, or holds an oversized picture."""
    pages = []
    with opened_pdf(data, _ANY_LENGTH) as document:
        for index in indexes:
            with closing(document[index]) as page:
                # What was typed into a form becomes text of the page, once that is loaded again.
                pdfium_c.FPDFPage_Flatten(page, pdfium_c.FLAT_NORMALDISPLAY)
            with closing(document[index]) as page:
                pages.append(_survey(page, megapixels))
    return pages


def render(data: bytes, index: int) -> tuple[Image.Image, tuple[float, float]]:
    """The page's picture, of a bounded size however large the page, and its size in points."""
    with opened_pdf(data, _ANY_LENGTH) as document, closing(document[index]) as page:
        width, height = page.get_size()
        scale = min(
            _DPI / 72,
            math.sqrt(WORKING_PIXELS / (width * height)),
            WORKING_SIDE / max(width, height),
        )
        with closing(page.render(scale=scale, rev_byteorder=True)) as bitmap:
            image: Image.Image = bitmap.to_pil().convert("RGB")
    image.info["dpi"] = (72 * scale, 72 * scale)
    return image, (width, height)


def cut(data: bytes, index: int) -> bytes:
    """One page, as a PDF of its own."""
    with opened_pdf(data, _ANY_LENGTH) as document, closing(pdfium.PdfDocument.new()) as piece:
        piece.import_pages(document, [index])
        return saved(piece)


def with_pages(data: bytes | None, pages: Mapping[int, bytes]) -> bytes:
    """`data`, with the one-page PDFs of `pages` at their indexes. With no `data`, only those."""
    with PDFIUM, closing(pdfium.PdfDocument(data) if data else pdfium.PdfDocument.new()) as whole:
        for index, page in sorted(pages.items()):
            with opened_pdf(page) as piece:
                whole.import_pages(piece, [0], index)
            if data:
                whole.del_page(index + 1)
        return saved(whole)


def linked_pages(data: bytes, indexes: Iterable[int]) -> list[int]:
    """Those of these pages that have a link on them, or a bookmark to them."""
    with opened_pdf(data, _ANY_LENGTH) as document:
        bookmarked = {to.get_index() for each in document.get_toc() if (to := each.get_dest())}
        return [index for index in indexes if index in bookmarked or _has_link(document, index)]


def _has_link(document: pdfium.PdfDocument, index: int) -> bool:
    with closing(document[index]) as page:
        start, link = ctypes.c_int(0), pdfium_c.FPDF_LINK()
        return bool(pdfium_c.FPDFLink_Enumerate(page, ctypes.byref(start), ctypes.byref(link)))


def saved(document: pdfium.PdfDocument) -> bytes:
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _survey(page: pdfium.PdfPage, megapixels: float) -> PdfPage:
    width, height = page.get_size()
    picture_area, has_text_layer, objects, pixels = 0.0, False, 0, 0
    scales = {0: 1.0}
    for item in page.get_objects():
        objects += 1
        if item.type == pdfium_c.FPDF_PAGEOBJ_TEXT:
            mode = pdfium_c.FPDFTextObj_GetTextRenderMode(item)
            has_text_layer |= mode == pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE
        elif item.type in (pdfium_c.FPDF_PAGEOBJ_FORM, pdfium_c.FPDF_PAGEOBJ_IMAGE):
            a, b, c, d, _, _ = item.get_matrix().get()
            scales[item.level + 1] = area = scales[item.level] * abs(a * d - b * c)
            if item.type == pdfium_c.FPDF_PAGEOBJ_IMAGE:
                check_pixels(item.get_px_size(), megapixels, "A picture in the PDF")
                picture_area += area
                pixels = max(pixels, math.prod(item.get_px_size()))
    lines = _own_lines(page)
    # By length alone, or a watermark's large letters would pass for a page of text.
    text_area = _LINE_POINTS * sum(math.dist(*line.box[:2]) for line in lines)
    is_covered = (lines and has_text_layer) or text_area > 0.3 * picture_area
    pictured = 0 if is_covered else min(1, picture_area / (width * height))
    packed, characters = _LINES.dump_json(lines), sum(len(line.text) for line in lines)
    return PdfPage((width, height), packed, len(lines), characters, pictured, objects, pixels)


def _own_lines(page: pdfium.PdfPage) -> list[Line]:
    text_page = page.get_textpage()
    codes = (pdfium_c.FPDFText_GetUnicode(text_page, i) for i in range(text_page.count_chars()))
    text = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
    # A font that does not say what its glyphs mean gives private or control characters.
    if 3 * len(re.findall("[\x01-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]", text)) > len(text):
        return []
    lines = []
    for start, end in _runs(text_page, text):
        run = text[start:end].replace(_SOFT_HYPHEN, "-")
        # Characters beyond the basic plane arrive as two halves.
        run = run.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        if run := re.sub(r"[ \t]+", " ", readable(run)).strip():
            lines.append(Line(text=run, box=quad(_corners(page, text_page, start, end))))
    return lines


def _runs(text_page: pdfium.PdfTextPage, text: str) -> Iterator[tuple[int, int]]:
    """Spans of words that follow one another closely on a line."""
    start = end = 0
    for word in re.finditer(rf"[^\s{_SOFT_HYPHEN}]+{_SOFT_HYPHEN}?", text):
        if not end:
            start = word.start()
        elif "\n" in text[end : word.start()] or _are_apart(text_page, end - 1, word.start()):
            yield start, end
            start = word.start()
        end = word.end()
    if end:
        yield start, end


def _are_apart(text_page: pdfium.PdfTextPage, first: int, second: int) -> bool:
    a, b = text_page.get_charbox(first, loose=True), text_page.get_charbox(second, loose=True)
    gap = max(b[0] - a[2], a[0] - b[2], b[1] - a[3], a[1] - b[3])
    return bool(gap > 0.8 * max(b[2] - b[0], b[3] - b[1]))


def _corners(
    page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, start: int, end: int
) -> list[complex]:
    """A run's corners, clockwise from its top left, on the page as it is shown."""
    matrix = pdfium_c.FS_MATRIX()
    pdfium_c.FPDFText_GetMatrix(text_page, start, ctypes.byref(matrix))
    along = complex(matrix.a, -matrix.b) or 1
    along /= abs(along)
    ends = [text_page.get_charbox(index, loose=True) for index in (start, end - 1)]
    points = [complex(x, -y) / along for box in ends for x in box[::2] for y in box[1::2]]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    level = (min(xs), min(ys)), (max(xs), min(ys)), (max(xs), max(ys)), (min(xs), max(ys))

    left, bottom, right, top = page.get_bbox()
    turns = page.get_rotation() // 90
    origin = complex(*[(left, -top), (left, -bottom), (right, -bottom), (right, -top)][turns])
    return [(complex(*corner) * along - origin) * 1j**turns for corner in level]
