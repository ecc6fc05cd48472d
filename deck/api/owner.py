"""Routes for the owner alone."""

from fastapi import APIRouter, Response
from pydantic import Field

from contract.base import Block, validate
from contract.boundary import check_json
from deck import shapes
from deck.admin import doctor
from deck.api.openapi.described import described
from deck.web.caller import Authenticated, Caller, json_reply
from ledger.users import User

router = APIRouter(prefix="/v1")


class _Named(Block):
    email: str = Field(pattern=r"^[^@\s]+@[^@\s]+$", max_length=254)
    service: bool = False


async def _named(caller: Caller) -> _Named:
    caller.require_owner()
    body = await caller.json()
    check_json(body)
    return validate(_Named, body)


@router.get("/doctor")
@described(gives={"checks": list[doctor.Check]})
async def checks(caller: Authenticated) -> Response:
    caller.require_owner()
    return json_reply({"checks": await doctor.checks(caller.alfred, caller.http.app.state.home)})


@router.get("/users")
@described(gives={"users": list[User]})
async def users(caller: Authenticated) -> Response:
    caller.require_owner()
    return json_reply({"users": await caller.ledger.users.everyone()})


@router.post("/users")
@described(_Named, gives=shapes.Token, status=201)
async def add_user(caller: Authenticated) -> Response:
    named = await _named(caller)
    user, token = await caller.ledger.users.add(named.email, named.service)
    return json_reply({"user_id": user.user_id, "token": token}, 201)


@router.post("/tokens")
@described(_Named, gives=shapes.Token, status=201)
async def replace_token(caller: Authenticated) -> Response:
    user, token = await caller.ledger.users.replace_token((await _named(caller)).email)
    return json_reply({"user_id": user.user_id, "token": token}, 201)


@router.delete("/tokens")
@described(_Named, gives=shapes.Token)
async def revoke_token(caller: Authenticated) -> Response:
    user = await caller.ledger.users.revoke_token((await _named(caller)).email)
    return json_reply({"user_id": user.user_id, "token": None})
