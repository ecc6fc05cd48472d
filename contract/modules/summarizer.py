"""SUMMARIZER: a text's summary and key points."""

from typing import Literal

from pydantic import Field

from contract.base import Block
from contract.modules.base import Module, m_contract
from contract.modules.chat import AUTO_METHOD, CHAT
from contract.modules.ocr_core import OCR


class SummaryOptions(Block):
    method: Literal["auto", "extractive", "language_model"] = Field(
        default="auto", description=AUTO_METHOD
    )
    max_sentences: int = Field(default=3, ge=1, le=20)
    max_key_points: int = Field(default=5, ge=0, le=20)


class Summary(Block):
    summary: str
    key_points: list[str]
    method: Literal["extractive", "language_model"]


SUMMARIZER = Module(
    contract=m_contract(
        "SUMMARIZER",
        ["text", "document", "image"],
        latency_ms=3000,
        chain=CHAT.chain_as("SUMMARIZER"),
    ),
    options=SummaryOptions,
    output=Summary,
    prefix="SUMMARIZER",
    in_deck=True,
    work="deck.modules.summarizer.work:SummaryWork",
    uses=(CHAT, OCR),
)
