"""Checking that stored files are there and whole. Each row remembers the damage last found."""

import asyncio
import contextlib
import io
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import BinaryIO, Literal, TypedDict
from uuid import UUID

import psycopg
from psycopg.rows import class_row

from contract.errors import StorageFailed
from ledger.db.database import QUERIES, Row
from ledger.ledger import Ledger
from ledger.log.hashes import HashKey
from ledger.store.blobs import Blob, reading
from ledger.store.cipher import Key, Undecryptable, decrypt
from ledger.store.data_keys import WrappedKey
from ledger.store.places import Places, run_in
from ledger.store.places.base import Place
from ledger.store.places.layout import EXTERNAL

Damage = Literal["missing", "damaged"]

PAGE = 200
MOST_LISTED = 1000
PASS_EVERY = timedelta(days=7)
PART_S = 3
QUICK_S = 1
QUICK_BYTES = 32 * 2**20
_NEWEST = "g"
"""Sorts after every file's name, which is a UUID that grows with time."""


@dataclass(frozen=True)
class StoredFile:
    """A row of `blobs`, with the user's wrapped keys that are needed to read it."""

    ref: str
    file_name: str
    user_id: UUID
    sha256: str
    size_bytes: int
    key_id: UUID
    wrapped_key: bytes
    version: str | None
    damage: Damage | None
    data_key: bytes | None
    hash_key: bytes | None


class DamagedFile(TypedDict):
    ref: str
    damage: Damage


class FileDamaged(Exception):
    def __init__(self, damage: Damage) -> None:
        self.damage = damage


@contextlib.contextmanager
def checked_file(
    places: Places, master: Key, file: StoredFile, whole: bool = True
) -> Iterator[BinaryIO]:
    """Decrypt the file to check it, and then give it as it is stored, still encrypted.

    Unless `whole`, only its length and its end are checked. A bucket that is out of reach says
    nothing of the file, and raises StorageFailed.
    """
    place, _ = places.locate(file.ref)
    with contextlib.ExitStack() as stack:
        try:
            stored = stack.enter_context(places.open(file.ref, file.version))
            plain = stack.enter_context(_plaintext(master, file, stored))
            while whole and plain.read(2**20):
                pass
        except FileNotFoundError:
            raise FileDamaged("missing") from None
        except (Undecryptable, OSError, StorageFailed) as error:
            if isinstance(error, StorageFailed) and place is not places.folder:
                raise
            raise FileDamaged("damaged") from None
        stored.seek(0, io.SEEK_SET)
        yield stored


def _plaintext(master: Key, file: StoredFile, stored: BinaryIO) -> BinaryIO:
    def key(wrapped: bytes | None) -> Key:
        return WrappedKey(file.key_id, file.user_id, wrapped or b"").unwrap(master)

    ref, sha256 = file.ref, file.sha256
    if file.hash_key:
        sha256 = HashKey(key(file.hash_key).secret).decrypt(sha256)
    blob = Blob(ref, sha256, file.size_bytes, file.key_id, file.wrapped_key, file.version)
    return reading(blob, decrypt(key(file.data_key), ref, blob.wrapped_key), stored)


def damage_of(places: Places, master: Key, file: StoredFile, whole: bool = True) -> Damage | None:
    try:
        with checked_file(places, master, file, whole):
            return None
    except FileDamaged as found:
        return found.damage


@dataclass(frozen=True)
class Report:
    checked: int
    """How many files were read just now."""
    count: int
    """How many are known to be damaged or missing."""
    files: list[DamagedFile]
    """The first MOST_LISTED of those."""
    last_pass: datetime | None
    """When a check of every file last ended."""


async def check_all(ledger: Ledger) -> Report:
    checked = sum([1 async for _ in _check(ledger)])
    await _note_progress(ledger, None)
    return await _report(ledger, checked)


async def check_quickly(ledger: Ledger) -> Report:
    """Re-read known damage for a second, and then the newest files for a second."""
    checked: set[str] = set()
    for refs in (list(await _known_damage(ledger, MOST_LISTED)), None):
        stop_at = time.monotonic() + QUICK_S
        async for name in _check(ledger, refs=refs, quickly=True):
            checked.add(name)
            if time.monotonic() > stop_at:
                break
    return await _report(ledger, len(checked))


