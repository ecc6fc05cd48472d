"""Exporting and erasing a user."""

import json
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID, uuid4

import pytest

from deck.notario import checkpoints, leaves, proofs
from tests.support import audio
from tests.support.batches import submit
from tests.support.deck import contract, embedding, eventually
from tests.support.ledgers import hashing, post, tamper

CLIP = audio.wav(audio.speech(2)[0])
FULL = {"profile": "FULL"}


@pytest.fixture(scope="module", autouse=True)
def _a_table_added_later(shared_deck):
    shared_deck.sql(
        """
        CREATE TABLE diaries (user_id uuid REFERENCES users, entry text);
        CALL isolate_users('diaries');
        GRANT ALL ON diaries TO deck_app;
        ALTER TABLE steps ADD remark text;
        """
    )


class Person:
    """A user who has left a mark of their own in every place that takes one."""

    def __init__(self, deck):
        self.mark = mark = f"mark{uuid4().hex}"
        self.email = f"{mark}@example.com"
        self.caller = user = deck.add_user(self.email)
        self.id, self.player, self.text = user.user_id, str(uuid4()), f"Querido diario: {mark}"
        context = {
            "human_readable": f"{mark}.txt",
            "player_id": self.player,
            "tags": {"hst": [mark]},
        }
        self.trace = user.execute(hashing(self.text, context=context))["envelope"]["trace_id"]
        user.execute(embedding(self.text, context=context))
        user.execute(contract(mark, {"type": "text", "content": mark}), 404)
        user.post("/v1/content", content=CLIP).raise_for_status()
        session = post(user, "/session/start", sherpa_id=mark)["session_id"]
        said = {"event_type": "user_message_submitted", "payload": {"text": self.text}}
        post(user, "/events", session_id=session, **said)
        post(user, "/artifacts", session_id=session, artifact_type="plan", content=mark)
        post(user, "/memories", content=self.text, source_session_id=session)
        user.patch(f"/users/{self.id}", json={"name": mark}).raise_for_status()
        eventually(lambda: not deck.sql("SELECT FROM chores WHERE user_id = %s", self.id))
        deck.sql("INSERT INTO diaries VALUES (%s, %s)", self.id, mark)
        tamper(deck, "UPDATE steps SET remark = %s WHERE user_id = %s", mark, self.id)


def every_file(deck):
    for path in deck.home.folder.rglob("*"):
        try:
            if path.is_file():
                yield path, path.read_bytes()
        except FileNotFoundError:
            continue


def found(deck, needles):
    return {
        (str(path.relative_to(deck.home.folder)), needle)
        for path, data in every_file(deck)
        for needle in needles
        if needle in data
    }


def test_the_export_holds_everything_of_one_user_and_nothing_of_another(deck, tmp_path):
    ana, luis = Person(deck), Person(deck)
    batch_id = submit(ana.caller, [embedding("still queued", {"no_such_option": 1})])
    eventually(lambda: ana.caller.get(f"/v1/batches/{batch_id}").json()["status"] == "COMPLETED")
    large = bytes(range(256)) * 13_000
    ana.caller.post("/v1/content", content=large).raise_for_status()
    post(deck.owner, "/v1/seal")
    file = tmp_path / "ana.json"
    names = deck.sql(
        "SELECT table_name FROM information_schema.columns JOIN pg_tables"
        " ON (table_schema, table_name) = (schemaname, tablename)"
        " WHERE table_schema = 'deck' AND column_name = 'user_id'"
    )

    def counts():
        query = "SELECT FROM {} WHERE user_id = %s"
        return {
            name: len(deck.sql(query.format(name), ana.id)) for [name] in map(dict.values, names)
        }

    # The periodic tally may move rows between tables while the export runs.
    before = counts()
    deck.cli("user", "export", ana.email.upper(), "--output", file)
    after = counts()

    exported = json.loads(file.read_bytes())
    tables = exported["tables"]
    for name in before:
        assert len(tables[name]) in (before[name], after[name]), name
    assert tables["diaries"] == [{"user_id": ana.id, "entry": ana.mark}]
    assert [each["content"] for each in tables["memories"]] == [ana.text]
    assert ana.text in [each.get("text") for each in exported["content"]]
    binary = {b64decode(each["base64"]) for each in exported["content"] if "base64" in each}
    assert binary == {CLIP, large}
    assert "still queued" in json.dumps(exported["queued_requests"])
    for absent in (luis.mark, luis.id, "wrapped_key", ana.caller.token):
        assert absent not in file.read_text()
    assert file.stat().st_mode & 0o077 == 0
    assert luis.caller.get("/v1/export", params={"user": ana.email}).status_code == 403


