"""Commits that share a transaction, and small files that share a flush."""

import asyncio
from uuid import uuid4

import psycopg
import pytest

from contract.errors import LedgerUnavailable, StorageFailed, Unauthorized
from ledger.db.ids import ordered_id
from ledger.log.columns import Columns
from ledger.log.commits import Commit
from ledger.log.journal import ClaimRefused, Journal, LeaseLost


def journal_with_a_step(ledger, user_id=None, trace_id=None, **columns):
    journal = Journal(ledger, user_id or ledger.users.owner.user_id, trace_id or uuid4())
    journal.common["module_name"] = "HASHER"
    journal.step("INIT", "SUCCESS", **columns)
    return journal


def rows(ledger, query):
    with psycopg.connect(ledger.database.url) as connection:
        connection.execute("SET search_path = deck; SET deck.user_id = 'all'")
        return connection.execute(query).fetchall()


async def test_each_column_that_a_step_may_be_given_is_one_of_the_table(ledger):
    query = "SELECT attname FROM pg_attribute WHERE attrelid = 'steps'::regclass"
    assert Columns.__optional_keys__ <= {name for (name,) in rows(ledger, query)}


async def test_waiting_commits_share_a_transaction_for_each_user(ledger):
    other, _ = await ledger.users.add("ana@example.com")
    users = [ledger.users.owner.user_id, other.user_id] * 10
    await asyncio.gather(*(journal_with_a_step(ledger, user).close() for user in users))
    shared = rows(ledger, "SELECT count(*) FROM steps GROUP BY user_id, xmin::text")
    assert shared == [(10,), (10,)]
    assert rows(ledger, "SELECT FROM runs") == []


def journal_that_spends(ledger, usd):
    journal = journal_with_a_step(ledger)
    journal.add_query("add_spend", day="2026-03-01", usd=usd)
    return journal


async def test_commits_with_statements_share_a_transaction_and_a_faulty_one_fails_alone(ledger):
    await asyncio.gather(*(journal_that_spends(ledger, usd).close() for usd in (1, 2, 4)))
    assert rows(ledger, "SELECT count(*) FROM steps GROUP BY xmin::text") == [(3,)]
    closing = [journal_that_spends(ledger, usd).close() for usd in (8, "much", 16)]
    outcomes = await asyncio.gather(*closing, return_exceptions=True)
    assert [outcome is None for outcome in outcomes] == [True, False, True]
    assert rows(ledger, "SELECT usd, (SELECT count(*) FROM runs) FROM spend") == [(31, 0)]


async def test_one_of_twins_wins_a_shared_claim_and_a_dead_run_harms_no_other(ledger):
    dead = journal_with_a_step(ledger)
    await dead.commit()
    await ledger.leases.close_dead_runs(just_started=True)
    journals = [dead, *(journal_with_a_step(ledger) for _ in range(3))]
    claims = (each.commit(claim=mark * 64) for each, mark in zip(journals, "baab", strict=True))
    lost, first, twin, other = await asyncio.gather(*claims, return_exceptions=True)
    assert isinstance(lost, LeaseLost)
    assert sorted([first.has_claim, twin.has_claim]) == [False, True]
    assert other.has_claim


def journal_about_to_call(ledger, claim):
    journal = journal_with_a_step(ledger)
    journal.defer_claim(claim)
    journal.begin("TRANSFORM")
    journal.add_spend("2026-03-01", 1)
    return journal


async def test_only_the_winner_of_a_deferred_claim_records_its_call(ledger):
    journals = [journal_about_to_call(ledger, mark * 64) for mark in "aab"]
    outcomes = await asyncio.gather(*(each.commit() for each in journals), return_exceptions=True)
    assert [isinstance(each, ClaimRefused) for each in outcomes].count(True) == 1
    kinds = rows(ledger, "SELECT step_type, count(*) FROM steps GROUP BY 1 ORDER BY 1")
    assert kinds == [("INIT", 3), ("TRANSFORM", 2)]
    assert rows(ledger, "SELECT usd, (SELECT sum(step_count) FROM traces) FROM spend") == [(2, 5)]


