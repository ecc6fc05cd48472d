"""Small content, which shares files."""

import asyncio
import os
import random
import shutil
import time
from uuid import uuid4

import pytest

from contract.errors import NotFound, StorageFailed
from deck.admin.backup.restore import restore
from deck.admin.backup.save import save
from deck.admin.retention import Retention
from deck.home import Home
from ledger.log.journal import Journal
from ledger.store import integrity, packs
from ledger.store.cipher import CHUNK_BYTES, Undecryptable
from ledger.store.packs import Span
from tests.deck.admin.support import expire, file_of, get, give_bucket, open_home, sql
from tests.support.seaweed import Bucket

NOISE = random.Random(0).randbytes(CHUNK_BYTES)


async def store(ledger, *contents):
    owner = ledger.users.owner.user_id
    blobs = await asyncio.gather(*(ledger.content.write(owner, "original/a", x) for x in contents))
    journal = Journal(ledger, owner, uuid4())
    for blob in blobs:
        journal.add_blob(blob.row(None, "2999-01-01"))
    await journal.close()
    return blobs


def pack_files(home):
    return sorted(home.data.glob("*/packs/*"))


def piece(pack, blob):
    _, start, length = Span.of(blob.version)
    return pack.read_bytes()[start : start + length]


async def sweep_a_day_later(ledger, home):
    for path in pack_files(home):
        os.utime(path, (time.time() - 2 * 86400,) * 2)
    await Retention(ledger).collect(dry_run=False)


async def test_pieces_share_a_file_and_are_encrypted_and_compressed(ledger, home):
    contents = [b"", b"secreto", b"secreto " * 8000, NOISE]
    blobs = await store(ledger, *contents)
    (pack,) = [path for path in home.data.glob("*/**/*") if path.is_file()]
    assert b"secreto" not in pack.read_bytes()
    assert pack.stat().st_size < len(NOISE) + 1000
    assert pack.stat().st_mode & 0o777 == 0o600
    assert [await get(ledger, each.ref) for each in blobs] == contents


async def test_a_pack_that_is_full_old_or_gone_gets_no_more(ledger, home, monkeypatch):
    await store(ledger, *[NOISE] * 64)
    (first,) = await store(ledger, b"hola")
    assert len(pack_files(home)) == 2
    pack_files(home)[-1].unlink()
    monkeypatch.setattr(packs, "OPEN_FOR_S", -1)
    later = [(await store(ledger, b"hola"))[0] for _ in range(2)]
    assert len({Span.of(each.version).pack for each in (first, *later)}) == 3
    with pytest.raises(NotFound):
        await get(ledger, first.ref)


async def test_a_write_that_fails_midway_harms_no_other_piece(ledger, monkeypatch):
    (before,) = await store(ledger, b"before")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fdatasync", lambda _: os.close(-1))
        with pytest.raises(StorageFailed):
            await store(ledger, b"lost")
    (after,) = await store(ledger, b"after")
    assert [await get(ledger, each.ref) for each in (before, after)] == [b"before", b"after"]


async def test_expiry_zeroes_one_piece_and_the_pack_goes_with_its_last(ledger, home):
    first, gone, last = await store(ledger, b"first", NOISE, b"last")
    (pack,) = pack_files(home)
    expire(ledger, gone.ref)
    await ledger.content.remove_expired()
    assert not any(piece(pack, gone))
    await sweep_a_day_later(ledger, home)
    assert pack.stat().st_blocks * 512 < len(NOISE) / 2
    assert [await get(ledger, each.ref) for each in (first, last)] == [b"first", b"last"]
    expire(ledger, first.ref, last.ref)
    await ledger.content.remove_expired()
    await sweep_a_day_later(ledger, home)
    assert pack_files(home) == []


async def test_a_piece_that_a_crash_left_without_its_row_is_zeroed_later(ledger, home):
    kept, left = await store(ledger, b"kept", b"left")
    sql(ledger.database.url, "DELETE FROM blobs WHERE ref = %s", left.ref)
    (pack,) = pack_files(home)
    await Retention(ledger).collect(dry_run=False)
    assert any(piece(pack, left)), "A young piece may only be waiting for its row"
    await sweep_a_day_later(ledger, home)
    assert not any(piece(pack, left))
    assert await get(ledger, kept.ref) == b"kept"


async def test_a_damaged_piece_is_repaired_with_a_file_from_a_restored_backup(
    ledger, home, tmp_path, new_database, monkeypatch
):
    whole, cut = await store(ledger, b"whole", b"cut short " * 100)
    backup, other = tmp_path / "deck.backup", Home(tmp_path / "other")
    await asyncio.to_thread(save, home, ledger.database.url, backup, "una frase larga", print)
    (pack,) = pack_files(home)
    os.truncate(pack, pack.stat().st_size - 1)
    with pytest.raises(Undecryptable):
        await get(ledger, cut.ref)
    assert (await integrity.check_all(ledger)).files == [{"ref": cut.ref, "damage": "damaged"}]

    monkeypatch.setenv("DECK_DATABASE_URL", new_database())
    await asyncio.to_thread(restore, other, backup, "una frase larga", print, take_over=False)
    (repaired := file_of(home, cut.ref)).parent.mkdir()
    shutil.copy(file_of(other, cut.ref), repaired)
    assert (await integrity.check_all(ledger)).files == []
    assert await get(ledger, cut.ref) == b"cut short " * 100
    expire(ledger, cut.ref)
    await ledger.content.remove_expired()
    assert not repaired.exists()
    assert await get(ledger, whole.ref) == b"whole"


@pytest.mark.parametrize("versioned", [True, False])
async def test_packs_copied_to_a_bucket_open_and_expire(home, new_database, s3, versioned):
    bucket = Bucket(s3, versioned)
    async with open_home(home, url := new_database()) as ledger:
        kept, gone = await store(ledger, b"kept", b"gone")
    (mark,) = home.data.glob("store-*")
    for path in (mark, *pack_files(home)):
        key = f"{mark.name}/data/{path.relative_to(home.data)}"
        bucket.call("put_object", Key=key, Body=path.read_bytes())
    shutil.rmtree(home.data)
    give_bucket(home, bucket, internal="s3")
    async with open_home(home, url) as ledger:
        expire(ledger, gone.ref)
        await ledger.content.remove_expired()
        assert await get(ledger, kept.ref) == b"kept"
    _, start, length = Span.of(gone.version)
    stored = bucket.call("get_object", Key=key)["Body"].read()
    assert (stored[start : start + length], bucket.keys().count(key)) == (bytes(length), 1)


async def test_a_store_whose_packs_cannot_be_written_takes_no_results(ledger, home):
    (home.data / "processed").mkdir(exist_ok=True)
    (blocker := home.data / "processed/packs").touch()
    assert not await ledger.content.takes_results(ledger.users.owner.user_id)
    blocker.unlink()
    assert await ledger.content.takes_results(ledger.users.owner.user_id)
