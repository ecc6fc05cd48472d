"""What every route shares: who is calling, reading a body, and handing a request to Alfred."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request, Response
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from contract.base import M, validate
from contract.boundary import check_json, may_hold_more_than, parse_json
from contract.errors import BadInput, PolicyRefusal
from deck.alfred.alfred import Alfred
from deck.alfred.execution import Reply
from deck.alfred.intake import too_large, within_limit
from deck.alfred.parsing import Parser
from deck.alfred.run import Listener
from deck.config.schema import MEGABYTE, Config
from deck.requests import Json
from deck.web.authentication import authenticate
from deck.web.parts import Parts, parts_of
from ledger.ledger import Ledger
from ledger.users import User
from media.text.large_json import MANY_VALUES, parse_request


@dataclass(frozen=True)
class Caller:
    """One authenticated HTTP request."""

    http: Request
    parts: Parts
    user: User

    @property
    def alfred(self) -> Alfred:
        return self.parts.alfred

    @property
    def ledger(self) -> Ledger:
        return self.parts.services.ledger

    @property
    def config(self) -> Config:
        return self.parts.services.config

    def require_owner(self) -> None:
        if not self.user.is_owner:
            raise PolicyRefusal("Only the owner may do this", code="OWNER_ONLY")

    def stream(self, megabytes: int, setting: str) -> AsyncIterator[bytes]:
        if int(self.http.headers.get("content-length", 0)) > megabytes * MEGABYTE:
            raise too_large(megabytes, setting)
        return within_limit(self.http.stream(), megabytes, setting)

    async def body(self) -> bytes:
        chunks = self.stream(self.config.limits.json_mb, "json_mb")
        return b"".join([chunk async for chunk in chunks])

    async def json(self) -> Any:
        return await self._parsed(await self.body())

    async def read_body(self, model: type[M]) -> M:
        return self.checked(model, await self.json_object())

    async def json_object(self) -> Json:
        """An empty body counts as an empty object."""
        given = await self._parsed(await self.body() or b"{}")
        if not isinstance(given, dict):
            raise BadInput("The body must be a JSON object")
        return given

    def checked(self, model: type[M], fields: Json) -> M:
        check_json(fields, max_nesting=self.config.limits.json_nesting)
        return validate(model, fields)

    async def _parsed(self, body: bytes) -> Any:
        if not may_hold_more_than(MANY_VALUES, body):
            return parse_json(body)
        limits = self.config.limits
        return await Parser(self.user.user_id, limits).run(parse_request, body, limits.json_nesting)

    async def execute(
        self, reading: Awaitable[object], listener: Callable[[], Listener | None] = lambda: None
    ) -> Reply:
        """Run the request that `reading` builds. A caller who hangs up cancels it.

        `listener` is asked once the body, which may say whether to stream, has been read.
        """
        try:
            raw = await reading
        except BadInput as error:
            return await self.alfred.execute(self.user, error)
        return await self.alfred.execute(
            self.user, raw, cancel_on=self._hang_up, listener=listener()
        )

    async def _hang_up(self) -> None:
        """With the body read, the only message left to come is the disconnection."""
        await self.http.receive()


def bearer_token(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _enter(http: Request) -> Caller:
    parts = parts_of(http)
    user = await authenticate(parts.services, bearer_token(http))
    parts.alfred.touch()
    return Caller(http, parts, user)


async def _admit(http: Request) -> AsyncIterator[Caller]:
    caller = await _enter(http)
    with caller.alfred.admitted():
        yield caller


Authenticated = Annotated[Caller, Depends(_enter)]
Admitted = Annotated[Caller, Depends(_admit)]
"""For routes that bring work, and so count towards `limits.requests_in_progress`."""


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    raise TypeError(type(value).__name__)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_UTC_Z)


def json_reply(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, media_type="application/json")
