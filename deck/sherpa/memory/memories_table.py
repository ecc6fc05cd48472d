"""The `memories` table.

One user's memories in one product are a shelf. A memory's place is its number there.
"""

import re
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePath
from typing import Any, Literal, Self
from uuid import UUID, uuid4

from pydantic import Field, computed_field
from pydantic_core import to_jsonable_python

from contract.base import Notice, Record, Sensitivity
from contract.modules.task_extractor import Task
from deck.alfred.handling import Handling
from deck.sherpa.chores_table import Chore
from deck.sherpa.handling import Labelled, labels
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Filtered, Kind, MemoryPage, MemoryType, Status
from deck.sherpa.memory import positions
from deck.sherpa.memory.indexing import Index
from deck.sherpa.memory.positions import Position
from ledger.db.database import Transaction, as_json
from media.file_types import media_type
from media.text.folding import fold
from media.text.passages import Span

Day = date
"""For the classes that have a field named `date`."""
Part = Literal["title", "date", "tags", "content"]

_JSON_COLUMNS = (
    *("source", "given", "extracted", "terms", "error"),
    *("tasks", "invoices", "warnings", "file"),
)


class MemoryFile(Record):
    name: str
    size_bytes: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def media_type(self) -> str:
        return media_type(self.name)


class InvoiceHead(Record):
    """What a list shows of an invoice. A memory's details have all its fields."""

    document_type: str | None
    invoice_number: str | None
    date: Day | None
    issuer: str | None
    tax_id: str | None
    customer: str | None
    subtotal: float | None
    tax: float | None
    withholding: float | None
    total: float | None
    currency: str | None
    page: int | None
    doubts: dict[str, str]
    """Why a value may be wrong, by the field's name."""


class Memory(Labelled):
    memory_id: UUID
    kind: Kind
    version: int
    """Rises with each edit, and when its file has been read."""
    status: Status
    progress: float | None
    """From 0 to 1, while a recording is being read."""
    error: Notice | None
    """Why it failed, or what it waits for."""
    title: str | None
    date: Day | None
    """Its own, such as an invoice's."""
    content: str
    characters: int
    """Of the whole content."""
    summary: str | None
    tasks: list[Task]
    tags: list[str]
    speakers: list[str]
    invoices: list[InvoiceHead]
    warnings: list[Notice]
    corrected: list[Part]
    """What a person has set, which no reading replaces."""
    file: MemoryFile | None
    memory_type: MemoryType
    product: str
    source: dict[str, Any]
    source_session_id: UUID | None
    created_at: datetime
    updated_at: datetime
    place: int = Field(exclude=True)
    extracted: dict[str, Any] = Field(exclude=True)
    given: dict[str, Any] = Field(exclude=True)
    file_hash: str | None = Field(exclude=True)
    file_ref: str | None = Field(exclude=True)
    details_ref: str | None = Field(exclude=True)
    user_id: UUID = Field(exclude=True)
    marks: bytes | None = Field(default=None, exclude=True)
    """See positions.py. A listing leaves them out."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metadata(self) -> dict[str, Any]:
        """What the caller gave overrides what DECK extracted."""
        session = {"source_session_id": self.source_session_id} if self.source_session_id else {}
        return self.extracted | self.given | session

    def position(self, character: int) -> Position:
        """When that part of `content` was said, or the page that it is on."""
        if not self.marks:
            return Position()
        value = positions.value_at(self.marks, character)
        return Position(offset_s=value / 1000) if self.kind == "recording" else Position(page=value)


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
    memory_id: UUID = field(default_factory=uuid4)
    kind: Kind = "note"
    status: Status = "ready"
    error: Notice | None = None
    title: str | None = None
    date: Day | None = None
    summary: str | None = None
    tasks: list[Task] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    invoices: list[InvoiceHead] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    corrected: list[Part] = field(default_factory=list)
    file: MemoryFile | None = None
    file_hash: str | None = None
    file_ref: str | None = None
    details_ref: str | None = None
    marks: bytes | None = None

    @classmethod
    def of(cls, memory: Memory, **changes: Any) -> Self:
        same = cls(**{each.name: getattr(memory, each.name) for each in fields(cls)})
        return replace(same, **changes)

    def with_choices_of(self, memory: Memory) -> Self:
        """With the title, date, tags and names that a person may have given that memory."""
        parts = ("title", "date", "tags", "corrected")
        names = {key: value for key, value in memory.source.items() if key == "other_names"}
        chosen = {part: getattr(memory, part) for part in parts}
        return replace(self, source=self.source | names, **chosen)

    @property
    def labels(self) -> list[str]:
        """What it is found by, besides its content. A speaker with no name yet is one letter."""
        name = self.file.name if self.file else self.source.get("name")
        names = list(filter(None, [name, *self.source.get("other_names", [])]))
        heads = (
            getattr(each, part)
            for each in self.invoices
            for part in ("issuer", "invoice_number", "tax_id", "customer")
        )
        # A corrected total is not in the content. A small one would be taken for a day or a count.
        wholes = (abs(int(each.total or 0)) for each in self.invoices)
        totals = (str(each) for each in wholes if each >= 100)
        speakers = (each for each in self.speakers if len(each) > 1)
        stems = (PurePath(each).stem.replace("_", " ") for each in names)
        return list(
            filter(None, [self.title, *names, *stems, *speakers, *self.tags, *heads, *totals])
        )


@dataclass(frozen=True)
class Analysis:
    """The columns that are computed from a memory's content."""

    extracted: dict[str, Any]
    index: Index


