"""Text of a PDF that a box or a picture, drawn later, hides in whole or in part."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from media.documents.layout import Bounds
from media.documents.pdf_pages import in_grey, scale_for

_DPI = 100
# In points. A narrower cover is a rule.
_LEAST_SIDE = 3
_LEAST_HEIGHT_SHARE = 0.7
_MOST_PAIRS = 20_000_000


class Drawn(NamedTuple):
    item: pdfium.PdfObject
    order: int
    box: Bounds


def painted_over(
    page: pdfium.PdfPage, texts: Sequence[Drawn], covers: Sequence[Drawn]
) -> list[Bounds]:
    """Takes wholly hidden texts off the page, and gives the places of those partly hidden.

    A cover may be clipped or translucent, as a highlighter's is. So a text is hidden only where
    the page looks the same without it.
    """
    if len(texts) * len(covers) > _MOST_PAIRS or not (overlaps := _overlaps(texts, covers)):
        return []
    scale = scale_for(page, _DPI)
    before = in_grey(page, scale)
    for index in overlaps:
        pdfium_c.FPDFPageObj_SetIsActive(texts[index].item, False)
    changed = before != in_grey(page, scale)

    def is_seen(box: Bounds, margin: int) -> bool:
        left, top, right, bottom = (max(0, side * scale) for side in box)
        rows = slice(int(top) + margin, math.ceil(bottom) - margin)
        pixels = changed[rows, int(left) + margin : math.ceil(right) - margin]
        return bool(pixels.any() or not pixels.size)

    places = []
    for index, boxes in overlaps.items():
        if is_seen(texts[index].box, 0):
            pdfium_c.FPDFPageObj_SetIsActive(texts[index].item, True)
            places += [box for box in boxes if not is_seen(box, 2)]
    return places


def _overlaps(texts: Sequence[Drawn], covers: Sequence[Drawn]) -> dict[int, list[Bounds]]:
    """By the index of each text, the parts of it that lie under a later cover."""
    found: dict[int, list[Bounds]] = {}
    boxes = np.array([each.box for each in texts]).reshape(-1, 4)
    orders = np.array([each.order for each in texts])
    least = np.maximum(_LEAST_SIDE, (boxes[:, 2:] - boxes[:, :2]) * (0, _LEAST_HEIGHT_SHARE))
    for cover in covers:
        start, end = (
            np.maximum(boxes[:, :2], cover.box[:2]),
            np.minimum(boxes[:, 2:], cover.box[2:]),
        )
        for index in np.flatnonzero((end - start >= least).all(axis=1) & (orders < cover.order)):
            found.setdefault(int(index), []).append((*start[index], *end[index]))
    return found
