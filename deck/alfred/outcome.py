"""Finished work, and where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import AliasChoices, ConfigDict, Field

from contract.base import Block, Mode, Notice, Tier
from contract.modules.base import Module
from contract.response import DeploymentUsed
from deck.alfred.routing.targets import Candidate

Data = TypeVar("Data", bound=Block)


class Source(Block):
    """A target that was called."""

    name: str
    tier: Tier
    provider: str
    instance: str
    url: str | None
    model: str | None
    level: int
    module: str
    model_id: str | None = None
    model_version: str | None = None

    @classmethod
    def of(cls, candidate: Candidate, module: Module) -> "Source":
        named = {
            name: value
            for name, value in vars(candidate.target).items()
            if name in cls.model_fields
        }
        return cls(**named, level=candidate.level, module=module.name)

    def is_(self, candidate: Candidate) -> bool:
        target = candidate.target
        return (self.name, self.url, self.model) == (target.name, target.url, target.model)


class FallbackCause(Block):
    """Why the first choice did not answer."""

    reason: str
    tier: Tier
    error: str


def deployment_used(
    mode: Mode, source: Source, fallback_cause: FallbackCause | None
) -> DeploymentUsed:
    return DeploymentUsed(
        mode=mode,
        tier_used=source.tier,
        provider_used=source.provider,
        endpoint_used=source.url if source.tier is Tier.SELF_HOSTED else None,
        fallback_activated=fallback_cause is not None,
        fallback_reason=fallback_cause and fallback_cause.reason,
        original_tier=fallback_cause and fallback_cause.tier,
        original_error=fallback_cause and fallback_cause.error,
    )


class Origin(Block):
    """Which targets made a result, and how that went. It is stored for replays, without content."""

    model_config = ConfigDict(serialize_by_alias=True)

    sources: list[Source]
    # Stored answers have it under the key "detour".
    fallback_cause: FallbackCause | None = Field(
        default=None,
        validation_alias=AliasChoices("fallback_cause", "detour"),
        serialization_alias="detour",
    )
    confidence: float | None = None
    tokens_input: int | None = None
    tokens_output: int | None = None
    warnings: list[Notice] = Field(default_factory=list)

    @property
    def furthest(self) -> Source:
        """The source that the reply names: a provider if any was used, or the deepest fallback."""
        return max(self.sources, key=lambda source: (source.tier is Tier.EXTERNAL, source.level))


def merge_origins(parts: Sequence[Origin]) -> Origin:
    """The origin of a result that was made in parts. Each source and warning is listed once."""
    sources = {each.model_dump_json(): each for part in parts for each in part.sources}
    warnings = {each.message: each for part in parts for each in part.warnings}
    return Origin(
        sources=list(sources.values()),
        fallback_cause=next((part.fallback_cause for part in parts if part.fallback_cause), None),
        tokens_input=_total([part.tokens_input for part in parts]),
        tokens_output=_total([part.tokens_output for part in parts]),
        warnings=list(warnings.values()),
    )


def _total(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


@dataclass(frozen=True)
class Outcome:
    data: Block
    origin: Origin
    coverage: float | None = 1
    partial: bool = False
    intermediate_refs: list[str] = field(default_factory=list)
    replayable: bool = True

    def as_(self, output: type[Data]) -> Data:
        """The data, as the class that its module gives."""
        return output.model_validate(self.data)