async def check_next_part(ledger: Ledger) -> None:
    """If the weekly check is due, continue it for a few seconds from where any DECK left off."""
    if due := await ledger.database.first("all", "file_check_due", every=PASS_EVERY):
        stop_at = time.monotonic() + PART_S
        async for name in _check(ledger, due["checked_down_to"] or _NEWEST):
            if time.monotonic() > stop_at:
                return await _note_progress(ledger, name)
        await _note_progress(ledger, None)
    return None


async def lost_files(ledger: Ledger) -> dict[str, int]:
    """The size, by reference, of each reported file that is still damaged or missing."""
    # If the whole store is only unmounted, its files are not lost.
    await asyncio.to_thread(ledger.content.places.check_mark)
    async for _ in _check(ledger, refs=list(await _known_damage(ledger, None))):
        pass
    lost = await _known_damage(ledger, None)
    for ref, row in lost.items():
        place, name = await asyncio.to_thread(ledger.content.places.holder, ref, row["version"])
        await run_in(place, _check_within_reach, place, name, ref)
    return {ref: row["size_bytes"] for ref, row in lost.items()}


def _check_within_reach(place: Place, name: str, ref: str) -> None:
    """A file behind a wrong permission, a failing mount or a wrong bucket may still be whole."""
    if ref.startswith(EXTERNAL) and place.address(name) != ref:
        raise StorageFailed(f"Nothing was given up: {ref} is not in the bucket of storage.s3")
    try:
        with place.open(name) as stored:
            while stored.read(2**20):
                pass
    except FileNotFoundError:
        pass
    except (OSError, StorageFailed):
        raise StorageFailed(
            f"Nothing was given up: {place.address(name)} cannot be read, and may still be whole. "
            "Make it readable, or delete it."
        ) from None


async def give_up(ledger: Ledger, ref: str) -> None:
    """Makes the file expire now, so that retention deletes it with its key and its replays."""
    async with ledger.database.transaction("all") as transaction:
        await transaction.run("give_up_file", ref=ref)


def all_files(connection: psycopg.Connection) -> Iterator[StoredFile]:
    """Every file that has not expired. Backups and restores use a blocking connection."""
    everything = {"before": None, "refs": None, "limit": None}
    with connection.cursor("content", row_factory=class_row(StoredFile)) as cursor:
        yield from cursor.execute(QUERIES["stored_files"].text, everything)


def record_damage(connection: psycopg.Connection, found: Mapping[str, Damage | None]) -> None:
    """By reference. None is for a file that is whole again."""
    for ref, damage in found.items():
        connection.execute(QUERIES["note_damage"].text, {"ref": ref, "damage": damage})


def count_expired(connection: psycopg.Connection) -> int:
    ((count,),) = connection.execute(QUERIES["expired_files"].text)
    return int(count)


async def _known_damage(ledger: Ledger, limit: int | None) -> dict[str, Row]:
    rows = await ledger.database.all("all", "damaged_files", limit=limit)
    return {row["ref"]: row for row in rows}


async def _check(
    ledger: Ledger, before: str = _NEWEST, refs: list[str] | None = None, quickly: bool = False
) -> AsyncIterator[str]:
    """Newest first. Gives each file's name once what was found is recorded."""
    database, places = ledger.database, ledger.content.places
    while True:
        earlier = ledger.keys.master.key
        files = await database.rows(
            "all", StoredFile, "stored_files", before=before, refs=refs, limit=PAGE
        )
        if not files:
            return
        # The master key may have been rotated during the query, so either one may be needed.
        now = ledger.keys.master.key
        master = Key(now.id, now.secret, (*now.earlier, earlier, *earlier.earlier))
        for file in files:
            whole = not quickly or file.size_bytes <= QUICK_BYTES
            place, _ = await asyncio.to_thread(places.locate, file.ref)
            damage = await run_in(place, damage_of, places, master, file, whole)
            if damage != file.damage and (damage or whole):
                async with database.transaction("all") as transaction:
                    await transaction.run("note_damage", ref=file.ref, damage=damage)
            yield (before := file.file_name)


async def _note_progress(ledger: Ledger, down_to: str | None) -> None:
    async with ledger.database.transaction("all") as transaction:
        await transaction.run("note_file_check", down_to=down_to)


async def _report(ledger: Ledger, checked: int) -> Report:
    async with ledger.database.transaction("all") as transaction:
        rows = await transaction.all("damaged_files", limit=MOST_LISTED)
        store = await transaction.one("last_file_check")
    files = [DamagedFile(ref=row["ref"], damage=row["damage"]) for row in rows]
    return Report(checked, rows[0]["total"] if rows else 0, files, store["checked_at"])
