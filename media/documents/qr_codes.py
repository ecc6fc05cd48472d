"""The QR codes on a file's pages."""

from collections.abc import Iterable
from contextlib import closing

import numpy as np
import zxingcpp
from numpy.typing import NDArray

from media.documents.document import QrCode
from media.documents.images import fitted, image_pages
from media.documents.pdf import ANY_LENGTH, opened_pdf
from media.documents.pdf_pages import in_grey, scale_for

_DPI = 300
_QR = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)


def pdf_codes(data: bytes, indexes: Iterable[int]) -> list[QrCode]:
    found = []
    with opened_pdf(data, ANY_LENGTH) as document:
        for index in indexes:
            with closing(document[index]) as page:
                found += _codes(index, in_grey(page, scale_for(page, _DPI)))
    return found


def image_codes(data: bytes, indexes: Iterable[int]) -> list[QrCode]:
    found = []
    for index in indexes:
        image = next(image_pages(data, float("inf"), index + 2, first=index))
        found += _codes(index, np.asarray(fitted(image).convert("L")))
    return found


def without_codes(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Paints them white, since they would keep OCR busy for nothing."""
    for code in zxingcpp.read_barcodes(pixels, _QR, try_invert=False):
        at = code.position
        corners = at.top_left, at.top_right, at.bottom_right, at.bottom_left
        xs, ys = sorted(each.x for each in corners), sorted(each.y for each in corners)
        pixels[max(0, ys[0] - 3) : ys[-1] + 4, max(0, xs[0] - 3) : xs[-1] + 4] = 255
    return pixels


def _codes(index: int, pixels: NDArray[np.uint8]) -> list[QrCode]:
    codes = zxingcpp.read_barcodes(pixels, _QR, try_invert=False)
    return [QrCode(index + 1, text) for text in dict.fromkeys(code.text for code in codes)]
