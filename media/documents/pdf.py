"""Opening PDFs, and the files that they hold."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from contract.errors import BadInput, LimitExceeded
from media.documents.document import Attachment

MAX_PAGES = 1000
ANY_LENGTH = 2**31

PDFIUM = threading.RLock()
"""PDFium is not thread-safe, even across documents. Hold this to use or close its objects."""

_ENCRYPTED = (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY)


def is_pdf(data: bytes) -> bool:
    return b"%PDF-" in data[:1024]


@contextmanager
def opened_pdf(data: bytes, max_pages: int = MAX_PAGES) -> Iterator[pdfium.PdfDocument]:
    """Refuses an encrypted, damaged or overlong PDF. Holds `PDFIUM` while the block runs."""
    if not is_pdf(data):
        raise BadInput("The file is not a PDF", code="INVALID_PDF")
    # PDFium opens some half-downloaded files, and shows what is missing as blank.
    if data.rfind(b"startxref") < data.rfind(b"endobj"):
        raise BadInput("The PDF is damaged: it is cut short", code="INVALID_PDF")
    with PDFIUM:
        try:
            with closing(pdfium.PdfDocument(data)) as document:
                if len(document) > max_pages:
                    raise LimitExceeded(
                        f"The PDF has {len(document):,} pages, over the limit of {max_pages:,} "
                        "(limits.document_pages)"
                    )
                yield document
        except pdfium.PdfiumError as error:
            if error.err_code in _ENCRYPTED:
                raise BadInput(
                    "The PDF is encrypted. Save a copy without its password", code="ENCRYPTED_PDF"
                ) from None
            raise BadInput("The PDF is damaged", code="INVALID_PDF") from None


def address(handle: Any) -> int:
    """PDFium gives a new handle each time for the same object."""
    return ctypes.addressof(handle.contents) if handle else 0


def page_count(data: bytes, max_pages: int = MAX_PAGES) -> int:
    with opened_pdf(data, max_pages) as document:
        return len(document)


def counts(data: bytes, max_pages: int) -> tuple[int, int]:
    """Of its pages, and of its attachments."""
    with opened_pdf(data, max_pages) as document:
        return len(document), document.count_attachments()


def attachments(data: bytes) -> list[Attachment]:
    """The files in it, such as the XML of an electronic invoice."""
    with opened_pdf(data, ANY_LENGTH) as document:
        files = [document.get_attachment(index) for index in range(document.count_attachments())]
        return [Attachment(each.get_name(), _content(each)) for each in files]


def _content(attachment: pdfium.PdfAttachment) -> bytes:
    try:
        return bytes(attachment.get_data())
    except pdfium.PdfiumError:  # It is empty or damaged, which does not spoil the pages.
        return b""
