"""Routes for the owner alone."""

from fastapi import APIRouter, Response
from pydantic import Field

from contract.base import Block, validate
from contract.boundary import check_json
from deck import doctor, shapes
from deck.api.door import Door, Entered, json_reply
from deck.api.openapi.described import described
from ledger.users import User

router = APIRouter(prefix="/v1")


class _Named(Block):
    email: str = Field(pattern=r"^[^@\s]+@[^@\s]+$", max_length=254)
    service: bool = False


async def _named(door: Door) -> _Named:
    door.require_owner()
    body = await door.json()
    check_json(body)
    return validate(_Named, body)


@router.get("/doctor")
@described(gives={"checks": list[doctor.Check]})
async def checks(door: Entered) -> Response:
    door.require_owner()
    return json_reply({"checks": await doctor.checks(door.alfred, door.http.app.state.home)})


@router.get("/users")
@described(gives={"users": list[User]})
async def users(door: Entered) -> Response:
    door.require_owner()
    return json_reply({"users": await door.ledger.users.everyone()})


@router.post("/users")
@described(_Named, gives=shapes.Token, status=201)
async def add_user(door: Entered) -> Response:
    named = await _named(door)
    user, token = await door.ledger.users.add(named.email, named.service)
    return json_reply({"user_id": user.user_id, "token": token}, 201)


@router.post("/tokens")
@described(_Named, gives=shapes.Token, status=201)
async def replace_token(door: Entered) -> Response:
    user, token = await door.ledger.users.replace_token((await _named(door)).email)
    return json_reply({"user_id": user.user_id, "token": token}, 201)


@router.delete("/tokens")
@described(_Named, gives=shapes.Token)
async def revoke_token(door: Entered) -> Response:
    user = await door.ledger.users.revoke_token((await _named(door)).email)
    return json_reply({"user_id": user.user_id, "token": None})
