"""Sealing, verifying, proofs and anchors."""

import json
import subprocess
import sys
import tempfile
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import pytest
from aiohttp import web
from bitcoin.core import CMutableTransaction, CMutableTxIn, CMutableTxOut, COutPoint, b2lx
from bitcoin.core.script import OP_RETURN, CScript
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st
from opentimestamps.core.notary import BitcoinBlockHeaderAttestation, PendingAttestation
from opentimestamps.core.op import OpAppend, OpPrepend, OpSHA256
from opentimestamps.core.serialize import BytesSerializationContext
from opentimestamps.core.timestamp import Timestamp

from contract.base import validate
from contract.errors import DeckError
from deck.notario import checkpoints, leaves, merkle, proofs
from tests.deck.notario.support import cut_to, tampering
from tests.support.deck import COMMAND, embedding, eventually
from tests.support.fake_server import FakeServer
from tests.support.ledgers import copy_trace, hashing, post, slip_in

CHANGES = {
    "uuid": "gen_random_uuid()",
    "integer": "coalesce({0}, 0) + 500",
    "bigint": "coalesce({0}, 0) + 1",
    "numeric": "coalesce({0}, 0) + 0.0001",
    "boolean": "NOT coalesce({0}, false)",
    "jsonb": "jsonb_build_array({0})",
    "timestamp with time zone": "coalesce({0}, now()) + interval '1 microsecond'",
    "step_type": "'AUDIT'",
    "status_code": "'PENDING'",
    "profile": "'LITE'",
}


@pytest.fixture(scope="module")
def sealed(shared_deck):
    """The steps of a log of three checkpoints, which crosses a stored subtree."""
    deck = shared_deck
    for copies in (2, 41, 2):
        trace_id = deck.owner.execute(hashing(f"{uuid4()}"))["envelope"]["trace_id"]
        copy_trace(deck, trace_id, copies)
        post(deck.owner, "/v1/seal")
    return deck.sql(
        "SELECT step_id, trace_id, run_id, step_index FROM steps ORDER BY timestamp_created"
    )


def problems(deck, **body):
    report = post(deck.owner, "/v1/verify", **body)
    assert report["ok"] == (not report["problems"])
    return {(each["problem"], each["step_id"]) for each in report["problems"]}


def test_full_requests_are_sealed_and_lite_ones_are_not(deck, user, sealed):
    envelope = {"trace_id": str(uuid4())}
    user.execute(hashing(envelope=envelope))
    user.execute(embedding("hola", envelope=envelope))
    lite = user.execute(embedding("adiós"))["envelope"]["trace_id"]
    assert post(deck.owner, "/v1/seal")["sealed"] == 6
    user.execute(hashing("again", envelope=envelope))
    assert not problems(deck)
    assert post(deck.owner, "/v1/seal")["sealed"] == 6

    for step in user.steps(envelope["trace_id"]):
        assert bool(step["notario_batch_id"]) == (step["profile"] == "FULL")
        assert step["audit_status"] == "PASSED"
        assert (step["blockchain_pending"], step["blockchain_tx_ref"]) == (False, None)
    assert len(user.get(f"/v1/traces/{envelope['trace_id']}/proof").json()["requests"]) == 2
    assert user.get(f"/v1/traces/{lite}/proof").json()["errors"][0]["code"] == "NOT_SEALED"
    assert user.get(f"/v1/traces/{sealed[0]['trace_id']}/proof").status_code == 404
    for path in ("audit", "seal", "verify", "erasures"):
        assert user.post(f"/v1/{path}").status_code == 403


def test_a_change_to_any_column_is_named(deck, sealed):
    types = deck.sql(
        "SELECT column_name, data_type FROM information_schema.columns"
        " WHERE (table_schema, table_name) = ('deck', 'steps') AND column_name = ANY(%s)",
        list(leaves.COLUMNS),
    )
    assert len(types) == len(leaves.COLUMNS) - 1
    expected = set()
    with tampering(deck) as db:
        # In different requests, so that each change has to show by itself.
        for column, step in zip(types, sealed[::5], strict=False):
            name, step_id = column["column_name"], str(step["step_id"])
            value = (CHANGES.get(name) or CHANGES.get(column["data_type"], "'x'")).format(name)
            query = f"UPDATE steps SET {name} = {value} WHERE step_id = %s RETURNING step_id"
            (now,) = db.execute(query, [step_id])
            expected.add(("removed" if name in ("run_id", "step_id") else "changed", step_id))
            if name in ("run_id", "step_id"):
                expected.add(("added", str(now["step_id"])))
        assert len(expected) == len(types) + 2
        assert problems(deck) == expected
    assert not problems(deck)


