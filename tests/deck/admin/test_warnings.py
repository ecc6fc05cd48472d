"""Warnings are part of a result, wherever it is read again."""

import json

import psycopg
import pytest

from deck.cli.work import _write
from deck.formats import Format, render
from ledger.db.migrate import apply_missing, migrations
from tests.deck.console.support import Session
from tests.support.batches import finished, submit
from tests.support.deck import contract

DOUBT = "could be read the other way"
TOLD = "can be read with the day or the month first"
INVOICE = "Acme Ltd\nInvoice No: 17\nDate: 03/04/2026\nTotal: 100.00 EUR"
TRANSCRIPT = {
    "text": "Hola",
    "language": "es",
    "duration_s": 2,
    "segments": [{"start": 0, "end": 2, "text": "Hola"}],
    "gaps": [],
}


def invoice():
    request = contract("FIELD_EXTRACTOR", {"type": "text", "content": INVOICE})
    return request | {"context": {"human_readable": "a.txt"}}


def test_a_reopened_result_has_the_warnings_of_its_first_reply(deck, user):
    for replayed in (False, True):
        reply = user.execute(invoice())
        assert bool(reply["metadata"]["replayed_from"]) == replayed
        assert DOUBT in str(reply["warnings"])
        path = f"/console/results/{reply['envelope']['trace_id']}"
        with Session(deck.url, user.token) as session:
            assert TOLD in session.text(path)
            assert session.get(f"{path}/as.json").json()["warnings"] == reply["warnings"]
        ref = {"ref": reply["storage"]["output_ref"]}
        stored = user.get("/v1/content", params=ref)
        assert stored.json() == reply["result"]["data"]
        assert "AMBIGUOUS_DATE" in stored.headers["x-deck-warnings"].split(",")
        assert user.get("/v1/content/about", params=ref).json()["warnings"] == reply["warnings"]
    assert deck.owner.get("/v1/content/about", params=ref).status_code == 404

    converted = contract("OUTPUT_ADAPTER", {"type": "structured", "options": {"format": "csv"}})
    converted["storage"]["input_ref"] = ref["ref"]
    assert user.execute(converted)["warnings"] == reply["warnings"]
    exported = deck.owner.get("/v1/export", params={"user": user.user_id}).json()
    kept = {row["ref"]: row["warnings"] for row in exported["tables"]["blobs"]}
    assert kept[ref["ref"]] == reply["warnings"]


def test_a_batch_shows_and_exports_its_items_warnings(deck, tmp_path):
    batch = finished(deck.owner, submit(deck.owner, [invoice()]))
    batch_id = batch["batch_id"]
    assert DOUBT in str(batch["items"][0])
    assert DOUBT in deck.owner.get(f"/v1/batches/{batch_id}/results").text
    shown = deck.cli("batch", "status", batch_id).stdout
    assert shown.startswith("COMPLETED WITH WARNINGS")
    assert DOUBT in shown
    deck.cli("batch", "export", batch_id, tmp_path)
    written = json.loads((tmp_path / "a.txt.json").read_text())
    assert written["warnings"] == batch["items"][0]["warnings"]
    with Session(deck.url, deck.owner.token) as session:
        assert TOLD in session.text(f"/console/batches/{batch_id}", troubled=True)


def test_a_file_that_a_module_made_is_never_written_without_its_warnings(deck, tmp_path):
    converted = contract("OUTPUT_ADAPTER", {"type": "structured", "options": {"format": "csv"}})
    converted["storage"]["input_ref"] = deck.owner.execute(invoice())["storage"]["output_ref"]
    batch_id = finished(deck.owner, submit(deck.owner, [converted]))["batch_id"]
    deck.cli("batch", "export", batch_id, tmp_path)
    assert DOUBT in (tmp_path / "0.json").read_text()

    table, beside = tmp_path / "a.csv", tmp_path / "a.csv.warnings.json"
    doubts = [{"code": "AMBIGUOUS_DATE", "message": DOUBT}]
    for warnings in (doubts, []):
        _write({"content": "a,b", "media_type": "text/csv"}, table, warnings)
        assert table.read_text() == "a,b"
        assert (json.loads(beside.read_text())["warnings"] if beside.exists() else []) == warnings


@pytest.mark.parametrize("format_", Format)
def test_every_format_carries_a_doubt_and_none_a_note_on_the_request(format_):
    routine = {"code": "POLICY_APPLIED", "message": "By policy"}
    doubt = {"code": "NO_TIMESTAMPS", "message": "Times\n\nare guessed"}
    plain = render(TRANSCRIPT, format_)
    assert render(TRANSCRIPT, format_, [routine]) == plain
    written = render(TRANSCRIPT, format_, [routine, doubt])
    assert written.startswith(plain.removesuffix("}\n"))
    assert written.endswith(
        {
            "txt": "Hola\n\n[Warning: Times are guessed]\n",
            "json": f'"warnings": {json.dumps([doubt])}}}\n',
            "srt": "\n\n2\n00:00:02,000 --> 00:00:07,000\n[Warning: Times are guessed]\n\n",
            "vtt": "\n\nNOTE [Warning: Times are guessed]\n\n",
        }[format_]
    )


def test_an_upgrade_recovers_the_warnings_that_were_kept_for_replay(new_database):
    doubts = [{"code": "AMBIGUOUS_DATE", "message": DOUBT}]
    with psycopg.connect(new_database()) as db:
        apply_missing(db, {name: text for name, text in migrations().items() if name < "0009"})
        db.execute("SET LOCAL deck.user_id = 'all'")
        db.execute("INSERT INTO users DEFAULT VALUES")
        for name, content in (("first", "a"), ("replay", "a"), ("sure", "b")):
            db.execute(
                "INSERT INTO blobs (ref, user_id, sha256, size_bytes, expires_at, key_id,"
                " wrapped_key) SELECT %s, user_id, %s, 1, now(), user_id, '' FROM users",
                [f"hostinger://processed/{name}", content],
            )
        db.execute(
            "INSERT INTO answers SELECT user_id, 'key', ref, user_id, %s FROM blobs"
            " WHERE ref ~ 'first'",
            [json.dumps({"warnings": doubts})],
        )
        apply_missing(db, migrations())
        found = db.execute("SELECT warnings FROM blobs ORDER BY ref").fetchall()
    assert found == [(doubts,), (doubts,), ([],)]
