"""The JSON that DECK's own routes answer with, for the client's types and for OpenAPI.

The command line imports this, so it stays light. Tests hold real replies against it.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict


@dataclass(frozen=True)
class _Format:
    name: str

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, str]:
        return {"type": "string", "format": self.name}


Id = Annotated[str, _Format("uuid")]
Time = Annotated[str, _Format("date-time")]
Day = Annotated[str, _Format("date")]
Object = dict[str, Any]
Level = Literal["low", "medium", "high"]
Tier = Literal["SELF_HOSTED", "EXTERNAL"]
Mode = Literal["SELF_HOSTED", "EXTERNAL", "SEMI"]
Sensitivity = Literal["LOW", "MEDIUM", "HIGH", "SECRET"]


class Note(TypedDict):
    code: str
    message: str


# Requests and content


class Stored(TypedDict):
    ref: str
    sha256: str
    size_bytes: int


class AboutContent(Stored):
    expires_at: Time
    warnings: list[Note]


class Progress(TypedDict):
    """Seconds of audio done so far, and a note on any slow step, such as loading a model."""

    done_s: float
    total_s: float | None
    note: str


class Attempt(TypedDict):
    target: str
    level: int
    tier: Tier
    instance: str
    endpoint: str | None
    model: str | None
    breaker: Literal["open", "closed"]


class Plan(TypedDict):
    mode: Mode
    sensitivity: Sensitivity
    max_cost_per_request: float | None
    attempts: list[Attempt]
    skipped: dict[str, str]
    warnings: list[Note]


# The ledger


class _Row(TypedDict):
    user_id: Id
    trace_id: Id
    run_id: Id
    batch_id: Id | None
    profile: Literal["FULL", "LITE"] | None
    module_name: str
    step_type: str
    status_code: str
    error_code: str | None
    error_message: str | None
    deployment_used: Object | None
    provider_used: str | None
    model_id: str | None
    input_hash: str | None
    input_ref: str | None
    output_hash: str | None
    output_ref: str | None
    confidence: float | None
    coverage: float | None
    validation_passed: bool | None
    schema_valid: bool | None
    data_sensitivity: Sensitivity | None
    human_readable: str | None
    timestamp_created: Time
    duration_ms: int | None
    cost_units: float | None
    cost_currency: str
    target: NotRequired[str | None]
    """The endpoint or provider, by its name in the policy."""
    damage: NotRequired[list[str]]
    """What a check of its request against the seals found. Empty if nothing."""


class EndedRequest(_Row):
    """A request that has ended, with the cost of all its attempts."""

    unknown_costs: int


class Step(_Row):
    """A row of SYS_LOG."""

    id: Id
    parent_trace_id: Id | None
    step_id: Id
    caller_step_id: Id | None
    idempotency_key: str | None
    step_index: int
    batch_item_index: int | None
    batch_items_total: int | None
    timestamp_started: Time | None
    timestamp_completed: Time | None
    queue_wait_ms: int | None
    module_version: str | None
    provider_requested: str | None
    fallback_level: int | None
    model_version: str | None
    retries: int | None
    input_size_bytes: int | None
    input_type: str | None
    output_size_bytes: int | None
    intermediate_refs: list[str] | None
    tokens_input: int | None
    tokens_output: int | None
    bandera_id: Id | None
    player_id: Id | None
    method_hash: str | None
    encryption_profile: str | None
    key_vault_ref: str | None
    pii_detected: bool | None
    policy: Object | None
    detail: Object | None
    audit_status: str
    audit_light_ts: Time | None
    audit_deep_ts: Time | None
    audit_result: list[Object] | None
    blockchain_pending: bool
    blockchain_tx_ref: str | None
    notario_batch_id: Id | None


class DayCost(TypedDict):
    day: Day
    module: str
    provider: str | None
    tier: Tier | None
    calls: int
    answered: int
    unknown_costs: int
    cost_usd: float | None


class Costs(TypedDict):
    rows: list[DayCost]
    total_usd: float
    unknown_costs: int
    self_hosted_share: float | None


class ExternalCall(TypedDict):
    timestamp_created: Time
    trace_id: Id
    user_id: Id
    module_name: str
    provider_used: str | None
    model_id: str | None
    status_code: str
    input_type: str | None
    input_size_bytes: int | None
    data_sensitivity: Sensitivity | None
    human_readable: str | None
    cost_units: float | None
    masked: bool | None
    fallback_reason: str | None
    part: Object | None


# Batches


class Item(TypedDict):
    item_index: int
    trace_id: Id
    name: str | None
    status: str
    output_ref: str | None
    error_code: str | None
    error_message: str | None
    expires_at: Time | None
    """When its result will be deleted. After that, its status is EXPIRED."""
    warnings: list[Note]


class ItemResult(Item):
    data: Object | None


class Wait(TypedDict):
    """A module's items wait for one of these targets to answer, and then go on."""

    module_name: str
    targets: list[str]
    reason: str
    since: Time


class BatchSummary(TypedDict):
    batch_id: Id
    mode: Literal["SEQUENTIAL", "PARALLEL"]
    priority: Literal["LOW", "NORMAL", "HIGH"]
    deadline: Time | None
    created_at: Time
    items_total: int
    status: Literal["PENDING", "RUNNING", "COMPLETED", "CANCELLED"]
    counts: dict[str, int]
    waiting_for: list[Wait]
    with_warnings: int
    """Items whose result has warnings."""
    expires_at: Time | None
    """When the first of its results will be deleted."""
    retryable: int
    not_retryable: int
    """Items that lack a whole result, and whose requests are no longer kept."""


