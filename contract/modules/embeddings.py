"""EMBEDDINGS: one vector for each text."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from contract.base import Block, Count, Notice, Positive
from contract.boundary import clean_text
from contract.modules.base import Module, m_contract
from contract.modules.ocr_core import OCR
from contract.providers import fallbacks

DEFAULT_EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class EmbeddingOptions(Block):
    model: str | None = Field(
        default=None, min_length=1, max_length=200, description="Only this model may answer."
    )
    role: Literal["query", "document"] | None = Field(
        default=None, description="Selects the model's own prompt, where it has one."
    )
    overflow: Literal["average", "truncate", "error"] = Field(
        default="average", description="What to do with a text longer than the model's window."
    )
    normalize: bool = Field(default=True, description="Scale each vector to length 1.")
    dimensions: Positive | None = Field(
        default=None, description="Shorter vectors, from a model that offers them."
    )


class Reading(Block):
    """How the worker read each text, so that DECK can part the requests that shared a call."""

    tokens: list[Positive]
    too_long: list[Count]
    window: Positive


class Vectors(Block):
    embeddings: list[list[float]] = Field(description="In the order of the texts.")
    dimensions: Positive
    space: Annotated[str, AfterValidator(clean_text)] = Field(
        min_length=1, max_length=500, description="Compare vectors only within one space."
    )
    reading: Reading | None = Field(
        default=None, exclude=True, description="From the worker to DECK, which leaves it out."
    )

    @model_validator(mode="after")
    def _all_of_one_size(self) -> Self:
        if any(len(vector) != self.dimensions for vector in self.embeddings):
            raise ValueError("a vector's length differs from `dimensions`")
        if self.reading and len(self.reading.tokens) != len(self.embeddings):
            raise ValueError("`reading` counts the tokens of another number of texts")
        return self


EMBEDDINGS = Module(
    contract=m_contract(
        "EMBEDDINGS",
        ["text", "structured", "document", "image"],
        latency_ms=50,
        chain=["EMBEDDINGS_LOCAL", *fallbacks("EMBEDDINGS", prefix="EMBEDDINGS")],
    ),
    options=EmbeddingOptions,
    output=Vectors,
    prefix="EMBEDDINGS",
    logged_options=("model", "role", "overflow"),
    engine="worker.engines.embeddings.embedder:Embedder",
    work="deck.modules.embeddings.work:EmbeddingWork",
    routing="deck.modules.embeddings.spaces:EmbeddingRouting",
    uses=(OCR,),
    model_variable="WORKER_EMBEDDING_MODEL",
)


def overflow_warnings(positions: list[int], window: int, options: EmbeddingOptions) -> list[Notice]:
    """For the texts that were longer than the model's window."""
    if not positions:
        return []
    if options.overflow == "average":
        code, fate = "TEXT_AVERAGED", "embedded in parts and averaged"
    else:
        code, fate = "TEXT_TRUNCATED", "cut to that length"
    where = f"position{'s' * (len(positions) > 1)} {', '.join(map(str, positions))}"
    return [Notice(code=code, message=f"Over the model's {window} tokens, so {fate}: {where}")]


def same_model(first: str, second: str) -> bool:
    """Whether two names mean one model. A name may leave out its publisher."""
    shorter, longer = sorted((first.casefold(), second.casefold()), key=len)
    return shorter == longer or ("/" not in shorter and longer.endswith(f"/{shorter}"))
