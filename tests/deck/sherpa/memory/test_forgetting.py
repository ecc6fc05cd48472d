"""What is forgotten cannot be read from the home, nor guessed from a hash in it."""

import hashlib
import json
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import orjson
import pytest

from ledger.db.database import POOL_SIZE
from tests.deck.admin.support import fetch, is_erased, stored_at
from tests.deck.admin.test_released import RELEASES, unpack
from tests.deck.modules.documents.samples import request
from tests.deck.sherpa.memory.samples import INVOICE_LINES, paged
from tests.deck.sherpa.support import MODULE, Person, ago, settled
from tests.support import audio
from tests.support.batches import finished, submit
from tests.support.deck import Deck, embedding, eventually, running_deck, speech
from tests.support.ledgers import hashing, post, tamper

AUDIT_NOW = "INSERT INTO procrastinate_jobs (queue_name, task_name) VALUES ('audits', 'audit')"


@pytest.fixture(scope="module")
def shared_deck():
    """Its files hold little, and it may be killed."""
    with running_deck({"replay": True}) as deck:
        yield deck


def word():
    """Stemming leaves it as it is, so the keyword index holds it too."""
    return f"zq{uuid4().hex}7"


def sha256(data):
    return hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()


def on_disk(deck, *needles):
    found = set()
    for path in deck.home.folder.rglob("*"):
        try:
            data = path.read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            continue
        found |= {each for each in needles if each.encode() in data}
    return found


def purged(deck):
    if deck.sql("SELECT FROM pg_tables WHERE tablename = 'purges'"):
        eventually(lambda: not deck.sql("SELECT FROM purges WHERE due_at <= now()"))


def test_forgotten_and_edited_text_leaves_the_files(deck, ana):
    forgotten, edited, tag, kept = words = [word() for _ in range(4)]
    first = ana.remember(f"The safe opens with {forgotten}")
    second = ana.remember(f"The alarm stops with {edited}")
    third = ana.remember(f"The gate opens with {kept}", metadata={"topics": [tag]})
    settled(deck, ana)
    deck.sql("ANALYZE")
    deck.sql("CHECKPOINT")
    assert on_disk(deck, *words) == set(words)

    deck.cli("memory", "forget", first, "--user", ana.user_id)
    purged(deck)
    assert not on_disk(deck, forgotten)
    ana.call("PATCH", f"/memories/{second}", content="The alarm is gone")
    ana.call("PATCH", f"/memories/{third}", metadata={"topics": ["house"]})
    purged(deck)
    assert on_disk(deck, *words) == {kept}
    assert ana.found(f"The gate opens with {kept}")[0] == third


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_it_leaves_them_though_the_daemon_goes_first(deck, ana, how):
    memory_id = ana.remember(secret := word())
    with deck.connect() as older, older.transaction():
        # No file is rewritten while this could still see the row.
        older.execute("SELECT pg_current_xact_id()")
        ana.call("DELETE", f"/memories/{memory_id}")
        deck.process.send_signal(signal.SIGSTOP)
    deck.process.send_signal(how)
    deck.process.send_signal(signal.SIGCONT)
    deck.process.wait()
    left = on_disk(deck, secret)
    deck.start()
    assert left == ({secret} if how == signal.SIGKILL else set())
    purged(deck)
    assert not on_disk(deck, secret)


def test_a_recording_takes_its_audio_and_every_transcript_with_it(deck, ana, ben):
    clip, other = (audio.wav(audio.speech(seconds)[0]) for seconds in (4, 5))
    heard = ana.execute(speech(clip, context={"system_instruction": "Names: Ana"}))
    ana.execute(speech(clip, {"word_timestamps": True}))
    ana.post("/v1/content", content=clip).raise_for_status()
    query = "SELECT ref, wrapped_key FROM blobs WHERE user_id = %s"
    doomed = deck.sql(query, ana.user_id)
    places = [stored_at(deck, each["ref"]) for each in doomed]
    kept = [(ana, ana.execute(speech(other))), (ben, ben.execute(speech(clip)))]
    memory = post(ana, "/memories/recordings", transcript_ref=heard["storage"]["output_ref"])

    ana.call("DELETE", f"/memories/{memory['memory_id']}")
    assert [fetch(ana, each["ref"]).status_code for each in doomed] == [404] * 6
    purged(deck)
    assert all(is_erased(*each) for each in places)
    files = b"".join(path.read_bytes() for path in deck.home.postgres.rglob("*") if path.is_file())
    assert not any(each["wrapped_key"] in files for each in doomed)
    for person, reply in kept:
        assert fetch(person, person.steps(reply)[0]["input_ref"]).is_success
    post(deck.owner, "/v1/seal")
    assert post(deck.owner, "/v1/verify")["ok"]


