"""Users and their tokens."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from contract.base import Record
from contract.errors import BadInput, NotFound, Unauthorized
from contract.runtime.grouping import Groups
from ledger.db.database import Database, Scope, Transaction, as_json
from ledger.store.master_key import MasterKey


@dataclass(frozen=True)
class User:
    user_id: UUID
    email: str | None
    is_owner: bool
    is_service: bool = False
    """A service, like the owner, may name any user to Sherpa."""

    @property
    def reporting_scope(self) -> Scope:
        """The owner's log and costs cover everyone. Content stays with its user."""
        return "all" if self.is_owner else self.user_id


class UserProfile(Record):
    user_id: UUID
    email: str | None
    name: str | None
    profile: dict[str, Any]
    created_at: datetime
    updated_at: datetime | None


class Users:
    def __init__(self, database: Database, master: MasterKey, owner: User) -> None:
        self._database = database
        self._master = master
        self.owner = owner
        self._lookups = Groups(self._look_up)

    @classmethod
    async def open(cls, database: Database, master: MasterKey) -> "Users":
        async with database.transaction("all") as transaction:
            await transaction.lock_setup()
            owner = await transaction.row(User, "owner") or User(uuid4(), None, is_owner=True)
            await _add(transaction, owner)
        return cls(database, master, owner)

    async def authenticate(self, token: str) -> User:
        if hmac.compare_digest(token.encode(), self._master.owner_token.encode()):
            return self.owner
        if token and (user := await self._lookups.join(_digest(token), None)):
            return user
        raise Unauthorized("A valid bearer token is required. `deck token` prints the owner's.")

    async def _look_up(self, digest: bytes, callers: list[None]) -> list[User | None]:
        """One query for the callers who wait. Nothing is cached, so revocation is immediate."""
        row = await self._database.call("user_by_token", digest=digest)
        return [User(**row) if row["user_id"] else None] * len(callers)

    async def add(self, email: str, is_service: bool = False) -> tuple[User, str]:
        user = User(uuid4(), email.lower(), False, is_service)
        async with self._database.transaction("all") as transaction:
            if not await _add(transaction, user):
                raise BadInput("A user with that e-mail address already exists", code="USER_EXISTS")
            return user, await _replace_token(transaction, user)

    async def admit(self, user_id: UUID, email: str | None) -> User:
        """Get or add a user whom Supabase signed in, without the address if another has it."""
        async with self._database.transaction(user_id) as transaction:
            if not await transaction.first("user_by_id", user_id=user_id):
                for address in (email and email.lower(), None):
                    await _add(transaction, User(user_id, address, is_owner=False))
            return User(**await transaction.one("user_by_id", user_id=user_id))

    async def revoke_token(self, email: str) -> User:
        async with self._database.transaction("all") as transaction:
            user = await _by_email(transaction, email)
            await transaction.run("revoke_tokens", user_id=user.user_id)
            return user

    async def replace_token(self, email: str) -> tuple[User, str]:
        async with self._database.transaction("all") as transaction:
            user = await _by_email(transaction, email)
            return user, await _replace_token(transaction, user)

    async def by_id(self, user_id: UUID) -> User:
        if row := await self._database.first(user_id, "user_by_id", user_id=user_id):
            return User(**row)
        raise NotFound("No user has that id", code="USER_NOT_FOUND")

    async def named(self, name: str) -> User:
        """By e-mail address, by id, or as `owner`."""
        if user := await self._database.row("all", User, "user_by_name", name=name):
            return user
        raise NotFound("No user has that e-mail address or id", code="USER_NOT_FOUND")

    async def profile(self, user_id: UUID) -> UserProfile:
        (found,) = await self._database.rows(user_id, UserProfile, "profile", user_id=user_id)
        return found

    async def describe(self, user_id: UUID, name: str | None, profile: dict[str, Any]) -> None:
        async with self._database.transaction(user_id) as transaction:
            changes = {"name": name, "profile": as_json(profile)}
            await transaction.run("describe_user", user_id=user_id, **changes)

    async def everyone(self) -> list[User]:
        return await self._database.rows("all", User, "users")


async def _by_email(transaction: Transaction, email: str) -> User:
    if row := await transaction.first("user_by_email", email=email.lower()):
        return User(**row)
    raise NotFound("No user has that e-mail address")


async def _add(transaction: Transaction, user: User) -> bool:
    """False if the id or the address is taken."""
    return await transaction.first("add_user", **vars(user)) is not None


async def _replace_token(transaction: Transaction, user: User) -> str:
    token = f"deck_{secrets.token_hex(32)}"
    await transaction.run("replace_token", user_id=user.user_id, digest=_digest(token))
    return token


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
