"""The bodies and query parameters of Sherpa's routes."""

import unicodedata
from datetime import date
from typing import Annotated, Any, Literal, Self
from uuid import UUID, uuid4

import orjson
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    StringConstraints,
    model_validator,
)

from contract.base import Block, Count, Mode, Sensitivity
from contract.modules.asr_engine import MAX_PROMPT_CHARACTERS, MAX_SPEAKERS
from deck.config.schema import AnyCase
from deck.sherpa.events.catalogue import CATEGORIES, Category, Label, NotBlank
from deck.sherpa.periods import Period, ZoneName
from media.text.folding import fold

DEFAULT_PRODUCT = "default"
MEMORY_CHARACTERS = 1_000_000
TITLE_CHARACTERS = 300
QUERY_CHARACTERS = 4000
DOCUMENT_BYTES = 256 * 1024


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\r\n", "\n"))


def _check_numbers(value: object) -> None:
    """Postgres gives 1e30 back as an integer of 31 digits, which orjson cannot write."""
    if isinstance(value, int | float) and abs(value) >= 2**63:
        raise ValueError("holds a number that does not fit 64 bits; send it as text")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_numbers(item)


def _storable(document: object) -> object:
    _check_numbers(document)
    if len(orjson.dumps(document)) > DOCUMENT_BYTES:
        raise ValueError(f"may hold {DOCUMENT_BYTES // 1024} KB at most")
    return document


def _plausible(moment: AwareDatetime) -> AwareDatetime:
    if not 1900 < moment.year < 9000:
        raise ValueError("the year is out of range")
    return moment


def _listed(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _one_line(text: str) -> str:
    return " ".join(tidy(text).split())


def _distinct(tags: list[str]) -> list[str]:
    return list({fold(tag): tag for tag in tags if tag}.values())


def _in_the_catalogue(event_type: str) -> str:
    if event_type not in CATEGORIES:
        raise ValueError(f"must be one of {', '.join(CATEGORIES)}")
    return event_type


EventType = Annotated[str, AfterValidator(_in_the_catalogue)]
Document = Annotated[dict[str, Any], AfterValidator(_storable)]
Time = Annotated[AwareDatetime, AfterValidator(_plausible)]
Product = Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,50}$")]
MemoryType = Literal["episodic", "identity", "inference", "summary"]
ArtifactType = Literal["plan", "summary", "checklist", "framework", "report"]
Content = Annotated[str, Field(max_length=MEMORY_CHARACTERS), AfterValidator(tidy), NotBlank]
QueryText = Annotated[str, Field(max_length=QUERY_CHARACTERS), AfterValidator(tidy), NotBlank]
Kind = Literal["note", "conversation", "recording", "document", "invoice"]
FileKind = Literal["recording", "document", "invoice"]
Status = Literal["waiting", "reading", "ready", "failed"]
Title = Annotated[str, Field(max_length=TITLE_CHARACTERS), AfterValidator(_one_line)]
ShortName = Annotated[str, Field(max_length=100), AfterValidator(_one_line)]
Tags = Annotated[
    list[ShortName], Field(max_length=100), BeforeValidator(_listed), AfterValidator(_distinct)
]
OwnDate = Annotated[date, Field(gt=date(1000, 1, 1), lt=date(9000, 1, 1))]
Excerpt = Annotated[int, Field(ge=0, le=MEMORY_CHARACTERS)]


class UserScope(Block):
    user_id: UUID | None = None
    """The token's own user, if left out."""
    product: Product | None = None


class RestrictedInput(UserScope):
    sensitivity: Annotated[Sensitivity, AnyCase] | None = None
    mode: Annotated[Mode, AnyCase] | None = None


class Page(UserScope):
    limit: int = Field(default=20, ge=1, le=1000)
    offset: Count = 0


class Moment(UserScope):
    at: Time | None = None


class NewEvent(RestrictedInput):
    event_id: UUID = Field(default_factory=uuid4)
    session_id: UUID | None = None
    event_type: EventType
    event_category: Category | None = None
    payload: Document = {}
    playbook_id: Label | None = None
    module_id: Label | None = None
    created_at: Time | None = None

    @model_validator(mode="after")
    def _in_its_category(self) -> Self:
        if self.event_category not in (None, category := CATEGORIES[self.event_type]):
            raise ValueError(f"the event_category of {self.event_type} is {category}")
        return self


