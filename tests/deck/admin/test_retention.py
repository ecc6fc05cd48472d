import asyncio
import json
import os
import time
from uuid import uuid4

import pytest

from contract.errors import LimitExceeded, NotFound
from deck.admin.retention import Retention
from ledger.db import dump
from ledger.store import content
from tests.deck.admin.support import (
    expire,
    fetch,
    file_of,
    get,
    hashing,
    is_erased,
    open_home,
    put,
    sql,
    stored_at,
)
from tests.support.deck import eventually


def aged(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - 2 * 86400,) * 2)
    return path


def test_gc_removes_content_replays_and_orphans_and_only_the_owner_may_run_it(deck, user):
    reply = user.execute(hashing("hola", storage={"output_ref": "hostinger://mine"}))
    places = [stored_at(deck, user.steps(reply)[-1][ref]) for ref in ("input_ref", "output_ref")]
    orphan = aged(deck.home.data / "original/2020/01/01" / str(uuid4()))
    assert str(orphan) in deck.cli("gc", "--dry-run").stdout
    assert user.post("/v1/gc").status_code == 403
    assert orphan.exists()
    assert not any(is_erased(*each) for each in places)

    deck.sql("UPDATE blobs SET expires_at = now() WHERE user_id = %s", user.user_id)
    assert fetch(user, "hostinger://mine").status_code == 404
    assert json.loads(deck.cli("gc", "--json").stdout)["counts"]["orphans"] == 1
    eventually(lambda: not orphan.exists() and all(is_erased(*each) for each in places))
    for table in ("blobs", "answers", "blob_names"):
        assert not deck.sql(f"SELECT FROM {table} WHERE user_id = %s", user.user_id)


async def test_a_dry_run_names_just_what_then_goes(ledger, home):
    old, kept = await put(ledger, b"old"), await put(ledger, b"kept")
    expire(ledger, old)
    orphan = aged(home.data / "intermediate" / str(uuid4()) / str(uuid4()))
    outside = aged(home.folder / "elsewhere" / str(uuid4()))
    (home.data / "processed").symlink_to(home.data / "absent")
    (home.data / "original" / "2019").symlink_to(outside.parent)
    spared = [
        aged(file_of(home, kept)),
        aged(home.data / "original" / "notes.txt"),
        aged(home.data / "photos" / str(uuid4())),
        outside,
    ]
    shown = await Retention(ledger).collect(dry_run=True)
    assert [item["ref"] for item in shown.items] == [old, str(orphan)]
    assert orphan.exists()
    assert await get(ledger, old) == b"old"
    assert (await Retention(ledger).collect(dry_run=False)).items == shown.items
    assert not orphan.exists()
    assert not file_of(home, old).exists()
    assert all(path.exists() for path in spared)


async def test_a_sweep_runs_when_it_is_overdue(ledger, home):
    orphan = aged(home.data / "ephemeral" / str(uuid4()))
    await Retention(ledger).round()
    assert orphan.exists()
    sql(ledger.database.url, "UPDATE content_store SET swept_at = now() - interval '7 hours'")
    await Retention(ledger).round()
    assert not orphan.exists()


async def test_an_upload_in_progress_is_no_orphan_and_none_may_last_until_it_is(
    ledger, monkeypatch
):
    async def slowly():
        yield b"first "
        assert not (await Retention(ledger).collect(dry_run=False)).items
        yield b"second"

    blob = await ledger.content.upload(ledger.users.owner.user_id, slowly())
    assert await get(ledger, blob.ref) == b"first second"
    monkeypatch.setattr(content, "LONGEST_UPLOAD", -content.LONGEST_UPLOAD)
    with pytest.raises(LimitExceeded):
        await put(ledger, b"late")


async def test_a_forgotten_database_url_makes_no_orphans(ledger, home, new_database):
    path = aged(file_of(home, await put(ledger, b"hola")))
    async with open_home(home, new_database()) as blank:
        (problem,) = (await Retention(blank).collect(dry_run=False)).problems
    assert "Another database" in problem
    assert path.exists()


async def test_removal_waits_for_a_backup(ledger, home):
    expire(ledger, ref := await put(ledger, b"hola"))
    with dump.holding_content(ledger.database.url):
        erasing = asyncio.create_task(ledger.content.remove_expired())
        await Retention(ledger).round()
        assert await get(ledger, ref) == b"hola"
        assert not erasing.done()
    await erasing
    assert not file_of(home, ref).exists()


async def test_content_goes_after_its_keys_have_been_deleted(ledger, home):
    expire(ledger, ref := await put(ledger, b"hola"))
    sql(ledger.database.url, "DELETE FROM data_keys")
    await ledger.content.remove_expired()
    assert not file_of(home, ref).exists()
    with pytest.raises(NotFound):
        await get(ledger, ref)
