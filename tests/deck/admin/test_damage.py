"""Damaged and missing files, backups that lack some, and restores that are killed."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from contract.request import Location
from deck.admin.backup import home_files
from deck.admin.backup.save import save
from deck.admin.certificates import Authority
from deck.home import Home
from deck.notario import checkpoints
from deck.notario.key_store import KeyStore
from ledger.db import migrate
from tests.deck.admin.support import (
    file_of,
    flip_stored,
    get,
    give_bucket,
    hashing,
    open_home,
    put,
    sql,
    vault_of,
)
from tests.support.batches import finished, submit
from tests.support.deck import COMMAND, eventually
from tests.support.seaweed import Bucket

PASSPHRASE = "open sesame"
LARGE = random.Random(0).randbytes(200_000)


def flip(path):
    """In the middle, where neither the file's length nor its end shows it."""
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def run(folder, url, *arguments, command=COMMAND):
    env = os.environ | {"DECK_HOME": str(folder), "DECK_BACKUP_PASSPHRASE": PASSPHRASE}
    env |= {"DECK_DATABASE_URL": url} if url else {}
    return subprocess.run([*command, *map(str, arguments)], env=env, capture_output=True, text=True)


def kill_restore(folder, url, file, point):
    script = [sys.executable, "-P", str(Path(__file__).with_name("restore_and_die.py"))]
    killed = run(folder, url, file, point, command=script)
    assert killed.returncode == -signal.SIGKILL, killed.stderr


async def test_an_incomplete_backup_names_what_it_lacks_and_replaces_nothing(
    ledger, home, tmp_path, new_database
):
    url, file = ledger.database.url, tmp_path / "deck.backup"
    damaged, missing, whole = [await put(ledger, LARGE) for _ in range(3)]
    assert run(home.folder, url, "backup", file).returncode == 0
    complete = file.read_bytes()
    flip(file_of(home, damaged))
    file_of(home, missing).unlink()

    done = run(home.folder, url, "backup", file, "--json")
    assert file.read_bytes() == complete
    saved = json.loads(done.stdout)
    assert (done.returncode, saved["damaged"], saved["missing"]) == (3, [damaged], [missing])
    assert saved["file"] == f"{file}.incomplete"
    for said in (f"damaged: {damaged}", f"missing: {missing}", saved["file"], "deck gc --lost"):
        assert said in done.stderr
    assert sql(url, "SELECT count(damage) FROM blobs") == [(2,)]

    back = run(tmp_path / "new", new_url := new_database(), "restore", saved["file"], "--json")
    assert (back.returncode, set(json.loads(back.stdout)["missing"])) == (3, {damaged, missing})
    async with open_home(Home(tmp_path / "new"), new_url) as restored:
        assert await get(restored, whole) == LARGE


def fill_home(home):
    vault_of(home).set("groq", "not-a-real-key")
    keys = KeyStore(home)
    keys.save_checkpoint(checkpoints.sign(keys.key, 0, bytes(32)))
    Authority(home.tls).issue_own([])


def test_damage_to_any_file_of_the_home_is_found(home):
    fill_home(home)
    files, master = home_files.read_all(home), home.master_key().key
    assert (len(files), home_files.damaged(files, master)) == (8, [])
    for name in files.keys() - {"master.key"}:
        flip(home.folder / name)
        assert home_files.damaged(home_files.read_all(home), master) == [name]
        (home.folder / name).write_bytes(files[name])
    del files["notario/signing.key"]
    assert home_files.missing(files) == ["notario/signing.key"]


async def test_a_damaged_vault_or_signing_key_replaces_no_backup_and_is_restored_aside(
    ledger, home, tmp_path, new_database
):
    url, file = ledger.database.url, tmp_path / "deck.backup"
    names = ["notario/signing.key", "vault"]
    fill_home(home)
    assert save(home, url, file, PASSPHRASE, print).is_complete
    for name in names:
        flip(home.folder / name)
    saved = save(home, url, file, PASSPHRASE, print)
    assert (saved.damaged, saved.file) == (names, f"{file}.incomplete")

    back = run(tmp_path / "new", new_database(), "restore", saved.file, "--json")
    assert (back.returncode, json.loads(back.stdout)["damaged"]) == (3, names)
    new = Home(tmp_path / "new")
    assert vault_of(new).secrets() == {}
    assert KeyStore(new).checkpoint().size == 0


