"""IMG_PREPROCESS, OCR_CORE and PDF_SCANNER: the modules that work on pages."""

from typing import Annotated, Literal

from pydantic import Field

from contract.base import Block, Fraction, Positive
from contract.boundary import Clean
from contract.modules.base import (
    Capabilities,
    Extra,
    Module,
    ModuleContract,
    QualityBaseline,
    SchemaNames,
)

DOCUMENTS_EXTRA = Extra("documents", ("cv2", "onnxruntime", "rapidocr"))
_BAD_FILE_CODES = ("ENCRYPTED_PDF", "INVALID_IMAGE", "INVALID_PDF", "PARSER_CRASHED")

Point = tuple[float, float]
Quad = tuple[Point, Point, Point, Point]
Length = Annotated[float, Field(gt=0)]


class ImageOptions(Block):
    deskew: bool = Field(default=True, description="Level the lines of text, by up to 30 degrees.")
    contrast: bool = True
    grayscale: bool = False
    max_side: Positive | None = Field(default=None, description="In pixels. Never enlarges.")
    format: Literal["png", "jpeg"] | None = Field(
        default=None, description="If unset, PNG unless that is over 14 MB."
    )


class ImagePage(Block):
    width: Positive
    height: Positive
    rotation: float = Field(description="Degrees that deskewing turned it, anticlockwise.")


class PreparedImage(Block):
    file: str = Field(description="In base64.")
    format: Literal["png", "jpeg", "tiff"] = Field(description="Several pages make a TIFF.")
    pages: list[ImagePage] = Field(min_length=1)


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


IMG_PREPROCESS = Module(
    contract=ModuleContract(
        module="IMG_PREPROCESS",
        capabilities=Capabilities(payload_types=["image"], expected_latency_ms=1000),
        schemas=SchemaNames(input="img_preprocess_input_v1", output="img_preprocess_output_v1"),
        fallback_chain=["IMG_LOCAL"],
        quality_baseline=QualityBaseline(),
    ),
    options=ImageOptions,
    output=PreparedImage,
    prefix="IMG",
    engine="worker.engines.documents.preparing:ImageEngine",
    work="deck.modules.ocr_core.work:PreprocessWork",
    bad_input_codes=_BAD_FILE_CODES,
)

OCR = Module(
    contract=ModuleContract(
        module="OCR_CORE",
        capabilities=Capabilities(payload_types=["document", "image"], expected_latency_ms=3000),
        schemas=SchemaNames(input="ocr_input_v1", output="ocr_output_v1"),
        fallback_chain=["OCR_LOCAL"],
        quality_baseline=QualityBaseline(min_confidence=0.7, expected_confidence=0.95),
    ),
    options=OcrOptions,
    output=Reading,
    prefix="OCR",
    engine="worker.engines.documents.reading:OcrEngine",
    work="deck.modules.ocr_core.work:OcrWork",
    extra=DOCUMENTS_EXTRA,
    bad_input_codes=_BAD_FILE_CODES,
)

PDF_SCANNER = Module(
    contract=ModuleContract(
        module="PDF_SCANNER",
        capabilities=Capabilities(payload_types=["document", "image"], expected_latency_ms=4000),
        schemas=SchemaNames(input="pdf_scanner_input_v1", output="pdf_scanner_output_v1"),
        fallback_chain=["SCANNER_LOCAL"],
        quality_baseline=QualityBaseline(min_confidence=0.7, expected_confidence=0.95),
    ),
    options=ScanOptions,
    output=Scan,
    prefix="SCANNER",
    engine="worker.engines.documents.scanning:ScanEngine",
    work="deck.modules.ocr_core.work:ScanWork",
    extra=DOCUMENTS_EXTRA,
    bad_input_codes=_BAD_FILE_CODES,
)
