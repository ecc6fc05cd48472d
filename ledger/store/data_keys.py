"""Users' data keys. The master key wraps them, and they wrap the key of each file."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID, uuid4

from contract.base import Record
from contract.errors import SetupError
from contract.runtime.grouping import Groups
from ledger.db.database import Database, Deferred, Row, Scope, Transaction
from ledger.log.hashes import HashKey
from ledger.store.blobs import Blob
from ledger.store.cipher import Key, Undecryptable, decrypt, encrypt, key_id_of
from ledger.store.master_key import MasterKey

DEFAULT = "default"
FOR_HASHES = ""
"""The name of the key for a user's hashes. No caller can give it, and it never retires."""
CACHE_S = 2
"""How long a key that another DECK has retired or erased may stay in memory."""


@dataclass(frozen=True)
class WrappedKey:
    """A data key as the ledger stores it, encrypted under the master key."""

    key_id: UUID
    user_id: UUID
    wrapped_key: bytes
    name: str = DEFAULT

    def unwrap(self, master: Key) -> Key:
        return Key(self.key_id, decrypt(master, _label(self.user_id), self.wrapped_key))


class DataKey(Record):
    user_id: UUID
    email: str | None
    name: str
    key_id: UUID
    created_at: datetime
    retired_at: datetime | None
    files: int


