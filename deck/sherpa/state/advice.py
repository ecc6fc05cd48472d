"""What to do next. A signal's weight halves each week, so recent events come first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from contract.base import Record
from deck.sherpa.events.catalogue import Level
from deck.sherpa.state.playbooks import Module, Playbook, Stage
from deck.sherpa.state.rules import RECENT, WEEK, Facts, Occurrence

HALF_LIFE = WEEK

_OFFERS = {
    "call_intent_detected": ("schedule_call", 0.9),
    "urgency_detected": ("prioritize_follow_up", 0.65),
    "pricing_interest_detected": ("share_pricing", 0.6),
    "upgrade_interest_detected": ("offer_upgrade", 0.6),
}
_WORDING = {
    "en": {
        "next_module": "Continue with module {number}",
        "ready": "You are ready for the next module: {title}",
        "resolve_blocker": "Resolve what is blocking progress",
        "re_engage": "Pick up where you left off",
        "declare_goal": "Set a goal",
        "choose_playbook": "Choose a playbook",
        "review_results": "Review the results of the playbook",
        "schedule_call": "Schedule a call",
        "prioritize_follow_up": "Follow up without delay",
        "share_pricing": "Share the prices",
        "offer_upgrade": "Present the higher plan",
    },
    "es": {
        "next_module": "Continuar con Módulo {number}",
        "ready": "Estás listo para el siguiente módulo: {title}",
        "resolve_blocker": "Resolver lo que impide avanzar",
        "re_engage": "Retomar donde lo dejaste",
        "declare_goal": "Definir un objetivo",
        "choose_playbook": "Elegir un playbook",
        "review_results": "Revisar los resultados del playbook",
        "schedule_call": "Agendar una llamada",
        "prioritize_follow_up": "Dar seguimiento cuanto antes",
        "share_pricing": "Compartir los precios",
        "offer_upgrade": "Presentar el plan superior",
    },
}


class Recommendation(Record):
    type: str
    priority: Level
    title: str
    action: str
    payload: dict[str, Any]


@dataclass(frozen=True)
class Advice:
    type: str
    action: str
    title: str
    weight: float
    payload: dict[str, Any] = field(default_factory=dict)
    step: str | None = None
    """Its name as the next best action, where that is not `action`."""

    def recommendation(self) -> Recommendation:
        weight = self.weight
        priority: Level = "high" if weight >= 0.7 else "medium" if weight >= 0.35 else "low"
        return Recommendation(priority=priority, **vars(self))


def position(facts: Facts, playbook: Playbook) -> tuple[Stage, Module | None]:
    """The first module that is not completed, and its stage."""
    for stage in playbook.stages:
        for module in stage.modules:
            if module.id not in facts.completed_modules:
                return stage, module
    return playbook.stages[-1], None


def advise(
    facts: Facts, playbook: Playbook | None, now: datetime, language: str | None = None
) -> list[Advice]:
    """Never empty. The first is the next best action. The language is the playbook's by default."""
    wording = _WORDING[language or (playbook.language if playbook else "en")]

    def plain(kind: str, action: str, weight: float, **payload: object) -> Advice:
        return Advice(kind, action, wording[action], weight, payload)

    def freshness(event: Occurrence) -> float:
        return float(0.5 ** ((now - event.at) / HALF_LIFE))

    advice = []
    for each in facts.open_blockers:
        named = {"blocker_id": str(each.event_id), "blocker_type": each.kind}
        advice.append(plain("blocker", "resolve_blocker", 0.4 + 0.6 * freshness(each), **named))
    for each in facts.interests:
        if now - each.at <= RECENT:
            action, weight = _OFFERS[str(each.kind)]
            advice.append(plain("commercial", action, weight * freshness(each)))
    if facts.active_at and now - facts.active_at >= WEEK:
        advice.append(plain("engagement", "re_engage", 0.8))
    if facts.goal is None:
        advice.append(plain("goal", "declare_goal", 0.4))
    if playbook is None:
        advice.append(plain("playbook", "choose_playbook", 0.35))
    else:
        advice += _from_playbook(facts, playbook, wording)
    return sorted(advice, key=lambda each: -each.weight)


def _from_playbook(facts: Facts, playbook: Playbook, wording: dict[str, str]) -> Iterator[Advice]:
    stage, module = position(facts, playbook)
    resources = playbook.resources
    if module is None:
        yield Advice("playbook", "review_results", wording["review_results"], 0.75)
    else:
        number = playbook.modules.index(module) + 1
        title = wording["next_module"].format(number=number)
        payload = {"module_id": module.id, "message": wording["ready"].format(title=module.title)}
        step = f"complete_module_{number}"
        yield Advice("next_module", "navigate_to_module", title, 0.75, payload, step)
        resources = [*module.resources, *stage.resources, *resources]
    wanted = {None, *(each.kind for each in facts.open_blockers)}
    for resource in resources:
        if resource.blocker_type in wanted:
            weight = 0.65 if resource.blocker_type else 0.5
            link = resource.model_dump(include={"url"}, exclude_none=True)
            yield Advice("resource", "show_resource", resource.title, weight, link)
