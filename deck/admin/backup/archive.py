"""The format of a backup.

    "deck-backup-1\\n" | salt (16) | check (16) | entries, encrypted as content is

Argon2id makes the key and the check from the passphrase. An entry is a block of JSON, then blocks
of data, then an empty block. A block is its length in 4 bytes, then its bytes.
"""

import contextlib
import hmac
import json
import os
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal
from uuid import UUID

from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from contract.errors import BadInput
from ledger.store.cipher import Encryptor, Key, decrypting
from ledger.store.files import replacing

FAMILY = b"deck-backup-"
MAGIC = FAMILY + b"1\n"
LABEL = "The backup"
BLOCK_BYTES = 2**20

Kind = Literal["manifest", "file", "table", "content"]
Entry = dict[str, Any]


def _derive(passphrase: str, salt: bytes) -> tuple[Key, bytes]:
    # The costs are RFC 9106's second recommendation. The passphrase is normalised because
    # keyboards compose letters such as "ñ" in different ways.
    argon2 = Argon2id(salt=salt, length=48, iterations=3, lanes=4, memory_cost=64 * 1024)
    derived = argon2.derive(os.fsencode(unicodedata.normalize("NFC", passphrase)))
    return Key(UUID(int=0), derived[:32]), derived[32:]


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES), b"")


class ArchiveWriter:
    def __init__(self, encryptor: Encryptor) -> None:
        self._encryptor = encryptor

    def add(self, kind: Kind, data: Iterable[bytes] = (), **fields: object) -> None:
        self._write(json.dumps({"kind": kind, **fields}).encode())
        for block in _gathered(data):
            self._write(zlib.compress(block, 1) if kind == "table" else block)
        self._write(b"")

    def _write(self, block: bytes) -> None:
        self._encryptor.write(len(block).to_bytes(4))
        self._encryptor.write(block)


def _gathered(parts: Iterable[bytes]) -> Iterator[bytes]:
    block = bytearray()
    for part in parts:
        block += part
        if len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    if block:
        yield bytes(block)


def check_target(path: Path) -> None:
    if not path.parent.is_dir():
        raise BadInput(f"There is no folder {path.parent}")
    if path.is_file():
        with path.open("rb") as file:
            if FAMILY.startswith(file.read(len(FAMILY))):
                return
    if path.exists():
        raise BadInput(f"{path} exists and is not a DECK backup, so it is not replaced")


@contextlib.contextmanager
def writing(
    path: Path, passphrase: str, destination: Callable[[], Path]
) -> Iterator[ArchiveWriter]:
    """Writes a temporary file beside `path`, and at the end renames it to `destination()`."""
    key, check = _derive(passphrase, salt := os.urandom(16))
    with replacing(path, destination) as file:
        file.write(MAGIC + salt + check)
        encryptor = Encryptor(key, LABEL, file)
        yield ArchiveWriter(encryptor)
        encryptor.finish()


@contextlib.contextmanager
def reading(path: Path, passphrase: str) -> Iterator[Iterator[tuple[Entry, Iterator[bytes]]]]:
    """Each entry with its data. The whole file is authenticated before the first."""
    with path.open("rb") as file:
        magic, salt, check = file.read(len(MAGIC)), file.read(16), file.read(16)
        if not magic.startswith(FAMILY) or len(check) < 16:
            raise BadInput(f"{path} is not a DECK backup")
        if magic != MAGIC:
            raise BadInput("A newer DECK made this backup. Upgrade DECK.")
        key, expected = _derive(passphrase, salt)
        if not hmac.compare_digest(check, expected):
            raise BadInput("The passphrase is wrong", code="WRONG_PASSPHRASE")
        plain = decrypting(key, LABEL, file)
        for _ in chunks_of(plain):
            pass
        plain.seek(0)
        yield _entries(plain)


def _entries(plain: BinaryIO) -> Iterator[tuple[Entry, Iterator[bytes]]]:
    def block() -> bytes:
        return plain.read(int.from_bytes(plain.read(4)))

    while head := block():
        entry, blocks = json.loads(head), iter(block, b"")
        yield entry, map(zlib.decompress, blocks) if entry["kind"] == "table" else blocks
        for _ in blocks:
            pass
