"""The state engine: a pure function of what the events say, the playbook and the time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import get_args
from uuid import UUID

from pydantic import BaseModel

from deck.sherpa.events.catalogue import Level
from deck.sherpa.state.playbooks import Playbook

WEEK = timedelta(days=7)
RECENT = timedelta(days=14)
LONG_SESSION = timedelta(minutes=10)


class Occurrence(BaseModel):
    event_id: UUID
    kind: str | None
    at: datetime


class Facts(BaseModel):
    """What the events up to some moment say."""

    active_at: datetime | None = None
    last_event_id: UUID | None = None
    goal: str | None = None
    goal_sensitivity: str | None = None
    playbook_id: str | None = None
    module_completed_at: datetime | None = None
    long_session_at: datetime | None = None
    blocked_at: datetime | None = None
    open_blockers: list[Occurrence] = []
    interests: list[Occurrence] = []
    """The latest commercial signal of each type."""
    dropped_at: datetime | None = None
    last_sessions_began_at: datetime | None = None
    """The start of the last two sessions."""
    completed_modules: set[str] = set()


@dataclass(frozen=True)
class Levels:
    engagement_level: Level = "medium"
    readiness_level: Level = "low"
    risk_level: Level = "low"


def progress_score(facts: Facts, playbook: Playbook | None) -> int:
    if playbook is None:
        return 0
    done = [each.weight for each in playbook.modules if each.id in facts.completed_modules]
    score = round(100 * sum(done) / sum(each.weight for each in playbook.modules))
    return score if len(done) == len(playbook.modules) else min(score, 99)


def levels(facts: Facts, progress: int, now: datetime) -> Levels:
    """For engagement and readiness, low wins over high. For risk, high wins."""

    def within(moment: datetime | None, span: timedelta) -> bool:
        return moment is not None and now - moment <= span

    idle = now - (facts.active_at or now)
    engagement: Level = "medium"
    if idle > RECENT or facts.open_blockers:
        engagement = "low"
    elif within(facts.module_completed_at, WEEK) and within(facts.long_session_at, WEEK):
        engagement = "high"

    readiness: Level = "medium"
    if progress < 20 or within(facts.blocked_at, RECENT):
        readiness = "low"
    elif progress > 60 and engagement == "high":
        readiness = "high"

    # A drop counts for two sessions or, for a user who has no sessions, for as long as RECENT.
    dropped = within(facts.dropped_at, now - (facts.last_sessions_began_at or now - RECENT))
    risk: Level = "high" if dropped or idle > RECENT else "medium" if idle >= WEEK else "low"
    return Levels(engagement, readiness, risk)


def next_change(facts: Facts, now: datetime) -> datetime | None:
    """The next moment at which time alone could change a level."""
    spans = [
        (facts.active_at, WEEK),
        (facts.active_at, RECENT),
        (facts.module_completed_at, WEEK),
        (facts.long_session_at, WEEK),
        (facts.blocked_at, RECENT),
    ]
    ends = (moment + span + timedelta.resolution for moment, span in spans if moment)
    return min((end for end in ends if end > now), default=None)


def transitions(before: Levels, after: Levels) -> list[tuple[str, dict[str, str]]]:
    """The signals that a change of levels gives, with their payloads."""
    rank = get_args(Level).index
    signals = []
    old, new = before.engagement_level, after.engagement_level
    # High to medium is no drop: it happens to anyone who spends over a week on a module.
    if old != new and (old, new) != ("high", "medium"):
        way = "increase" if rank(new) > rank(old) else "drop"
        signals.append((f"engagement_{way}_detected", {"from": str(old), "to": str(new)}))
    old, new = before.readiness_level, after.readiness_level
    if rank(new) > rank(old):
        signals.append(("readiness_increase_detected", {"from": str(old), "to": str(new)}))
    return signals
