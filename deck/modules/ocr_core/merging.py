"""Joining a PDF's own text with the text that OCR found. It runs in a parser process."""

from collections.abc import Mapping, Sequence

from contract.modules.ocr_core import Page
from media.documents import layout
from media.documents.pages import Size
from media.documents.pdf_pages import PdfPage


def merged_pages(
    indexes: Sequence[int],
    own: Mapping[int, PdfPage],
    recognised: Mapping[int, Page],
    sizes: Mapping[int, Size],
) -> list[Page]:
    def page(index: int) -> Page:
        if index not in recognised:
            read = layout.page_of(index + 1, own[index].size, own[index].lines)
            return read if read.lines else read.model_copy(update={"source": "pdf"})
        seen = recognised[index]
        size = sizes.get(index, (seen.width, seen.height))
        lines = layout.scaled(seen.lines, size[0] / seen.width)
        own_lines = own[index].lines if own else []
        return layout.page_of(index + 1, size, layout.merged(own_lines, lines))

    return [page(index) for index in indexes]
