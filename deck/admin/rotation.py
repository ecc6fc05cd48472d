"""Replacing keys. Everything can be read after each step, so a crash between two loses nothing."""

import asyncio
from pathlib import Path
from typing import TypedDict

from filelock import FileLock, Timeout

from contract.errors import Cancelled, SetupError
from deck.config import vault
from deck.home import Home
from deck.notario import key_store
from ledger.ledger import Ledger
from ledger.store.cipher import encrypt
from ledger.store.files import replacing
from ledger.store.master_key import MasterKey

ENCRYPTED_FILES = (
    ("vault", vault.LABEL, "vault.lock"),
    ("notario/signing.key", key_store.LABEL, key_store.LOCK),
)
"""What the master key encrypts in the home, under which label, and the lock of its writers."""


async def rotate_master_key(home: Home, ledger: Ledger, *, new_token: bool) -> None:
    if mark := ledger.content.places.other_mark():
        raise SetupError(
            "Another database has used this home, and a new master key would lock its content "
            f"away. If that database is gone for good, delete {mark}."
        )
    try:
        held = FileLock(home.folder / "rotation.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise Cancelled("A rotation is already running", code="ROTATION_RUNNING") from None
    with held:
        master = ledger.keys.master
        await ledger.keys.check_master()
        # Until it is saved, the signing key derives from the master key that is about to go.
        await asyncio.to_thread(key_store.KeyStore(home).save_key)
        await asyncio.to_thread(master.begin_rotation)
        await ledger.keys.rewrap_under_master()
        for name, label, lock in ENCRYPTED_FILES:
            await asyncio.to_thread(
                _encrypt_again, home.folder / name, label, home.folder / lock, master
            )
        await asyncio.to_thread(master.end_rotation, new_token=new_token)


class Moved(TypedDict):
    data_keys: int
    files: int


async def rotate_data_keys(ledger: Ledger) -> Moved:
    """Retention finishes the move if this is cut short."""
    retired = await ledger.keys.retire_all()
    return Moved(data_keys=retired, files=await ledger.keys.move_off_retired())


def _encrypt_again(path: Path, label: str, lock: Path, master: MasterKey) -> None:
    with FileLock(lock):
        if path.exists():
            encrypted = encrypt(master.key, label, master.decrypt_file(path, label))
            with replacing(path) as file:
                file.write(encrypted)
