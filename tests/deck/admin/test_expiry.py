"""How long results are kept, and that whoever looks is told."""

from datetime import UTC, datetime

from tests.deck.console.support import Session
from tests.support.batches import finished, statuses, submit
from tests.support.ledgers import hashing


def days_until(moment):
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return round((moment - datetime.now(UTC)).total_seconds() / 86400)


def kept(user, text, level="MEDIUM", **storage):
    return user.execute(hashing(text, storage=storage, security={"data_sensitivity": level}))


def terms(reply):
    return days_until(reply["storage"]["expires_at"]), [each["code"] for each in reply["warnings"]]


def test_a_caller_whose_days_were_cut_short_is_told(deck, user):
    assert terms(kept(user, "a", retention_days=2555)) == (90, ["RETENTION_SHORTENED"])
    assert terms(kept(user, "a", retention_days=90)) == (90, [])
    batch = finished(user, submit(user, [hashing("b", storage={"retention_days": 2555})]))
    assert "is 90, not 2555" in batch["items"][0]["warnings"][0]["message"]


def test_the_owner_may_lengthen_any_level_but_secret(deck, user):
    deck.configure({"storage": {"retention_days": {"MEDIUM": 2555, "low": 3}}})
    assert terms(kept(user, "a")) == (2555, [])
    assert terms(kept(user, "a", retention_days=400)) == (400, [])
    assert terms(kept(user, "a", output_location="local_ephemeral")) == (1, [])
    assert [terms(kept(user, "a", level))[0] for level in ("LOW", "HIGH")] == [3, 30]
    deck.configure({"storage": {"retention_days": {"SECRET": 8}}})
    assert "7 days at most" in user.execute(hashing("a"), 503)["errors"][0]["message"]
    deck.policy["storage"] = {}
    deck.configure({"storage": {"retention_days": 1000}})
    assert [terms(kept(user, "a", level))[0] for level in ("HIGH", "SECRET")] == [1000, 7]


def test_stored_content_gains_the_days_as_far_as_its_requests_allow(deck, user):
    replies = {
        "usual": kept(user, "a"),
        "overdue": kept(user, "b"),
        "forgotten": kept(user, "c"),
        "asked for less": kept(user, "d", retention_days=5),
        "was cut short": kept(user, "e", retention_days=100),
        "ephemeral": kept(
            user, "f", input_location="local_ephemeral", output_location="local_ephemeral"
        ),
        "another level": kept(user, "g", "HIGH"),
    }
    refs = {
        name: [user.steps(reply)[-1][column] for column in ("input_ref", "output_ref")]
        for name, reply in replies.items()
    }

    def days(name):
        rows = deck.sql("SELECT expires_at FROM blobs WHERE ref = ANY(%s)", refs[name])
        return [days_until(row["expires_at"]) for row in rows]

    with deck.connect() as db:
        # As a backup does, so that nothing is deleted before the policy has changed.
        db.execute("SELECT pg_advisory_lock(hashtext('deck.backup'))")
        db.execute("UPDATE blobs SET expires_at = now() WHERE ref = ANY(%s)", [refs["overdue"]])
        db.execute("UPDATE blobs SET expires_at = 'epoch' WHERE ref = ANY(%s)", [refs["forgotten"]])
        deck.configure({"storage": {"retention_days": {"MEDIUM": 2000}}})
        deck.owner.post("/v1/gc", params={"dry_run": True}).raise_for_status()
    deck.owner.post("/v1/gc").raise_for_status()
    assert {name: days(name) for name in refs} == {
        "usual": [2000] * 2,
        "overdue": [2000] * 2,
        "forgotten": [],
        "asked for less": [5] * 2,
        "was cut short": [100] * 2,
        "ephemeral": [1] * 2,
        "another level": [30] * 2,
    }
    deck.configure({"storage": {"retention_days": {"MEDIUM": 1}}})
    deck.owner.post("/v1/gc").raise_for_status()
    assert days("usual") == [2000] * 2


def test_a_result_is_shown_with_its_date(deck):
    assert "kept until 20" in deck.cli("run", "HASHER", stdin=b"hola").stderr
    reply = kept(deck.owner, "hola")
    with Session(deck.url, deck.owner.token) as session:
        page = session.page(f"/console/results/{reply['envelope']['trace_id']}")
    (until,) = page.xpath("//dt[.='Kept until']/../dd/time/@datetime")
    assert until[:10] == reply["storage"]["expires_at"][:10]


def test_a_batch_says_when_its_results_expire_and_then_that_they_have(deck, tmp_path):
    owner = deck.owner
    batch = finished(owner, submit(owner, [hashing("uno"), hashing("dos")]))
    batch_id, refs = batch["batch_id"], [item["output_ref"] for item in batch["items"]]
    path = f"/console/batches/{batch_id}"

    deck.sql("UPDATE blobs SET expires_at = now() WHERE ref = %s", refs[0])
    batch = finished(owner, batch_id)
    assert statuses(batch) == ["EXPIRED", "SUCCESS"]
    assert days_until(batch["expires_at"]) == days_until(batch["items"][1]["expires_at"]) == 90
    shown = deck.cli("batch", "status", batch_id).stdout
    assert shown.startswith("PARTLY EXPIRED: 1 EXPIRED, 1 SUCCESS")
    assert "kept until 20" in shown
    with Session(deck.url, owner.token) as session:
        (until,) = session.page(path).xpath("//p[contains(., 'kept until')]/time/@datetime")
        assert until[:10] == batch["expires_at"][:10]

        deck.sql("UPDATE blobs SET expires_at = now() WHERE ref = %s", refs[1])
        owner.post("/v1/gc").raise_for_status()
        assert "2 results expired" in session.text(path)
        assert "2 of the items cannot be retried" in session.text(path)
        assert session.get(f"{path}/results").status_code == 404
        gone = session.get(f"/console/results/{batch['items'][0]['trace_id']}")
        assert "The result has expired" in gone.text
    for folder in ([], [tmp_path]):
        export = deck.cli("batch", "export", batch_id, *folder, status=1)
        assert export.stderr.count("The result has expired") == 2
    assert "Submit them again" in deck.cli("batch", "retry", batch_id, status=1).stderr
