"""Hashes of content, as the ledger stores them: encrypted, so that none confirms a guess.

AES-SIV gives equal hashes equal forms, so they can still be compared and looked up. The form is
64 characters of URL-safe base64. Rows from version 0.1.0 hold the plain hash, in hex.
"""

import base64
import re
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from ledger.store.cipher import Undecryptable

_PLAIN = re.compile("[0-9a-f]{64}")


class HashKey:
    def __init__(self, secret: bytes) -> None:
        self._cipher = AESSIV(secret)

    @classmethod
    def unsaved(cls) -> "HashKey":
        """For hashes that nobody, the owner included, should be able to test a guess against."""
        return cls(secrets.token_bytes(32))

    def encrypt(self, sha256: str) -> str:
        """One that is already encrypted stays as it is."""
        if not _PLAIN.fullmatch(sha256):
            return sha256
        return base64.urlsafe_b64encode(self._cipher.encrypt(bytes.fromhex(sha256), None)).decode()

    def decrypt(self, stored: str) -> str:
        if _PLAIN.fullmatch(stored):
            return stored
        try:
            return self._cipher.decrypt(base64.urlsafe_b64decode(stored), None).hex()
        except (InvalidTag, ValueError):
            raise Undecryptable("A stored hash is damaged", code="HASH_MISMATCH") from None

    def forms(self, sha256: str) -> list[str]:
        """Both that a row may hold, given either."""
        return [self.decrypt(sha256), self.encrypt(sha256)]