async def test_a_database_is_backed_up_before_it_is_migrated(
    home, tmp_path, new_database, monkeypatch
):
    url, file = new_database(), tmp_path / "deck.backup"
    released = {name: text for name, text in migrate.migrations().items() if name < "0009"}
    with monkeypatch.context() as patch:
        patch.setattr(migrate, "migrations", lambda: released)
        async with open_home(home, url) as old:
            whole, missing = await put(old, b"hola"), await put(old, b"adios")
    file_of(home, missing).unlink()
    assert save(home, url, file, PASSPHRASE, print).missing == [missing]
    new_url = new_database()
    assert run(tmp_path / "new", new_url, "restore", file).returncode == 3
    async with open_home(Home(tmp_path / "new"), new_url) as restored:
        assert await get(restored, whole) == b"hola"


async def test_a_restore_says_what_has_expired(ledger, home, tmp_path, new_database):
    url, file = ledger.database.url, tmp_path / "deck.backup"
    old, _ = await put(ledger, b"old"), await put(ledger, b"new")
    sql(url, "UPDATE blobs SET expires_at = now() WHERE ref = %s", old)
    save(home, url, file, PASSPHRASE, print)
    done = run(tmp_path / "new", new_database(), "restore", file)
    assert done.returncode == 0
    assert "have expired: 1." in done.stderr


@pytest.fixture
def spoiled(deck, user):
    """A damaged file and a missing one, and what puts them back."""
    refs = [user.post("/v1/content", content=LARGE).json()["ref"] for _ in range(2)]
    first, second = paths = [file_of(deck.home, ref) for ref in refs]
    before = {path: path.read_bytes() for path in paths}
    flip(first)
    second.unlink()
    yield refs, lambda: [path.write_bytes(data) for path, data in before.items()]
    deck.sql("DELETE FROM blobs WHERE ref = ANY(%s)", refs)


def test_doctor_notices_until_the_files_are_back(deck, spoiled):
    def failed():
        checks = deck.owner.get("/v1/doctor").json()["checks"]
        return [each["name"] for each in checks if each["state"] == "failed"]

    assert "stored files" in failed()
    spoiled[1]()
    assert "stored files" not in failed()


def test_the_owner_can_give_up_lost_files_but_not_one_that_is_back(deck, spoiled):
    (damaged, missing), put_back = spoiled
    assert "`deck gc --lost`" in deck.owner.get("/v1/doctor").text
    assert missing in deck.cli("gc", "--lost", "--dry-run").stdout
    put_back()
    file_of(deck.home, missing).unlink()
    assert deck.owner.post("/v1/gc?lost=true").json()["counts"]["lost"] == 1
    assert deck.sql("SELECT ref FROM blobs WHERE ref = ANY(%s)", spoiled[0]) == [{"ref": damaged}]
    assert "`deck gc --lost`" not in deck.owner.get("/v1/doctor").text


def test_a_file_that_is_only_out_of_reach_is_not_given_up(deck, spoiled):
    (_, missing), put_back = spoiled
    (loop := file_of(deck.home, missing)).symlink_to(loop)
    deck.owner.get("/v1/doctor")
    assert "may still be whole" in deck.owner.post("/v1/gc?lost=true").text
    loop.unlink()
    put_back()
    assert len(deck.sql("SELECT FROM blobs WHERE ref = ANY(%s)", spoiled[0])) == 2
    deck.cli("verify")


