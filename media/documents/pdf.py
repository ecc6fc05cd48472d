"""Opening PDFs, and reading the text that they hold."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from contract.errors import BadInput, LimitExceeded

MAX_PAGES = 1000

PDFIUM = threading.RLock()
"""PDFium is not thread-safe, even across documents. Hold this to use or close its objects."""

_ENCRYPTED = (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY)
# PDFium joins a word that a hyphen split over two lines, and leaves one of these in its place.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\xad\ufffe\uffff]")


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


def page_count(data: bytes, max_pages: int = MAX_PAGES) -> int:
    with opened_pdf(data, max_pages) as document:
        return len(document)


def page_texts(data: bytes, max_pages: int = MAX_PAGES) -> list[str]:
    """Each page's own text, in the order that the file gives it. A scanned page has none."""
    texts = []
    with opened_pdf(data, max_pages) as document:
        for index in range(len(document)):
            with closing(document[index]) as page:
                texts.append(readable(page.get_textpage().get_text_range()).strip())
    return texts


def readable(text: str) -> str:
    return unicodedata.normalize("NFC", _NOT_TEXT.sub("", text))
