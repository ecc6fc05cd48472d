"""The targets that policy allows, and how each has been answering this DECK."""

from dataclasses import dataclass, field
from typing import Literal

from contract.modules import MODULES
from deck.alfred.alfred import Alfred
from deck.alfred.routing.health import Health, TargetHealth
from ledger.users import User
from providers.base import Target


@dataclass(frozen=True)
class TargetStatus:
    target: Target
    modules: dict[str, TargetHealth] = field(default_factory=dict)
    """By module, since a target has a circuit breaker for each."""

    @property
    def failing(self) -> dict[str, TargetHealth]:
        return {name: health for name, health in self.modules.items() if health.is_failing}

    @property
    def outstanding(self) -> int:
        return sum(health.outstanding for health in self.modules.values())

    @property
    def state(self) -> Literal["open", "failing", "partly", "healthy", "idle"]:
        if self.failing:
            if not max(self.modules.values(), key=lambda each: each.last_outcome_at).is_failing:
                return "partly"
            return "open" if any(each.is_open for each in self.failing.values()) else "failing"
        return "healthy" if any(each.model_id for each in self.modules.values()) else "idle"


def targets(alfred: Alfred, health: Health, user: User) -> list[TargetStatus]:
    """Self-hosted ones first."""
    called = [module for module in MODULES.values() if not module.in_deck]
    plans = [alfred.usual_plan(user, module) for module in called]
    plans += [alfred.usual_plan(user, each, "penny") for each in called if each.component]
    found: dict[tuple[str, str | None], TargetStatus] = {}
    for plan in plans:
        for candidate in plan.permitted:
            target = candidate.target
            status = found.setdefault((target.name, target.url), TargetStatus(target))
            status.modules[plan.module.name] = health.of(candidate)
    return sorted(found.values(), key=lambda each: each.target.tier != "SELF_HOSTED")
