"""TASK_EXTRACTOR: what a text says is to be done, by whom and by when."""

from datetime import date, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from contract.base import Block, validate
from contract.errors import BadInput
from contract.modules.base import Module, m_contract
from contract.modules.chat import AUTO_METHOD, CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.ocr_core import OCR
from contract.request import Request


class TaskOptions(Block):
    method: Literal["auto", "embeddings", "rules", "language_model"] = Field(
        default="auto", description=AUTO_METHOD
    )
    today: date | None = Field(
        default=None,
        ge=date(1900, 1, 1),
        le=date(9000, 1, 1),
        description="The day that dates count from. Otherwise the text's, or the request's.",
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
    method: Literal["embeddings", "rules", "language_model"]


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
    contract=m_contract(
        "TASK_EXTRACTOR",
        ["text", "document", "image"],
        latency_ms=3000,
        chain=CHAT.chain_as("TASK_EXTRACTOR"),
    ),
    options=TaskOptions,
    output=Tasks,
    prefix="TASK_EXTRACTOR",
    in_deck=True,
    work="deck.modules.task_extractor.work:TaskWork",
    uses=(EMBEDDINGS, CHAT, OCR),
    options_from=task_options,
)
