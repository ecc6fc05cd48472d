"""The encrypted format of content, queued requests, wrapped keys, the vault and backups.

    "DECK" | version (1) | key id (16) | salt (16) | chunk | chunk | ...

A chunk is 64 KiB of AES-256-GCM plus its tag, so a reader can seek. The nonce holds the chunk's
number and whether it is the last, so chunks cannot be moved or cut off. The file's key derives
from the header and a label that says what the file is, so files cannot be swapped either.
"""

import io
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO
from uuid import UUID

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from contract.errors import DeckError
from ledger.store.files import Reader

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

MAGIC = b"DECK\x01"
HEADER_BYTES = len(MAGIC) + 32
CHUNK_BYTES = 64 * 1024
TAG_BYTES = 16


class Undecryptable(DeckError):
    code = "UNDECRYPTABLE"


@dataclass(frozen=True)
class Key:
    id: UUID
    secret: bytes = field(repr=False)
    earlier: tuple["Key", ...] = ()
    """Keys that this one is replacing. They only decrypt."""

    def with_id(self, key_id: UUID) -> "Key | None":
        return next((key for key in (self, *self.earlier) if key.id == key_id), None)


def key_id_of(encrypted: bytes) -> UUID:
    return UUID(bytes=encrypted[len(MAGIC) : len(MAGIC) + 16].ljust(16))


def _cipher(key: Key, header: bytes, label: str) -> AESGCM:
    return AESGCM(HKDF(SHA256(), 32, salt=header, info=label.encode()).derive(key.secret))


def _nonce(number: int, last: bool) -> bytes:
    return number.to_bytes(11) + bytes([last])


class Encryptor:
    def __init__(self, key: Key, label: str, file: "SupportsWrite[bytes]") -> None:
        header = MAGIC + key.id.bytes + os.urandom(16)
        file.write(header)
        self._cipher = _cipher(key, header, label)
        self._file = file
        self._pending = bytearray()
        self._number = 0

    def write(self, data: bytes) -> None:
        self._pending += data
        while len(self._pending) > CHUNK_BYTES:
            self._write_chunk(last=False)

    def finish(self) -> None:
        self._write_chunk(last=True)

    def _write_chunk(self, last: bool) -> None:
        chunk = self._pending[:CHUNK_BYTES]
        self._file.write(self._cipher.encrypt(_nonce(self._number, last), chunk, None))
        del self._pending[:CHUNK_BYTES]
        self._number += 1


class _Decryptor(Reader):
    def __init__(self, key: Key, label: str, file: BinaryIO) -> None:
        self._file = file
        self._label = label
        header = file.read(HEADER_BYTES)
        if not header.startswith(MAGIC):
            raise Undecryptable(f"{label} is damaged, or in the format of a newer DECK")
        if not (its_key := key.with_id(key_id_of(header))):
            raise Undecryptable(f"{label} was encrypted with another key")
        self._cipher = _cipher(its_key, header, label)
        self._start = file.tell()
        stored = file.seek(0, io.SEEK_END) - self._start
        self._last = max(stored - 1, 0) // (CHUNK_BYTES + TAG_BYTES)
        self._number, self._chunk = self._last, self._decrypt(self._last)
        super().__init__(self._last * CHUNK_BYTES + len(self._chunk))

    def _decrypt(self, number: int) -> bytes:
        self._file.seek(self._start + number * (CHUNK_BYTES + TAG_BYTES))
        encrypted = self._file.read(CHUNK_BYTES + TAG_BYTES)
        try:
            return self._cipher.decrypt(_nonce(number, number == self._last), encrypted, None)
        except InvalidTag:
            raise Undecryptable(f"{self._label} is damaged") from None

    def read_at(self, position: int, most: int) -> bytes:
        number, offset = divmod(position, CHUNK_BYTES)
        if number != self._number:
            self._number, self._chunk = number, self._decrypt(number)
        return self._chunk[offset : offset + most]

    def close(self) -> None:
        self._file.close()
        super().close()


def decrypting(key: Key, label: str, file: BinaryIO) -> BinaryIO:
    """A seekable view of the plaintext, from where `file` stands. Closing it closes `file`."""
    return io.BufferedReader(_Decryptor(key, label, file), CHUNK_BYTES)


def encrypt(key: Key, label: str, data: bytes) -> bytes:
    encrypted = io.BytesIO()
    encryptor = Encryptor(key, label, encrypted)
    encryptor.write(data)
    encryptor.finish()
    return encrypted.getvalue()


def decrypt(key: Key, label: str, encrypted: bytes) -> bytes:
    return decrypting(key, label, io.BytesIO(encrypted)).read()