@settings(max_examples=30)
@given(data=st.data())
def test_no_tampering_goes_unnoticed(shared_deck, sealed, data):
    deck, step = shared_deck, data.draw(st.sampled_from(sealed))
    step_id, run_id = str(step["step_id"]), step["run_id"]
    how = data.draw(st.sampled_from(["change", "delete", "reorder", "add", "drop", "move", "cut"]))
    with tampering(deck) as db:
        (seal,) = db.execute("SELECT * FROM seals WHERE run_id = %s", [run_id])
        if how == "change":
            db.execute(
                "UPDATE steps SET duration_ms = duration_ms + 1 WHERE step_id = %s", [step_id]
            )
            assert problems(deck) == {("changed", step_id)}
        elif how == "delete":
            db.execute("DELETE FROM steps WHERE step_id = %s", [step_id])
            assert problems(deck) == {("removed", step_id)}
        elif how == "reorder":
            for change in ("-step_index", "7 + step_index"):
                db.execute(f"UPDATE steps SET step_index = {change} WHERE run_id = %s", [run_id])
            assert ("changed", step_id) in problems(deck)
        elif how == "add":
            added = slip_in(db, step_id)
            assert problems(deck) == {("added", str(added))}
        elif how == "drop":
            for table in ("steps", "seals", "audits"):
                db.execute(f"DELETE FROM {table} WHERE run_id = %s", [run_id])
            assert problems(deck) & {("log", None), ("cut", None)}
        elif how == "move":
            first, other = seal["first_leaf"], abs(seal["first_leaf"] - 6)
            for old, new in ((first, -1), (other, first), (-1, other)):
                db.execute("UPDATE seals SET first_leaf = %s WHERE first_leaf = %s", [new, old])
            assert ("changed", step_id) in problems(deck)
        else:
            cut_to(db, seal["first_leaf"])
            assert ("cut", None) in problems(deck)


def test_a_row_is_named_even_if_its_leaf_was_replaced_to_match(deck, sealed):
    step = sealed[0]
    with tampering(deck) as db:
        db.execute("UPDATE steps SET retries = 9 WHERE step_id = %s", [step["step_id"]])
        (row,) = db.execute(
            "SELECT * FROM sealed_form_1 WHERE step_id = %s::text", [step["step_id"]]
        )
        (seal,) = db.execute("SELECT * FROM seals WHERE run_id = %s", [step["run_id"]])
        forged = leaves.step_hash(row, 0, 6, seal["personal_hashes"][:32]) + seal["hashes"][32:]
        db.execute("UPDATE seals SET hashes = %s WHERE run_id = %s", [forged, step["run_id"]])
        assert problems(deck) == {("changed", str(step["step_id"])), ("log", None)}


def test_a_row_slipped_into_a_sealed_request_is_flagged_and_never_sealed(deck, sealed):
    with tampering(deck) as db:
        db.execute("RESET session_replication_role")
        added = str(slip_in(db, sealed[3]["step_id"]))
        assert post(deck.owner, "/v1/seal")["sealed"] == 0
        (finding,) = db.execute("DELETE FROM audit_results RETURNING rule, step_id::text")
        db.execute("SET session_replication_role = replica")
        assert finding == {"rule": "late_step", "step_id": added}
        assert problems(deck) == {("added", added)}
        assert deck.owner.get(f"/v1/traces/{sealed[3]['trace_id']}/proof").status_code == 409


def test_a_blanked_row_without_a_tombstone_fails(deck, sealed):
    blanks = ", ".join(f"{name} = NULL" for name in leaves.PERSONAL[1:] if name != "module_claimed")
    run_id = sealed[0]["run_id"]
    with tampering(deck) as db:
        db.execute(f"UPDATE steps SET {blanks} WHERE run_id = %s", [run_id])
        db.execute("UPDATE seals SET salt = NULL WHERE run_id = %s", [run_id])
        assert problems(deck) == {("changed", str(step["step_id"])) for step in sealed[:6]}


