"""Checking that stored files are there and whole. Each row remembers the damage last found."""

import asyncio
import contextlib
import io
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import BinaryIO, Literal

from contract.errors import StorageFailed
from ledger.db.database import Row
from ledger.ledger import Ledger
from ledger.log.hashes import HashKey
from ledger.store.blobs import Blob, reading
from ledger.store.cipher import Key, Undecryptable, decrypt
from ledger.store.data_keys import unwrap
from ledger.store.places import Places, run_in

Damage = Literal["missing", "damaged"]

PAGE = 200
MOST_LISTED = 1000
PASS_EVERY = timedelta(days=7)
PART_S = 3
QUICK_S = 1
QUICK_BYTES = 32 * 2**20
_NEWEST = "g"
"""Sorts after every file's name, which is a UUID that grows with time."""


class FileDamaged(Exception):
    def __init__(self, damage: Damage) -> None:
        self.damage = damage


@contextlib.contextmanager
def checked_file(places: Places, master: Key, row: Row, whole: bool = True) -> Iterator[BinaryIO]:
    """The file of a `stored_files` row as it is stored, once it has been read back as a user would.

    Unless `whole`, only its length and its end are checked. A bucket that is out of reach says
    nothing of the file, and raises StorageFailed.
    """
    place, name = places.locate(row["ref"])
    with contextlib.ExitStack() as stack:
        try:
            stored = stack.enter_context(place.open(name, row["version"]))
            plain = stack.enter_context(_plaintext(master, row, stored))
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


def _plaintext(master: Key, row: Row, stored: BinaryIO) -> BinaryIO:
    def key(wrapped: bytes | None) -> Key:
        return unwrap(master, row | {"wrapped_key": wrapped or b""})

    ref, sha256 = row["ref"], row["sha256"]
    if row["hash_key"]:
        sha256 = HashKey(key(row["hash_key"]).secret).decrypt(sha256)
    blob = Blob(ref, sha256, row["size_bytes"], row["key_id"], row["wrapped_key"], row["version"])
    return reading(blob, decrypt(key(row["data_key"]), ref, blob.wrapped_key), stored)


def damage_of(places: Places, master: Key, row: Row, whole: bool = True) -> Damage | None:
    try:
        with checked_file(places, master, row, whole):
            return None
    except FileDamaged as found:
        return found.damage


@dataclass(frozen=True)
class Report:
    checked: int
    """How many files were read just now."""
    count: int
    """How many are known to be damaged or missing."""
    files: list[Row]
    """The first MOST_LISTED of those, each with `ref` and `damage`."""
    last_pass: datetime | None
    """When a check of every file last ended."""


async def check_all(ledger: Ledger) -> Report:
    checked = sum([1 async for _ in _check(ledger)])
    await _note_progress(ledger, None)
    return await _report(ledger, checked)


async def check_quickly(ledger: Ledger) -> Report:
    """For a second each, the files known to be damaged and the newest. The rest is not read."""
    checked: set[str] = set()
    for refs in (await _known_damage(ledger, MOST_LISTED), None):
        stop_at = time.monotonic() + QUICK_S
        async for name in _check(ledger, refs=refs, quickly=True):
            checked.add(name)
            if time.monotonic() > stop_at:
                break
    return await _report(ledger, len(checked))


async def check_next_part(ledger: Ledger) -> None:
    """A few seconds of the pass that is due, which any DECK goes on with."""
    if due := await ledger.database.first("all", "file_check_due", every=PASS_EVERY):
        stop_at = time.monotonic() + PART_S
        async for name in _check(ledger, due["checked_down_to"] or _NEWEST):
            if time.monotonic() > stop_at:
                return await _note_progress(ledger, name)
        await _note_progress(ledger, None)
    return None


async def lost_files(ledger: Ledger) -> list[Row]:
    """Those reported as damaged or missing that still are, when read again now."""
    # If the whole store is only unmounted, its files are not lost.
    await asyncio.to_thread(ledger.content.places.check_mark)
    async for _ in _check(ledger, refs=await _known_damage(ledger, None)):
        pass
    return await ledger.database.all("all", "lost_files")


async def give_up(ledger: Ledger, ref: str) -> None:
    """Makes the file expire now, so that retention deletes it with its key and its replays."""
    async with ledger.database.transaction("all") as transaction:
        await transaction.run("give_up_file", ref=ref)


async def _known_damage(ledger: Ledger, limit: int | None) -> list[str]:
    return [row["ref"] for row in await ledger.database.all("all", "damaged_files", limit=limit)]


async def _check(
    ledger: Ledger, before: str = _NEWEST, refs: list[str] | None = None, quickly: bool = False
) -> AsyncIterator[str]:
    """Newest first. Gives each file's name once what was found is recorded."""
    database, places = ledger.database, ledger.content.places
    while True:
        earlier = ledger.keys.master.key
        rows = await database.all("all", "stored_files", before=before, refs=refs, limit=PAGE)
        if not rows:
            return
        # A rotation may have come meanwhile, and must not pass for damage.
        now = ledger.keys.master.key
        master = Key(now.id, now.secret, (*now.earlier, earlier, *earlier.earlier))
        for row in rows:
            whole = not quickly or row["size_bytes"] <= QUICK_BYTES
            place, _ = await asyncio.to_thread(places.locate, row["ref"])
            damage = await run_in(place, damage_of, places, master, row, whole)
            if damage != row["damage"] and (damage or whole):
                async with database.transaction("all") as transaction:
                    await transaction.run("note_damage", ref=row["ref"], damage=damage)
            yield (before := row["file_name"])


async def _note_progress(ledger: Ledger, down_to: str | None) -> None:
    async with ledger.database.transaction("all") as transaction:
        await transaction.run("note_file_check", down_to=down_to)


async def _report(ledger: Ledger, checked: int) -> Report:
    async with ledger.database.transaction("all") as transaction:
        files = await transaction.all("damaged_files", limit=MOST_LISTED)
        store = await transaction.one("last_file_check")
    totals = [each.pop("total") for each in files]
    return Report(checked, max(totals, default=0), files, store["checked_at"])
