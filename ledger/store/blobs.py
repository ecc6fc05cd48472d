"""One piece of stored content: writing it under a key of its own, and reading it back checked."""

import contextlib
import hashlib
import io
import secrets
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, BinaryIO
from uuid import UUID

from ledger.store.cipher import CHUNK_BYTES, Encryptor, Key, Undecryptable, decrypting, encrypt
from ledger.store.files import Reader
from ledger.store.places import EXTERNAL, INTERNAL, Sink

WORTH_COMPRESSING_BYTES = 512


@dataclass(frozen=True)
class Blob:
    ref: str
    sha256: str
    size_bytes: int
    key_id: UUID
    wrapped_key: bytes = field(repr=False)
    version: str | None
    """Its object's version in a bucket, or its span in a pack."""
    handling: dict[str, Any] | None = None
    is_unused: bool = False
    """An upload on which no request has started."""

    @property
    def is_external(self) -> bool:
        return self.ref.startswith(EXTERNAL)

    @property
    def is_ephemeral(self) -> bool:
        return self.ref.startswith(f"{INTERNAL}ephemeral/")

    def row(self, handling: dict[str, Any] | None, expires_at: datetime) -> dict[str, object]:
        """As JSON, for the `add_blobs` function."""
        key = f"\\x{self.wrapped_key.hex()}"
        return {**vars(self), "wrapped_key": key, "handling": handling, "expires_at": expires_at}


class Writer:
    def __init__(self, ref: str, sink: Sink) -> None:
        self._ref = ref
        self._sink = sink
        self._secret = secrets.token_bytes(32)
        self._encryptor = Encryptor(_file_key(ref, self._secret), ref, sink)
        self._hash = hashlib.sha256()
        self._size = 0

    def write(self, data: bytes) -> None:
        self._hash.update(data)
        self._size += len(data)
        self._encryptor.write(data)

    def finish(self, data_key: Key) -> Blob:
        self._encryptor.finish()
        version = self._sink.finish()
        wrapped = encrypt(data_key, self._ref, self._secret)
        return Blob(self._ref, self._hash.hexdigest(), self._size, data_key.id, wrapped, version)


def encrypted_whole(ref: str, data: bytes, data_key: Key) -> tuple[Blob, bytes]:
    """For content of one chunk at most. It is compressed first, if that makes it shorter."""
    secret, stored = secrets.token_bytes(32), data
    if len(data) > WORTH_COMPRESSING_BYTES:
        # This strategy passes over short matches, which only lengthen a vector's digits.
        packer = zlib.compressobj(4, strategy=zlib.Z_FILTERED)
        stored = min(data, packer.compress(data) + packer.flush(), key=len)
    wrapped = encrypt(data_key, ref, secret)
    blob = Blob(ref, hashlib.sha256(data).hexdigest(), len(data), data_key.id, wrapped, None)
    return blob, encrypt(_file_key(ref, secret), ref, stored)


class _Checked(Reader):
    """Checks the hash once reads have covered it all. Each chunk is authenticated before that."""

    def __init__(self, blob: Blob, file: BinaryIO) -> None:
        self._blob, self._file, self._plain = blob, file, file
        if file.seek(0, io.SEEK_END) < blob.size_bytes <= CHUNK_BYTES:
            # It was compressed. If it was not, the check of its size fails below.
            file.seek(0)
            with contextlib.suppress(zlib.error):
                self._plain = io.BytesIO(zlib.decompress(file.read()))
        super().__init__(self._plain.seek(0, io.SEEK_END))
        self._hash, self._hashed = hashlib.sha256(), 0
        self._check(self._size == blob.size_bytes)

    def read_at(self, position: int, most: int) -> bytes:
        self._plain.seek(position)
        part = self._plain.read(most)
        if position <= self._hashed:
            self._hash.update(part[self._hashed - position :])
            self._hashed = max(self._hashed, position + len(part))
        self._check(self._hashed < self._size or self._hash.hexdigest() == self._blob.sha256)
        return part

    def _check(self, matches: bool) -> None:
        if not matches:
            raise Undecryptable(f"{self._blob.ref} does not match its hash", code="HASH_MISMATCH")

    def close(self) -> None:
        self._file.close()
        super().close()


def reading(blob: Blob, secret: bytes, stored: BinaryIO) -> BinaryIO:
    """A seekable view of the plaintext. Closing it closes `stored`."""
    plain = decrypting(_file_key(blob.ref, secret), blob.ref, stored)
    return io.BufferedReader(_Checked(blob, plain), CHUNK_BYTES)


def _file_key(ref: str, secret: bytes) -> Key:
    return Key(UUID(ref[-36:]), secret)