@pytest.mark.parametrize("is_taken", [False, True])
async def test_a_deferred_claim_that_is_sent_twice_ends_as_it_did_the_first_time(ledger, is_taken):
    if is_taken:
        await journal_with_a_step(ledger).commit(claim="a" * 64)
    run_id, owner = ordered_id(), ledger.users.owner.user_id
    steps = [{"step_id": ordered_id(), "step_type": kind} for kind in ("INIT", "TRANSFORM")]
    common = {"run_id": run_id, "module_name": "HASHER", "status_code": "SUCCESS"}
    commit = Commit(run_id, uuid4(), 1, "holder", "20 s", False, common, steps, claim="a" * 64)
    commit.steps_before_claim = 1
    for _ in range(2):
        assert (await ledger.commits.write(owner, commit)).has_claim is not is_taken


async def test_a_claim_stays_its_holders_and_a_twin_that_asks_does_not_lock_it(ledger):
    holder, twin = journal_with_a_step(ledger), journal_with_a_step(ledger)
    await holder.commit(claim="a" * 64)
    with psycopg.connect(ledger.database.url) as other:
        other.execute("SET deck.user_id = 'all'; SELECT FROM deck.claims FOR UPDATE")
        async with asyncio.timeout(10):
            assert not (await twin.commit(claim="a" * 64)).has_claim
    assert (await holder.commit(claim="a" * 64)).has_claim


async def test_runs_of_one_trace_are_numbered_without_a_gap(ledger):
    trace_id = uuid4()
    await asyncio.gather(*(journal_with_a_step(ledger, None, trace_id).close() for _ in range(5)))
    assert rows(ledger, "SELECT step_index FROM steps ORDER BY 1") == [(n,) for n in range(1, 6)]


@pytest.mark.parametrize("fault", [{"module_version": "x" * 99}, {"detail": {"a": object()}}])
async def test_a_faulty_commit_fails_alone(ledger, fault):
    journals = [journal_with_a_step(ledger, **columns) for columns in ({}, fault, {})]
    outcomes = await asyncio.gather(*(each.close() for each in journals), return_exceptions=True)
    assert [outcome is None for outcome in outcomes] == [True, False, True]
    assert len(rows(ledger, "SELECT FROM steps")) == 2


async def test_a_commit_that_waits_for_a_lock_holds_up_no_other(ledger):
    blocked, free = journal_with_a_step(ledger), journal_with_a_step(ledger)
    await blocked.commit()
    blocked.step("COMPLETE", "SUCCESS")
    with psycopg.connect(ledger.database.url) as holder:
        holder.execute("SET deck.user_id = 'all'; SELECT FROM deck.traces FOR UPDATE")
        waiting = asyncio.create_task(blocked.close())
        await free.close()
        assert not waiting.done()
    await waiting
    assert len(rows(ledger, "SELECT FROM steps")) == 3


async def test_a_commit_that_postgres_has_no_room_for_fails_alone_and_is_not_hammered(ledger):
    with psycopg.connect(ledger.database.url) as connection:
        connection.execute(
            """
            CREATE SEQUENCE deck.tries;
            GRANT ALL ON deck.tries TO PUBLIC;
            CREATE FUNCTION deck.no_room() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM nextval('deck.tries'); RAISE disk_full; END $$;
            CREATE TRIGGER no_room BEFORE INSERT ON deck.steps
            FOR EACH ROW WHEN (NEW.module_version = 'huge') EXECUTE FUNCTION deck.no_room()
            """
        )
    journals = [journal_with_a_step(ledger, module_version=each) for each in ("1", "huge")]
    fits, huge = await asyncio.gather(*(each.close() for each in journals), return_exceptions=True)
    assert fits is None
    assert isinstance(huge, LedgerUnavailable)
    assert rows(ledger, "SELECT last_value FROM tries") == [(2,)]