def test_a_recording_takes_what_was_made_from_its_transcript_and_its_name(deck, ana):
    def hashed(source, **blocks):
        stored = {"input_ref": source["storage"]["output_ref"]}
        return ana.execute(hashing("", storage=stored, **blocks))

    name, clip = word(), audio.wav(audio.speech(3)[0])
    heard = ana.execute(speech(clip, context={"human_readable": name}))
    child = hashed(heard)
    unrelated = ana.execute(hashing(fetch(ana, heard["storage"]["output_ref"]).text))
    assert unrelated["storage"]["output_hash"] == child["storage"]["output_hash"]
    in_shared_trace = {"envelope": {"trace_id": trace(unrelated)}}
    grandchild = hashed(child, context={"human_readable": "kept.txt"}, **in_shared_trace)
    steps = len(ana.steps(unrelated))
    ref = heard["storage"]["output_ref"]
    memory = post(ana, "/memories/recordings", transcript_ref=ref, name=name)

    ana.call("DELETE", f"/memories/{memory['memory_id']}")
    refs = [each["storage"]["output_ref"] for each in (child, grandchild, unrelated)]
    assert [fetch(ana, each).status_code for each in refs] == [404, 404, 200]
    deck.sql(AUDIT_NOW)
    eventually(lambda: not deck.sql("SELECT FROM steps WHERE human_readable = %s", name))
    purged(deck)
    assert not on_disk(deck, name)
    assert len(ana.steps(unrelated)) == steps
    assert post(deck.owner, "/v1/verify")["ok"]


def test_an_invoice_takes_its_name_and_the_results_of_requests_that_read_it(deck, ana):
    name, number = word(), str(uuid4().int)[:12]
    invoice = paged([INVOICE_LINES[0], f"Factura nº {number}", *INVOICE_LINES[2:]])
    item = request("FIELD_EXTRACTOR", invoice, context={"human_readable": name})
    finished(ana, submit(ana, [item], remember=True))
    ana.execute(request("INPUT_NORMALIZER", invoice))
    (memory,) = map(ana.once_read, eventually(ana.memories))
    assert on_disk(deck, name, number) == {name, number}

    ana.call("DELETE", f"/memories/{memory['memory_id']}")
    deck.sql(AUDIT_NOW)
    eventually(lambda: not deck.sql("SELECT FROM steps WHERE human_readable = %s", name))
    purged(deck)
    assert not deck.sql("SELECT ref FROM blobs WHERE user_id = %s", ana.user_id)
    assert not on_disk(deck, name, number)
    assert post(deck.owner, "/v1/verify")["ok"]


def test_other_items_of_a_recording_s_batch_keep_their_names(deck, ana):
    shared = {"trace_id": str(uuid4())}
    requests = [
        speech(audio.wav(audio.speech(n)[0]), envelope=shared, context={"human_readable": f"{n} s"})
        for n in (4, 5)
    ]
    batch_id = submit(ana, requests, batch_mode="SEQUENTIAL")
    ref = finished(ana, batch_id)["items"][0]["output_ref"]
    memory = post(ana, "/memories/recordings", transcript_ref=ref)
    ana.call("DELETE", f"/memories/{memory['memory_id']}")
    assert [item["name"] for item in finished(ana, batch_id)["items"]] == [None, "5 s"]