class Timeline(UserScope):
    event_type: Annotated[list[EventType], BeforeValidator(_listed)] = list(CATEGORIES)
    before: UUID | None = None
    """The last event of the page before."""
    limit: int = Field(default=50, ge=1, le=200)


class NewSession(RestrictedInput):
    sherpa_id: Label
    playbook_id: Label | None = None
    metadata: Document = {}
    started_at: Time | None = None


class SessionEnd(UserScope):
    session_id: UUID
    ended_at: Time | None = None


class NewArtifact(RestrictedInput):
    session_id: UUID | None = None
    artifact_type: ArtifactType
    title: Label | None = None
    content: Annotated[dict[str, Any] | list[Any] | str, AfterValidator(_storable)]


class ProfileEdit(UserScope):
    name: Label | None = None
    profile: Document = {}
    """Merged into the one that the user has. A null removes its key."""


class NewMemory(RestrictedInput):
    content: Content
    memory_type: MemoryType = "episodic"
    metadata: Document = {}
    source_session_id: UUID | None = None
    created_at: Time | None = None
    title: Title | None = None
    date: OwnDate | None = None
    tags: Tags = []
    memory_id: UUID = Field(default_factory=uuid4)
    """If the user has a memory with this id, that one is given and nothing is added."""


class ReadingOptions(Block):
    kind: FileKind | None = None
    """Otherwise told from the content."""
    lang: Annotated[str, Field(max_length=35)] | None = None
    num_speakers: Annotated[int, Field(ge=1, le=MAX_SPEAKERS)] | None = None
    vocabulary: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)] | None = None
    """Names and terms to spell rightly in a transcript."""
    modified_at: Time | None = None
    """The file's. It gives the date if neither the content nor the name does."""
    timezone: ZoneName | None = None


class NewFile(RestrictedInput, ReadingOptions):
    name: Annotated[str, Field(max_length=2000), AfterValidator(_one_line), NotBlank]
    title: Title | None = None
    date: OwnDate | None = None
    tags: Tags = []


class Retry(UserScope):
    kind: FileKind | None = None
    """To read it as, if it was taken for another."""


class NewRecording(UserScope):
    transcript_ref: str = Field(max_length=2000)
    """The `storage.output_ref` of a transcription."""
    name: str | None = Field(default=None, max_length=2000)
    trace_id: UUID | None = None


class OneMemory(UserScope):
    excerpt: Excerpt | None = None
    """Give only this many characters of `content`."""


class DetailsAsked(UserScope):
    words: bool = True
    """Whether to give the time of each word."""


class LineEdit(Block):
    index: Count
    """In `segments`, from 0."""
    text: Annotated[str, Field(max_length=MEMORY_CHARACTERS), AfterValidator(_one_line)] | None = (
        None
    )
    """An empty one removes the line."""
    speaker: Annotated[ShortName, NotBlank] | None = None


class MemoryEdit(RestrictedInput):
    """What is left out stays as it is."""

    version: Count | None = None
    """Of the copy that was edited. If the memory has changed since, the edit is refused."""
    content: Content | None = None
    memory_type: MemoryType | None = None
    metadata: Document = {}
    title: Title | None = None
    date: OwnDate | None = None
    tags: Tags | None = None
    lines: list[LineEdit] = Field(default=[], max_length=10_000)
    speakers: dict[ShortName, Annotated[ShortName, NotBlank]] = {}
    """New names, by the present ones."""
    fields: Document = {}
    """An invoice's new values, by name."""
    invoice: Count = 0
    """Which of the file's invoices `fields` are of, from 0."""

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if (self.lines or self.speakers or self.fields) and self.version is None:
            raise ValueError("lines, speakers and fields need the `version` that you edited")
        if self.lines and self.content:
            raise ValueError("give either lines or content")
        return self


class Filtered(UserScope, Period):
    memory_type: Annotated[list[MemoryType], BeforeValidator(_listed)] | None = None
    kind: Annotated[list[Kind], BeforeValidator(_listed)] | None = None
    status: Annotated[list[Status], BeforeValidator(_listed)] | None = None
    tag: Tags | None = None
    """A memory must have them all."""
    speaker: ShortName | None = None
    issuer: Title | None = None
    """Like `speaker`, one or more words of the name."""


class MemoryPage(Filtered, Page, OneMemory):
    order: Literal["added", "date"] = "added"


class Query(Filtered, RestrictedInput):
    query: QueryText
    limit: int = Field(default=5, ge=1, le=100)
    offset: Count = 0


class Reembedding(Block):
    model: Label | None = None
