"""CLASSIFIER: a text's category."""

from typing import Any, Literal

from pydantic import Field

from contract.base import Block, Fraction
from contract.modules.base import Module, m_contract
from contract.modules.chat import AUTO_METHOD, CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.ocr_core import OCR


class ClassifierOptions(Block):
    method: Literal["auto", "embeddings", "language_model"] = Field(
        default="auto", description=AUTO_METHOD
    )
    labels: str | list[Any] | dict[str, Any] | None = Field(
        default=None,
        description="Names, or each name's description or subcategories. Otherwise those of the "
        "vocabulary datasets, or of the examples, or DECK's own.",
    )


class Classification(Block):
    category: str
    confidence: Fraction | None = Field(
        description="The probability that `category` is right. Null from a language model."
    )
    fits: bool | None = Field(
        default=None,
        description="False if no label fits. Null but from the default embedding model.",
    )
    subcategory: str | None
    tags: list[str] = Field(description="Keywords of the text.")
    scores: dict[str, Fraction] = Field(description="The likeliest categories, by embeddings.")
    method: Literal["embeddings", "language_model"]


CLASSIFIER = Module(
    contract=m_contract(
        "CLASSIFIER",
        ["text", "document", "image"],
        latency_ms=500,
        chain=CHAT.chain_as("CLASSIFIER"),
    ),
    options=ClassifierOptions,
    output=Classification,
    prefix="CLASSIFIER",
    in_deck=True,
    work="deck.modules.classifier.work:ClassifierWork",
    uses=(EMBEDDINGS, CHAT, OCR),
)
