"""Users and their tokens, for the owner."""

from uuid import UUID

from fastapi import APIRouter
from pydantic import Field

from contract.base import Block, Record
from deck.api.openapi.described import described
from deck.web.caller import Authenticated, Caller
from ledger.users import User

router = APIRouter(prefix="/v1", tags=["Users"])


class NamedUser(Block):
    email: str = Field(pattern=r"^[^@\s]+@[^@\s]+$", max_length=254)
    service: bool = False


async def _named(caller: Caller) -> NamedUser:
    caller.require_owner()
    return await caller.read_body(NamedUser)


class Token(Record):
    user_id: UUID
    token: str | None


class UserList(Record):
    users: list[User]


@router.get("/users")
@described(fails=[403])
async def list_users(caller: Authenticated) -> UserList:
    """For the owner, list the users."""
    caller.require_owner()
    return UserList(users=await caller.ledger.users.everyone())


@router.post("/users", status_code=201)
@described(NamedUser, example={"email": "user@example.com"}, fails=[403])
async def add_user(caller: Authenticated) -> Token:
    """For the owner, add a user.

    The token is not shown again. A service's token may act for any user in Sherpa's routes.
    """
    named = await _named(caller)
    user, token = await caller.ledger.users.add(named.email, named.service)
    return Token(user_id=user.user_id, token=token)


@router.post("/tokens", status_code=201)
@described(NamedUser, example={"email": "user@example.com"}, fails=[403, 404])
async def replace_token(caller: Authenticated) -> Token:
    """For the owner, give a user a new token and revoke the old one."""
    user, token = await caller.ledger.users.replace_token((await _named(caller)).email)
    return Token(user_id=user.user_id, token=token)


@router.delete("/tokens")
@described(NamedUser, example={"email": "user@example.com"}, fails=[403, 404])
async def revoke_token(caller: Authenticated) -> Token:
    """For the owner, revoke a user's token."""
    user = await caller.ledger.users.revoke_token((await _named(caller)).email)
    return Token(user_id=user.user_id, token=None)
