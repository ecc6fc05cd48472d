"""The `memories` table.

One user's memories in one product are a shelf. A memory's place is its number there.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from pydantic import Field, computed_field

from contract.base import Sensitivity
from deck.alfred.handling import Handling
from deck.sherpa.chores_table import Chore
from deck.sherpa.handling import Labelled, labels
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Filtered, MemoryPage, MemoryType
from ledger.db.database import Transaction, as_json

Timeline = list[tuple[int, float]]
"""For a recording: the character and the second at which each segment starts."""


class Memory(Labelled):
    memory_id: UUID
    content: str
    memory_type: MemoryType
    product: str
    source: dict[str, Any]
    source_session_id: UUID | None
    created_at: datetime
    updated_at: datetime
    place: int = Field(exclude=True)
    extracted: dict[str, Any] = Field(exclude=True)
    given: dict[str, Any] = Field(exclude=True)
    timeline: Timeline | None = Field(default=None, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metadata(self) -> dict[str, Any]:
        """What the caller gave overrides what DECK extracted."""
        session = {"source_session_id": self.source_session_id} if self.source_session_id else {}
        return self.extracted | self.given | session


@dataclass(frozen=True)
class Draft:
    """A memory that is about to be saved."""

    content: str
    handling: Handling
    created_at: datetime
    source: dict[str, Any]
    memory_type: str = "episodic"
    given: dict[str, Any] = field(default_factory=dict)
    source_session_id: UUID | None = None
    timeline: Timeline | None = None
    memory_id: UUID = field(default_factory=uuid4)


@dataclass(frozen=True)
class Analysis:
    """The columns that are computed from a memory's content."""

    extracted: dict[str, Any]
    terms: dict[str, int]
    is_turn: bool
    passages: int


@dataclass(frozen=True)
class Filter:
    """Which of a shelf's memories a listing or a search may give."""

    subject: Subject
    asked: Filtered
    withheld: int
    """How many HIGH memories the caller may not see."""

    @property
    def parameters(self) -> dict[str, object]:
        asked = self.asked
        visible = [Sensitivity.LOW.value, Sensitivity.MEDIUM.value]
        return self.subject.key | {
            "types": asked.memory_type,
            "since": asked.since,
            "until": asked.until,
            "sensitivities": visible if self.subject.withholds_high else None,
            "unfiltered": not (asked.memory_type or asked.since or asked.until or self.withheld),
        }


async def filter_for(transaction: Transaction, subject: Subject, asked: Filtered) -> Filter:
    withheld = 0
    if subject.withholds_high:
        withheld = (await transaction.one("sensitive_memories", **subject.key))["count"]
    return Filter(subject, asked, withheld)


async def lock_shelf(transaction: Transaction, subject: Subject) -> int:
    """Returns the last place that is taken."""
    return int((await transaction.one("lock_shelf", **subject.key))["last_place"])


async def add(
    transaction: Transaction,
    subject: Subject,
    draft: Draft,
    analysis: Analysis,
    *,
    place: int,
    now: datetime,
    chores: list[str],
) -> Memory:
    columns = vars(draft) | vars(analysis) | labels(draft.handling) | subject.key
    for name in ("source", "given", "extracted", "terms"):
        columns[name] = as_json(columns[name])
    columns["timeline"] = as_json(draft.timeline) if draft.timeline else None
    row = await transaction.one("add_memory", place=place, now=now, chores=chores, **columns)
    return Memory(**row)


async def get(transaction: Transaction, user_id: UUID, memory_id: UUID | None) -> Memory | None:
    return await transaction.row(Memory, "memory", user_id=user_id, memory_id=memory_id)


async def delete(transaction: Transaction, user_id: UUID, memory_id: UUID) -> int | None:
    """Returns the place that it had, if there was such a memory."""
    row = await transaction.first("delete_memory", user_id=user_id, memory_id=memory_id)
    return row["place"] if row else None


async def save_description(
    transaction: Transaction, chore: Chore, extracted: dict[str, Any]
) -> None:
    await transaction.run("describe_memory", extracted=as_json(extracted), **vars(chore))


async def newest(transaction: Transaction, wanted: Filter, page: MemoryPage) -> list[Memory]:
    return await transaction.rows(
        Memory, "memories", limit=page.limit, offset=page.offset, **wanted.parameters
    )


async def at_places(transaction: Transaction, wanted: Filter, places: list[int]) -> list[Memory]:
    return await transaction.rows(Memory, "memories_at", places=places, **wanted.parameters)