def test_a_batch_shows_a_lost_result_as_an_error_until_it_is_repaired(deck, user):
    batch = finished(user, submit(user, [hashing("a"), hashing("b")]))
    damaged, deleted = (item["output_ref"] for item in batch["items"])
    deck.sql("DELETE FROM blobs WHERE ref = %s", deleted)
    for counts in ({"ERROR": 2}, {"ERROR": 1, "SUCCESS": 1}):
        flip_stored(deck, damaged)
        deck.owner.get("/v1/doctor")
        shown = user.get(f"/v1/batches/{batch['batch_id']}").json()
        assert (shown["counts"], bool(shown["expires_at"])) == (counts, "SUCCESS" in counts)
        assert shown["items"][1]["error_code"] == "RESULT_LOST"


async def test_a_damaged_log_replaces_no_backup_unless_the_owner_accepts_it(ledger, home, tmp_path):
    url, file = ledger.database.url, tmp_path / "deck.backup"
    save(home, url, file, PASSPHRASE, print)
    good = file.read_bytes()
    sql(url, "INSERT INTO log_checks VALUES ('leaves', NULL, false, true)")
    done = run(home.folder, url, "backup", file)
    assert (done.returncode, file.read_bytes()) == (3, good)
    assert "--accept-damaged-log" in done.stderr
    assert save(home, url, file, PASSPHRASE, print, accept_damaged_log=True).file == str(file)


def test_verify_names_each_file(deck, spoiled):
    (damaged, missing), put_back = spoiled
    problems = json.loads(deck.cli("verify", "--json", status=1).stdout)["problems"]
    for kind, ref in (("damaged", damaged), ("missing", missing)):
        assert [each["problem"] for each in problems if ref in each["message"]] == [kind]
    put_back()
    deck.cli("verify")


async def test_the_background_check_goes_on_a_part_at_a_time(ledger, home, monkeypatch):
    from ledger.store import integrity

    monkeypatch.setattr(integrity, "PART_S", -1)
    monkeypatch.setattr(integrity, "QUICK_S", -1)
    oldest, *_ = sorted([await put(ledger, LARGE) for _ in range(3)])
    flip(file_of(home, oldest))
    for _ in range(3):
        assert (await integrity.check_quickly(ledger)).count == 0
        await integrity.check_next_part(ledger)
    await integrity.check_next_part(ledger)
    report = await integrity.check_quickly(ledger)
    assert report.files == [{"ref": oldest, "damage": "damaged"}]
    assert report.last_pass


def test_the_daemon_checks_by_itself(deck, spoiled):
    deck.sql("UPDATE content_store SET checked_at = NULL, checked_down_to = NULL")
    deck.stop()
    deck.start()
    query = "SELECT FROM blobs WHERE ref = ANY(%s) AND damage IS NOT NULL"
    eventually(lambda: len(deck.sql(query, spoiled[0])) == 2)


async def test_a_killed_restore_makes_no_new_deck_and_can_be_run_again(ledger, home, tmp_path):
    file, new = tmp_path / "deck.backup", tmp_path / "new"
    await put(ledger, b"hola")
    save(home, ledger.database.url, file, PASSPHRASE, print)
    for point in ("Checking the backup", "Restoring the database", "half moved"):
        kill_restore(new, None, file, point)
        refused = run(new, None, "token")
        assert refused.returncode == 1
        assert "`deck restore` again" in refused.stderr

    assert run(new, None, "restore", file).returncode == 0
    assert run(new, None, "token").stdout.strip() == home.master_key().owner_token
    assert not list(new.glob("restoring*"))
    assert (new / "postgres/data/PG_VERSION").exists()


async def test_so_can_one_into_a_bucket_and_another_database(
    ledger, home, tmp_path, bucket, s3, new_database
):
    give_bucket(home, bucket)
    ref = await put(ledger, b"hola", Location.EXTERNAL)
    save(home, ledger.database.url, file := tmp_path / "deck.backup", PASSPHRASE, print)
    new, url = Home(tmp_path / "new"), new_database()
    give_bucket(new, Bucket(s3))
    for name in ("vault", "master.key"):
        (new.folder / name).unlink()

    for point in ("stored", "committed"):
        kill_restore(new.folder, url, file, point)
    done = run(new.folder, url, "restore", file)
    assert done.returncode == 0, done.stderr
    async with open_home(new, url) as back:
        assert await get(back, ref) == b"hola"
