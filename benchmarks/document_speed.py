"""Seconds to read a typed invoice, a photographed one and 300 typed pages, with a warm daemon."""

import io
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import pypdfium2 as pdfium
from PIL import Image, ImageFilter

from media.documents.pdf_pages import saved
from tests.deck.modules.documents.samples import request
from tests.support.deck import running_deck

PAGES = 300


def _photographed(invoice: bytes) -> bytes:
    """Tilted and a little blurred, at a phone's 8 megapixels."""
    page = pdfium.PdfDocument(invoice)[0].render(scale=4).to_pil().convert("RGB")
    page = page.rotate(2, Image.Resampling.BICUBIC, fillcolor="grey")
    page.filter(ImageFilter.GaussianBlur(1)).save(file := io.BytesIO(), "jpeg", quality=85)
    return file.getvalue()


def _repeated(document: bytes) -> bytes:
    source, whole = pdfium.PdfDocument(document), pdfium.PdfDocument.new()
    while len(whole) < PAGES:
        whole.import_pages(source, list(range(min(len(source), PAGES - len(whole)))))
    return saved(whole)


def _median_s(work: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return round(median(seconds), 2)


def run(data: Path) -> dict:
    logo, letterhead, law = (
        (data / "pdfs" / name).read_bytes()
        for name in (
            "invoice_AmazonWebServices.pdf",
            "invoice_NetpresseInvoice.pdf",
            "text_constitucion_es.pdf",
        )
    )
    cases = {
        "typed_invoice_with_logo": ("FIELD_EXTRACTOR", logo, 5),
        "typed_invoice_with_letterhead": ("FIELD_EXTRACTOR", letterhead, 5),
        "photographed_invoice": ("FIELD_EXTRACTOR", _photographed(letterhead), 1),
        f"{PAGES}_typed_pages": ("INPUT_NORMALIZER", _repeated(law), 1),
    }
    figures = {}
    with running_deck({"replay": False}) as deck, tempfile.TemporaryDirectory() as folder:
        deck.owner.execute(request("FIELD_EXTRACTOR", logo))  # It starts the worker and parsers.
        for name, (module, content, times) in cases.items():
            (path := Path(folder, name)).write_bytes(content)
            figures[name] = {
                "cli_s": _median_s(partial(deck.cli, "run", module, path), times),
                "daemon_s": _median_s(partial(deck.owner.execute, request(module, content)), times),
            }
    return figures
