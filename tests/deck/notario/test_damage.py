"""No page, command or audit says that all is well over a damaged log."""

import asyncio
import json
from uuid import uuid4

import pytest

from tests.deck.console.support import Session
from tests.deck.notario.support import cut_to, tampering
from tests.support import audio
from tests.support.deck import embedding, eventually, speech
from tests.support.fake_server import FakeServer
from tests.support.ledgers import copy_trace, hashing, post, slip_in

CLIP = audio.wav(audio.speech(2)[0])
REASSURING = ("Self-hosted", "Passed", "Sealed", "Success")
THE_CALL = "trace_id = %(id)s AND step_type = 'TRANSFORM' AND provider_used = 'groq'"
DELETE_CALL = f"DELETE FROM steps WHERE {THE_CALL}"
DELETE_STEPS = "DELETE FROM steps WHERE trace_id = %(id)s"
DAMAGE = {
    "deleted call": [DELETE_CALL],
    "changed call": [
        'UPDATE steps SET deployment_used = deployment_used || \'{"tier_used": "SELF_HOSTED"}\''
        f" WHERE {THE_CALL}"
    ],
    "added step": [],
    "deleted call, with the counts put right": [
        DELETE_CALL,
        "UPDATE traces SET step_count = step_count - 1 WHERE trace_id = %(id)s",
        "UPDATE audits SET steps = steps - 1 WHERE trace_id = %(id)s",
    ],
    "deleted seal": ["DELETE FROM seals WHERE trace_id = %(id)s"],
    "deleted checkpoints": ["DELETE FROM checkpoints"],
    "deleted steps": [DELETE_STEPS],
    "deleted trace": [
        DELETE_STEPS,
        *(f"DELETE FROM {table} WHERE trace_id = %(id)s" for table in ("traces", "audits")),
    ],
}


@pytest.fixture
def owner(deck):
    with Session(deck.url, deck.owner.token) as session:
        yield session


@pytest.fixture
def left(deck, pod, owner):
    """The id of a sealed trace that fell back to a provider."""
    pod.behaviour = 500
    trace_id = deck.owner.execute(speech(CLIP))["envelope"]["trace_id"]
    assert audit_now(owner) == ["good"]
    assert "Audit Passed Seal Sealed" in owner.text(f"/console/traces/{trace_id}")
    assert "Fell back External groq" in listed(owner, trace_id)
    return trace_id


def notices(page):
    shown = "//p[not(@hidden or ancestor::noscript)]/@class[contains(., 'notice')]"
    return [each.split()[1] for each in page.xpath(shown)]


def audit_now(owner):
    """The tones of the notices after the button."""
    return notices(owner.page(owner.submit("/console/audit").headers["location"]))


def listed(owner, trace_id):
    rows = owner.page("/console/traces").xpath(f"//tr[.//a[contains(@href, '{trace_id}')]]")
    return " ".join(" ".join(text for row in rows for text in row.itertext()).split())


def scheduled_round(deck):
    (job,) = deck.sql(
        "INSERT INTO procrastinate_jobs (queue_name, task_name) VALUES ('audits', 'audit')"
        " RETURNING id"
    )
    eventually(lambda: not deck.sql("SELECT FROM procrastinate_jobs WHERE id = %s", job["id"]))


def found(deck):
    findings = deck.owner.get("/v1/findings").json()["findings"]
    return [(each["trace_id"], each["message"]) for each in findings]


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_trace_never_reads_as_sound(deck, owner, left, how):
    with tampering(deck) as db:
        for query in DAMAGE[how]:
            assert db.execute(query, {"id": left}).rowcount
        if how == "added step":
            slip_in(db, deck.owner.steps(left)[0]["step_id"])

        page = owner.page(f"/console/traces/{left}")
        summary = " ".join(page.xpath("//dl[contains(@class, 'grid')]//text() | //h2//text()"))
        assert not [word for word in REASSURING if word in summary]
        assert "This trace is damaged" in page.text_content()
        assert "Damaged Not known" in listed(owner, left)
        traced = deck.owner.get(f"/v1/traces/{left}").json()
        assert traced["damage"]
        assert all(step["audit_status"] == "FLAGGED" for step in traced["steps"])

        assert audit_now(owner) == ["bad"]
        assert "Damaged log" in owner.text("/console/audit")
        assert "The sealed log is damaged" in owner.text("/console/overview")


def test_the_commands_fail_on_a_damaged_log_until_it_is_put_back(deck, owner, left):
    with tampering(deck) as db:
        db.execute(DELETE_CALL, {"id": left})
        assert f"{left}  LIGHT  damaged_log" in deck.cli("audit", status=1).stdout
        assert "A sealed step is gone" in deck.cli("trace", left, status=1).stderr
        assert "DAMAGED" in deck.cli("log", "-n", 1, status=1).stdout
        assert "damaged" in post(deck.owner, "/v1/seal")["warnings"][0]
        for report in (["log"], ["log", "--external"], ["costs"]):
            assert "warning: The sealed log is damaged" in deck.cli(*report, status=1).stderr
    assert json.loads(deck.cli("audit", "--json").stdout)["log"]["ok"]
    for path in ("/v1/traces", "/v1/external", "/v1/costs"):
        assert "warnings" not in deck.owner.get(path).json()
    assert not notices(owner.page("/console/overview"))


