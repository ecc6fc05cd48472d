"""Working on a ledger directly."""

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
    query = compose.SQL("SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} t")
    return {
        name: connection.execute(query.format(compose.Identifier(name))).fetchone()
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


def hashing(text=None, **blocks):
    return contract("HASHER", {"type": "text"} | ({"content": text} if text else {}), **blocks)


def fetch(user, ref):
    return user.get("/v1/content", params={"ref": ref})