class BatchStatus(BatchSummary):
    items: list[Item]


class RetriedBatch(BatchStatus):
    retried: int
    warnings: list[Note]


# Memories


class Memory(TypedDict):
    memory_id: Id
    content: str
    memory_type: Literal["episodic", "identity", "inference", "summary"]
    product: str
    sensitivity: Sensitivity
    mode: Mode
    source: Object
    metadata: Object
    source_session_id: Id | None
    created_at: Time
    updated_at: Time


class NoMemory(TypedDict):
    memory_id: None


class MemoryMatch(Memory):
    similarity: float | None
    score: float
    passage: str
    offset_s: float | None


class _Listing(TypedDict):
    withheld: int
    warnings: list[Note]


class Memories(_Listing):
    memories: list[Memory]


class Matches(_Listing):
    memories: list[MemoryMatch]
    search_mode: Literal["hybrid", "keyword"]
    space: str | None


class Forgotten(TypedDict):
    memory_id: Id
    status: Literal["forgotten"]


class EmbeddingStatus(TypedDict):
    model: str | None
    next_model: str | None
    waiting: int
    set_aside: int
    error: str | None


# Events, state, sessions and artifacts


class Captured(TypedDict):
    event_id: Id
    status: Literal["created", "duplicate"]
    state_updated: bool
    signals: list[str]


class Event(TypedDict):
    event_id: Id
    event_type: str
    event_category: str
    session_id: Id | None
    payload: Object
    playbook_id: str | None
    module_id: str | None
    derived: bool
    sensitivity: Sensitivity
    mode: Mode
    created_at: Time
    sequence: int
    space: str | None


class State(TypedDict):
    user_id: Id
    product: str
    playbook_id: str | None
    active_goal: str | None
    current_stage: str | None
    progress_score: int
    engagement_level: Level
    readiness_level: Level
    risk_level: Level
    next_best_action: str
    next_best_action_payload: Object
    last_event_id: Id | None
    updated_at: Time
    withheld: NotRequired[list[str]]


class Recommendation(TypedDict):
    type: str
    priority: Level
    title: str
    action: str
    payload: Object


class StartedSession(TypedDict):
    session_id: Id
    started_at: Time


class _Ending(TypedDict):
    ended_at: Time | None
    summary: str | None
    summary_method: str | None
    memory_id: Id | None


class EndedSession(_Ending):
    duration_seconds: int


class Session(StartedSession, _Ending):
    sherpa_id: str
    playbook_id: str | None
    metadata: Object
    abandoned: bool


class AddedArtifact(TypedDict):
    artifact_id: Id


class DeletedArtifact(AddedArtifact):
    status: Literal["deleted"]


class ArtifactSummary(AddedArtifact):
    session_id: Id | None
    artifact_type: str
    title: str | None
    created_at: Time


class Artifact(ArtifactSummary):
    user_id: Id
    product: str
    content: Object | list[Any] | str


class UserProfile(TypedDict):
    user_id: Id
    email: str | None
    name: str | None
    profile: Object
    created_at: Time
    updated_at: Time | None


# Users, keys, audits and seals


class Token(TypedDict):
    user_id: Id
    token: str | None


class DataKey(TypedDict):
    user_id: Id
    email: str | None
    name: str
    key_id: Id
    created_at: Time
    retired_at: Time | None
    files: int


class Keys(TypedDict):
    keys: list[DataKey]
    master_key_id: NotRequired[str]
    rotation_unfinished: NotRequired[bool]


class Rotation(TypedDict):
    master_key_id: str
    data_keys: int
    files: int


class LightAudit(TypedDict):
    requests: int
    steps: int
    findings: int


class DeepAudit(TypedDict):
    status: Literal["done", "not run"]
    reason: str | None
    reviewed: int
    findings: int
    waiting: int


class Problem(TypedDict):
    problem: str
    trace_id: Id | None
    step_id: Id | None
    message: str


class Verification(TypedDict):
    ok: bool
    tree_size: int
    steps: int
    erased_steps: int
    problem_count: int
    problems: list[Problem]


class Audits(TypedDict):
    light: LightAudit
    deep: DeepAudit
    log: NotRequired[Verification]
    warnings: NotRequired[list[str]]


class Finding(TypedDict):
    found_at: Time
    auditor: Literal["LIGHT", "DEEP"]
    rule: str
    message: str
    trace_id: Id | None
    step_id: Id | None
    user_id: Id


class Findings(TypedDict):
    findings: list[Finding]
    total: int


class Anchor(TypedDict):
    tree_size: int
    checkpoint: str
    ots: str
    tx_ref: str | None


class Seal(TypedDict):
    light: LightAudit
    sealed: int
    public_key: str
    tree_size: int
    checkpoint: str | None
    anchor: Anchor | None
    warnings: list[str]


class Export(TypedDict):
    format: Literal["deck-export-1"]
    user_id: Id
    exported_at: Time
    tables: dict[str, list[Object]]
    queued_requests: list[Object]
    content: list[Object]


class Erasure(TypedDict):
    erased: Id
    stand_in: Id
    files_rewritten: bool
