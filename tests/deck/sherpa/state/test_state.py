"""The state rules, as pure functions and through the API."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from contract.errors import BadInput
from deck.sherpa.state import playbooks
from deck.sherpa.state.advice import advise
from deck.sherpa.state.rules import Facts, Occurrence, levels
from tests.deck.sherpa.support import BLOCKER, MODULE, PLAYBOOK, ago
from tests.support.deck import eventually

NOW = datetime(2026, 3, 24, tzinfo=UTC)


def day(number):
    return NOW - timedelta(days=number)


def happened(kind, days):
    return [Occurrence(event_id=uuid4(), kind=kind, at=day(days))]


KEEN = {"active_at": day(0), "module_completed_at": day(7), "long_session_at": day(1)}


@pytest.mark.parametrize(
    ("facts", "progress", "expected"),
    [
        ({}, 0, "medium low low"),
        (KEEN, 61, "high high low"),
        (KEEN, 60, "high medium low"),
        (KEEN, 20, "high medium low"),
        (KEEN, 19, "high low low"),
        (KEEN | {"module_completed_at": day(7.01)}, 61, "medium medium low"),
        (KEEN | {"long_session_at": None}, 61, "medium medium low"),
        (
            KEEN | {"open_blockers": happened("time", 30), "blocked_at": day(30)},
            61,
            "low medium low",
        ),
        (KEEN | {"blocked_at": day(14)}, 61, "high low low"),
        (KEEN | {"blocked_at": day(14.01)}, 61, "high high low"),
        ({"active_at": day(6.99)}, 50, "medium medium low"),
        ({"active_at": day(7)}, 50, "medium medium medium"),
        ({"active_at": day(14)}, 50, "medium medium medium"),
        ({"active_at": day(14.01)}, 50, "low medium high"),
        (KEEN | {"dropped_at": day(20), "last_sessions_began_at": day(21)}, 0, "high low high"),
        (KEEN | {"dropped_at": day(3), "last_sessions_began_at": day(2)}, 0, "high low low"),
    ],
)
def test_levels(facts, progress, expected):
    assert " ".join(vars(levels(Facts(**facts), progress, NOW)).values()) == expected


@pytest.mark.parametrize(("days", "first"), [(0, "schedule_call"), (6, "navigate_to_module")])
def test_recent_events_weigh_more(days, first):
    facts = Facts(active_at=NOW, interests=happened("call_intent_detected", days))
    assert advise(facts, playbooks.example(), NOW)[0].action == first


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (b"id: a\nstages: [", "not valid YAML"),
        (b"id: a\nstages: []", "stages"),
        (b"id: a\nstages: [{id: s, modules: [{id: m, title: M, wieght: 2}]}]", "wieght"),
        (b"id: a\nstages: [{id: s, modules: [{id: m, title: M}, {id: m, title: N}]}]", "the id m"),
        (b"id: &a a\ntitle: *a", "aliases"),
    ],
)
def test_a_faulty_playbook_is_refused(source, complaint):
    with pytest.raises(BadInput, match=complaint):
        playbooks.parse(source)


def test_a_playbook_gives_progress_and_the_next_step(deck, ana):
    source = "\ufeffid: bread\r\nstages:\r\n- {id: dough, modules: [{id: 001, title: Knead}]}\r\n"
    source += "- {id: oven, modules: [{id: no, title: Bake, weight: 3}]}\r\n"
    assert ana.post("/playbooks", content=source.encode()).status_code == 403
    deck.owner.post("/playbooks", content=source.encode()).raise_for_status()
    for module_id in ("001", "001", "unknown"):
        ana.event("module_completed", module_id=module_id, playbook_id="bread")
    state = ana.state()
    assert (state["progress_score"], state["current_stage"]) == (25, "oven")
    assert state["next_best_action_payload"]["module_id"] == "no"
    ana.event("module_completed", module_id="no", playbook_id="bread")
    state = ana.state()
    assert (state["progress_score"], state["next_best_action"]) == (100, "review_results")


def signals(person):
    found = person.events(event_type="engagement_increase_detected,engagement_drop_detected")
    return [(each["payload"]["from"], each["payload"]["to"]) for each in reversed(found)]


def test_a_blocker_holds_until_it_is_resolved_and_signals_fire_once(ana):
    ana.event("blocker_detected", BLOCKER)
    timing = ana.event("blocker_detected", {"blocker_type": "time"})["event_id"]
    assert ana.levels() == ("low", "low", "high")
    assert ana.state() == ana.state()
    assert ana.state()["next_best_action"] == "resolve_blocker"
    assert ana.say("Ya tenemos presupuesto")["signals"] == ["blocker_resolved"]
    assert ana.say("Ya tenemos presupuesto")["signals"] == []
    assert ana.levels()[0] == "low"
    ana.event("blocker_resolved", {"blocker_id": timing})
    assert ana.levels()[0] == "medium"
    assert signals(ana) == [("medium", "low"), ("low", "medium")]


def test_the_state_can_be_asked_for_at_any_time_which_changes_nothing(ana):
    session_id = ana.start(playbook_id=PLAYBOOK, started_at=ago(minutes=11))
    ana.event("module_completed", MODULE, session_id=session_id)
    assert ana.levels() == ("high", "medium", "low")
    assert ana.levels(at=ago(days=-8)) == ("medium", "medium", "medium")
    assert ana.levels(at=ago(days=-15)) == ("low", "medium", "high")
    assert ana.state(at=ago(minutes=5))["progress_score"] == 0
    assert signals(ana) == [("medium", "high")]


def test_imported_history_gives_the_same_state_in_any_order(ana, ben):
    history = [
        ("user_goal_declared", {"goal_text": "old"}, ago(days=60)),
        ("blocker_detected", BLOCKER, ago(days=40)),
        ("blocker_resolved", {}, ago(days=39)),
        ("user_goal_declared", {"goal_text": "new"}, ago(days=20)),
        ("module_completed", MODULE, ago(days=10)),
    ]
    for person, events in ((ana, history), (ben, history[::-1])):
        for event_type, payload, created_at in events:
            person.event(event_type, payload, created_at=created_at)
        assert person.levels() == ("medium", "medium", "medium")
        assert person.state()["active_goal"] == "new"
        assert signals(person) == []


def test_imported_history_dates_its_signals_when_the_levels_changed(ana):
    last_seen = ago(days=50)
    ana.event("module_completed", MODULE, created_at=last_seen)
    assert ana.levels() == ("low", "medium", "high")
    days_later = {
        each["event_type"]: (
            datetime.fromisoformat(each["created_at"]) - datetime.fromisoformat(last_seen)
        ).days
        for each in ana.events()
        if each["derived"]
    }
    assert days_later == {"engagement_drop_detected": 14, "readiness_increase_detected": 0}


def test_going_quiet_is_noticed_though_nobody_asks_and_is_no_activity(deck, ana):
    ana.say("Hola", created_at=ago(days=14, seconds=-2))
    ana.state()
    assert eventually(lambda: signals(ana)) == [("medium", "low")]
    assert ana.levels() == ("low", "low", "high")


def test_a_quiet_week_after_high_engagement_is_medium_risk(ana):
    session_id = ana.start(playbook_id=PLAYBOOK, started_at=ago(days=7, minutes=20))
    ana.event("module_completed", MODULE, session_id=session_id, created_at=ago(days=7, seconds=-2))
    ana.state()
    eventually(lambda: ana.levels()[0] == "medium")
    assert ana.levels() == ("medium", "medium", "medium")


def test_a_blocker_is_resolved_however_many_resolutions_came_between(deck, ana):
    blocker_id = ana.event("blocker_detected", BLOCKER)["event_id"]
    other = ana.event("blocker_resolved", {"blocker_type": "time"})["event_id"]
    columns = "user_id, product, event_type, event_category, payload, derived, sensitivity, mode"
    deck.sql(
        f"INSERT INTO events (event_id, created_at, {columns}) SELECT gen_random_uuid(),"
        f" created_at, {columns} FROM events, generate_series(1, 300) WHERE event_id = %s",
        other,
    )
    assert ana.levels()[0] == "low"
    ana.event("blocker_resolved", {"blocker_id": blocker_id.upper()})
    assert ana.levels()[0] == "medium"


def test_an_old_blocker_stays_open_however_many_follow(ana):
    ana.event("blocker_detected", {"blocker_type": "budget"}, created_at=ago(hours=2))
    for _ in range(51):
        ana.event("blocker_detected", {"blocker_type": "time"}, created_at=ago(hours=1))
    ana.event("blocker_resolved", {"blocker_type": "time"})
    advice = ana.call("GET", "/recommendations/me")["recommendations"]
    assert [each["payload"]["blocker_type"] for each in advice if each["type"] == "blocker"] == [
        "budget"
    ]
