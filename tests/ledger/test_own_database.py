"""DECK_DATABASE_URL: a server that DECK does not run."""

from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from contract.errors import SetupError
from ledger.db.migrate import migrate
from ledger.ledger import open_ledger
from ledger.store.master_key import MasterKey


@pytest.fixture
def url(shared_deck):
    name = f"test_{uuid4().hex}"
    shared_deck.sql(f"CREATE DATABASE {name}")
    return make_conninfo(shared_deck.database_url, dbname=name)


def test_migrating_again_changes_nothing_and_a_newer_schema_is_refused(url):
    assert migrate(url) == migrate(url)
    with psycopg.connect(url) as db:
        db.execute("INSERT INTO deck.migrations VALUES ('9999_future')")
    with pytest.raises(SetupError, match="newer DECK"):
        migrate(url)


async def test_another_master_key_or_data_folder_is_refused(url, tmp_path):
    ours, other = (MasterKey.load(tmp_path / name, []) for name in ("a.key", "b.key"))
    async with open_ledger(url, ours, tmp_path, "first"):
        pass
    with pytest.raises(SetupError, match="another master key"):
        async with open_ledger(url, other, tmp_path, "second"):
            pass
    with pytest.raises(SetupError, match="not the data folder"):
        async with open_ledger(url, ours, tmp_path / "other", "second"):
            pass


@pytest.mark.parametrize("direct", [False, True])
async def test_statements_are_prepared_only_with_no_pooler_in_between(url, tmp_path, direct):
    master = MasterKey.load(tmp_path / "master.key", [])
    async with (
        open_ledger(url, master, tmp_path, "first", direct) as ledger,
        ledger.database.transaction("all") as transaction,
    ):
        for _ in range(10):
            await transaction.run("user_by_id", user_id=uuid4())
            await transaction.run("live_spaces")
        prepared = await transaction._connection.execute("TABLE pg_prepared_statements")
        statements = str(await prepared.fetchall())
    assert ("FROM users" in statements, "FROM spaces" in statements) == (direct, False)


@pytest.mark.parametrize("url", ["postgresql://a:hunter2@127.0.0.1:1/b", "postgres//a:hunter2@b"])
def test_an_unusable_url_is_named_without_its_password(url):
    with pytest.raises(SetupError) as raised:
        migrate(url)
    assert "hunter2" not in raised.value.message
