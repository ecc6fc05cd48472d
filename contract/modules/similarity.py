"""SIMILARITY: how close texts or vectors are in meaning."""

from typing import Literal

from pydantic import Field

from contract.base import Block, Count
from contract.modules.base import Module, m_contract
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.ocr_core import OCR


class SimilarityOptions(Block):
    space: str | None = Field(
        default=None, min_length=1, max_length=200, description="Of vectors that name none."
    )


class Similarity(Block):
    score: float = Field(ge=-1, le=1, description="The highest of `scores`.")
    scores: list[float] = Field(description="The cosine of the first item with each of the others.")
    best: Count = Field(description="The place of `score` in `scores`.")
    space: str | None
    method: Literal["embeddings", "vectors"]


SIMILARITY = Module(
    contract=m_contract(
        "SIMILARITY",
        ["text", "structured", "document", "image"],
        latency_ms=50,
        chain=EMBEDDINGS.chain_as("SIMILARITY"),
    ),
    options=SimilarityOptions,
    output=Similarity,
    prefix="SIMILARITY",
    in_deck=True,
    work="deck.modules.similarity.work:SimilarityWork",
    uses=(EMBEDDINGS, OCR),
)
