"""INPUT_NORMALIZER: clean text from HTML, e-mail, Word or PDF."""

from typing import Literal

from pydantic import Field

from contract.base import Block, Name
from contract.modules.base import Module, m_contract

InputFormat = Literal["text", "xml", "html", "email", "docx", "pdf", "image"]


class NormalizerOptions(Block):
    format: InputFormat | None = Field(default=None, description="Otherwise told from the content.")
    encoding: Name | None = Field(
        default=None, description="Of text or HTML that is neither Unicode nor Windows-1252."
    )


class CleanText(Block):
    text: str
    format: InputFormat
    metadata: dict[str, str] = Field(
        default={}, description="A page's title, or an e-mail's from, to, cc, date and subject."
    )
    attachments: list[str] = Field(default=[], description="Their names. They are not read.")


INPUT_NORMALIZER = Module(
    contract=m_contract("INPUT_NORMALIZER", ["text", "document"], latency_ms=50),
    options=NormalizerOptions,
    output=CleanText,
    prefix="INPUT_NORMALIZER",
    logged_options=("format",),
    in_deck=True,
    work="deck.modules.input_normalizer.work:NormalizerWork",
)
