"""Browser sessions, and the links that start them.

Each stands for a bearer token, which is checked again at every use. So whatever ends a token ends
its sessions too, on every DECK.
"""

import hashlib
import hmac
import secrets
from datetime import timedelta
from uuid import UUID

from ledger.db.database import Database
from ledger.store.cipher import Key, decrypt, encrypt

SESSION_LIFETIME = timedelta(days=7)
LINK_LIFETIME = timedelta(minutes=5)

_LABEL = "A signed-in browser's token"
_OF_THIS_PROCESS = "p."
_PEPPER = secrets.token_hex(16)


class SignIns:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(
        self, user_id: UUID, token: str, *, ends_with_process: bool, is_link: bool = False
    ) -> str:
        """Returns the secret for the cookie or the link. The database never sees it."""
        secret = (_OF_THIS_PROCESS if ends_with_process else "") + secrets.token_urlsafe(32)
        async with self._database.transaction("all") as transaction:
            await transaction.run(
                "add_sign_in",
                digest=_digest(secret),
                user_id=user_id,
                is_link=is_link,
                token=encrypt(_key(secret), _LABEL, token.encode()),
                lifetime=LINK_LIFETIME if is_link else SESSION_LIFETIME,
            )
        return secret

    async def token_of_session(self, secret: str) -> str | None:
        return await self._token("signed_in", secret)

    async def token_of_link(self, secret: str) -> str | None:
        """A link gives its token once."""
        return await self._token("use_link", secret)

    async def end(self, secret: str) -> None:
        await self._database.run("all", "sign_out", digest=_digest(secret))

    async def _token(self, query: str, secret: str) -> str | None:
        row = await self._database.first("all", query, digest=_digest(secret))
        return decrypt(_key(secret), _LABEL, row["token"]).decode() if row else None


def pepper_for(secret: str) -> str:
    """A session that ends with this process is hashed with a value that only it knows."""
    return _PEPPER if secret.startswith(_OF_THIS_PROCESS) else ""


def _digest(secret: str) -> bytes:
    return hashlib.sha256((secret + pepper_for(secret)).encode()).digest()


def _key(secret: str) -> Key:
    return Key(UUID(int=0), hmac.digest(secret.encode(), b"encryption", "sha256"))