def test_a_cut_log_is_not_sealed_over_and_an_exported_checkpoint_shows_the_cut(deck, sealed):
    head = post(deck.owner, "/v1/seal")
    assert not problems(deck, checkpoint=head["checkpoint"])
    kept = deck.home.folder / "notario/checkpoint"
    with tampering(deck) as db:
        cut_to(db, 18)
        assert deck.owner.post("/v1/seal").json()["errors"][0]["code"] == "SEAL_BROKEN"
        assert "cut" in deck.cli("verify", status=1).stdout
        kept.unlink()
        assert problems(deck) == {("checkpoint", None)}
        kept.write_text(deck.sql("SELECT note FROM checkpoints")[0]["note"], "utf-8")
        assert not problems(deck)
        assert problems(deck, checkpoint=head["checkpoint"]) == {("cut", None)}


def test_a_request_that_ends_late_is_sealed_once_by_rivals(deck, user, pod, sealed):
    pod.behaviour, slow = "stuck", embedding("slow") | {"profile": "FULL"}
    with ThreadPoolExecutor(5) as pool:
        running = pool.submit(user.post, "/v1/execute", json=slow)
        eventually(lambda: pod.jobs)
        copy_trace(deck, user.execute(hashing())["envelope"]["trace_id"], 299)
        replies = pool.map(lambda _: post(deck.owner, "/v1/seal"), range(4))
        assert sum(reply["sealed"] for reply in replies) == 1800
        pod.stop()
        running.result()
    assert post(deck.owner, "/v1/seal")["sealed"] == len(user.steps(slow))
    assert not problems(deck)


def test_a_proof_is_checked_with_the_key_alone(deck, sealed, tmp_path):
    trace_id, file = sealed[260]["trace_id"], tmp_path / "proof.json"
    deck.cli("seal", "--export", tmp_path)
    file.write_text(deck.cli("proof", trace_id).stdout, "utf-16")
    rows = [step["row"] for step in json.loads(file.read_bytes())["requests"][0]["steps"]]
    assert [row["step_id"] for row in rows] == [
        s["step_id"] for s in deck.owner.steps(str(trace_id))
    ]

    def outsider(*options):
        env = deck.env | {"DECK_HOME": str(tmp_path / "none")}
        command = [*COMMAND, "verify", "--proof", file, *options]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert "6 steps" in outsider("--key", tmp_path / "public.pem").stdout
    assert "--key" in outsider().stderr
    assert not (tmp_path / "none").exists()


def test_no_part_of_a_proof_can_be_changed(deck, sealed):
    key = checkpoints.from_pem(post(deck.owner, "/v1/seal")["public_key"].encode())
    text = deck.owner.get(f"/v1/traces/{sealed[7]['trace_id']}/proof").text

    def holds(change):
        proof = json.loads(text)
        change(proof, proof["requests"][0], proof["requests"][0]["steps"][2])
        try:
            return proofs.check(validate(proofs.Proof, proof), key)["ok"]
        except DeckError:
            return False

    def resigned(proof, *_):
        real = checkpoints.read(proof["checkpoint"], key)
        proof["checkpoint"] = checkpoints.sign(
            Ed25519PrivateKey.generate(), real.size, real.root
        ).note

    assert holds(lambda *_: None)
    for name in [*leaves.COLUMNS, "unsealed"]:
        assert not holds(lambda proof, request, step, name=name: step["row"].update({name: "x"}))
    for change in (
        resigned,
        lambda proof, request, step: proof.update(trace_id=str(uuid4())),
        lambda proof, request, step: proof.update(requests=[]),
        lambda proof, request, step: proof.update(ots="AAAA"),
        lambda proof, request, step: proof["requests"].append(request),
        lambda proof, request, step: request["steps"].pop(),
        lambda proof, request, step: request["steps"].reverse(),
        lambda proof, request, step: request.update(salt=None),
        lambda proof, request, step: step["path"].pop(),
        lambda proof, request, step: step["row"].pop("detail"),
        lambda proof, request, step: step.update(personal_hash=merkle.leaf_hash(b"").hex()),
    ):
        assert not holds(change)