@pytest.mark.parametrize("audited", [False, True])
def test_a_step_deleted_from_a_request_with_no_seal_shows_too(deck, owner, audited):
    deck.owner.execute(hashing())
    post(deck.owner, "/v1/seal")
    trace_id = deck.owner.execute(embedding("hola"))["envelope"]["trace_id"]
    if audited:
        post(deck.owner, "/v1/audit")
    with tampering(deck) as db:
        db.execute(f"{DELETE_STEPS} AND step_type = 'TRANSFORM'", {"id": trace_id})
        assert "Damaged Not known" in listed(owner, trace_id)
        (problem,) = post(deck.owner, "/v1/audit")["log"]["problems"]
        assert (problem["problem"], problem["trace_id"]) == ("removed", trace_id)
        assert audit_now(owner) == ["bad"]
        assert {trace for trace, _ in found(deck)} == {trace_id}


def test_a_scheduled_round_makes_one_finding_of_damage(deck, owner, left):
    with tampering(deck) as db:
        db.execute(DELETE_CALL, {"id": left})
        for _ in range(2):
            scheduled_round(deck)
            assert found(deck) == [(left, "A sealed step is gone")]
        assert notices(owner.page("/console/traces")) == ["bad"]
    scheduled_round(deck)
    assert not notices(owner.page("/console/traces"))


def test_a_cut_log_is_a_finding_though_nothing_can_be_sealed(deck, owner, left):
    with tampering(deck) as db:
        cut_to(db, 0)
        scheduled_round(deck)
        assert any("a checkpoint signs" in text for trace, text in found(deck) if not trace)
        assert audit_now(owner) == ["bad"]


def test_parts_are_bounded_and_resume_and_wrap_round(deck, owner, left):
    from deck.notario import damage
    from deck.notario.key_store import KeyStore
    from ledger.db.database import Database

    def is_damaged_after_a_part():
        async def check():
            await (database := Database(deck.database_url, "deck_app")).open()
            try:
                await damage.check_next_part(database, KeyStore(deck.home), steps=1000)
                return (await damage.known(database)).is_damaged
            finally:
                await database.aclose()

        return asyncio.run(check())

    copy_trace(deck, deck.owner.execute(hashing())["envelope"]["trace_id"], 400)
    last = deck.owner.execute(hashing("last"))["envelope"]["trace_id"]
    assert audit_now(owner) == ["good"]
    assert [is_damaged_after_a_part() for _ in range(3)] == [False] * 3
    with tampering(deck) as db:
        db.execute("UPDATE steps SET retries = 9 WHERE trace_id = %s AND step_index = 1", [last])
        assert [is_damaged_after_a_part() for _ in range(3)] == [False, False, True]
        db.execute(DELETE_CALL, {"id": left})
        assert is_damaged_after_a_part()
        assert {trace for trace, _ in found(deck)} == {last, left}
    # The rest of the pass that met damage, and then a whole clean one.
    assert [is_damaged_after_a_part() for _ in range(5)] == [True] * 4 + [False]


def test_an_erased_users_rows_are_not_damage(deck, owner, user):
    trace_id = user.execute(speech(CLIP))["envelope"]["trace_id"]
    post(deck.owner, "/v1/erasures", user=user.user_id, rewrite_files=False)
    scheduled_round(deck)
    assert audit_now(owner) == ["good"]
    assert "Audit Passed Seal Sealed" in owner.text(f"/console/traces/{trace_id}")
    assert "Success Self-hosted" in listed(owner, trace_id)


def test_a_green_notice_shows_once_and_never_from_an_address(owner):
    for path, form in (("/console/audit", {}), ("/console/memories/new", {"content": "Figs"})):
        address = owner.submit(path, **form).headers["location"]
        assert [notices(owner.page(address)) for _ in range(2)] == [["good"], []]
    for done in ("sealed", "remembered", "saved", "forgotten"):
        assert not notices(owner.page("/console/audit", done=done))


def test_a_failed_anchor_is_shown_for_as_long_as_it_lasts(deck, owner):
    with FakeServer() as calendar:
        deck.configure({"audit": {"calendars": [calendar.origin]}})
    deck.owner.execute(hashing(f"{uuid4()}"))
    assert audit_now(owner) == ["warn"]
    assert f"The calendar {calendar.origin} failed" in owner.text("/console/audit")
    assert calendar.origin in post(deck.owner, "/v1/audit")["warnings"][0]
    deck.configure({"audit": {"calendars": []}})
    assert audit_now(owner) == ["good"]


def test_damaged_stored_files_are_shown_until_they_are_found_whole(deck, owner):
    ref = deck.owner.execute(speech(CLIP))["storage"]["output_ref"]
    deck.sql("UPDATE blobs SET damage = 'missing' WHERE ref = %s", ref)
    for path in ("/console/overview", "/console/audit"):
        assert "Stored files are damaged or missing: 1." in owner.text(path)
    post(deck.owner, "/v1/verify")
    assert not notices(owner.page("/console/overview"))
