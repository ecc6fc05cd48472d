"""PDF_SCANNER: each page becomes a cleaned picture, under invisible text."""

import base64
import cmath
import ctypes
import io
import math
import unicodedata
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from PIL import Image

from contract.base import Notice
from contract.modules.ocr_core import Line, Page
from contract.modules.pdf_scanner import Scan, ScannedPage, ScanOptions
from media.documents import layout, pdf_pages
from media.documents.images import fitted
from media.documents.pages import pictures
from media.documents.pdf import is_pdf, opened_pdf
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.documents import cleaning
from worker.engines.documents.recogniser import Recogniser

_A4_WIDTH = 595
_JPEG_PIXELS = 5_000_000
_JPEG_QUALITY = 60
_NOT_LATIN = Notice(
    code="TEXT_NOT_SEARCHABLE",
    message="The PDF's text layer holds only Western European characters; others were left out",
)


class ScanEngine(Engine[ScanOptions]):
    def __init__(self, host: Host) -> None:
        self._recogniser = Recogniser(host)
        self.model = self._recogniser.model

    def run(self, task: Task[ScanOptions], control: Control) -> Answer:
        files, pages, lines = {}, [], []
        for index, (picture, size) in enumerate(pictures(task.content, control.abandoned)):
            points = size[0] / picture.width if is_pdf(task.content) else _points_a_pixel(picture)
            image, rotation, found = self._upright(picture, task.options, control)
            size = image.width * points, image.height * points
            page = layout.page_of(index + 1, size, layout.scaled(found, points))
            files[index] = _searchable(image, page)
            pages.append(
                ScannedPage(number=page.number, scanned=True, rotation=rotation, text=page.text)
            )
            lines += found
        scan = Scan(file=base64.b64encode(pdf_pages.with_pages(None, files)).decode(), pages=pages)
        lost = any(len(_latin(line.text)) < len(line.text) for line in lines)
        warnings = [_NOT_LATIN] if lost else []
        return Answer(scan.model_dump(), self.model, warnings, layout.mean_confidence(lines))

    def _upright(
        self, image: Image.Image, options: ScanOptions, control: Control
    ) -> tuple[Image.Image, float, list[Line]]:
        if options.grayscale:
            image = image.convert("L")
        if options.clean:
            image = cleaning.whitened(image)
        skew = cleaning.skew(image) if options.deskew else 0
        image = cleaning.turned(image, skew)
        lines = self._recogniser.lines(image, control)
        turns = round(cmath.phase(layout.direction(lines)) / (math.pi / 2)) if options.deskew else 0
        upright, back = cleaning.turned(image, 90 * turns), (-1j) ** turns
        offset = (complex(*upright.size) - complex(*image.size) * back) / 2
        return upright, skew + 90 * turns, [layout.moved(line, back, offset) for line in lines]


def _points_a_pixel(image: Image.Image) -> float:
    """Cameras and screens claim 72 or 96 dpi, which says nothing about the paper."""
    dpi: float = image.info.get("dpi", (0,))[0]
    return 72 / dpi if dpi >= 100 else _A4_WIDTH / max(min(image.size), _A4_WIDTH)


def _searchable(image: Image.Image, page: Page) -> bytes:
    # Pillow stores one bit a pixel as a fax does, in a tenth of a JPEG's size.
    file, plain = io.BytesIO(), cleaning.black_and_white(image)
    image = plain or fitted(image, pixels=_JPEG_PIXELS)
    dpi = 72 * image.width / page.width, 72 * image.height / page.height
    compression: dict[str, Any] = {} if plain else {"quality": _JPEG_QUALITY}
    image.save(file, "pdf", dpi=dpi, **compression)
    with opened_pdf(file.getvalue()) as document:
        sheet = document[0]
        for line in page.lines:
            if text := _latin(line.text).strip():
                _write_invisibly(sheet, text, line)
        sheet.gen_content()
        return pdf_pages.saved(document)


def _write_invisibly(sheet: pdfium.PdfPage, text: str, line: Line) -> None:
    document, page_height = sheet.pdf, sheet.get_height()
    top_left, _, bottom_right, bottom_left = (complex(x, page_height - y) for x, y in line.box)
    along, up = bottom_right - bottom_left, top_left - bottom_left
    size = max(0.7 * abs(up), 0.1)
    raw = pdfium_c.FPDFPageObj_NewTextObj(document, b"Helvetica", size)
    item = pdfium.PdfObject(raw, pdf=document)
    wide = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
    pdfium_c.FPDFText_SetText(item, ctypes.cast(wide, pdfium_c.FPDF_WIDESTRING))
    pdfium_c.FPDFTextObj_SetTextRenderMode(item, pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE)
    sheet.insert_obj(item)
    # Stretched to the width of the printed line, so that a selection lies over it.
    run = along / max(item.get_bounds()[2], 0.1)
    rise, origin = 1j * cmath.rect(1, cmath.phase(along)), bottom_left + up / 4
    parts = (part for each in (run, rise, origin) for part in (each.real, each.imag))
    item.set_matrix(pdfium.PdfMatrix(*parts))


def _latin(text: str) -> str:
    """What PDF's built-in fonts can hold. Other letters lose their accent, or are left out."""
    kept = (
        letter.encode("cp1252", "ignore")
        or unicodedata.normalize("NFKD", letter).encode("cp1252", "ignore")
        for letter in text
    )
    return b"".join(kept).decode("cp1252")
