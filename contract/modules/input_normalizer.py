"""INPUT_NORMALIZER: clean text from a document of any format."""

from typing import Literal

from pydantic import Field

from contract.base import Block, Name, OmittedIfNone
from contract.modules.base import Module, m_contract
from contract.modules.ocr_core import OCR, Page

OfficeFormat = Literal["docx", "xlsx", "pptx", "odt", "ods", "odp", "doc", "ppt", "rtf"]
InputFormat = Literal["text", "xml", "html", "email", "pdf", "image", "zip", OfficeFormat]


class NormalizerOptions(Block):
    format: InputFormat | None = Field(default=None, description="Otherwise told from the content.")
    encoding: Name | None = Field(
        default=None, description="Of text, XML or HTML. Otherwise told from the content."
    )
    pages: bool = Field(default=False, description="Also give the pages of a PDF or an image.")


class CleanText(Block):
    text: str = Field(description="The file's own, and then that of its attachments.")
    format: InputFormat
    metadata: dict[str, str] = Field(
        default={}, description="A page's title, or an e-mail's from, to, cc, date and subject."
    )
    attachments: list[str] = Field(default=[], description="Their names.")
    pages: OmittedIfNone[list[Page]] = Field(default=None, description="If they were asked for.")


INPUT_NORMALIZER = Module(
    contract=m_contract("INPUT_NORMALIZER", ["text", "document", "image"], latency_ms=50),
    options=NormalizerOptions,
    output=CleanText,
    prefix="INPUT_NORMALIZER",
    logged_options=("format",),
    in_deck=True,
    work="deck.modules.input_normalizer.work:NormalizerWork",
    uses=(OCR,),
)
