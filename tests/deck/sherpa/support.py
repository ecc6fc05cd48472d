"""Sherpa's routes, as one user."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.deck import Caller, eventually

PLAYBOOK = "sherpa-nom035-v1"
GOAL = {
    "goal_text": "Quiero implementar NOM-035 en mi empresa de 80 personas antes de junio",
    "goal_type": "compliance",
    "timeframe": "90_days",
    "priority": "high",
    "company_size": "80_employees",
}
MODULE = {
    "module_id": "NOM035-001",
    "module_name": "Diagnóstico inicial NOM-035",
    "completion_time_seconds": 1240,
    "score": 85,
    "playbook_id": PLAYBOOK,
}
BLOCKER = {
    "blocker_text": "No tenemos presupuesto asignado para esto todavía",
    "blocker_type": "budget",
    "severity": "medium",
    "raw_message": "El problema es que no tenemos...",
}
PRICING = {
    "phrase": "¿Cuánto costaría implementar el programa completo?",
    "interest_level": "high",
    "context": "Al terminar el módulo de diagnóstico",
    "related_offer": "Programa NOM-035 Premium",
}


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def settled(deck, person, kind="embed"):
    """Wait until none of the person's chores of that kind is left."""
    query = "SELECT 1 FROM chores WHERE user_id = %s AND kind = %s AND set_aside IS NULL LIMIT 1"
    eventually(lambda: not deck.sql(query, person.user_id, kind))


class Person(Caller):
    @classmethod
    def of(cls, deck, email=None):
        with deck.add_user(email) as user:
            return cls(deck.url, user.token, user.user_id)

    def call(self, method, path, status=200, /, **fields):
        reply = self.request(method, path, content=json.dumps(fields))
        assert reply.status_code == status, reply.text
        return reply.json()

    def refused(self, method, path, status, /, **fields):
        return self.call(method, path, status, **fields)["errors"][0]

    def event(self, event_type, payload=None, **fields):
        return self.call("POST", "/events", event_type=event_type, payload=payload or {}, **fields)

    def say(self, message, **fields):
        return self.event("user_message_submitted", {"message": message}, **fields)

    def events(self, **query):
        return self.get("/events", params=query).raise_for_status().json()["events"]

    def state(self, **query):
        return self.get(f"/state/{self.user_id}", params=query).raise_for_status().json()

    def levels(self, **query):
        state = self.state(**query)
        return state["engagement_level"], state["readiness_level"], state["risk_level"]

    def start(self, **fields):
        return self.call("POST", "/session/start", sherpa_id="sherpa-nom035", **fields)[
            "session_id"
        ]

    def end(self, session_id, **fields):
        return self.call("POST", "/session/end", session_id=session_id, **fields)

    def remember(self, content, **fields):
        return self.call("POST", "/memories", content=content, **fields)["memory_id"]

    def add_file(self, name, content, status=200, **query):
        reply = self.post("/memories/files", content=content, params={"name": name, **query})
        assert reply.status_code == status, reply.text
        return reply.json()

    def memory(self, memory, part=""):
        """The latest copy, or its `/details`."""
        return self.get(f"/memories/{memory['memory_id']}{part}").raise_for_status().json()

    def once_read(self, memory, status="ready"):
        def ended():
            latest = self.memory(memory)
            return latest["status"] in (status, "ready", "failed") and latest

        memory = eventually(ended)
        assert memory["status"] == status, memory["error"]
        return memory

    def edit(self, memory, status=200, **changes):
        """From that copy."""
        path = f"/memories/{memory['memory_id']}"
        return self.call("PATCH", path, status, version=memory["version"], **changes)

    def memories(self, **query):
        return self.get("/memories", params=query).raise_for_status().json()["memories"]

    def search(self, query, **fields):
        return self.call("POST", "/memories/search", query=query, **fields)

    def found(self, query, **fields):
        return [each["memory_id"] for each in self.search(query, **fields)["memories"]]
