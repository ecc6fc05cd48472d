"""A request from a signed-in browser."""

import hmac
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from fastapi import Depends, Request, Response

from contract.base import M
from contract.boundary import check_json
from contract.errors import BadInput, PolicyRefusal, SetupError
from deck.config.schema import Limits
from deck.console import mistakes
from deck.console.cookies import check_origin, session_secret, signed_in_user, zone_of
from deck.console.messages import explain
from deck.console.mistakes import Mistake
from deck.console.pages import address, page
from deck.console.roots import root_of
from deck.sherpa.sherpa import Sherpa
from deck.web.caller import Caller
from deck.web.parts import Parts, parts_of
from ledger.sign_ins import pepper_for

_MOST_FIELDS = 200


@dataclass(frozen=True)
class Visitor(Caller):
    fields: dict[str, str] = field(default_factory=dict)
    """Of the query and the form, without the blank ones."""
    mistakes: list[Mistake] = field(default_factory=list)
    """In the page's address. Its filters show them."""
    setup_error: SetupError | None = None
    """A mistake in deployment.yaml. No work can run, and every page says so."""

    @property
    def zone(self) -> ZoneInfo:
        return zone_of(self.http)

    @property
    def csrf_token(self) -> str:
        secret = session_secret(self.http)
        return hmac.new((secret + pepper_for(secret)).encode(), b"csrf", "sha256").hexdigest()

    async def body(self) -> bytes:
        """Forms that bring no work, such as signing out, must not need deployment.yaml."""
        limits = Limits() if self.setup_error else self.config.limits
        return b"".join([chunk async for chunk in self.stream(limits.json_mb, "json_mb")])

    @property
    def sherpa(self) -> Sherpa:
        return self.parts.sherpa

    def read(self, model: type[M]) -> M:
        return mistakes.read(model, self._fields_of(model))

    def read_filters(self, model: type[M]) -> M:
        """Like `read`, but a field with a mistake is left out, so that the page can still show."""
        given = self._fields_of(model)
        while True:
            try:
                return mistakes.read(model, given)
            except BadInput as error:
                if not given:
                    raise
                mistake = error if isinstance(error, Mistake) else Mistake(explain(error).text)
                self.mistakes.append(mistake)
                if given.pop(mistake.field or "", None) is None:
                    given = {}

    def _fields_of(self, model: type[M]) -> dict[str, str]:
        return {name: self.fields[name] for name in model.model_fields.keys() & self.fields}

    def here(self, **changes: object) -> str:
        """This page's address, with some of its query changed."""
        path = self.http.url.path.removeprefix(root_of(self.http))
        return address(path, **dict(self.http.query_params) | changes)

    def page(self, template: str, /, **values: object) -> Response:
        return page(self.http, template, 200, **values)


def read_fields(encoded: bytes) -> dict[str, str]:
    """Of fields with one name, the last counts."""
    try:
        fields = dict(parse_qsl(encoded.decode(), errors="strict", max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise BadInput("The form cannot be read") from None
    check_json(fields, "form")
    return fields


def _setup_error(parts: Parts) -> SetupError | None:
    try:
        parts.services.setup()
    except SetupError as error:
        return error
    return None


async def _enter(http: Request) -> Visitor:
    """Every method but GET must bring the CSRF token, so no route can forget to ask for it."""
    parts, user = parts_of(http), await signed_in_user(http)
    visitor = http.state.visitor = Visitor(http, parts, user, setup_error=_setup_error(parts))
    visitor.alfred.touch()
    visitor.fields.update(read_fields(http.scope["query_string"]))
    if http.method != "GET":
        check_origin(http)
        form = {}
        if http.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            form = read_fields(await visitor.body())
        given = http.headers.get("x-csrf-token") or form.get("csrf", "")
        if not hmac.compare_digest(given.encode(), visitor.csrf_token.encode()):
            raise PolicyRefusal("The page is out of date. Reload it and try again.", code="CSRF")
        visitor.fields.update(form)
    return visitor


SignedIn = Annotated[Visitor, Depends(_enter)]


async def _admit(visitor: SignedIn) -> AsyncIterator[Visitor]:
    with visitor.alfred.admitted():
        yield visitor


Working = Annotated[Visitor, Depends(_admit)]
"""For routes that bring work, and so count towards `limits.requests_in_progress`."""
