"""Provider and worker keys, in one file encrypted under the master key."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from contract.errors import BadInput, NotFound, SetupUnusable
from deck.config.schema import BACKUP_KEY
from ledger.store.cipher import Undecryptable, encrypt
from ledger.store.files import read_file, replacing
from ledger.store.master_key import MasterKey

LABEL = "The vault"


class Vault:
    def __init__(self, path: Path, master: MasterKey) -> None:
        self._path = path
        self._master = master
        self._lock = FileLock(path.with_suffix(".lock"))
        self._opened: tuple[bytes, Mapping[str, str]] = b"", {}

    def secrets(self) -> Mapping[str, str]:
        """Read afresh, so that a removed key stops being used at once."""
        try:
            sealed = read_file(self._path)
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SetupUnusable(f"Cannot read the vault, {self._path}: {error.strerror}") from None
        if sealed != self._opened[0]:
            try:
                self._opened = sealed, json.loads(self._master.decrypt_file(self._path, LABEL))
            except Undecryptable as error:
                raise SetupUnusable(error.message, code=error.code) from None
        return self._opened[1]

    def set(self, name: str, secret: str) -> None:
        if not re.fullmatch(r"([\w.-]+/)?[\w.-]+", name):
            raise BadInput("A key's name is NAME or SCOPE/NAME, as in groq or grace/groq")
        if name.lower() == BACKUP_KEY:
            if not (secret and secret.isprintable()):
                raise BadInput("A passphrase must be one line of text")
        elif not re.fullmatch(r"[!-~]+", secret):
            raise BadInput("A key must be one word of printable ASCII")
        with self._lock:
            self._write({**self.secrets(), name.lower(): secret})

    def remove(self, name: str) -> None:
        with self._lock:
            secrets = dict(self.secrets())
            if secrets.pop(name.lower(), None) is None:
                raise NotFound(f"The vault has no key named {name}")
            self._write(secrets)

    def _write(self, secrets: dict[str, str]) -> None:
        with replacing(self._path) as file:
            file.write(encrypt(self._master.key, LABEL, json.dumps(secrets).encode()))
