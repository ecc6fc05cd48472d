"""Users' encrypted content. A file is durable before the row that names it is committed."""

import asyncio
import time
from collections.abc import AsyncIterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID, uuid4

from contract.errors import LimitExceeded, NotFound, SetupError, StorageFailed
from contract.request import Location
from contract.runtime.grouping import Groups
from ledger.db.database import Database, Deferred, Transaction, as_json
from ledger.store.blobs import Blob, Writer, encrypted_whole, reading
from ledger.store.cipher import CHUNK_BYTES
from ledger.store.data_keys import DataKeys
from ledger.store.packs import Span
from ledger.store.places import EXTERNAL, Layout, Places, area_of, run_in

__all__ = ["Blob", "ContentStore", "dated", "give_name", "restrict"]

UPLOAD_LIFETIME = timedelta(days=1)
LONGEST_UPLOAD = timedelta(hours=12)
"""The limit lets retention delete a file that has had no row for twice as long."""
TRIAL_BYTES = 2**20, 1
"""One gets a file of its own, and one goes into a pack."""


def dated(area: str) -> str:
    return f"{area}/{time.strftime('%Y/%m/%d', time.gmtime())}"


def give_name(journal: Deferred, ref: str, name: str) -> None:
    """A caller's own name for a result. If the name is in use, it moves to this one."""
    journal.add_query("name_blob", name=name, ref=ref)


def restrict(journal: Deferred, ref: str, handling: dict[str, Any], expires_at: datetime) -> None:
    """Make stored input at least as strict, and as short-lived, as a request that uses it."""
    journal.add_query("restrict_blob", ref=ref, handling=as_json(handling), expires_at=expires_at)


