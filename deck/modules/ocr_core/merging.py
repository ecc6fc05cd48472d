"""Joining a document's own pages and those that a worker has done into one result."""

import base64
import io
from collections.abc import Mapping, Sequence

from PIL import Image, TiffImagePlugin

from contract.modules.documents import Page, PreparedImage, Reading, Scan, ScannedPage
from media.documents import layout
from media.documents.pages import Size
from media.documents.pdf_pages import PdfPage, with_pages


def reading_of(
    indexes: Sequence[int],
    own: Mapping[int, PdfPage],
    recognised: Mapping[int, Page],
    sizes: Mapping[int, Size],
) -> Reading:
    def page(index: int) -> Page:
        if index not in recognised:
            read = layout.page_of(index + 1, own[index].size, own[index].lines)
            return read if read.lines else read.model_copy(update={"source": "pdf"})
        seen = recognised[index]
        size = sizes.get(index, (seen.width, seen.height))
        lines = layout.scaled(seen.lines, size[0] / seen.width)
        own_lines = own[index].lines if own else []
        return layout.page_of(index + 1, size, layout.merged(own_lines, lines))

    pages = [page(index) for index in indexes]
    return Reading(text=layout.text_of(pages), pages=pages)


def scan_of(pdf: bytes | None, own: Sequence[PdfPage], scans: Mapping[int, Scan]) -> Scan:
    """With no `pdf`, every page is among the `scans`."""

    def page(index: int) -> ScannedPage:
        if index in scans:
            return scans[index].pages[0].model_copy(update={"number": index + 1})
        text = layout.page_of(index + 1, own[index].size, own[index].lines).text
        return ScannedPage(number=index + 1, scanned=False, text=text)

    files = {index: base64.b64decode(scan.file) for index, scan in scans.items()}
    # With nothing to replace, the very same bytes keep a signature valid.
    file = pdf if pdf and not files else with_pages(pdf, files)
    pages = [page(index) for index in range(len(own or scans))]
    return Scan(file=base64.b64encode(file).decode(), pages=pages)


def tiff_of(parts: list[PreparedImage]) -> PreparedImage:
    file = io.BytesIO()
    # Page by page, so that only one is ever decoded.
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for part in parts:
            with Image.open(
                io.BytesIO(base64.b64decode(part.file)), formats=["PNG", "JPEG"]
            ) as page:
                page.save(writer, "tiff", compression="tiff_lzw", dpi=page.info.get("dpi"))
            writer.newFrame()
    pages = [page for part in parts for page in part.pages]
    return PreparedImage(
        file=base64.b64encode(file.getvalue()).decode(), format="tiff", pages=pages
    )
