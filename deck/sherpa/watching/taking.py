"""Making a memory of a file that has arrived, once."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import BinaryIO

from contract.base import Mode, validate
from contract.errors import BadInput
from deck.alfred.intake import too_large
from deck.config.schema import MEGABYTE, WatchedFolder
from deck.folders import storable_name
from deck.sherpa.handling import Labelled, labels, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewFile
from deck.sherpa.memory import files, memories_table
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.watching import versions, watched_files_table
from deck.sherpa.watching.arrivals import Arrival
from deck.sherpa.watching.watched_files_table import Taken


async def take(sherpa: Sherpa, subject: Subject, folder: WatchedFolder, arrival: Arrival) -> None:
    user_id, (size_bytes, modified_ns, _) = subject.user_id, arrival.stamp
    key = await sherpa.ledger.keys.for_hashes(user_id)
    path_hash = key.encrypt(hashlib.sha256(os.fsencode(arrival.path)).hexdigest())
    async with sherpa.database.transaction(user_id) as transaction:
        last = await watched_files_table.last_at_path(transaction, user_id, path_hash)
        earlier = await memories_table.get(transaction, user_id, last.memory_id if last else None)
    if last and (last.size_bytes, last.modified_ns) == (size_bytes, modified_ns):
        return
    is_editable = versions.is_editable(arrival.path)
    if size_bytes > (limit_mb := sherpa.config.limits.upload_mb) * MEGABYTE:
        raise too_large(limit_mb, "upload_mb")

    with await asyncio.to_thread(arrival.open) as file:
        hashes = await asyncio.to_thread(_hashes, arrival, file, last.size_bytes if last else 0)
        start_hash, content_hash = map(key.encrypt, hashes)
        async with sherpa.database.transaction(user_id) as transaction:
            copies = await watched_files_table.with_content(transaction, user_id, content_hash)
            kept = copies and await memories_table.get(transaction, user_id, copies[0].memory_id)
        if copies and not kept:
            memory_id, made_memory = copies[0].memory_id, False
        elif last and is_editable and not (earlier or kept):
            # It may be an edit, which must not bring back what was forgotten.
            raise BadInput("Its last version was forgotten. To have it taken, rename it")
        else:
            # Also a file that is kept already, since this folder may be stricter than its last.
            body = _body(folder, arrival, earlier)
            added = await files.add(sherpa, subject, body, _chunks(arrival, file))
            memory_id, made_memory = added.memory_id, added.is_new

    taken = Taken(
        path_hash=path_hash,
        content_hash=content_hash,
        size_bytes=size_bytes,
        modified_ns=modified_ns,
        memory_id=memory_id,
        made_memory=made_memory,
        to_compare=bool(last and is_editable and last.content_hash != start_hash),
    )
    # A file that has only grown, as after a stalled upload, holds all that its beginning did.
    if last and last.content_hash == start_hash != content_hash:
        await versions.replace(sherpa, subject, last, taken)
    async with sherpa.database.transaction(user_id) as transaction:
        await watched_files_table.add(transaction, user_id, taken)


def _body(folder: WatchedFolder, arrival: Arrival, earlier: Memory | None) -> NewFile:
    """It is as strict as the user has made the file's last version."""
    own = Labelled(sensitivity=folder.sensitivity, mode=folder.mode or Mode.SEMI)
    handling = strictest(each.handling for each in (own, earlier) if each)
    fields = labels(handling) | {"tags": folder.tags}
    modified_at = datetime.fromtimestamp(arrival.stamp.modified_ns / 1e9, UTC).astimezone()
    name = storable_name(arrival.path.name)
    return validate(NewFile, fields | {"name": name, "modified_at": modified_at})


def _hashes(arrival: Arrival, file: BinaryIO, start_bytes: int) -> tuple[str, str]:
    """Of the file's first `start_bytes`, and of all of it."""
    arrival.check(file)
    digest = hashlib.sha256()
    while chunk := file.read(min(MEGABYTE, start_bytes - file.tell())):
        digest.update(chunk)
    start = digest.hexdigest()
    while chunk := file.read(MEGABYTE):
        digest.update(chunk)
    arrival.check(file)
    file.seek(0)
    return start, digest.hexdigest()


async def _chunks(arrival: Arrival, file: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(file.read, MEGABYTE):
        yield chunk
    await asyncio.to_thread(arrival.check, file)
