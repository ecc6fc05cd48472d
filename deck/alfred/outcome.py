"""Finished work, and where it came from."""

from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import Field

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


class Detour(Block):
    """Why the first choice did not answer."""

    reason: str
    tier: Tier
    error: str


def deployment_used(mode: Mode, source: Source, detour: Detour | None) -> DeploymentUsed:
    return DeploymentUsed(
        mode=mode,
        tier_used=source.tier,
        provider_used=source.provider,
        endpoint_used=source.url if source.tier is Tier.SELF_HOSTED else None,
        fallback_activated=detour is not None,
        fallback_reason=detour and detour.reason,
        original_tier=detour and detour.tier,
        original_error=detour and detour.error,
    )


class Origin(Block):
    """Kept beside a stored answer. It holds no content."""

    sources: list[Source]
    detour: Detour | None = None
    confidence: float | None = None
    tokens_input: int | None = None
    tokens_output: int | None = None
    warnings: list[Notice] = Field(default_factory=list)

    @property
    def furthest(self) -> Source:
        """The source that a reply names: an external one, if any part of the content left."""
        return max(self.sources, key=lambda source: (source.tier is Tier.EXTERNAL, source.level))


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
