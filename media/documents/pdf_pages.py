"""A PDF page by page: what it looks like, and cutting and replacing pages."""

import ctypes
import io
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from numpy.typing import NDArray
from PIL import Image

from media.documents.images import WORKING_PIXELS, WORKING_SIDE
from media.documents.pdf import ANY_LENGTH, PDFIUM, opened_pdf

_DPI = 300


def scale_for(page: pdfium.PdfPage, dpi: float) -> float:
    """Pixels to a point. Fewer than asked, if the page is very large."""
    width, height = page.get_size()
    most = min(math.sqrt(WORKING_PIXELS / (width * height)), WORKING_SIDE / max(width, height))
    return float(min(dpi / 72, most))


def in_grey(
    page: pdfium.PdfPage, scale: float, crop: tuple[float, float, float, float] = (0, 0, 0, 0)
) -> NDArray[np.uint8]:
    """`crop` is the points to leave out at the left, bottom, right and top."""
    with closing(page.render(scale=scale, crop=crop, grayscale=True)) as bitmap:
        return np.array(bitmap.to_pil().convert("L"))


def flattened(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """What was typed into a form becomes text of the page, once that is loaded again."""
    document.init_forms()  # It draws the values that a program filled in without drawing them.
    page = document[index]
    if pdfium_c.FPDFPage_Flatten(page, pdfium_c.FLAT_NORMALDISPLAY) != pdfium_c.FLATTEN_SUCCESS:
        return page
    page.close()
    return document[index]


def as_shown(page: pdfium.PdfPage) -> Callable[[complex], complex]:
    """Turns a point `x - yj` of the file into one from the top left of the page as it is shown."""
    left, bottom, right, top = page.get_bbox()
    turns = page.get_rotation() // 90
    origin = complex(*[(left, -top), (left, -bottom), (right, -bottom), (right, -top)][turns])
    return lambda point: (point - origin) * 1j**turns


def render(data: bytes, index: int) -> tuple[Image.Image, tuple[float, float]]:
    """The page's picture, of a bounded size however large the page, and its size in points."""
    with opened_pdf(data, ANY_LENGTH) as document, closing(document[index]) as page:
        width, height = page.get_size()
        scale = scale_for(page, _DPI)
        with closing(page.render(scale=scale, rev_byteorder=True)) as bitmap:
            image: Image.Image = bitmap.to_pil().convert("RGB")
    image.info["dpi"] = (72 * scale, 72 * scale)
    return image, (width, height)


def cut(data: bytes, index: int) -> bytes:
    """One page, as a PDF of its own."""
    with opened_pdf(data, ANY_LENGTH) as document, closing(pdfium.PdfDocument.new()) as piece:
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
    with opened_pdf(data, ANY_LENGTH) as document:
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
