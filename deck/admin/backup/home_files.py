"""The files that a backup takes from the home, and checking that DECK could still use them."""

import json
from collections.abc import Callable, Mapping
from pathlib import PurePath

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from contract.errors import DeckError
from contract.runtime.tls import AUTHORITY
from deck.admin import certificates
from deck.config import vault
from deck.home import Home
from deck.notario import checkpoints, key_store
from ledger.store.cipher import Key, decrypt

NAMES = ("vault", "notario", "tls", "master.key")
"""Folders are taken whole. The policy is taken too, from wherever it is."""

_SIGNING_KEY = "notario/signing.key"
_PUBLIC_KEY = "notario/public.pem"


def read_all(home: Home) -> dict[str, bytes]:
    """By path within the home."""
    files = {}
    for top in (home.folder / name for name in NAMES):
        for path in (top, *top.rglob("*")) if top.is_dir() else (top,):
            if path.is_file() and path.suffix not in (".lock", ".new"):
                files[str(path.relative_to(home.folder))] = path.read_bytes()
    return files


def missing(files: Mapping[str, bytes]) -> list[str]:
    """The two keys are written together, so one without the other shows a loss."""
    return [_SIGNING_KEY] if _PUBLIC_KEY in files and _SIGNING_KEY not in files else []


def damaged(files: Mapping[str, bytes], master: Key) -> list[str]:
    """`master.key` and the policy are not checked here: no backup or restore runs without them."""

    def signer() -> Ed25519PublicKey:
        seed = decrypt(master, key_store.LABEL, files[_SIGNING_KEY])
        return Ed25519PrivateKey.from_private_bytes(seed).public_key()

    has_signer = _SIGNING_KEY in files and _passes(signer)

    def check(name: str) -> object:
        data = files[name]
        if name == "vault":
            return json.loads(decrypt(master, vault.LABEL, data)) is not None
        if name == _SIGNING_KEY:
            return has_signer
        if name == _PUBLIC_KEY and has_signer:
            return checkpoints.from_pem(data) == signer()
        if name == "notario/checkpoint" and has_signer:
            return checkpoints.read(data.decode(), signer())
        if name.startswith("tls/"):
            authority = files.get(str(PurePath(name).with_name(AUTHORITY)))
            return certificates.is_whole(PurePath(name).name, data, authority)
        return True

    return [name for name in sorted(files) if not _passes(check, name)]


def _passes(check: Callable[..., object], *arguments: object) -> bool:
    try:
        return bool(check(*arguments))
    except (DeckError, ValueError):
        return False
