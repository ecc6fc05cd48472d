"""What NOTARIO keeps outside the database: its signing key and the newest checkpoint."""

import hmac
from hashlib import blake2b

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from deck.home import Home
from deck.notario import checkpoints
from deck.notario.checkpoints import Checkpoint
from ledger.store.cipher import encrypt
from ledger.store.files import replacing

LABEL = "The signing key"
LOCK = "notario.lock"
TAG_BYTES = 8


class KeyStore:
    def __init__(self, home: Home) -> None:
        self._folder = home.folder / "notario"
        self._key_file = self._folder / "signing.key"
        self.checkpoint_file = self._folder / "checkpoint"
        self._master = home.master_key()
        self._lock = FileLock(home.folder / LOCK, mode=0o600)
        if self._key_file.exists():
            self._seed = self._master.decrypt_file(self._key_file, LABEL)
        else:
            # Homes that share a database share the master key, and so arrive at one signing key.
            self._seed = hmac.digest(self._master.key.secret, LABEL.encode(), "sha256")
        self.key = Ed25519PrivateKey.from_private_bytes(self._seed)
        self.public_key = self.key.public_key()
        self._tag_key = hmac.digest(self._seed, b"tags", "sha256")

    def tag(self, index: int, hashed: bytes) -> bytes:
        """A keyed hash of one leaf. A wrong root shows that a leaf changed; this shows which."""
        tagged = index.to_bytes(8, signed=True) + hashed
        return blake2b(tagged, key=self._tag_key, digest_size=TAG_BYTES).digest()

    def checkpoint(self) -> Checkpoint | None:
        if not self.checkpoint_file.exists():
            return None
        note = self.checkpoint_file.read_text("utf-8", "replace")
        return checkpoints.read(note, self.public_key, str(self.checkpoint_file))

    def save_key(self) -> None:
        """Call it before the key is first used: a rotated master key would derive another one."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with self._lock:
            if not self._key_file.exists():
                with replacing(self._folder / "public.pem") as file:
                    file.write(checkpoints.to_pem(self.public_key).encode())
                with replacing(self._key_file) as file:
                    file.write(encrypt(self._master.key, LABEL, self._seed))

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Call it after the commit: a file that is ahead of the database reads as a cut log."""
        self.save_key()
        with self._lock:
            kept = self.checkpoint()
            if kept is None or kept.size < checkpoint.size:
                with replacing(self.checkpoint_file) as file:
                    file.write(checkpoint.note.encode())
