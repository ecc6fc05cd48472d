"""The request, in its FULL and LITE profiles. DECK fills the blocks that either leaves out."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

from pydantic import AwareDatetime, ConfigDict, Field, SecretStr, StringConstraints

from contract.base import (
    Block,
    Count,
    Encryption,
    Mode,
    Name,
    Positive,
    Priority,
    Profile,
    Sensitivity,
    Sha256,
    Tier,
    Usd,
)

CONTRACT_VERSION: Literal["2.1"] = "2.1"

VaultRef = Annotated[str, StringConstraints(pattern=r"^kv://[\w./-]+$", max_length=200)]
Text = Annotated[str, StringConstraints(max_length=2000)]
# Postgres would store a later or earlier time that Python cannot read back.
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]


class Envelope(Block):
    trace_id: UUID
    idempotency_key: Sha256
    parent_trace_id: UUID | None = None
    step_id: UUID = Field(default_factory=uuid4)
    step_index: Positive = 1
    total_steps: Positive | None = None
    timestamp_init: AwareDatetime | None = None
    ttl_ms: Positive | None = None
    provider_timeout_ms: Positive | None = None


class Routing(Block):
    module: Name
    version: Annotated[str, StringConstraints(pattern=r"^\d{1,4}(\.\d{1,4}){0,2}$")] | None = None
    provider_preference: list[Name] = Field(default_factory=list, max_length=50)
    fallback_chain: list[Name] = Field(default_factory=list, max_length=50)
    max_fallback_level: Count | None = None


class Dataset(Block):
    codigo: Text | None = None
    tipo: Literal["knowledge", "examples", "rules", "vocabulary", "context", "persona"]
    contenido: str | list[Any] | dict[str, Any]


class Tags(Block):
    hst: list[Text] = Field(default_factory=list)
    hsu: list[Text] = Field(default_factory=list)
    emp: list[Text] = Field(default_factory=list)
    pjt: list[Text] = Field(default_factory=list)


class Ambiente(Block):
    """An open set of environment variables, of which the contract names four."""

    model_config = ConfigDict(extra="allow")

    timezone: Name | None = None
    locale: Name | None = None
    currency: Name | None = None
    session_type: Name | None = None


class Context(Block):
    lang: Annotated[str, StringConstraints(max_length=35)] | None = None
    mode: Name | None = None
    pii_filter: bool = False
    bandera_id: UUID | None = None
    player_id: UUID | None = None
    method_hash: Sha256 | None = None
    human_readable: Text | None = None
    system_instruction: str | None = None
    datasets: list[Dataset] = Field(default_factory=list)
    tags: Tags = Field(default_factory=Tags)
    ambiente: Ambiente = Field(default_factory=Ambiente)


PayloadType = Literal["text", "image", "audio", "document", "structured"]


class Payload(Block):
    type: PayloadType
    encoding: Literal["utf-8", "base64", "url"] = "utf-8"
    content: str | list[Any] | dict[str, Any] | None = Field(default=None, repr=False)
    """Left out when `storage.input_ref` names content that DECK already holds."""
    content_hash: Sha256 | None = None
    schema_expected: Name | None = None
    options: dict[str, Any] = Field(default_factory=dict, repr=False)


class BatchMode(StrEnum):
    SEQUENTIAL = "SEQUENTIAL"
    PARALLEL = "PARALLEL"


class Batch(Block):
    is_batch: bool = False
    batch_id: UUID | None = None
    item_index: Count | None = None
    items_total: Count | None = None
    batch_mode: BatchMode | None = None
    batch_priority: Priority | None = None
    batch_deadline: Moment | None = None


class Location(StrEnum):
    INTERNAL = "internal"
    EXTERNAL = "external"
    LOCAL_EPHEMERAL = "local_ephemeral"
    CLIENT_SIDE = "client_side"


class Storage(Block):
    input_location: Location = Location.INTERNAL
    input_ref: Text | None = None
    output_location: Location = Location.INTERNAL
    output_ref: Text | None = None
    persist_intermediate: bool = False
    retention_days: Count | None = None


class Security(Block):
    encryption_profile: Encryption = Encryption.E2E_BASIC
    data_sensitivity: Sensitivity = Sensitivity.MEDIUM
    key_vault_ref: VaultRef | None = None
    pii_detected: bool = False
    gdpr_relevant: bool = False


class SelfHosted(Block):
    endpoint: Text | None = None
    timeout_ms: Positive | None = None
    retry_on_failure: bool | None = None


class External(Block):
    providers_allowed: list[Name] | None = None
    providers_blocked: list[Name] = Field(default_factory=list)
    max_cost_per_request: Usd | None = None
    llm_provider: Name | None = None
    tts_provider: Name | None = None


class Credential(Block):
    api_key: SecretStr = Field(min_length=1)


class Component(Block):
    preference: list[Tier]


class Deployment(Block):
    mode: Mode | None = None
    tier_preference: list[Tier] = Field(default_factory=list)
    components: dict[Literal["asr", "llm", "tts"], Component] = Field(default_factory=dict)
    self_hosted: SelfHosted = Field(default_factory=SelfHosted)
    external: External = Field(default_factory=External)
    credentials_ref: VaultRef | None = None
    credentials: dict[Name, Credential] | None = Field(default=None, exclude=True)


class Request(Block):
    contract_version: Literal["2.0", "2.1"]
    profile: Profile
    envelope: Envelope
    routing: Routing
    payload: Payload
    context: Context = Field(default_factory=Context)
    batch: Batch = Field(default_factory=Batch)
    storage: Storage = Field(default_factory=Storage)
    security: Security = Field(default_factory=Security)
    deployment: Deployment = Field(default_factory=Deployment)


class SessionStart(Block):
    """The message that opens a voice session."""

    type: Literal["session_start"]
    deployment: Deployment = Field(default_factory=Deployment)
    security: Security = Field(default_factory=Security)
    planos: dict[str, Any] = Field(default_factory=dict)
    options: dict[Literal["asr", "llm", "tts"], dict[str, Any]] = Field(default_factory=dict)
    """The `payload.options` of each component's module."""
    pause_ms: Annotated[int, Field(ge=250, le=5000)] = 500
    """The silence that ends an utterance."""
