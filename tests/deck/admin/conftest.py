from uuid import uuid4

import pytest
from psycopg.conninfo import make_conninfo

from deck.home import Home
from tests.deck.admin.support import open_home, sql
from tests.support.seaweed import Bucket, running_seaweed


@pytest.fixture(scope="session")
def s3():
    with running_seaweed() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3, shared_deck):
    yield Bucket(s3)
    shared_deck.sql("DELETE FROM blobs WHERE ref ^@ 's3://'")


@pytest.fixture
def new_database(shared_deck):
    """Owned by a login that is no superuser, as hosted databases are."""

    names = []

    def make():
        names.append(name := f"test_{uuid4().hex}")
        shared_deck.sql(f"CREATE ROLE {name} LOGIN")
        shared_deck.sql(f"CREATE DATABASE {name} OWNER {name}")
        sql(make_conninfo(shared_deck.database_url, dbname=name), "CREATE EXTENSION vector")
        return make_conninfo(shared_deck.database_url, dbname=name, user=name)

    yield make
    # Otherwise Postgres would sync every file of theirs when it stops.
    for name in names:
        shared_deck.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("DECK_CONFIG", "DECK_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    return Home(tmp_path / "home")


@pytest.fixture
async def ledger(home, new_database):
    """A ledger with no daemon, so that no retention runs behind a test's back."""
    async with open_home(home, new_database()) as ledger:
        yield ledger
