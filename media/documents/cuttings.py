"""The parts of a typed page that need OCR, as one small picture. OCR's time goes with its area."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from numpy.typing import NDArray
from PIL import Image

from contract.modules.ocr_core import Line
from media.documents.images import JOB_BYTES, encoded
from media.documents.layout import Bounds, bounds, quad
from media.documents.pdf import ANY_LENGTH, opened_pdf
from media.documents.pdf_pages import flattened, in_grey, scale_for
from media.documents.qr_codes import without_codes
from media.documents.survey import PdfPage

_DPI = 200
_LOGO_LINES = 8
# In pixels.
_MARGIN = 16
_LEAST_STEP = 24
_LEAST_EDGES = 4


@dataclass(frozen=True)
class Cutting:
    image: bytes
    """Empty if those parts have nothing that looks like text."""
    left: float = 0
    scale: float = 1
    rows: tuple[float, ...] = ()
    """How far down the page each row of the image was, in points. Blank ones are left out."""

    def on_page(self, lines: Iterable[Line]) -> list[Line]:
        return [self._moved(line) for line in lines]

    def _moved(self, line: Line) -> Line:
        def point(x: float, y: float) -> complex:
            row = min(max(0, round(y)), len(self.rows) - 1)
            return complex(self.left + x / self.scale, self.rows[row])

        return line.model_copy(update={"box": quad(point(*corner) for corner in line.box)})


def without_strays(lines: list[Line]) -> list[Line]:
    """OCR makes a letter or two of an emblem or a signature. In a pasted table, they are real."""
    if len(lines) > _LOGO_LINES:
        return lines
    return [each for each in lines if (each.confidence or 0) >= (0.7 if each.text[2:] else 0.98)]


def cuttings(data: bytes, pages: Mapping[int, PdfPage], with_doubted: bool) -> dict[int, Cutting]:
    """Of the first few of these pages: their pictures, and perhaps their doubted lines."""
    found: dict[int, Cutting] = {}
    with opened_pdf(data, ANY_LENGTH) as document:
        for index, own in pages.items():
            doubted = [_around(line) for line in own.doubted_lines] if with_doubted else []
            with closing(flattened(document, index)) as page:
                if not doubted:
                    _hide_text(page)
                found[index] = _cutting(page, [*own.pictures, *doubted])
            if own.is_dense or sum(len(each.image) for each in found.values()) > JOB_BYTES:
                break
    return found


def _around(line: Line) -> Bounds:
    left, top, right, bottom = bounds(line.box)
    height = math.dist(line.box[0], line.box[3])
    return left - height, top - height / 8, right + height, bottom + height / 8


def _hide_text(page: pdfium.PdfPage) -> None:
    """It is known already. Without it, a letterhead is the same on every page, and is read once."""
    for item in page.get_objects([pdfium_c.FPDF_PAGEOBJ_TEXT]):
        pdfium_c.FPDFPageObj_SetIsActive(item, False)


def _cutting(page: pdfium.PdfPage, places: Sequence[Bounds]) -> Cutting:
    (width, height), scale = page.get_size(), scale_for(page, _DPI)
    boxes = np.clip(np.array(places), 0, (width, height, width, height))
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    if min(right - left, bottom - top) * scale < _LEAST_EDGES:
        return Cutting(b"")
    drawn = in_grey(page, scale, (left, height - bottom, width - right, top))
    in_pixels = np.rint((boxes - (left, top, left, top)) * scale).astype(int)
    pixels = np.pad(without_codes(_only(drawn, in_pixels)), _MARGIN, constant_values=255)
    # Letters change both across and down, which rules and flat colours do not.
    edges = np.abs(np.diff(np.diff(pixels.astype(np.int16), axis=0), axis=1)) > _LEAST_STEP
    edges[edges.sum(axis=1) <= _LEAST_EDGES] = False
    if not edges.any():
        return Cutting(b"")
    rows, columns = _near(edges.max(axis=1)), _near(edges.max(axis=0))
    image = Image.fromarray(pixels[rows, columns[0] : columns[-1] + 1])
    image.info["dpi"] = (72 * scale, 72 * scale)
    return Cutting(
        encoded(image)[0],
        float(left + (columns[0] - _MARGIN) / scale),
        scale,
        tuple((top + (rows - _MARGIN) / scale).tolist()),
    )


def _only(pixels: NDArray[np.uint8], boxes: Iterable[Sequence[int]]) -> NDArray[np.uint8]:
    kept = np.full_like(pixels, 255)
    for left, top, right, bottom in boxes:
        kept[top:bottom, left:right] = pixels[top:bottom, left:right]
    return kept


def _near(marked: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The places within a margin of a marked one."""
    return np.flatnonzero(np.convolve(marked, np.ones(2 * _MARGIN + 1), "same"))
