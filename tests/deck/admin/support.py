"""Working on a ledger directly."""

import os

import psycopg
import yaml
from psycopg import sql as compose
from psycopg.conninfo import make_conninfo

from contract.request import Location
from deck.config.bucket import layout_of
from deck.config.loader import ConfigFile
from deck.config.vault import Vault
from ledger.db.database import SEARCH_PATH
from ledger.ledger import open_ledger
from ledger.store.packs import Span, pack_name
from ledger.store.places import area_of
from tests.support.deck import contract
from tests.support.seaweed import KEY_ID, SECRET


def vault_of(home):
    return Vault(home.vault, home.master_key())


def open_home(home, url):
    layout = layout_of(ConfigFile(home.config), vault_of(home))
    return open_ledger(url, home.master_key(), home.data, home.folder.name, layout=layout)


def give_bucket(home, bucket, **more):
    vault_of(home).set("s3", f"{KEY_ID}:{SECRET}")
    home.config.write_text(yaml.safe_dump({"storage": {"s3": bucket.policy, **more}}))


def connect(url):
    """As the superuser of the tests' server."""
    url = make_conninfo(url, user="postgres", options=f"-c search_path={SEARCH_PATH}")
    return psycopg.connect(url, autocommit=True)


def sql(url, query, *values):
    with connect(url) as connection:
        cursor = connection.execute(query, values or None)
        return None if cursor.description is None else cursor.fetchall()


def all_rows(connection):
    tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'deck'")
    query = compose.SQL(
        "SELECT count(*), md5(string_agg(r, '' ORDER BY r)) FROM {} t, concat({}) r"
    )
    # A restore gives packed content a file of its own.
    rows = {"blobs": compose.SQL("to_jsonb(t) - 'version' - 'pack'")}
    return {
        name: connection.execute(
            query.format(compose.Identifier(name), rows.get(name, compose.SQL("t")))
        ).fetchone()
        for (name,) in tables.fetchall()
    }


async def put(ledger, data, location=Location.INTERNAL):
    async def chunks():
        for start in range(0, len(data), 2**20):
            yield data[start : start + 2**20]

    return (await ledger.content.upload(ledger.users.owner.user_id, chunks(), location)).ref


async def get(ledger, ref):
    return await ledger.content.read(ledger.users.owner.user_id, ref)


def expire(ledger, *refs):
    sql(ledger.database.url, "UPDATE blobs SET expires_at = now() WHERE ref = ANY(%s)", list(refs))


def file_of(home, ref):
    return home.data / ref.removeprefix("hostinger://")


def stored_at(deck, ref):
    """The file that holds the content, which may be a pack, and the content's part of it."""
    (row,) = deck.sql("SELECT version FROM blobs WHERE ref = %s", ref)
    if span := Span.of(row["version"]):
        path = deck.home.data / pack_name(area_of(ref), span.pack)
        return path, slice(span.start, span.start + span.length)
    return (path := file_of(deck.home, ref)), slice(0, path.stat().st_size)


def is_erased(path, part):
    return not (path.exists() and any(path.read_bytes()[part]))


def flip_stored(deck, ref):
    """One bit in the middle. A second call undoes it."""
    path, part = stored_at(deck, ref)
    with path.open("r+b") as file:
        middle = (part.start + part.stop) // 2
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, middle)[0] ^ 1]), middle)


def hashing(text=None, **blocks):
    return contract("HASHER", {"type": "text"} | ({"content": text} if text else {}), **blocks)


def fetch(user, ref):
    return user.get("/v1/content", params={"ref": ref})