class DataKeys:
    def __init__(self, database: Database, master: MasterKey) -> None:
        self._database = database
        self.master = master
        self._current: dict[tuple[UUID, str], Key] = {}
        self._fetches = Groups(self._fetch_for_all)
        self._fetches_by_id = Groups(self._fetch_by_id)

    @classmethod
    async def open(cls, database: Database, master: MasterKey) -> "DataKeys":
        async with database.transaction("all") as transaction:
            await transaction.lock_setup()
            await transaction.run("adopt_master_key", key_id=master.key.id)
        keys = cls(database, master)
        await keys.check_master()
        return keys

    async def check_master(self) -> None:
        async with self._database.transaction("all") as transaction:
            await self._wrapping_key(transaction)

    async def current(self, user_id: UUID, name: str | None = None) -> Key:
        """Names are each user's own. The first use of one makes its key."""
        return await self._named(user_id, name or DEFAULT)

    async def for_hashes(self, user_id: UUID) -> HashKey:
        return HashKey((await self._named(user_id, FOR_HASHES)).secret)

    async def _named(self, user_id: UUID, name: str) -> Key:
        named = user_id, name
        return self._current.get(named) or await self._fetches.join(named, None)

    async def _fetch_for_all(self, named: tuple[UUID, str], callers: list[None]) -> list[Key]:
        """One query serves all waiting requests, which resume together and can share commits."""
        if named not in (cache := self._current):
            cache[named] = await self._fetch_or_make(*named)
            asyncio.get_running_loop().call_later(CACHE_S, cache.pop, named, None)
        return [cache[named]] * len(callers)

    async def decrypt(self, user_id: UUID, label: str, encrypted: bytes) -> bytes:
        """What any of the user's keys encrypted, current or retired."""
        if key := await self._fetches_by_id.join((user_id, key_id_of(encrypted)), None):
            return decrypt(key, label, encrypted)
        raise Undecryptable(f"{label} is damaged, or its key has been deleted")

    async def _fetch_by_id(self, ids: tuple[UUID, UUID], callers: list[None]) -> list[Key | None]:
        return [await self._fetch("data_key", ids[0], key_id=ids[1])] * len(callers)

    async def move_blob(self, journal: Deferred, user_id: UUID, blob: Blob, name: str) -> None:
        """Put a blob under the user's key of that name, with the journal's next commit."""
        key = await self.current(user_id, name)
        secret = await self.decrypt(user_id, blob.ref, blob.wrapped_key)
        wrapped = encrypt(key, blob.ref, secret)
        journal.add_query("rewrap_blobs", key_id=key.id, refs=[blob.ref], wrapped_keys=[wrapped])

    async def in_use(self, scope: Scope) -> list[DataKey]:
        return await self._database.rows(scope, DataKey, "data_keys_in_use")

    async def rewrap_under_master(self) -> None:
        """Move every data key to the newest master key, all or nothing."""
        async with self._database.transaction("all", limit_s=600) as transaction:
            master = self.master.key
            await transaction.run("set_master_key", key_id=master.id)
            rows = await transaction.rows(WrappedKey, "lock_data_keys")
            wrapped = await asyncio.to_thread(
                lambda: [
                    encrypt(master, _label(row.user_id), row.unwrap(master).secret) for row in rows
                ]
            )
            key_ids = [row.key_id for row in rows]
            await transaction.run("rewrap_data_keys", key_ids=key_ids, wrapped_keys=wrapped)

    async def retire_all(self) -> int:
        retired = await self._database.all("all", "retire_data_keys")
        self._current = {}
        return len(retired)

    async def move_off_retired(self) -> int:
        """Move files from retired keys to current ones, and say how many. Safe to cut short."""
        async with self._database.transaction("all", limit_s=120) as transaction:
            wrapping = await self._wrapping_key(transaction)
            await transaction.run("delete_unused_keys")
            retired = await transaction.rows(WrappedKey, "retired_keys_in_use")
        moved = 0
        for row in retired:
            new = await self._fetch_or_make(row.user_id, row.name)
            moved += await self._move_files(row.user_id, row.unwrap(wrapping), new)
        return moved

    async def _move_files(self, user_id: UUID, old: Key, new: Key) -> int:
        moved, damaged = 0, list[str]()
        while True:
            async with self._database.transaction(user_id) as transaction:
                rows = await transaction.all("blobs_under_key", key_id=old.id, damaged=damaged)
                if not rows:
                    return moved
                wrapped = await asyncio.to_thread(_rewrapped, rows, old, new)
                changes = {"refs": list(wrapped), "wrapped_keys": list(wrapped.values())}
                await transaction.run("rewrap_blobs", key_id=new.id, **changes)
            moved += len(wrapped)
            damaged += [row["ref"] for row in rows if row["ref"] not in wrapped]

    async def _fetch_or_make(self, user_id: UUID, name: str) -> Key:
        while not (key := await self._fetch("current_data_key", user_id, name=name)):
            async with self._database.transaction(user_id, limit_s=120) as transaction:
                wrapping, secret = await self._wrapping_key(transaction), secrets.token_bytes(32)
                wrapped = encrypt(wrapping, _label(user_id), secret)
                new = {"key_id": uuid4(), "name": name, "wrapped_key": wrapped}
                added = await transaction.first("add_data_key", user_id=user_id, **new)
                if added and name == FOR_HASHES:
                    await _encrypt_replay_keys(transaction, user_id, HashKey(secret))
        return key

    async def _fetch(self, query: str, user_id: UUID, **values: object) -> Key | None:
        """This takes no lock, so the row may be under the master key from before or after."""
        before = self.master.key
        if row := await self._database.row(user_id, WrappedKey, query, user_id=user_id, **values):
            master_id = key_id_of(row.wrapped_key)
            return row.unwrap(before.with_id(master_id) or wrapping_key(self.master.key, master_id))
        return None

    async def _wrapping_key(self, transaction: Transaction) -> Key:
        """The database's master key, locked against rotation until the transaction ends."""
        row = await transaction.one("hold_master_key")
        return wrapping_key(self.master.key, row["key_id"])


def wrapping_key(master: Key, key_id: UUID) -> Key:
    if key := master.with_id(key_id):
        return key
    raise SetupError(
        "This database uses another master key. Copy master.key, vault and notario/signing.key "
        "into DECK_HOME from the DECK that set it up or last rotated its keys."
    )


async def _encrypt_replay_keys(transaction: Transaction, user_id: UUID, key: HashKey) -> None:
    """Version 0.1.0 stored replay keys as plain hashes. Encrypted, they are still found."""
    old = [row["fingerprint"] for row in await transaction.all("replay_keys", user_id=user_id)]
    if old:
        new = await asyncio.to_thread(lambda: list(map(key.encrypt, old)))
        await transaction.run("replace_replay_keys", user_id=user_id, old=old, new=new)


def _rewrapped(blobs: list[Row], old: Key, new: Key) -> dict[str, bytes]:
    wrapped = {}
    for blob in blobs:
        ref = blob["ref"]
        # One damaged row must not hold up the rest. Reading it reports the damage.
        with contextlib.suppress(Undecryptable):
            wrapped[ref] = encrypt(new, ref, decrypt(old, ref, blob["wrapped_key"]))
    return wrapped


def _label(user_id: UUID) -> str:
    return f"A data key of {user_id}"