def test_a_session_s_words_go_with_its_memory_and_its_progress_stays(deck, ana):
    said, goal, elsewhere = words = [word() for _ in range(3)]
    session_id, event_id = ana.start(), str(uuid4())
    ana.say(said, session_id=session_id, event_id=event_id)
    ana.event("user_goal_declared", {"goal_text": goal}, session_id=session_id)
    ana.event("module_completed", MODULE, session_id=session_id)
    ana.say(elsewhere)
    memory_id, before = ana.end(session_id)["memory_id"], ana.state()

    ana.call("DELETE", f"/memories/{memory_id}")
    purged(deck)
    assert on_disk(deck, *words) == {elsewhere}
    assert ana.state()["progress_score"] == before["progress_score"] > 0
    assert ana.say(said, session_id=session_id, event_id=event_id)["status"] == "duplicate"


def test_forgetting_erases_the_call_that_logged_a_memory_s_plain_hash(deck, ana):
    memory_id = ana.remember(note := word())
    settled(deck, ana)
    plain = sha256(orjson.dumps([note]))
    as_released = "UPDATE steps SET input_hash = %s, idempotency_key = %s WHERE user_id = %s"
    tamper(deck, as_released, plain, plain, ana.user_id)

    ana.call("DELETE", f"/memories/{memory_id}")
    deck.sql(AUDIT_NOW)
    eventually(lambda: not deck.sql("SELECT FROM steps WHERE input_hash = %s", plain))


def test_a_remembered_transcript_keeps_its_warnings(deck, ana):
    ref = ana.execute(speech(audio.wav(audio.speech(2)[0])))["storage"]["output_ref"]
    warnings = [{"code": "GAP", "message": "1.0-2.0 s is missing: The file is damaged"}]
    deck.sql("UPDATE blobs SET warnings = %s WHERE ref = %s", json.dumps(warnings), ref)
    post(ana, "/memories/recordings", transcript_ref=ref)
    assert ana.memories()[0]["warnings"] == warnings
    assert warnings[0]["message"] in deck.cli("memory", "list", "--user", ana.user_id).stdout


def test_a_deleted_artifact_leaves_the_files(deck, ana):
    added = ana.call("POST", "/artifacts", artifact_type="plan", content=(plan := word()))
    ana.call("DELETE", f"/artifacts/{added['artifact_id']}")
    purged(deck)
    assert not on_disk(deck, plan)


def test_vectors_are_rewritten_only_when_their_day_is_up(deck, ana):
    def file():
        return deck.sql("SELECT pg_relation_filenode('memory_vectors')")

    before = file()
    ana.call("DELETE", f"/memories/{ana.remember('A note')}")
    purged(deck)
    assert file() == before
    deck.sql("UPDATE purges SET due_at = due_at - interval '24 hours'")
    eventually(lambda: not deck.sql("TABLE purges"))
    assert file() != before


