"""Outages, changes of embedding model, and language models."""

import json
import subprocess
import sys

import pytest

from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from tests.deck.sherpa.support import Person, settled
from tests.support.deck import eventually, new_deck

OPENAI_SMALL = "openai/text-embedding-3-small"
READING = {"people": ["Susan"], "topics": ["lease"], "action_items": ["Sign the lease"]}


def status(deck):
    return deck.owner.get("/memories/reembed").json()


def test_an_outage_loses_nothing_and_never_mixes_models(lone_deck, pod, api):
    deck, ana = lone_deck, Person.of(lone_deck)
    songs = ana.remember("Escuchamos las canciones de la abuela")
    settled(deck, ana)

    pod.stop()
    bikes = ana.remember("She was repairing the bicycles")
    session_id = ana.start(mode="SELF_HOSTED")
    for number in range(5):
        ana.say(f"Message {number}", session_id=session_id)
    assert ana.end(session_id)["summary"]
    reply = ana.search("CANCIÓN")
    assert (reply["search_mode"], reply["warnings"][0]["code"]) == ("keyword", "KEYWORD_ONLY")
    assert [(each["memory_id"], each["similarity"]) for each in reply["memories"]] == [
        (songs, None)
    ]
    assert ana.found("repair a bicycle") == [bikes]

    pod.space = "another/model-of-the-same-size"
    pod.start()
    assert ana.search("canciones")["search_mode"] == "keyword"
    assert api.calls == []
    assert not any(each["space"] for each in ana.events())

    deck.kill()
    pod.space = DEFAULT_EMBEDDING_MODEL
    deck.start()
    assert all(each["similarity"] is not None for each in ana.search("bicycle")["memories"])
    settled(deck, ana)
    assert [each["space"] for each in ana.events()] == [DEFAULT_EMBEDDING_MODEL] * 7


def test_moving_to_openrouter_resumes_while_search_goes_on(lone_deck, api):
    deck, ana = lone_deck, Person.of(lone_deck)
    deck.vault.set("openrouter", "sk-or-5d1e")
    deck.grace(external={"providers_allowed": ["openrouter"]})
    api.dimensions = 1536
    refused = deck.cli("memory", "reembed", "--model", OPENAI_SMALL, status=1)
    assert "openrouter is not in security.background_providers" in refused.stderr
    deck.configure({"security": {"background_providers": ["openrouter"]}})
    public = ana.remember("I grow tomatoes")
    private = ana.remember("I take warfarin", sensitivity="HIGH")
    ana.remember("I owe money", mode="SELF_HOSTED")
    ana.say("Hello")
    settled(deck, ana)

    api.behaviour = lambda call: "ok" if call.body["input"] == ["DECK"] else 503
    assert ana.post("/memories/reembed", json={}).status_code == 403
    paused = deck.cli("memory", "reembed", "--model", OPENAI_SMALL, status=1)
    assert "paused" in paused.stderr
    late = ana.remember("I also grow beans")
    reply = ana.search("I also grow beans")
    assert (reply["space"], reply["memories"][0]["memory_id"]) == (DEFAULT_EMBEDDING_MODEL, late)

    deck.stop()
    api.behaviour = "ok"
    deck.start()
    eventually(lambda: status(deck)["model"] == OPENAI_SMALL)
    assert status(deck) | {"waiting": 0, "set_aside": 2, "next_model": None} == status(deck)
    reply = ana.search("I grow tomatoes")
    assert (reply["space"], reply["memories"][0]["memory_id"]) == (OPENAI_SMALL, public)
    assert [each["space"] for each in ana.events()] == [OPENAI_SMALL]
    assert deck.sql("SELECT DISTINCT vector_dims(embedding) AS n FROM memory_vectors") == [
        {"n": 1536}
    ]
    sent = json.dumps([call.body for call in api.calls])
    assert "warfarin" not in sent
    assert "money" not in sent
    assert private in ana.found("warfarin")


