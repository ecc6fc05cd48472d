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

# The reasons for engagement, for readiness and for risk, each with the level that it gives.
_LEVELS: dict[str, Level] = {
    "idle": "low", "blocked": "low", "active": "medium", "busy": "high",
    "early": "low", "lately_blocked": "low", "under_way": "medium", "advanced": "high",
    "present": "low", "quiet": "medium", "dropped": "high", "gone": "high",
}  # fmt: skip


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
    unblocked_at: datetime | None = None
    open_blockers: list[Occurrence] = []
    interests: list[Occurrence] = []
    """The latest commercial signal of each type."""
    dropped_at: datetime | None = None
    signalled_at: dict[str, datetime] = {}
    """The latest signal of each type that a change of level gives."""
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
    return Levels(**{name: _LEVELS[why] for name, why in reasons(facts, progress, now).items()})


def reasons(facts: Facts, progress: int, now: datetime) -> dict[str, str]:
    """The rule that decides each level.

    For engagement and readiness, low wins over high. For risk, high wins.
    """

    def within(moment: datetime | None, span: timedelta) -> bool:
        return moment is not None and now - moment <= span

    idle = now - (facts.active_at or now)
    engagement = "active"
    if idle > RECENT:
        engagement = "idle"
    elif facts.open_blockers:
        engagement = "blocked"
    elif within(facts.module_completed_at, WEEK) and within(facts.long_session_at, WEEK):
        engagement = "busy"

    readiness = "under_way"
    if progress < 20:
        readiness = "early"
    elif within(facts.blocked_at, RECENT):
        readiness = "lately_blocked"
    elif progress > 60 and engagement == "busy":
        readiness = "advanced"

    risk = "present"
    if idle > RECENT:
        risk = "gone"
    # A drop counts for two sessions or, for a user who has no sessions, for as long as RECENT.
    elif within(facts.dropped_at, now - (facts.last_sessions_began_at or now - RECENT)):
        risk = "dropped"
    elif idle >= WEEK:
        risk = "quiet"
    return {"engagement_level": engagement, "readiness_level": readiness, "risk_level": risk}


def changed_at(signal: str, facts: Facts, levels: Levels, now: datetime) -> datetime:
    """When a level became what it is. With imported history, that is long before it is noticed."""

    def passed(*moments: datetime | None) -> list[datetime]:
        return [moment for moment in moments if moment and moment <= now]

    def end_of_recent(moment: datetime | None) -> datetime | None:
        return moment and moment + RECENT + timedelta.resolution

    busy = passed(facts.module_completed_at, facts.long_session_at, facts.unblocked_at)
    if signal == "engagement_drop_detected":
        blocked = (each.at for each in facts.open_blockers)
        causes = sorted(passed(end_of_recent(facts.active_at), *blocked))[:1]
    elif signal == "engagement_increase_detected":
        causes = busy if levels.engagement_level == "high" else passed(facts.active_at)
    else:
        causes = passed(facts.module_completed_at, end_of_recent(facts.blocked_at))
        causes += busy if levels.readiness_level == "high" else []
    level = signal.partition("_")[0]
    earlier = [at for kind, at in facts.signalled_at.items() if kind.startswith(level)]
    return max(causes + earlier) if causes else now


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
