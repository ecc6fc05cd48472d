import itertools
import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import pytest

from contract.errors import SetupError, Unauthorized
from contract.request import Batch
from deck.admin.retention import Retention
from deck.admin.rotation import rotate_data_keys, rotate_master_key
from deck.home import Home
from deck.notario.key_store import KeyStore
from ledger.batches import Batches, NewItem
from ledger.store.cipher import Undecryptable, decrypt, encrypt
from tests.deck.admin.support import fetch, get, hashing, open_home, put, sql, vault_of


async def test_kill_9_at_any_point_loses_nothing(ledger, home):
    master, url = home.master_key(), ledger.database.url
    first_key, token = master.key, master.owner_token
    vault_of(home).set("groq", "gsk_1")
    signing = home.folder / "notario" / "signing.key"
    signing.parent.mkdir()
    signing.write_bytes(encrypt(master.key, "The signing key", b"seed" * 8))
    refs = [await put(ledger, text) for text in (b"uno", b"dos")]

    command = [sys.executable, "-m", "tests.deck.admin.rotate_and_die", home.folder, url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], **pipes) as killer:
        for point in itertools.count():
            print(point, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            async with open_home(home, url) as restarted:
                for each in (ledger, restarted):
                    assert [await get(each, ref) for ref in refs] == [b"uno", b"dos"]
                    assert (await each.users.authenticate(token)).is_owner
                await Retention(restarted).round()
            assert vault_of(home).secrets() == {"groq": "gsk_1"}
            assert master.decrypt_file(signing, "The signing key") == b"seed" * 8
            retired = "SELECT FROM blobs JOIN data_keys USING (key_id) WHERE retired_at IS NOT NULL"
            assert not sql(url, retired)
            if status == 0:
                break
    # Four files and at least four commits, each with a point before it and one after.
    assert point >= 16
    assert (master.key.earlier, master.key.id == first_key.id) == ((), False)


async def test_old_keys_open_nothing_and_go_once_no_queued_request_needs_them(ledger, home):
    url, owner = ledger.database.url, ledger.users.owner.user_id
    ref, batch_id = await put(ledger, b"hola"), uuid4()
    item = NewItem({"request": "queued"}, uuid4(), "HASHER", None, None, timedelta(days=1))
    await Batches(ledger, owner).add(batch_id, Batch(items_total=1), "0" * 64, [item])
    old_master, old_data = home.master_key().key, await ledger.keys.current(owner)

    await rotate_master_key(home, ledger, new_token=False)
    assert await rotate_data_keys(ledger) == {"data_keys": 1, "files": 1}
    with pytest.raises(Undecryptable):
        decrypt(old_data, ref, (await ledger.content.find(owner, ref)).wrapped_key)
    for (wrapped,) in sql(url, "SELECT wrapped_key FROM data_keys"):
        assert decrypt(home.master_key().key, f"A data key of {owner}", wrapped)
        with pytest.raises(Undecryptable):
            decrypt(old_master, f"A data key of {owner}", wrapped)

    sql(url, "UPDATE data_keys SET retired_at = retired_at - interval '2 days'")
    await Retention(ledger).round()
    assert (await Batches(ledger, owner).claim(batch_id, 1))[0][0][1] == {"request": "queued"}
    sql(url, "UPDATE batch_items SET request = NULL")
    await Retention(ledger).round()
    assert sql(url, "SELECT retired_at FROM data_keys WHERE name <> ''") == [(None,)]
    assert await get(ledger, ref) == b"hola"


async def test_a_machine_with_the_old_master_key_wraps_nothing_until_it_has_the_new(ledger, home):
    other = Home(home.folder.with_name("other"))
    other.data.symlink_to(home.data)
    shutil.copy(home.folder / "master.key", other.folder)
    ref, token = await put(ledger, b"hola"), home.master_key().owner_token
    async with open_home(other, ledger.database.url) as behind:
        await rotate_master_key(home, ledger, new_token=True)
        with pytest.raises(Unauthorized):
            await ledger.users.authenticate(token)
        for refused in (
            get(behind, ref),
            behind.keys.current(behind.users.owner.user_id, "kv://new"),
            rotate_master_key(other, behind, new_token=False),
        ):
            with pytest.raises(SetupError, match="another master key"):
                await refused
        shutil.copy(home.folder / "master.key", other.folder)
        assert await get(behind, ref) == b"hola"


async def test_a_home_that_has_never_signed_keeps_the_signing_key_of_the_others(ledger, home):
    shared = KeyStore(home).public_key
    await rotate_master_key(home, ledger, new_token=False)
    assert KeyStore(home).public_key == shared


async def test_a_home_with_a_second_database_keeps_its_master_key(ledger, home, new_database):
    async with open_home(home, new_database()) as blank:
        with pytest.raises(SetupError, match="Another database"):
            await rotate_master_key(home, blank, new_token=False)


def test_a_busy_daemon_rotates_without_a_failed_request(deck, user):
    assert user.post("/v1/keys/rotate").status_code == 403
    before, finished = deck.cli("token").stdout, threading.Event()

    def work():
        replies = []
        with deck.add_user() as caller:
            while not (replies and finished.is_set()):
                replies.append(caller.execute(hashing(uuid4().hex)))
                finished.wait(0.05)
            for reply in replies:
                assert (
                    fetch(caller, reply["storage"]["output_ref"]).json() == reply["result"]["data"]
                )

    with ThreadPoolExecutor() as threads:
        workers = [threads.submit(work) for _ in range(2)]
        try:
            first = json.loads(deck.cli("key", "rotate", "--json").stdout)["master_key_id"]
            last = deck.owner.post("/v1/keys/rotate").raise_for_status().json()["master_key_id"]
        finally:
            finished.set()
        for worker in workers:
            worker.result()
    assert first != last
    assert last in deck.cli("key", "list").stdout
    assert deck.home.master_key().owner_token == before.strip()
    assert "groq" in deck.vault.secrets()
