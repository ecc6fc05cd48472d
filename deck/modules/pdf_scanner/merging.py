"""Putting cleaned pages back into their PDF. It runs in a parser process."""

import base64
import math
from collections.abc import Mapping, Sequence

from contract.modules.pdf_scanner import Scan, ScannedPage
from media.documents import layout
from media.documents.pdf_pages import with_pages
from media.documents.survey import PdfPage, survey


def scan_of(pdf: bytes | None, own: Sequence[PdfPage], scans: Mapping[int, Scan]) -> Scan:
    """With no `pdf`, every page is among the `scans`."""

    def page(index: int) -> ScannedPage:
        if index in scans:
            return scans[index].pages[0].model_copy(update={"number": index + 1})
        text = layout.page_of(index + 1, own[index].size, own[index].all_lines).text
        return ScannedPage(number=index + 1, scanned=False, text=text)

    files = {index: base64.b64decode(scan.file) for index, scan in scans.items()}
    # With nothing to replace, the very same bytes keep a signature valid.
    file = pdf if pdf and not files else with_pages(pdf, files)
    pages = [page(index) for index in range(len(own or scans))]
    return Scan(file=base64.b64encode(file).decode(), pages=pages)


def scanned_pixels(scans: Mapping[int, Scan]) -> dict[int, int]:
    """The size of the picture on each page that a worker has made."""
    return {
        index: survey(base64.b64decode(scan.file), [0], math.inf)[0].picture_pixels
        for index, scan in scans.items()
    }