class ContentStore:
    def __init__(self, places: Places, database: Database, keys: DataKeys) -> None:
        self.places = places
        self._database = database
        self._keys = keys
        self._packing = Groups(self._pack)

    @classmethod
    async def at(
        cls, root: Path, layout: Layout, database: Database, keys: DataKeys
    ) -> "ContentStore":
        async with database.transaction("all", limit_s=120) as transaction:
            await transaction.lock_setup()
            row = await transaction.first("store_mark")
            places = Places(root, layout, mark := row["mark"] if row else f"store-{uuid4()}")
            if row is None:
                await asyncio.to_thread(places.leave_mark)
                await transaction.run("add_store_mark", mark=mark)
        await asyncio.to_thread(places.check_mark)
        return cls(places, database, keys)

    async def write(
        self,
        user_id: UUID,
        folder: str,
        data: bytes,
        location: Location = Location.INTERNAL,
        key_name: str | None = None,
    ) -> Blob:
        """The caller records the blob, in the transaction of the step that it belongs to."""
        ref = self.places.new_ref(folder, location)
        place, name = self.places.locate(ref)
        key = await self._keys.current(user_id, key_name)
        if place is self.places.folder and len(data) <= CHUNK_BYTES:
            blob, encrypted = encrypted_whole(ref, data, key)
            span = await self._packing.join(area_of(ref), encrypted)
            return replace(blob, version=span.version)

        def write() -> Blob:
            sink = place.create(name)
            try:
                writer = Writer(ref, sink)
                writer.write(data)
                return writer.finish(key)
            except BaseException:
                sink.discard()
                raise

        return await run_in(place, write)

    async def _pack(self, area: str, pieces: list[bytes]) -> list[Span]:
        return await run_in(self.places.folder, self.places.folder.pack, area, pieces)

    async def upload(
        self, user_id: UUID, chunks: AsyncIterable[bytes], location: Location = Location.INTERNAL
    ) -> Blob:
        """Stream content to its place and record it, ready for a request to name."""
        give_up = time.time() + LONGEST_UPLOAD.total_seconds()
        ref = self.places.new_ref(dated("original"), location)
        place, name = self.places.locate(ref)
        sink = place.create(name)
        try:
            writer = Writer(ref, sink)
            async for chunk in chunks:
                await run_in(place, writer.write, chunk)
            if time.time() > give_up:
                raise LimitExceeded("The upload took more than 12 hours")
            blob = await run_in(place, writer.finish, await self._keys.current(user_id))
            await self._keys.for_hashes(user_id)  # So that it needs no second connection below.
            async with self._database.transaction(user_id) as transaction:
                blob = await self.record_unused(transaction, user_id, blob)
        except BaseException:
            await asyncio.shield(run_in(place, sink.discard))
            raise
        return blob

    async def record_unused(self, transaction: Transaction, user_id: UUID, blob: Blob) -> Blob:
        """It lasts a day, unless a request uses it or a memory keeps it."""
        blob = replace(blob, is_unused=True)
        row = blob.row(None, datetime.now(UTC) + UPLOAD_LIFETIME)
        row["sha256"] = (await self._keys.for_hashes(user_id)).encrypt(blob.sha256)
        await transaction.run("add_blobs", user_id=user_id, blobs=as_json([row]))
        return blob

    async def discard(self, transaction: Transaction, user_id: UUID, ref: str) -> None:
        """It expires now, unless a memory keeps it."""
        await transaction.run("discard_blob", user_id=user_id, ref=ref)

    async def takes_results(self, user_id: UUID) -> bool:
        """Whether the internal store can be written now. The trial is deleted."""
        try:
            for size in TRIAL_BYTES:
                trial = await self.write(user_id, dated("processed"), bytes(size))
                await self._remove([(trial.ref, trial.version)])
        except StorageFailed:
            return False
        return True

    async def find(self, user_id: UUID, ref: str, *, even_expired: bool = False) -> Blob:
        """By DECK's reference, or by a name that this user gave a result."""
        row = await self._database.first(user_id, "blob", ref=ref, user_id=user_id)
        if row is None or (row.pop("expired") and not even_expired):
            raise NotFound(
                "The reference names no content of yours, or the content has expired",
                code="CONTENT_NOT_FOUND",
            )
        row["sha256"] = (await self._keys.for_hashes(user_id)).decrypt(row["sha256"])
        return Blob(**row)

    async def open(self, user_id: UUID, ref: str) -> BinaryIO:
        """For a reference that `find` has allowed. Reading may block, and raises on damage."""
        blob = await self.find(user_id, ref, even_expired=True)
        secret = await self._keys.decrypt(user_id, blob.ref, blob.wrapped_key)
        place, _ = self.places.locate(blob.ref)
        try:
            return await run_in(
                place, lambda: reading(blob, secret, self.places.open(blob.ref, blob.version))
            )
        except FileNotFoundError:
            raise NotFound(
                f"{blob.ref} is missing from its store", code="CONTENT_NOT_FOUND"
            ) from None

    async def read(self, user_id: UUID, ref: str) -> bytes:
        with await self.open(user_id, ref) as file:
            return await asyncio.to_thread(file.read)

    async def remove_expired(self, *, wait_for_backup: bool = True) -> None:
        """Rows go first, with each file's key. A file that is left is later swept as an orphan."""
        failure: SetupError | None = None
        while gone := await self._delete_expired_rows(wait_for_backup):
            for external in (False, True):
                try:
                    await self._remove([x for x in gone if x[0].startswith(EXTERNAL) == external])
                except SetupError as error:
                    failure = error
        if failure:
            raise failure

    async def _delete_expired_rows(self, wait_for_backup: bool) -> list[tuple[str, str | None]]:
        while True:
            async with self._database.transaction("all", limit_s=120) as transaction:
                if (await transaction.one("may_remove_content"))["allowed"]:
                    rows = await transaction.all("delete_expired_blobs")
                    return [(row["ref"], row["version"]) for row in rows]
            if not wait_for_backup:
                return []
            await asyncio.sleep(0.5)

    async def _remove(self, contents: list[tuple[str, str | None]]) -> None:
        if contents:
            place, _ = await asyncio.to_thread(self.places.locate, contents[0][0])
            await run_in(place, self.places.remove, contents)
