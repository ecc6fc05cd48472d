"""The one secret on disk. It wraps the users' data keys, and opens the vault."""

import functools
import hmac
import secrets
from pathlib import Path
from uuid import UUID

from filelock import FileLock

from contract.errors import SetupError
from ledger.store.cipher import Key, Undecryptable, decrypt
from ledger.store.files import read_file, replacing

FORMAT = "deck-master-key-2"


class MasterKey:
    """The file is read at each use, so that every process follows a rotation at once.

    It holds the seed of the owner's token, the key, and during a rotation the keys before it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    def load(cls, path: Path, protects: list[Path]) -> "MasterKey":
        """A missing key is created, unless a path in `protects` exists and so needs the old one."""
        master = cls(path)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                if stored := [data for data in protects if data.exists()]:
                    raise SetupError(
                        f"The master key {path} is missing, and {stored[0]} cannot be read "
                        "without it. Put the key back, or point DECK_HOME at a new folder."
                    )
                master._write(secrets.token_bytes(32), secrets.token_bytes(32))
        master._read()
        return master

    @property
    def key(self) -> Key:
        current, *earlier = map(_key, self._read()[1:])
        return Key(current.id, current.secret, tuple(earlier))

    @property
    def owner_token(self) -> str:
        return _owner_token(self._read()[0])

    def decrypt_file(self, path: Path, label: str) -> bytes:
        try:
            return decrypt(self.key, label, path.read_bytes())
        except Undecryptable:
            # A rotation may have come between reading the key and reading the file.
            return decrypt(self.key, label, path.read_bytes())

    def begin_rotation(self) -> None:
        seed, *keys = self._read()
        self._write(seed, secrets.token_bytes(32), *keys)

    def end_rotation(self, *, new_token: bool) -> None:
        """Drop the earlier keys. Call it only when nothing is encrypted under them any more."""
        seed, current, *_ = self._read()
        self._write(secrets.token_bytes(32) if new_token else seed, current)

    def _write(self, *parts: bytes) -> None:
        with replacing(self._path) as file:
            file.write(" ".join([FORMAT, *(part.hex() for part in parts)]).encode() + b"\n")

    def _read(self) -> list[bytes]:
        try:
            name, *words = read_file(self._path).decode().split()
            parts = [bytes.fromhex(word) for word in words]
        except OSError as error:
            raise SetupError(f"Cannot read the master key {self._path}: {error.strerror}") from None
        except ValueError:
            name, parts = "", []
        if name != FORMAT or len(parts) < 2 or {len(part) for part in parts} != {32}:
            raise SetupError(f"{self._path} is not a DECK master key. Put the original back.")
        return parts


def _derive(secret: bytes, purpose: str) -> bytes:
    return hmac.digest(secret, purpose.encode(), "sha256")


@functools.lru_cache(4)
def _key(secret: bytes) -> Key:
    return Key(UUID(bytes=_derive(secret, "key id")[:16]), _derive(secret, "encryption"))


@functools.lru_cache(1)
def _owner_token(seed: bytes) -> str:
    return f"deck_{_derive(seed, 'owner token').hex()}"