@pytest.mark.parametrize(
    "policy",
    [
        {},
        {"services": {"grace": {"external": {"llm_provider": "anthropic"}}}},
        {"providers": {"anthropic": {"models": {"CHAT": "claude-haiku-5-5"}}}},
        {"defaults": {"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}},
        {"security": {"background_providers": ["openrouter"]}},
    ],
)
def test_a_key_sends_no_session_or_memory_to_its_provider(deck, ana, api, policy):
    deck.vault.set("anthropic", "sk-ant-1")
    deck.configure({"sherpa": {"describe_memories": True}} | policy)
    session_id = ana.start()
    ana.say("We talked about the flat.", session_id=session_id)
    assert ana.end(session_id)["summary_method"] == "extractive"
    ana.remember("That thing with the flat")
    settled(deck, ana, "describe")
    settled(deck, ana)
    assert api.calls == []


def test_a_failing_model_at_home_is_no_reason_to_send_a_session_away(deck, ana, pod, api):
    deck.vault.set("anthropic", "sk-ant-1")
    deck.grace(self_hosted={"models": {"CHAT": "a/model"}})

    def asks(job):
        return job["routing"]["module"] == "CHAT"

    asked = []
    pod.behaviour = lambda job: asked.append(job) or 500 if asks(job) else "ok"
    # Enough of them for the worker to lose its place at the front.
    for _ in range(5):
        session_id = ana.start()
        ana.say("We talked about the flat.", session_id=session_id)
        assert ana.end(session_id)["summary_method"] == "extractive"
    assert asked
    assert api.calls == []


def test_in_external_mode_memories_wait_until_the_owner_lists_a_provider(lone_deck, api):
    deck, ana = lone_deck, Person.of(lone_deck)
    deck.grace(mode="EXTERNAL")
    ana.remember("I grow tomatoes")
    hint = "openai is not in security.background_providers"
    assert hint in eventually(lambda: status(deck)["error"])
    assert hint in ana.search("tomatoes")["warnings"][0]["message"]
    assert api.calls == []

    deck.configure({"security": {"background_providers": ["openai"]}})
    assert ana.search("tomatoes")["memories"][0]["similarity"] is not None


def test_a_configured_language_model_summarises_and_describes(deck, ana, api):
    def session(**handling):
        session_id = ana.start()
        ana.say("We talked about the flat.", session_id=session_id, **handling)
        return ana.end(session_id)

    deck.vault.set("openrouter", "sk-or-5d1e")
    deck.grace(external={"providers_allowed": ["openrouter"]})
    deck.configure(
        {"providers": {"openrouter": {"models": {"CHAT": "anthropic/claude-haiku-5-5"}}}}
    )
    deck.configure({"security": {"background_providers": ["openrouter"]}})
    assert session(sensitivity="HIGH")["summary_method"] == "extractive"
    assert session(mode="SELF_HOSTED")["summary_method"] == "extractive"
    assert api.calls == []

    api.chat = json.dumps(READING | {"summary": "They chose a\0 flat."})
    ended = session()
    assert (ended["summary"], ended["summary_method"]) == ("They chose a flat.", "language_model")
    assert READING.items() <= ana.memories()[0]["metadata"].items()

    ana.remember("This stays here")
    api.chat = json.dumps(READING)
    deck.configure({"sherpa": {"describe_memories": True}})
    ana.remember("That thing with the flat", metadata={"topics": ["home"]})
    settled(deck, ana, "describe")
    expected = READING | {"topics": ["home"], "extracted_by": "language_model"}
    assert expected.items() <= ana.memories()[0]["metadata"].items()
    assert not any("stays here" in str(call.body) for call in api.calls)

    api.chat = "Sorry, I cannot."
    assert session()["summary_method"] == "extractive"


@pytest.mark.slow
def test_queued_work_keeps_a_background_daemon_alive(pod, api):
    idle_s = 12
    script = f"import deck.daemon as d; d.IDLE_EXIT_S = {idle_s}\n"
    with new_deck() as deck, deck.home.log.open("ab") as log:
        deck.point_at(pod.url, api.url)
        script += f"d.run(d.Listening(port={deck.port}), background=True)"
        deck.process = subprocess.Popen([sys.executable, "-c", script], env=deck.env, stderr=log)
        eventually(deck.home.daemon)
        # Not yet due, so that only its being queued can count.
        deck.sql(
            "INSERT INTO chores (user_id, kind, due_at)"
            " SELECT user_id, 'embed', now() + '1 day' FROM users"
        )
        with pytest.raises(subprocess.TimeoutExpired):
            deck.process.wait(2 * idle_s)
        deck.sql("DELETE FROM chores")
        assert deck.process.wait(90) == 0