async def test_connections_that_postgres_has_ended_fail_no_request(ledger):
    await journal_with_a_step(ledger).close()
    ended = rows(
        ledger,
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE usename = current_user AND pid <> pg_backend_pid()",
    )
    assert len(ended) >= 2
    await journal_with_a_step(ledger).close()
    assert await ledger.database.first("all", "owner")
    assert len(rows(ledger, "SELECT FROM steps")) == 2


@pytest.mark.parametrize("closes", [False, True])
async def test_a_commit_sent_twice_lands_once(ledger, closes):
    run_id, owner = ordered_id(), ledger.users.owner.user_id
    step = {"step_id": ordered_id(), "step_type": "INIT", "status_code": "SUCCESS"}
    common = {"run_id": run_id, "module_name": "HASHER"}
    commit = Commit(run_id, uuid4(), 1, "holder", "20 s", closes, common, [step])
    assert all([await ledger.commits.write(owner, commit) for _ in range(2)])
    assert rows(ledger, "SELECT step_count FROM traces") == [(1,)]
    assert len(rows(ledger, "SELECT FROM runs")) == (0 if closes else 1)


async def test_a_run_closed_as_dead_commits_nothing_more(ledger):
    dead, alive = journal_with_a_step(ledger), journal_with_a_step(ledger)
    await dead.commit()
    await ledger.leases.close_dead_runs(just_started=True)
    dead.step("COMPLETE", "SUCCESS")
    outcomes = await asyncio.gather(dead.close(), alive.close(), return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [LeaseLost, type(None)]
    assert rows(ledger, "SELECT FROM steps WHERE step_type = 'COMPLETE'") == []


async def test_a_commit_cannot_touch_another_users_rows(ledger):
    other, _ = await ledger.users.add("ana@example.com")
    theirs = journal_with_a_step(ledger, other.user_id)
    await theirs.commit()
    closing = Commit(theirs.run_id, theirs.trace_id, number=2, closes=True)
    assert not await ledger.commits.write(ledger.users.owner.user_id, closing)
    assert len(rows(ledger, "SELECT FROM runs")) == 1


async def test_a_request_is_recorded_as_soon_as_it_waits(ledger):
    journal_with_a_step(ledger).commit_soon()
    async with asyncio.timeout(30):
        while not rows(ledger, "SELECT FROM runs"):
            await asyncio.sleep(0.01)
    assert len(rows(ledger, "SELECT FROM steps")) == 1


async def test_a_failed_early_commit_stops_the_request(ledger):
    journal = journal_with_a_step(ledger, module_version="x" * 99)
    journal.commit_soon()
    await asyncio.sleep(0)
    journal.begin("TRANSFORM")
    with pytest.raises(psycopg.DataError):
        await journal.commit()


async def test_callers_share_a_lookup_and_none_outlives_a_revocation(ledger):
    user, token = await ledger.users.add("ana@example.com")
    assert await asyncio.gather(*(ledger.users.authenticate(token) for _ in range(5))) == [user] * 5
    await ledger.users.revoke_token("ana@example.com")
    with pytest.raises(Unauthorized):
        await ledger.users.authenticate(token)


async def test_small_files_written_together_are_each_whole(ledger):
    owner, texts = ledger.users.owner.user_id, [bytes([n]) * 5000 * n for n in range(1, 20)]
    blobs = await asyncio.gather(*(ledger.content.write(owner, "original/a", t) for t in texts))
    journal = journal_with_a_step(ledger)
    for blob in blobs:
        journal.add_blob(blob.row(None, "2999-01-01"))
    await journal.close()
    assert [await ledger.content.read(owner, blob.ref) for blob in blobs] == texts


async def test_a_folder_that_cannot_be_written_fails_every_waiting_file(ledger, home):
    (home.data / "original").write_text("not a folder")
    owner = ledger.users.owner.user_id
    writes = [ledger.content.write(owner, "original/a", b"hola") for _ in range(3)]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [StorageFailed] * 3


def test_ids_are_version_7_and_sort_by_time():
    ids = [ordered_id() for _ in range(2000)]
    assert {each.version for each in ids} == {7}
    assert len(set(ids)) == len(ids)
    assert [each.int >> 80 for each in ids] == sorted(each.int >> 80 for each in ids)
