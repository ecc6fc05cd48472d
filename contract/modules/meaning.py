"""SUMMARIZER, TASK_EXTRACTOR, CLASSIFIER and SIMILARITY: what a text means."""

from datetime import date, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from contract.base import Block, Count, Fraction, validate
from contract.errors import BadInput
from contract.modules.base import Capabilities, Module, ModuleContract, QualityBaseline, SchemaNames
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.request import PayloadType, Request

MAX_CHARACTERS = 1_000_000
_AUTO = "`auto` takes a provider's model only where the request puts providers first."


def _contract(name: str, types: list[PayloadType], latency_ms: int, like: Module) -> ModuleContract:
    """Its chain has the providers of the module that it is `like`."""
    return ModuleContract(
        module=name,
        capabilities=Capabilities(payload_types=types, expected_latency_ms=latency_ms),
        schemas=SchemaNames(input=f"{name.lower()}_input_v1", output=f"{name.lower()}_output_v1"),
        fallback_chain=[f"{name}_{each.upper()}" for each in ("local", *like.providers)],
        quality_baseline=QualityBaseline(),
    )


class SummaryOptions(Block):
    method: Literal["auto", "extractive", "language_model"] = Field(
        default="auto", description=_AUTO
    )
    max_sentences: int = Field(default=3, ge=1, le=20)
    max_key_points: int = Field(default=5, ge=0, le=20)


class Summary(Block):
    summary: str
    key_points: list[str]
    method: Literal["extractive", "language_model"]


SUMMARIZER = Module(
    contract=_contract("SUMMARIZER", ["text"], 3000, like=CHAT),
    options=SummaryOptions,
    output=Summary,
    prefix="SUMMARIZER",
    in_deck=True,
    work="deck.modules.summarizer.work:SummaryWork",
    uses=(CHAT,),
)


class TaskOptions(Block):
    method: Literal["auto", "rules", "language_model"] = Field(default="auto", description=_AUTO)
    today: date | None = Field(
        default=None,
        ge=date(1900, 1, 1),
        le=date(9000, 1, 1),
        description="The day that relative dates count from. Otherwise the request's own.",
    )


class Task(Block):
    task: str
    owner: str | None = Field(description="Null if the text names nobody.")
    due_date: date | None
    due_text: str | None = Field(description="The words that give the date.")
    source: str = Field(description="The sentence that the task came from.")


class Tasks(Block):
    tasks: list[Task]
    today: date
    method: Literal["rules", "language_model"]


def task_options(request: Request) -> TaskOptions:
    """The day is an option so that it tells replays apart: "mañana" changes every midnight."""
    given = request.payload.options
    today = given.get("today") or _day_of(request)
    return validate(TaskOptions, given | {"today": today}, "payload.options")


def _day_of(request: Request) -> date:
    moment = request.envelope.timestamp_init or datetime.now().astimezone()
    zone = request.context.ambiente.timezone
    try:
        return (moment.astimezone(ZoneInfo(zone)) if zone else moment).date()
    except OverflowError:
        raise BadInput("envelope.timestamp_init is out of range") from None
    except (KeyError, OSError, ValueError):
        raise BadInput("context.ambiente.timezone must be a name such as Europe/Madrid") from None


TASK_EXTRACTOR = Module(
    contract=_contract("TASK_EXTRACTOR", ["text"], 3000, like=CHAT),
    options=TaskOptions,
    output=Tasks,
    prefix="TASK_EXTRACTOR",
    in_deck=True,
    work="deck.modules.task_extractor.work:TaskWork",
    uses=(CHAT,),
    options_from=task_options,
)


class ClassifierOptions(Block):
    method: Literal["auto", "embeddings", "language_model"] = Field(
        default="auto", description=_AUTO
    )
    labels: str | list[Any] | dict[str, Any] | None = Field(
        default=None,
        description="Names, or each name's description or subcategories. Otherwise those of the "
        "vocabulary datasets, or of the examples, or DECK's own.",
    )


class Classification(Block):
    category: str
    confidence: Fraction | None = Field(description="Null from a language model.")
    subcategory: str | None
    tags: list[str] = Field(description="Keywords of the text.")
    scores: dict[str, Fraction] = Field(description="The likeliest categories, by embeddings.")
    method: Literal["embeddings", "language_model"]


CLASSIFIER = Module(
    contract=_contract("CLASSIFIER", ["text"], 500, like=CHAT),
    options=ClassifierOptions,
    output=Classification,
    prefix="CLASSIFIER",
    in_deck=True,
    work="deck.modules.classifier.work:ClassifierWork",
    uses=(EMBEDDINGS, CHAT),
)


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
    contract=_contract("SIMILARITY", ["text", "structured"], 50, like=EMBEDDINGS),
    options=SimilarityOptions,
    output=Similarity,
    prefix="SIMILARITY",
    in_deck=True,
    work="deck.modules.similarity.work:SimilarityWork",
    uses=(EMBEDDINGS,),
)
