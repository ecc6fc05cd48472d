import asyncio
import contextlib
import json
import random
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psycopg
import pytest

from contract.errors import DeckError, SetupError
from contract.runtime.folders import cache_folder
from deck.admin.backup.archive import check_target
from deck.admin.backup.restore import restore
from deck.admin.backup.save import save
from deck.admin.rotation import rotate_master_key
from deck.home import Home
from ledger.db import dump, migrate
from ledger.db.database import QUERIES
from ledger.embedded import EmbeddedPostgres
from tests.deck.admin.support import (
    all_rows,
    connect,
    fetch,
    file_of,
    get,
    hashing,
    open_home,
    put,
    sql,
    vault_of,
)
from tests.deck.sherpa.support import Person, settled
from tests.support.deck import Deck, embedding, eventually

PASSPHRASE = "contraseña de prueba"
STRUCTURE = """
    SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON oid = indrelid
        WHERE relnamespace = 'deck'::regnamespace
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
        WHERE connamespace = 'deck'::regnamespace
    UNION ALL SELECT tgname || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT relname || relrowsecurity || relforcerowsecurity FROM pg_class
        WHERE relnamespace = 'deck'::regnamespace
    ORDER BY 1
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "deck.backup"


@pytest.fixture
def target(tmp_path, new_database, home, monkeypatch):
    """An empty home, and the empty database that DECK_DATABASE_URL names."""
    monkeypatch.setenv("DECK_DATABASE_URL", url := new_database())
    return Home(tmp_path / "target"), url


def holds(home):
    return sorted(path.name for path in home.folder.iterdir() if path.suffix != ".lock")


def as_logged(steps):
    """Without the audit's columns, which each DECK fills in its own time."""
    return [{name: step[name] for name in step if not name.startswith("audit_")} for step in steps]


def test_a_backup_under_load_restores_the_same_rows_and_results(
    deck, user, home, file, monkeypatch
):
    replies, finished, at_snapshot = [], threading.Event(), {}
    doomed = user.post("/v1/content", content=b"expires meanwhile").json()["ref"]
    ana = Person(deck.url, user.token, user.user_id)
    honey = ana.remember("Honey keeps for years")
    settled(deck, ana)
    user.execute(hashing("sealed") | {"profile": "FULL"})
    deck.cli("audit", status=None)
    sealed = deck.owner.post("/v1/seal").raise_for_status().json()
    assert deck.sql("SELECT FROM seals LIMIT 1")
    deck.owner.post("/v1/keys/rotate").raise_for_status()

    def work():
        while not finished.wait(0.05):
            replies.append(user.execute(embedding(uuid4().hex)))
            ana.say(uuid4().hex)

    def busy(_):
        done = len(replies)
        deck.sql("UPDATE blobs SET expires_at = now() WHERE ref = %s", doomed)
        assert deck.sql(QUERIES["may_remove_content"].text) == [{"allowed": False}]
        eventually(lambda: len(replies) > done + 3)

    @contextlib.contextmanager
    def observed(url, snapshot=dump.snapshot):
        before = list(replies)
        with snapshot(url) as taken:
            at_snapshot.update(rows=all_rows(taken.connection), replies=before)
            yield taken

    monkeypatch.setattr(dump, "snapshot", observed)
    with ThreadPoolExecutor() as threads:
        workers = [threads.submit(work) for _ in range(3)]
        try:
            eventually(lambda: len(replies) > 10)
            assert not save(deck.home, deck.database_url, file, PASSPHRASE, busy).missing
        finally:
            finished.set()
        for worker in workers:
            worker.result()
    assert user.user_id.encode() not in file.read_bytes()

    restore(home, file, PASSPHRASE, print, take_over=False)
    postgres = EmbeddedPostgres(home.postgres, cache_folder())
    postgres.start(print)
    try:
        with connect(postgres.url) as connection:
            assert all_rows(connection) == at_snapshot["rows"]
        assert sql(postgres.url, STRUCTURE) == sql(deck.database_url, STRUCTURE)
        # As if it had lain on a shelf: retention is overdue when it starts.
        sql(postgres.url, "UPDATE blobs SET expires_at = now() WHERE ref = %s", doomed)
    finally:
        postgres.stop()
    assert file_of(home, doomed).exists()

    with contextlib.ExitStack() as stack:
        back = Deck(home.folder)
        stack.callback(back.stop)
        back.start()
        again = stack.enter_context(Person(back.url, user.token))
        for reply in at_snapshot["replies"]:
            assert fetch(again, reply["storage"]["output_ref"]).json() == reply["result"]["data"]
            assert as_logged(again.steps(reply)) == as_logged(user.steps(reply))
        assert again.found("honey")[0] == honey
        assert again.search("honey")["search_mode"] == "hybrid"
        again.say("Sequences go on from where they were")
        assert again.execute(embedding("new work"))["status"]["code"] == "SUCCESS"
        back.cli("verify")
        assert back.owner.post("/v1/seal").json()["public_key"] == sealed["public_key"]
        assert back.owner.token == deck.owner.token
        eventually(lambda: not file_of(home, doomed).exists())


