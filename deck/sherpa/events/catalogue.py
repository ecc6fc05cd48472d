"""The event types, their categories and their payloads."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

Category = Literal["interaction", "progress", "artifact", "signal", "commercial"]
Level = Literal["low", "medium", "high"]
Label = Annotated[str, StringConstraints(min_length=1, max_length=200)]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


NotBlank = AfterValidator(_not_blank)
Words = Annotated[str, NotBlank]


class Payload(BaseModel):
    """Checks the keys that it knows. The payload is stored as it came, other keys included."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True)

    playbook_id: Label | None = None
    module_id: Label | None = None


class Goal(Payload):
    goal_text: Words
    goal_type: str | None = None
    timeframe: str | None = None
    priority: Level | None = None
    company_size: str | int | None = None


class ModuleProgress(Payload):
    module_name: str | None = None
    completion_time_seconds: float | None = Field(default=None, ge=0, strict=True)
    score: float | None = Field(default=None, ge=0, le=100, strict=True)


class Blocker(Payload):
    blocker_text: Words | None = None
    blocker_type: Label | None = None
    severity: Level | None = None
    raw_message: str | None = None


class Resolution(Payload):
    """Names one blocker's event, or a type. With neither, every blocker is resolved."""

    # Postgres reads it as it came, and knows fewer spellings of a UUID than pydantic does.
    blocker_id: str | None = Field(default=None, pattern=r"^(?i)([0-9a-f]{4}-?){7}[0-9a-f]{4}$")
    blocker_type: Label | None = None


class Interest(Payload):
    phrase: str | None = None
    interest_level: Level | None = None
    context: str | None = None
    related_offer: Label | None = None


_BY_CATEGORY: dict[Category, dict[str, type[Payload]]] = {
    "interaction": {
        "user_message_submitted": Payload,
        "sherpa_response_generated": Payload,
        "user_goal_declared": Goal,
        "user_constraint_declared": Payload,
        "session_started": Payload,
        "session_ended": Payload,
    },
    "progress": {
        "module_started": ModuleProgress,
        "module_completed": ModuleProgress,
        "task_completed": Payload,
        "milestone_reached": Payload,
        "content_consumed": Payload,
    },
    "artifact": {
        "plan_generated": Payload,
        "summary_generated": Payload,
        "checklist_generated": Payload,
        "framework_applied": Payload,
    },
    "signal": {
        "engagement_increase_detected": Payload,
        "engagement_drop_detected": Payload,
        "blocker_detected": Blocker,
        "blocker_resolved": Resolution,
        "readiness_increase_detected": Payload,
    },
    "commercial": {
        "pricing_interest_detected": Interest,
        "urgency_detected": Interest,
        "call_intent_detected": Interest,
        "upgrade_interest_detected": Interest,
    },
}
CATEGORIES = {kind: category for category, kinds in _BY_CATEGORY.items() for kind in kinds}
PAYLOADS = {kind: model for kinds in _BY_CATEGORY.values() for kind, model in kinds.items()}
COMMERCIAL = list(_BY_CATEGORY["commercial"])
LEVEL_SIGNALS = (
    "engagement_increase_detected",
    "engagement_drop_detected",
    "readiness_increase_detected",
)

WORDLESS_KEYS = (
    *("playbook_id", "module_id", "score", "completion_time_seconds", "priority", "severity"),
    *("blocker_id", "blocker_type", "interest_level", "related_offer", "source_event_id"),
    *("artifact_id", "artifact_type", "sherpa_id", "duration_seconds", "abandoned"),
)
"""What a payload keeps when its words are forgotten: ids, labels and numbers."""
_TEXT_KEYS = (
    *("message", "text", "content", "message_text", "response", "response_text"),
    *("goal_text", "constraint_text", "blocker_text", "phrase", "raw_message"),
)


def text_of(payload: dict[str, Any]) -> str:
    """What was said, under whichever of the usual keys the client put it."""
    texts = (payload.get(key) for key in _TEXT_KEYS)
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")
