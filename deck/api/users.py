"""Users and their tokens, for the owner."""

from fastapi import APIRouter, Response
from pydantic import Field

from contract.base import Block, Record, validate
from contract.boundary import check_json
from deck import shapes
from deck.api.openapi.described import described
from deck.web.caller import Authenticated, Caller, json_reply
from ledger.users import User

router = APIRouter(prefix="/v1", tags=["Users"])


class NamedUser(Block):
    email: str = Field(pattern=r"^[^@\s]+@[^@\s]+$", max_length=254)
    service: bool = False


async def _named(caller: Caller) -> NamedUser:
    caller.require_owner()
    body = await caller.json()
    check_json(body)
    return validate(NamedUser, body)


class UserList(Record):
    users: list[User]


@router.get("/users", response_model=UserList)
@described(fails=[403])
async def list_users(caller: Authenticated) -> Response:
    """For the owner, list the users."""
    caller.require_owner()
    return json_reply({"users": await caller.ledger.users.everyone()})


@router.post("/users", response_model=shapes.Token, status_code=201)
@described(NamedUser, example={"email": "user@example.com"}, fails=[403])
async def add_user(caller: Authenticated) -> Response:
    """For the owner, add a user.

    The token is not shown again. A service's token may act for any user in Sherpa's routes.
    """
    named = await _named(caller)
    user, token = await caller.ledger.users.add(named.email, named.service)
    return json_reply({"user_id": user.user_id, "token": token}, 201)


@router.post("/tokens", response_model=shapes.Token, status_code=201)
@described(NamedUser, example={"email": "user@example.com"}, fails=[403, 404])
async def replace_token(caller: Authenticated) -> Response:
    """For the owner, give a user a new token and revoke the old one."""
    user, token = await caller.ledger.users.replace_token((await _named(caller)).email)
    return json_reply({"user_id": user.user_id, "token": token}, 201)


@router.delete("/tokens", response_model=shapes.Token)
@described(NamedUser, example={"email": "user@example.com"}, fails=[403, 404])
async def revoke_token(caller: Authenticated) -> Response:
    """For the owner, revoke a user's token."""
    user = await caller.ledger.users.revoke_token((await _named(caller)).email)
    return json_reply({"user_id": user.user_id, "token": None})