def test_a_locked_table_holds_up_only_what_needs_it(deck, ana):
    memory_id = ana.remember("The boiler is serviced in October")
    settled(deck, ana)
    waiting = "SELECT FROM pg_locks WHERE relation = 'memories'::regclass AND NOT granted"
    with ThreadPoolExecutor(POOL_SIZE + 2) as threads, deck.connect() as rewrite:
        with rewrite.transaction():
            rewrite.execute("LOCK memory_vectors")
            found = ana.search("boiler")
            assert found["warnings"][0]["code"] == "KEYWORD_ONLY"
            assert found["memories"][0]["memory_id"] == memory_id
            rewrite.execute("LOCK memories")
            lists = [threads.submit(ana.memories) for _ in range(POOL_SIZE + 2)]
            eventually(lambda: len(deck.sql(waiting)) >= POOL_SIZE // 2)
            assert deck.owner.get("/v1/traces").is_success
            assert len(deck.sql(waiting)) == POOL_SIZE // 2
        assert all(each.result() for each in lists)


def test_the_ledger_holds_no_plain_hash_and_replay_still_works(deck, ana, ben):
    note, query, text, wrong, key = word(), word(), word(), word(), sha256(word())
    ana.remember(note)
    ana.search(query)
    settled(deck, ana)
    request = embedding(text, envelope={"idempotency_key": key})
    request["payload"]["content_hash"] = sha256(text)
    first, again = ana.execute(request), ana.execute(request)
    assert again["metadata"]["replayed_from"] == first["envelope"]["trace_id"]
    assert again["envelope"]["idempotency_key"] == key
    ana.execute(request | {"payload": request["payload"] | {"content": wrong}}, 400)
    upload = ana.post("/v1/content", content=word().encode()).json()
    batch = json.dumps({"batch_id": str(uuid4()), "requests": [hashing(word())]})
    (batch_id,) = {ana.post("/v1/batches", content=batch).json()["batch_id"] for _ in range(2)}
    finished(ana, batch_id)
    ben.execute(request)

    plain = [sha256(orjson.dumps([each])) for each in (note, query)]
    plain += [*map(sha256, (text, wrong, batch)), key, upload["sha256"]]
    assert not on_disk(deck, *plain, first["storage"]["output_hash"])
    replay_keys = deck.sql(
        "SELECT fingerprint, user_id FROM answers WHERE trace_id = %s", trace(first)
    )
    assert len({each["fingerprint"] for each in replay_keys}) == 2
    assert not post(deck.owner, "/v1/audit")["light"]["findings"]


def test_a_session_that_goes_on_keeps_an_edit_and_brings_no_old_words_back(deck, ana):
    session_id = ana.start(started_at=ago(hours=3))
    ana.say("The quokka lives in my garden.", session_id=session_id, created_at=ago(hours=2))
    deck.sql("UPDATE sessions SET written_at = active_at WHERE session_id = %s", session_id)
    (first,) = eventually(ana.memories)
    ana.call("PATCH", f"/memories/{first['memory_id']}", content="We talked about pets.")
    ana.say("The boiler is serviced in October.", session_id=session_id)
    ana.end(session_id)
    later, edited = (each["content"] for each in ana.memories())
    assert edited == "We talked about pets."
    assert ("boiler" in later, "quokka" in later) == (True, False)


def test_a_description_waits_for_a_model_that_is_down(deck, ana, pod):
    deck.grace(self_hosted={"models": {"CHAT": "a/model"}})
    deck.configure({"sherpa": {"describe_memories": True}})
    pod.stop()
    ana.remember("That thing with the flat")
    waiting = "SELECT tries FROM chores WHERE user_id = %s AND kind = 'describe' AND set_aside > ''"
    assert eventually(lambda: deck.sql(waiting, ana.user_id), 30) == [{"tries": 0}]
    deck.sql("DELETE FROM chores")


def trace(reply):
    return reply["envelope"]["trace_id"]


def test_what_the_first_release_stored_is_forgotten_as_thoroughly(pod, api, monkeypatch):
    for name in ("DECK_CONFIG", "DECK_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    (release,) = (each for each in RELEASES if each.name == "0.1.0")
    known = json.loads((release / "answers.json").read_text())
    with tempfile.TemporaryDirectory(prefix="deck-") as folder:
        unpack(release, Path(folder))
        deck = Deck(Path(folder))
        clip = sha256(audio.SENTENCES[0].path.read_bytes())
        deck.point_at(pod.url, api.url)
        try:
            deck.start()
            with Person(deck.url, known["token"]) as user:
                memories = {each["source"]["kind"]: each for each in user.memories()}
                source = memories["recording"]["source"]
                needles = ["cacahuetes", "weather.ogg", clip, source["transcript_sha256"]]
                assert on_disk(deck, *needles) == set(needles)
                query = "SELECT ref FROM blobs WHERE sha256 = %s"
                (stored,) = deck.sql(query, source["transcript_sha256"])
                again = post(user, "/memories/recordings", transcript_ref=stored["ref"])
                assert again["memory_id"] == memories["recording"]["memory_id"]
                assert not deck.sql("SELECT FROM answers WHERE fingerprint ~ '^[0-9a-f]+$'")
                user.execute(hashing("", storage={"input_ref": stored["ref"]}))
                assert not post(deck.owner, "/v1/audit")["light"]["findings"]
                for memory in memories.values():
                    user.call("DELETE", f"/memories/{memory['memory_id']}")
            deck.sql(AUDIT_NOW)
            eventually(lambda: post(deck.owner, "/v1/verify")["erased_steps"])
            purged(deck)
            assert not on_disk(deck, *needles)
            assert post(deck.owner, "/v1/verify")["ok"]
            listed = deck.owner.get("/v1/traces").json()["requests"]
            assert not any(each.get("damage") for each in listed)
            deck.cli("audit")
        finally:
            deck.stop()