def _facets(tags: list[str], speakers: list[str], issuers: list[str]) -> list[str]:
    """A tag matches whole, and a name by its words."""
    found = {f"tag:{fold(tag)}" for tag in tags}
    for role, names in (("speaker", speakers), ("issuer", issuers)):
        found.update(f"{role}:{word}" for name in names for word in name_words(name))
    return sorted(found)


def name_words(name: str) -> set[str]:
    """What a filter matches it by. "S.L." and "SL" are the same."""
    return set(re.findall(r"\w+", fold(name).replace(".", "")) or [name])


@dataclass(frozen=True)
class Filter:
    """Which of a shelf's memories a listing or a search may give."""

    subject: Subject
    asked: Filtered
    withheld: int
    """How many HIGH memories the caller may not see."""
    added: tuple[datetime, datetime] | None = None
    """When they were added, as against their own dates. It applies to a search with no topic."""

    @property
    def parameters(self) -> dict[str, object]:
        """`wanted` is the SQL type `memory_filter`."""
        asked = self.asked
        # Within a row they go as text, and Postgres reads no offset of 16 hours or more.
        since, until = (each and each.astimezone(UTC) for each in (asked.since, asked.until))
        visible = [Sensitivity.LOW.value, Sensitivity.MEDIUM.value]
        speakers, issuers = ([name] if name else [] for name in (asked.speaker, asked.issuer))
        period = (
            since and since.astimezone(asked.zone).date(),
            until and (until - timedelta.resolution).astimezone(asked.zone).date(),
        )
        more = (asked.kind, asked.status, _facets(asked.tag or [], speakers, issuers) or None)
        sensitivities = visible if self.subject.withholds_high else None
        return self.subject.key | {
            "wanted": (asked.memory_type, since, until, sensitivities, *period, *more),
            "unfiltered": not any([asked.memory_type, since, until, self.withheld, *more]),
        }


async def filter_for(transaction: Transaction, subject: Subject, asked: Filtered) -> Filter:
    withheld = 0
    if subject.withholds_high:
        withheld = (await transaction.one("sensitive_memories", **subject.key))["count"]
    return Filter(subject, asked, withheld)


async def lock_shelf(transaction: Transaction, subject: Subject) -> int:
    """Returns the last place that is taken."""
    return int((await transaction.one("lock_shelf", **subject.key))["last_place"])