@pytest.mark.slow
def test_seals_outlive_a_new_master_key_and_a_restore(deck, sealed, tmp_path):
    public_key = post(deck.owner, "/v1/seal")["public_key"]
    deck.cli("key", "rotate")
    deck.owner.execute(hashing("after the rotation"))
    assert post(deck.owner, "/v1/seal")["public_key"] == public_key
    report = post(deck.owner, "/v1/verify")
    assert report["ok"]

    deck.env["DECK_BACKUP_PASSPHRASE"] = "a passphrase for this test"
    deck.cli("backup", tmp_path / "backup")
    env = dict(deck.env)

    def restored(*arguments):
        done = subprocess.run([*COMMAND, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    with tempfile.TemporaryDirectory(prefix="deck-") as env["DECK_HOME"]:
        try:
            restored("restore", tmp_path / "backup")
            assert json.loads(restored("verify", "--json")) == report
        finally:
            restored("stop")


class Calendar(FakeServer):
    """OpenTimestamps' two routes. Once `mined`, each commitment is in a transaction in a block."""

    mined = False

    async def _handle(self, request):
        self.calls.append(request.path)
        if request.path == "/digest":
            stamp = Timestamp(await request.read())
            tip = stamp.ops.add(OpAppend(b"nonce")).ops.add(OpSHA256())
            tip.attestations.add(PendingAttestation(self.origin))
        elif self.mined:
            stamp = Timestamp(bytes.fromhex(request.path.removeprefix("/timestamp/")))
            output = CMutableTxOut(0, CScript([OP_RETURN, stamp.msg]))
            transaction = CMutableTransaction([CMutableTxIn(COutPoint(b"\1" * 32, 0))], [output])
            self.txid = b2lx(transaction.GetTxid())
            before, after = transaction.serialize().split(stamp.msg)
            tip, twice = stamp, [OpSHA256(), OpSHA256()]
            for op in (OpPrepend(before), OpAppend(after), *twice, OpAppend(b"\2" * 32), *twice):
                tip = tip.ops.add(op)
            tip.attestations.add(BitcoinBlockHeaderAttestation(900_000))
        else:
            return web.Response(status=404, text="Pending confirmation in Bitcoin blockchain")
        written = BytesSerializationContext()
        stamp.serialize(written)
        return web.Response(body=written.getbytes())


def test_an_anchor_is_pending_and_then_names_its_transaction(deck, user, sealed, tmp_path):
    def anchored(traced):
        steps = user.steps(traced)
        (state,) = {(step["blockchain_pending"], step["blockchain_tx_ref"]) for step in steps}
        return state

    with Calendar() as calendar:
        deck.configure({"audit": {"calendars": [calendar.origin]}})
        first = user.execute(hashing())
        calendar.stop()
        assert "failed" in post(deck.owner, "/v1/seal")["warnings"][0]
        assert anchored(first) == (False, None)
        calendar.start()
        for _ in range(2):
            assert not post(deck.owner, "/v1/seal")["warnings"]
            assert anchored(first) == (True, None)
        assert calendar.calls.count("/digest") == 1

        calendar.mined, second = True, user.execute(hashing("later"))
        deck.cli("seal", "--export", tmp_path)
    assert anchored(first) == (False, f"bitcoin:900000:{calendar.txid}")
    assert anchored(second) == (True, None)

    proof = user.get(f"/v1/traces/{first['envelope']['trace_id']}/proof").json()
    assert b64decode(proof["ots"]) == (tmp_path / "anchored.ots").read_bytes()
    ots = [Path(sys.executable).with_name("ots"), "--no-cache", "info", tmp_path / "anchored.ots"]
    shown = subprocess.run(ots, capture_output=True, text=True, check=True).stdout
    assert f"File sha256 hash: {sha256((tmp_path / 'anchored').read_bytes()).hexdigest()}" in shown
    assert f"Transaction id {calendar.txid}" in shown
    assert "BitcoinBlockHeaderAttestation(900000)" in shown
