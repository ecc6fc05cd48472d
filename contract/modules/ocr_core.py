"""OCR_CORE: the text of scans, pictures and PDFs."""

from typing import Annotated, Literal

from pydantic import Field

from contract.base import Block, Fraction, Positive
from contract.boundary import Clean
from contract.modules.base import Module, QualityBaseline, m_contract
from contract.runtime.extras import Extra

DOCUMENTS_EXTRA = Extra("documents", ("cv2", "onnxruntime", "rapidocr"))
BAD_FILE_CODES = ("ENCRYPTED_PDF", "INVALID_IMAGE", "INVALID_PDF", "PARSER_CRASHED")

Point = tuple[float, float]
Quad = tuple[Point, Point, Point, Point]
Length = Annotated[float, Field(gt=0)]


class OcrOptions(Block):
    force_ocr: bool = Field(default=False, description="Ignore the text that a PDF holds.")


class Line(Block):
    text: Clean
    box: Quad = Field(description="Corners, clockwise from the top left of the text as it reads.")
    confidence: Fraction | None = Field(default=None, description="Null for a PDF's own text.")


class Page(Block):
    number: Positive
    width: Length = Field(description="Pixels of an image, points of a PDF. So are the boxes.")
    height: Length
    source: Literal["ocr", "pdf", "mixed"]
    text: Clean
    confidence: Fraction | None
    lines: list[Line] = Field(description="In reading order.")


class Reading(Block):
    text: Clean
    pages: list[Page] = Field(min_length=1)


OCR = Module(
    contract=m_contract(
        "OCR_CORE",
        ["document", "image"],
        latency_ms=3000,
        chain=["OCR_LOCAL"],
        quality=QualityBaseline(min_confidence=0.7, expected_confidence=0.95),
        schema_prefix="ocr",
    ),
    options=OcrOptions,
    output=Reading,
    reads_input=True,
    prefix="OCR",
    engine="worker.engines.documents.reading:OcrEngine",
    work="deck.modules.ocr_core.work:OcrWork",
    extra=DOCUMENTS_EXTRA,
    bad_input_codes=BAD_FILE_CODES,
)
