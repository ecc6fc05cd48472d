"""IMG_PREPROCESS: a picture, straightened and cleaned for reading."""

from typing import Literal

from pydantic import Field

from contract.base import Block, Positive
from contract.modules.base import Module, m_contract
from contract.modules.ocr_core import BAD_FILE_CODES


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


IMG_PREPROCESS = Module(
    contract=m_contract("IMG_PREPROCESS", ["image"], latency_ms=1000, chain=["IMG_LOCAL"]),
    options=ImageOptions,
    output=PreparedImage,
    prefix="IMG",
    logged_options=("format",),
    engine="worker.engines.documents.preparing:ImageEngine",
    work="deck.modules.img_preprocess.work:PreprocessWork",
    bad_input_codes=BAD_FILE_CODES,
)
