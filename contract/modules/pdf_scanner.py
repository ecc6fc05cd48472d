"""PDF_SCANNER: a searchable PDF from scans or photos of pages."""

from typing import Literal

from pydantic import Field

from contract.base import Block, Positive
from contract.boundary import Clean
from contract.modules.base import Module, QualityBaseline, m_contract
from contract.modules.ocr_core import BAD_FILE_CODES, DOCUMENTS_EXTRA


class ScanOptions(Block):
    deskew: bool = True
    clean: bool = Field(default=True, description="Whiten the paper and even out its lighting.")
    grayscale: bool = False


class ScannedPage(Block):
    number: Positive
    scanned: bool = Field(description="False if the page was left as it was.")
    rotation: float = Field(default=0, description="Degrees that it was turned, anticlockwise.")
    text: Clean


class Scan(Block):
    file: str = Field(description="In base64.")
    format: Literal["pdf"] = "pdf"
    pages: list[ScannedPage] = Field(min_length=1)


PDF_SCANNER = Module(
    contract=m_contract(
        "PDF_SCANNER",
        ["document", "image"],
        latency_ms=4000,
        chain=["SCANNER_LOCAL"],
        quality=QualityBaseline(min_confidence=0.7, expected_confidence=0.95),
    ),
    options=ScanOptions,
    output=Scan,
    prefix="SCANNER",
    engine="worker.engines.documents.scanning:ScanEngine",
    work="deck.modules.pdf_scanner.work:ScanWork",
    extra=DOCUMENTS_EXTRA,
    bad_input_codes=BAD_FILE_CODES,
)
