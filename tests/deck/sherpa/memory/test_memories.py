"""Memories and their search."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from tests.deck.sherpa.support import PLAYBOOK, Person, ago, settled
from tests.support.deck import eventually
from tests.support.fakes import vector_of, worker_error

AUDIO = Path(__file__).parents[3] / "audio"
FILLER = " ".join(f"The committee went through item {n} of the agenda." for n in range(300))


def test_the_real_model_finds_by_meaning_across_languages_and_at_the_end(local_deck):
    with Person.of(local_deck) as ana:
        allergy = ana.remember("Soy alérgica a los cacahuetes y a las nueces.")
        car = ana.remember("My car is a red hatchback.")
        minutes = ana.remember(f"{FILLER[:3000]}. The spare key is hidden under the flowerpot.")
        assert ana.found("Which foods make me ill?")[0] == allergy
        assert ana.found("¿Qué vehículo conduzco?")[0] == car
        best = ana.search("¿Dónde está escondida la llave?")["memories"][0]
        assert best["memory_id"] == minutes
        assert best["passage"].endswith("under the flowerpot.")


def test_similarity_is_the_cosine_in_the_api_and_in_sql(deck, ana):
    texts, query = ["Honey keeps for years", "Trains run late"], "honey"
    for text in texts:
        ana.remember(text)
    cosines = {
        text: pytest.approx(np.dot(vector_of(text), vector_of(query)), abs=1e-5) for text in texts
    }
    reply = ana.search(query)
    assert (reply["search_mode"], reply["warnings"]) == ("hybrid", [])
    assert {each["content"]: each["similarity"] for each in reply["memories"]} == cosines
    rows = deck.sql("SELECT * FROM search_memories(%s, %s, 5)", str(vector_of(query)), ana.user_id)
    assert {each["content"]: each["similarity"] for each in rows} == cosines


def test_filters(ana):
    old = ana.remember("tea one", memory_type="identity", created_at=ago(days=30))
    new = ana.remember("tea two", memory_type="identity")
    other = ana.remember("tea three")
    assert set(ana.found("tea", memory_type="identity")) == {old, new}
    assert set(ana.found("tea", since=ago(days=1))) == {new, other}
    assert ana.found("tea", memory_type=["identity", "summary"], until=ago(days=1)) == [old]
    assert [each["memory_id"] for each in ana.memories()] == [other, new, old]
    assert [each["memory_id"] for each in ana.memories(memory_type="identity", offset=1)] == [old]


def test_an_edit_replaces_words_and_vectors_and_keeps_what_was_given(ana):
    memory_id = ana.remember("I need to call Susan.", metadata={"tag": 1}, sensitivity="HIGH")
    assert ana.search("Susan")["memories"][0]["metadata"]["people"] == ["Susan"]
    edited = ana.call(
        "PATCH", f"/memories/{memory_id}", content="Lunch with Peter", sensitivity="LOW"
    )
    assert (edited["metadata"]["people"], edited["metadata"]["tag"]) == (["Peter"], 1)
    assert edited["sensitivity"] == "HIGH"
    (hit,) = ana.search("Lunch with Peter")["memories"]
    assert (hit["memory_id"], hit["similarity"]) == (memory_id, pytest.approx(1, abs=1e-5))
    (hit,) = ana.search("Susan")["memories"]
    assert hit["score"] <= hit["similarity"] + 0.05


def test_forgetting_leaves_no_copy(deck, ana):
    memory_id = ana.remember("The quokka lives in my garden")
    kept = ana.remember("The garden is small")
    assert memory_id in ana.found("quokka")
    assert b"quokka" in deck.readable()
    ana.call("DELETE", f"/memories/{memory_id}")
    ana.refused("DELETE", f"/memories/{memory_id}", 404)
    assert ana.found("quokka garden") == [kept]
    assert b"quokka" not in deck.readable()
    assert deck.sql("SELECT ref FROM blobs WHERE user_id = %s", ana.user_id) == []


def test_text_is_cleaned_or_refused_and_stays_text(ana):
    ana.remember("\ufeff" + unicodedata.normalize("NFD", "año\r\n'); DROP TABLE memories; --"))
    assert ana.memories()[0]["content"] == "año\n'); DROP TABLE memories; --"
    for query in ("'); --", "a & !b | :*", "%s {}", "?"):
        assert len(ana.found(query)) == 1
    for bad in ("a\0b", "a\udc00b", " \n", "\ufeff"):
        ana.refused("POST", "/memories", 400, content=bad)
        ana.refused("POST", "/memories/search", 400, query=bad)
    ana.refused("POST", "/memories", 400, content="ok", metadata={"a": {"b\0": 1}})
    assert "1000000" in ana.refused("POST", "/memories", 400, content="a" * 1_000_001)["message"]
    error = ana.refused("POST", "/memories", 403, content="ok", sensitivity="SECRET")
    assert error["code"] == "SECRET_NOT_REMEMBERED"


def test_products_are_kept_apart(ana):
    session_id = ana.start(product="coach", playbook_id=PLAYBOOK)
    ana.event("user_goal_declared", {"goal_text": "Run a marathon"}, session_id=session_id)
    ana.refused("POST", "/session/end", 404, session_id=session_id, product="shop")
    memory_id = ana.end(session_id)["memory_id"]
    assert ana.state(product="coach")["active_goal"] == "Run a marathon"
    assert ana.found("marathon", product="coach") == [memory_id]
    for other in ({}, {"product": "shop"}):
        assert ana.state(**other)["active_goal"] is None
        assert ana.found("marathon", **other) == ana.events(**other) == ana.memories(**other) == []
    ana.refused("DELETE", f"/memories/{memory_id}", 404, product="shop")


def test_a_small_shelf_among_many_vectors_gets_its_true_nearest(deck, ana, ben):
    texts = [f"note {n}" for n in range(20)]
    for text in texts:
        ana.remember(text)
    ben.remember("mine")
    settled(deck, ben)
    # Each counts as 100 passages, which takes the shelf past what is compared exactly.
    crowd = [f"crowd {n}" for n in range(400)]
    deck.sql(
        """WITH copies AS (
            INSERT INTO memories SELECT (jsonb_populate_record(memories, jsonb_build_object(
                'memory_id', gen_random_uuid(), 'place', n + 1, 'passages', 100,
                'content', 'crowd ' || n - 1))).*
            FROM memories, generate_series(1, %s::int) AS n WHERE user_id = %s RETURNING *)
        INSERT INTO memory_vectors
        SELECT user_id, product, place, space_id, 0, 5, (%s::jsonb ->> place - 2)::vector
        FROM copies, spaces WHERE role = 'current'""",
        *(len(crowd), ben.user_id, json.dumps([vector_of(text) for text in crowd])),
    )
    exact = sorted(texts, key=lambda text: -np.dot(vector_of(text), vector_of("query")))[:10]
    assert [each["content"] for each in ana.search("query", limit=10)["memories"]] == exact

    scans = (
        "SELECT sum(idx_scan) AS n FROM pg_stat_xact_user_tables WHERE relname = 'memory_vectors'"
    )
    with deck.connect() as connection, connection.transaction():
        connection.execute(f"SET LOCAL ROLE deck_app; SET LOCAL deck.user_id = '{ben.user_id}'")
        nearest = "SELECT content FROM search_memories(%s, %s, 10)"
        rows = connection.execute(nearest, [str(vector_of("crowd 7")), ben.user_id]).fetchall()
        assert (len(rows), rows[0]["content"]) == (10, "crowd 7")
        assert connection.execute(scans).fetchone()["n"] == 1
    assert len(ben.found("crowd 7", limit=100, memory_type="episodic")) == 100


def test_a_voice_note_is_found_with_its_time(deck, pod):
    said = ["Good morning to everybody.", "The invoice for the pianos is overdue."]

    def timed(job):
        output = pod.respond(job)
        if job["routing"]["module"] == "ASR_ENGINE":
            spans = zip(said, (0, 1.5), strict=True)
            segments = [{"start": at, "end": at + 1, "text": text} for text, at in spans]
            output["result"]["data"] |= {"text": " ".join(said), "segments": segments}
        return output

    pod.behaviour = timed
    note = AUDIO / "boat.ogg"
    deck.cli("transcribe", note, note, "--remember", "--sensitivity", "high")
    (hit,) = json.loads(deck.cli("memory", "search", "piano invoices", "--json").stdout)["memories"]
    assert (hit["source"]["name"], hit["sensitivity"]) == ("boat.ogg", "HIGH")
    assert 1.5 < hit["offset_s"] < 1.7

    steps = deck.owner.steps(hit["source"]["trace_id"])
    deck.cli("memory", "forget", hit["memory_id"])
    transcript = deck.owner.get("/v1/content", params={"ref": steps[-1]["output_ref"]})
    assert transcript.status_code == 404

    pod.behaviour, pod.text = "ok", ""
    deck.cli("transcribe", AUDIO / "train.ogg", "--remember")
    assert deck.owner.get("/memories").json()["memories"] == []


def test_the_commands(deck, ana):
    who = ("--user", ana.user_id)
    memory_id = deck.cli("memory", "add", "-", *who, stdin="Té \x1b[2J".encode()).stdout.strip()
    deck.cli("memory", "edit", memory_id, "--type", "identity", *who)
    listed = deck.cli("memory", "list", "--type", "identity", "--since", "2020-01-01", *who).stdout
    assert memory_id in listed
    assert "Té" in listed
    assert "\x1b" not in listed
    example = AUDIO.parents[1] / "examples" / "playbook.yaml"
    assert deck.cli("playbook", "add", example).stdout.strip() == PLAYBOOK
    assert PLAYBOOK in deck.cli("playbook", "list").stdout


def test_an_item_that_the_model_refuses_holds_up_no_other(deck, ana, pod):
    def picky(job):
        refusal = worker_error(job, "INVALID_TEXT", "Not this one")
        return refusal if "poison" in str(job["payload"]) else "ok"

    pod.behaviour = picky
    for text in ("hola", "poison", "adiós"):
        ana.remember(text)
    reply = ana.search("hola")
    assert {each["content"] for each in reply["memories"]} == {"hola", "adiós"}
    assert [each["code"] for each in reply["warnings"]] == ["PARTLY_EMBEDDED"]
    assert eventually(lambda: deck.owner.get("/memories/reembed").json()["set_aside"])
