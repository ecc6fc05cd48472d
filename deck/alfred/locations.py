"""What a request's `storage` block may ask for."""

import contextlib
import re
from uuid import UUID

from contract.errors import BadInput, NotFound
from contract.request import Location, Storage
from ledger.store.content import Blob, ContentStore
from ledger.store.places import EXTERNAL, INTERNAL, BucketSettings

_PATH = re.compile(r"(?!.*(^|/)\.\.?(/|$))[^/\\\x00-\x1f]+(/[^/\\\x00-\x1f]+)*")
LONGEST_NAME = 500


async def check_storage(storage: Storage, user_id: UUID, store: ContentStore) -> None:
    """Called before any work, so that nothing is paid for whose result could not be stored."""
    start = INTERNAL
    if Location.EXTERNAL in (storage.input_location, storage.output_location):
        bucket = external_bucket(store)
        if storage.output_location is Location.EXTERNAL:
            start = f"{EXTERNAL}{bucket.name}/"
    if not (name := storage.output_ref):
        return
    if storage.output_location is Location.CLIENT_SIDE:
        raise _bad_name("cannot name a client_side result, which is not stored")
    if not name.startswith(start):
        raise _bad_name(
            f"must start with {start} when output_location is {storage.output_location}"
        )
    if len(name) > LONGEST_NAME or not _PATH.fullmatch(name.removeprefix(start)):
        raise _bad_name(f"must be a path of up to {LONGEST_NAME} characters, with no . or .. part")
    with contextlib.suppress(NotFound):
        if (await store.find(user_id, name, even_expired=True)).ref == name:
            raise _bad_name("is DECK's own reference to other content of yours")


def external_bucket(store: ContentStore) -> BucketSettings:
    if bucket := store.places.layout.bucket():
        return bucket
    raise BadInput(
        "storage: this DECK has no external store (storage.s3 in deployment.yaml)",
        code="UNSUPPORTED_LOCATION",
    )


def input_location(storage: Storage, source: bytes | Blob) -> Location:
    """For stored content this is where it really is, whatever the request says."""
    if isinstance(source, bytes) or storage.input_location is Location.LOCAL_EPHEMERAL:
        return storage.input_location
    if source.is_ephemeral:
        return Location.LOCAL_EPHEMERAL
    return Location.EXTERNAL if source.is_external else Location.INTERNAL


def _bad_name(problem: str) -> BadInput:
    return BadInput(f"storage.output_ref {problem}", code="INVALID_OUTPUT_REF")