async def put(
    transaction: Transaction,
    subject: Subject,
    draft: Draft,
    analysis: Analysis,
    *,
    place: int,
    version: int,
    updated_at: datetime,
) -> Memory:
    issuers = [each.issuer for each in draft.invoices if each.issuer]
    row = vars(draft) | vars(analysis.index) | labels(draft.handling) | subject.key
    row |= {
        "extracted": analysis.extracted,
        "passages": len(analysis.index.spans),
        "characters": len(draft.content),
        "facets": _facets(draft.tags, draft.speakers, issuers),
        "place": place,
        "version": version,
        "updated_at": updated_at,
        "progress": None,
    }
    row |= {name: to_jsonable_python(row[name]) for name in _JSON_COLUMNS}
    as_stored = {name: as_json(row[name]) for name in _JSON_COLUMNS if row[name] is not None}
    await transaction.run("put_memory", **row | as_stored)
    return Memory(**row)


async def get(transaction: Transaction, user_id: UUID, memory_id: UUID | None) -> Memory | None:
    return await transaction.row(Memory, "memory", user_id=user_id, memory_id=memory_id)


async def lock(transaction: Transaction, user_id: UUID, memory_id: UUID) -> Memory | None:
    """It waits for whoever is saving its vectors."""
    return await transaction.row(Memory, "lock_memory", user_id=user_id, memory_id=memory_id)


async def hold(transaction: Transaction, chore: Chore) -> None:
    await transaction.run("hold_memory", **vars(chore))


async def of_file(transaction: Transaction, subject: Subject, hashes: list[str]) -> UUID | None:
    row = await transaction.first("memory_of_file", hashes=hashes, **subject.key)
    return row["memory_id"] if row else None


async def delete(transaction: Transaction, memory: Memory) -> None:
    await transaction.run("delete_memory", user_id=memory.user_id, memory_id=memory.memory_id)
    await release_blobs(transaction, memory)


async def keep_blobs(transaction: Transaction, memory: Memory) -> None:
    """They become as strict as the memory."""
    if refs := _refs(memory):
        handling = as_json(memory.handling.model_dump())
        await transaction.run("keep_blobs", user_id=memory.user_id, refs=refs, handling=handling)


async def release_blobs(transaction: Transaction, old: Memory) -> None:
    """Those that no memory names any more."""
    if refs := _refs(old):
        await transaction.run("release_blobs", user_id=old.user_id, refs=refs)


def _refs(memory: Memory) -> list[str]:
    return list(filter(None, [memory.file_ref, memory.details_ref]))


async def move_vectors(
    transaction: Transaction, old: Memory, content: str, spans: list[Span]
) -> None:
    """A passage that is still in the new content keeps its vector. The others lose theirs."""
    key = {"user_id": old.user_id, "product": old.product, "place": old.place}
    starts = {span.of(content): span.start for span in spans}
    moves = {}
    for row in await transaction.all("embedded_passages", **key):
        start = starts.get(old.content[row["starts_at"] : row["ends_at"]])
        if start != row["starts_at"]:
            moves[row["starts_at"]] = start
    if moves:
        await transaction.run(
            "move_vectors", changed=list(moves), new_starts=list(moves.values()), **key
        )


async def set_status(
    transaction: Transaction,
    chore: Chore,
    status: Status,
    progress: float | None = None,
    error: Notice | None = None,
) -> None:
    stored = as_json(error.model_dump()) if error else None
    await transaction.run(
        "set_memory_status", status=status, progress=progress, error=stored, **vars(chore)
    )


async def save_description(
    transaction: Transaction, chore: Chore, extracted: dict[str, Any]
) -> None:
    await transaction.run("describe_memory", extracted=as_json(extracted), **vars(chore))


async def count(transaction: Transaction, wanted: Filter) -> int:
    return (await transaction.one("count_memories", **wanted.parameters))["count"] or 0


async def newest(transaction: Transaction, wanted: Filter, page: MemoryPage) -> list[Memory]:
    return await transaction.rows(
        Memory,
        "memories",
        limit=page.limit,
        offset=page.offset,
        excerpt=page.excerpt,
        by_date=page.order == "date",
        utc_offset=datetime.now(page.zone).utcoffset(),
        **wanted.parameters,
    )


async def at_places(transaction: Transaction, wanted: Filter, places: list[int]) -> list[Memory]:
    return await transaction.rows(Memory, "memories_at", places=places, **wanted.parameters)