def test_erasing_leaves_nothing_readable_and_every_seal_holds(deck, pod):
    ana, luis = Person(deck), Person(deck)
    public_key = checkpoints.from_pem(post(deck.owner, "/v1/seal")["public_key"].encode())
    ana.caller.execute(hashing(f"not sealed yet {ana.mark}"))
    deck.sql("ANALYZE")
    keys = deck.sql("SELECT wrapped_key FROM data_keys WHERE user_id = %s", ana.id)
    salts = deck.sql("SELECT salt FROM seals WHERE user_id = %s", ana.id)
    hashes = deck.sql("SELECT sha256 FROM blobs WHERE user_id = %s", ana.id)
    needles = [
        ana.mark.encode(),
        UUID(ana.id).bytes,
        UUID(ana.player).bytes,
        *(row["sha256"].encode() for row in hashes),
        *(row["wrapped_key"] for row in keys),
        *(row["salt"] for row in salts),
    ]
    assert {needle for _, needle in found(deck, needles)} == set(needles)
    refs = deck.sql("SELECT ref FROM blobs WHERE user_id = %s", ana.id)
    spent = deck.sql("SELECT sum(usd) FROM spend")

    pod.behaviour, pod.jobs = "stuck", []
    with ThreadPoolExecutor() as pool:
        request = embedding(f"in flight {ana.mark}") | FULL
        in_flight = pool.submit(ana.caller.post, "/v1/execute", json=request)
        submit(ana.caller, [embedding(f"{n} {ana.mark}") for n in range(20)])
        eventually(lambda: len(pod.jobs) > 2)
        erased = deck.cli("user", "erase", ana.email, stdin=b"y\n", status=None)
        pod.stop()
        assert erased.returncode == 0, erased.stderr + deck.log
        assert in_flight.result().is_error
    assert pod.cancelled

    assert not found(deck, needles)
    assert not [text for text in (ana.id, ana.mark) if text.encode() in deck.readable()]
    assert not {row["ref"][-36:] for row in refs} & {path.name for path, _ in every_file(deck)}
    assert ana.caller.get("/v1/traces").status_code == 401
    assert all(
        each["email"] or each["is_owner"] for each in deck.owner.get("/v1/users").json()["users"]
    )
    assert deck.sql("SELECT sum(usd) FROM spend") == spent
    assert not deck.sql("TABLE audit_results")

    report = post(deck.owner, "/v1/verify")
    assert report["ok"]
    assert report["erased_steps"] > 12
    proof = proofs.Proof(**deck.owner.get(f"/v1/traces/{ana.trace}/proof").json())
    assert proofs.check(proof, public_key)["erased_steps"] == 6
    luis.caller.execute(hashing(luis.text))
    assert luis.text in deck.owner.get("/v1/export", params={"user": luis.id}).text
    assert deck.add_user(ana.email).get("/v1/traces").json() == {"requests": []}

    # One user's tombstone does not cover another's blanked rows.
    (buried,) = deck.sql("SELECT * FROM seals WHERE trace_id = %s", ana.trace)
    (before,) = deck.sql("SELECT * FROM seals WHERE trace_id = %s", luis.trace)
    blanks = ", ".join(f"{name} = NULL" for name in leaves.PERSONAL[1:] if name != "module_claimed")
    tamper(
        deck,
        f"UPDATE steps SET {blanks}, user_id = %s WHERE trace_id = %s",
        buried["user_id"],
        luis.trace,
    )
    tamper(
        deck,
        "UPDATE seals SET salt = NULL, tombstone_leaf = %s WHERE run_id = %s",
        buried["tombstone_leaf"],
        before["run_id"],
    )
    failed = post(deck.owner, "/v1/verify")["problems"]
    assert [each["trace_id"] for each in failed] == [luis.trace] * 6


def test_nothing_is_erased_without_a_yes(deck, user):
    assert "--yes" in deck.cli("user", "erase", user.user_id, status=1).stderr
    for name, status in (("owner", 400), ("nobody@example.com", 404)):
        assert deck.owner.post("/v1/erasures", json={"user": name}).status_code == status
    assert user.get("/v1/traces").is_success


def test_a_restart_runs_the_overdue_round_which_finishes_a_cut_erasure(deck):
    ana = Person(deck)
    deck.sql("INSERT INTO erasures (of_user, rewrite_files) VALUES (%s, false)", ana.id)
    deck.sql("DELETE FROM procrastinate_periodic_defers WHERE task_name = 'audit'")
    deck.sql("DELETE FROM procrastinate_jobs WHERE task_name = 'held'")
    deck.stop()
    deck.start()
    eventually(lambda: not deck.sql("TABLE erasures"))
    assert ana.mark.encode() not in deck.readable()
    assert deck.sql("SELECT salt FROM seals WHERE trace_id = %s", ana.trace) == [{"salt": None}]
