"""The shapes of the page modules, as the worker imports them."""

from contract.modules.img_preprocess import ImageOptions, ImagePage, PreparedImage
from contract.modules.ocr_core import Line, OcrOptions, Page, Reading
from contract.modules.pdf_scanner import Scan, ScannedPage, ScanOptions

__all__ = [
    "ImageOptions",
    "ImagePage",
    "Line",
    "OcrOptions",
    "Page",
    "PreparedImage",
    "Reading",
    "Scan",
    "ScanOptions",
    "ScannedPage",
]
