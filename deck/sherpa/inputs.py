"""The bodies and query parameters of Sherpa's routes."""

import unicodedata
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
from deck.config.schema import AnyCase
from deck.sherpa.events.catalogue import CATEGORIES, Category, Label, NotBlank
from deck.sherpa.periods import Period

DEFAULT_PRODUCT = "default"
MEMORY_CHARACTERS = 1_000_000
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


class NewRecording(UserScope):
    transcript_ref: str = Field(max_length=2000)
    """The `storage.output_ref` of a transcription."""
    name: str | None = Field(default=None, max_length=2000)
    trace_id: UUID | None = None


class MemoryEdit(RestrictedInput):
    content: Content | None = None
    memory_type: MemoryType | None = None
    metadata: Document = {}


class Filtered(UserScope, Period):
    memory_type: Annotated[list[MemoryType], BeforeValidator(_listed)] | None = None


class MemoryPage(Filtered, Page):
    pass


class Query(Filtered, RestrictedInput):
    query: Annotated[str, Field(max_length=QUERY_CHARACTERS), AfterValidator(tidy), NotBlank]
    limit: int = Field(default=5, ge=1, le=100)
    offset: Count = 0


class Reembedding(Block):
    model: Label | None = None