async def test_the_commands_carry_rows_content_keys_and_folders(
    ledger, home, file, target, monkeypatch
):
    (new, new_url), url = target, ledger.database.url
    ref = await put(ledger, b"hola")
    vault_of(home).set("groq", "gsk_1")
    extras = {
        "notario/proofs/1": b"proof",
        "tls/own.pem": b"pem",
        "deployment.yaml": b"replay: no\n",
    }
    for name, data in extras.items():
        (home.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (home.folder / name).write_bytes(data)
    source = Deck(home.folder, {"DECK_DATABASE_URL": url})
    assert "DECK_BACKUP_PASSPHRASE" in source.cli("backup", file, status=1).stderr
    source.env["DECK_BACKUP_PASSPHRASE"] = PASSPHRASE
    assert json.loads(source.cli("backup", file, "--json").stdout)["files"] == 1
    assert file.stat().st_mode & 0o077 == 0

    source.env |= {"DECK_HOME": str(new.folder), "DECK_DATABASE_URL": new_url}
    source.env["DECK_BACKUP_PASSPHRASE"] = unicodedata.normalize("NFD", PASSPHRASE)
    source.cli("restore", file)
    with connect(url) as before, connect(new_url) as after:
        assert all_rows(before) == all_rows(after)
    assert {name: (new.folder / name).read_bytes() for name in extras} == extras
    assert vault_of(new).secrets() == {"groq": "gsk_1"}
    async with open_home(new, new_url) as back:
        assert await get(back, ref) == b"hola"


async def test_an_older_backup_restores_into_a_newer_deck(
    home, file, target, new_database, monkeypatch
):
    (new, new_url), url, known = target, new_database(), migrate.migrations()

    def version(**more):
        for module in (migrate, dump):
            monkeypatch.setattr(module, "migrations", lambda: known | more)

    toys = """
        CREATE TABLE toys (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            parent int REFERENCES toys, name text,
            loud text GENERATED ALWAYS AS (upper(name)) STORED, v vector);
        INSERT INTO toys (name) VALUES ('seeded')"""
    version(x1=toys)
    async with open_home(home, url):
        sql(url, "INSERT INTO toys (parent, name, v) VALUES (1, %s, '[0.1,2]')", "a\tb\n\\.\nc")
        sql(url, "CREATE INDEX late ON toys USING hnsw ((v::halfvec(2)) halfvec_cosine_ops)")
        save(home, url, file, PASSPHRASE, print)

    version()
    with pytest.raises(SetupError, match="newer DECK"):
        restore(new, file, PASSPHRASE, print, take_over=False)
    version(x1=toys, x2="ALTER TABLE toys RENAME name TO title; UPDATE toys SET parent = 1")
    restore(new, file, PASSPHRASE, print, take_over=False)
    sql(new_url, "INSERT INTO toys (title) VALUES ('next')")
    assert sql(new_url, "SELECT id, parent, loud, v::text FROM toys ORDER BY id") == [
        (1, 1, "SEEDED", None),
        (2, 1, "A\tB\n\\.\nC", "[0.1,2]"),
        (3, None, "NEXT", None),
    ]
    assert sql(new_url, "SELECT FROM pg_indexes WHERE indexname = 'late'")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        sql(new_url, "INSERT INTO toys (parent) VALUES (99)")


async def test_a_refused_or_failed_restore_leaves_nothing(ledger, home, file, target, monkeypatch):
    new, new_url = target
    await put(ledger, random.Random(0).randbytes(300_000))
    save(home, ledger.database.url, file, PASSPHRASE, print)
    whole, bad = file.read_bytes(), file.with_name("bad")

    def refused(message, data=whole, passphrase=PASSPHRASE):
        bad.write_bytes(data)
        with pytest.raises(DeckError, match=message):
            restore(new, bad, passphrase, print, take_over=False)
        assert holds(new) == []
        assert sql(new_url, "SELECT to_regnamespace('deck')") == [(None,)]

    refused("passphrase is wrong", passphrase="another")
    refused("not a DECK backup", b"hola")
    refused("newer DECK", whole.replace(b"backup-1", b"backup-2", 1))
    refused("damaged", whole[:-1])
    refused("damaged", whole[:150_000] + bytes([whole[150_000] ^ 1]) + whole[150_001:])
    with monkeypatch.context() as patch:
        patch.setattr(dump, "migrations", lambda: migrate.migrations() | {"x": "SELECT 1 / 0"})
        refused("division by zero")
    monkeypatch.setenv("DECK_DATABASE_URL", ledger.database.url)
    refused("database already holds")
    with pytest.raises(SetupError, match="already holds data"):
        restore(home, file, PASSPHRASE, print, take_over=False)


async def test_a_failed_backup_keeps_the_last_and_lost_content_is_named(ledger, home, file):
    url, lost = ledger.database.url, await put(ledger, b"hola")
    file_of(home, lost).unlink()
    assert save(home, url, file, PASSPHRASE, print).missing == [lost]
    last = file.read_bytes()

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        save(home, url, file, PASSPHRASE, interrupt)
    assert (file.read_bytes(), list(file.parent.glob("*.new"))) == (last, [])
    check_target(file)
    with pytest.raises(DeckError, match="not a DECK backup"):
        check_target(home.folder / "master.key")


async def test_a_rotation_as_the_backup_starts_leaves_it_readable(
    ledger, home, file, target, monkeypatch
):
    ref, loop, snapshot = await put(ledger, b"hola"), asyncio.get_running_loop(), dump.snapshot

    def after_a_rotation(url):
        monkeypatch.setattr(dump, "snapshot", snapshot)
        rotating = rotate_master_key(home, ledger, new_token=False)
        asyncio.run_coroutine_threadsafe(rotating, loop).result()
        return snapshot(url)

    monkeypatch.setattr(dump, "snapshot", after_a_rotation)
    await asyncio.to_thread(save, home, ledger.database.url, file, PASSPHRASE, print)
    restore(target[0], file, PASSPHRASE, print, take_over=False)
    async with open_home(*target) as back:
        assert await get(back, ref) == b"hola"
